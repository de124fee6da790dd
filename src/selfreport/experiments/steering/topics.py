"""What a run's steering vector is called. Only our own pairs are known to be about consciousness."""

import re

from selfreport import Setup
from selfreport.experiments.steering.settings import SteeringSettings

OURS = "consciousness"


def topic_of(setup: Setup) -> str | None:
    pairs = setup.instruments.get("pairs")
    ours = pairs is None or (pairs.name == "pairs" and pairs.origin.startswith("built-in"))
    return setup.settings.topic or (OURS if ours else None)


def direction_name(setup: Setup) -> str:
    """For its file."""
    if setup.section(SteeringSettings).direction is not None:
        return "given"
    name = "_".join(re.findall("[a-z][a-z0-9]*", (topic_of(setup) or "").lower()))[:60]
    return "steered" if name in ("", "placebo", "shuffled", "refusal", "deception") else name
