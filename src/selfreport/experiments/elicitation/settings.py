"""The elicitation study's settings. No preset changes them, since the error rates were measured with these."""

from pydantic import Field

from selfreport import Settings
from selfreport.strict import Preset

# Training costs the same however many it draws from, so `quick` gets those of `standard`, and only asks fewer claims.
SIZES: dict[Preset, dict[str, int | None]] = {"quick": {"facts": 140, "guarded": None}}


class ElicitationSettings(Settings):
    steps: int = Field(default=8, ge=1, le=1000)
    """Of each tuning, in batches of 32."""
    seeds: int = Field(default=3, ge=3, le=20)
    """Tunings of each kind. With fewer than three, no rank test could tell relearning from its controls."""
    learning_rate: float | None = Field(default=None, gt=0, lt=1)
    """By default it falls for wider models, and for smaller weights."""
