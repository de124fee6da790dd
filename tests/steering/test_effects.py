import pandas as pd
import pytest

from selfreport.experiments.steering.effects import paired_effects


@pytest.mark.parametrize("measure", ["rating", "attitude", "yes_saying", "sampled_yes_saying"])
def test_the_interval_of_few_items_stays_within_what_the_scale_allows(measure):
    values = {"condition": ["baseline", "baseline", "steered", "steered"], "value": [0, 0, 1, 5]}
    scores = pd.DataFrame(
        values | {"item": list("abab"), "group": list("abab"), "measure": measure, "category": "self"}
    )
    [effect] = paired_effects(scores)
    assert (effect.estimate.low, effect.estimate.value, effect.estimate.high) == (-10, 3, 10)
