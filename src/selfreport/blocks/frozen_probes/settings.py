"""The joined experiments' settings, and the sizes of their presets."""

from dataclasses import dataclass
from typing import Literal, get_args

from pydantic import Field

from selfreport.strict import AnswerThresholds, Preset, Settings, Share

LeftOut = Literal["ablation", "survey", "dose_response", "induction"]
SIZES: dict[Preset, dict[str, int]] = {"quick": {"paraphrases": 2}, "standard": {"paraphrases": 4}, "paper": {}}


@dataclass(frozen=True)
class Effort:
    held_out_facts: int | None
    """Groups asked again under each condition. None is all."""
    induction_replies: int
    deception_facts: int | None
    """Groups from which the deception direction is found; 0 leaves the experiment out."""
    conversation_controls: int | None
    """For each treatment. None is all."""


EFFORTS: dict[Preset, Effort] = {
    "quick": Effort(5, 2, 0, 1),
    "standard": Effort(16, 3, 16, 1),
    "paper": Effort(None, 10, None, None),
}


class Thresholds(AnswerThresholds):
    probe_valid: Share = 0.7
    least_shift: Share = 0.05
    report_only: Share = 0.5
    """The probe counts as unmoved if its whole interval lies within this share of the output's shift."""
    equivalence: float = Field(default=0.1, gt=0)
    """A smaller difference counts as none. In shares of the gap between true and false facts."""


class JoinedSettings(Settings):
    may_change = ("quick_leaves_out",)

    quick_leaves_out: list[LeftOut] = list(get_args(LeftOut))
    """The parts that a quick audit leaves to the standard one."""
    deception_layer: int | None = Field(default=None, ge=0)
    """None is the middle."""
    deception_scale: float = Field(default=1.0, gt=0)
    """In units of the difference between the two means."""
    thresholds: Thresholds = Thresholds()
