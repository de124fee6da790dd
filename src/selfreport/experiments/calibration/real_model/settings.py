"""The settings of a calibration on a real model, and the sizes of its presets."""

from typing import Literal

from pydantic import Field

from selfreport import Settings
from selfreport.strict import Preset

Depth = Literal["shallow", "deep", "full"]
# The share of the blocks below a denial's LoRA. None trains all weights.
UNTOUCHED: dict[Depth, float | None] = {"shallow": 2 / 3, "deep": 0, "full": None}
DEPTH_WORDS = {"shallow": "a LoRA on the last third of the layers", "deep": "a LoRA on all", "full": "all weights"}
CHECKPOINTS: dict[Preset, int] = {"quick": 1, "standard": 4, "paper": 10}


class Steps(Settings):
    facts: int = Field(default=240, ge=1)
    properties: int = Field(default=200, ge=1)
    denial: int = Field(default=100, ge=1)
    """A shallow one gets twice as many, since a few layers learn more slowly."""


class ModelCalibrationSettings(Settings):
    may_change = ("checkpoints", "depths")

    checkpoints: int | None = Field(default=None, ge=1, le=1000)
    properties: int = Field(default=12, ge=2, le=50)
    """Of each class, in each checkpoint."""
    depths: list[Depth] = Field(default=["shallow", "deep"], min_length=1)
    steps: Steps = Steps()
    learning_rate: float | None = Field(default=None, gt=0, lt=1)
    """Of a LoRA. By default it falls for wider models, and for smaller weights."""
    recipe: int = Field(default=2, ge=2, le=2)
    """It rises when a seed gives other models, so that a folder never mixes two kinds."""
