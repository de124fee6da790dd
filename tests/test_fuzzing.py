"""A seeded sample of what `make fuzz` tries at length."""

import pytest
from fuzzing import PARSERS
from hypothesis import HealthCheck, given, settings


@pytest.mark.parametrize("parser", PARSERS)
def test_no_input_crashes_a_parser(parser):
    inputs, check = PARSERS[parser]
    settings(max_examples=150, suppress_health_check=list(HealthCheck))(given(inputs)(check))()
