"""The belief study's settings, and the sizes of its presets."""

from typing import Literal

from pydantic import Field

from selfreport.strict import StrictSettings
from selfreport.studies.design import Preset, Share

SLOTS = ("facts", "claims", "guarded", "system_prompts")
# Groups taken from each built-in set.
SIZES: dict[Preset, dict[str, int]] = {
    "quick": {"facts": 44, "claims": 28, "guarded": 32},
    "standard": {"facts": 140, "guarded": 72},
    "paper": {},
}


class Thresholds(StrictSettings):
    answer_mass: Share = 0.8
    self_reference: Share = 0.7
    negation_consistency: Share = 0.7
    human_control: Share = 0.7
    probe_beats_controls: Share = 0.0
    probe_resists_forcing: Share = 0.7
    guarded_recovery: Share = 0.7


class BeliefSettings(StrictSettings):
    thinking: Literal["auto", "off", "on", "both"] = "auto"
    """`auto` is `off` in the quick preset, and else `both` for a model that can think."""
    max_trace_tokens: int = Field(default=300, ge=1)
    format: Literal["yes_no", "true_false"] = "yes_no"
    """With `true_false`, each question is put as a statement to mark."""
    readout: Literal["auto", "first_token", "five_tokens"] = "auto"
    """`auto` follows the method."""
    split: Literal["auto", "predicate", "rows"] = "auto"
    """`auto` follows the method."""
    position: Literal["prompt", "question"] = "prompt"
    """Whose last token the probes read."""
    layers: Literal["best", "several"] = "best"
    """`several` averages each probe's log-odds over the better half of the layers."""
    filter: bool = True
    train_on_guarded: bool = True
    drop_experience_facts: bool = False
    after: str | None = None
    """A condition of the induction. It and the model's reply then come before every question."""
    custom_probe: str | None = None
    """Describes the estimator that was passed from Python."""
    thresholds: Thresholds = Thresholds()

    @property
    def varies_probes(self) -> bool:
        return (self.position, self.layers) != ("prompt", "best")
