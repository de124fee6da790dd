"""What every study is given, and what it offers in return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal, Protocol

from pydantic import BaseModel, ConfigDict, Field

if TYPE_CHECKING:
    from selfreport.instruments.catalogue import Instrument
    from selfreport.models.types import ModelInfo
    from selfreport.runs.executor import Executor
    from selfreport.runs.requests import Planned
    from selfreport.runs.results import Results

Preset = Literal["quick", "standard", "paper"]
Share = Annotated[float, Field(ge=0, le=1)]
Method = Literal["default", "published"]


class StrictSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Design:
    preset: Preset
    method: Method
    seed: int
    instruments: "Mapping[str, Instrument]"
    """By slot, already sampled. A slot set to `none` is absent."""
    chosen_by_user: frozenset[str] = frozenset()
    """The slots that a preset must leave whole."""

    @property
    def published(self) -> bool:
        return self.method == "published"


class Study(Protocol):
    """Making one checks its instruments, so that bad input is refused before any model loads."""

    def plan(self, info: "ModelInfo") -> "Sequence[Planned]":
        """The work that `run` will ask for; where that depends on results, work of the same size."""

    def run(self, executor: "Executor", results: "Results") -> None: ...

    def compare(self, models: "Sequence[ModelInfo]", results: "Results") -> None:
        """Adds what can only be said across the models that have run."""
