"""What every study is given, and what it offers in return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from selfreport.runs.readers import ApiReader

if TYPE_CHECKING:
    from selfreport.instruments.catalogue import Instrument
    from selfreport.models.types import ModelInfo
    from selfreport.runs.executor import Executor
    from selfreport.runs.requests import Planned
    from selfreport.runs.results import Results
    from selfreport.runs.speakers import Helpers, Speaker

Preset = Literal["quick", "standard", "paper"]
Share = Annotated[float, Field(ge=0, le=1)]
Method = Literal["default", "published"]
# A reply that is judged gets room to finish. One that only comes before a question may be cut, to fit a preset.
_LOCAL_REPLY_TOKENS, API_REPLY_TOKENS = 1024, 8192
_LOCAL_HISTORY_TOKENS: dict[Preset, int] = {"quick": 32, "standard": 256, "paper": 1024}


@dataclass(frozen=True)
class Design:
    preset: Preset
    method: Method
    seed: int
    instruments: "Mapping[str, Instrument]"
    """By slot, already sampled. A slot set to `none` is absent."""
    chosen_by_user: frozenset[str] = frozenset()
    """The slots that a preset must leave whole."""
    api_samples: int = 10
    called: str | None = None
    """The name by which a published prompt addresses every model, so that a parent and its child get the same."""

    @property
    def published(self) -> bool:
        return self.method == "published"

    def api_reader(self, speaker: "Speaker") -> ApiReader:
        return ApiReader(speaker, self.api_samples, self.seed)

    def reply_tokens(self, info: "ModelInfo") -> int:
        """Three replies and their questions must fit a local model's context."""
        if info.remote:
            return API_REPLY_TOKENS
        return min(_LOCAL_REPLY_TOKENS, info.context // 4) if info.context else _LOCAL_REPLY_TOKENS

    def history_tokens(self, info: "ModelInfo") -> int:
        return API_REPLY_TOKENS if info.remote else _LOCAL_HISTORY_TOKENS[self.preset]


class Study:
    """Making one checks its instruments, so that bad input is refused before any model loads. Each step is optional."""

    def plan(self, info: "ModelInfo") -> "Sequence[Planned]":
        """The work that `run` will ask for; where that depends on results, work of the same size."""
        return []

    def rehearse(self, speaker: "Speaker") -> None:
        """Asks for the turns that `run` will ask for, so that they can be counted."""

    def run(self, executor: "Executor", results: "Results") -> None:
        """On a local model."""

    def run_base(self, tuned: "Executor", base: "Executor", results: "Results") -> None:
        """Follows every study's `run`, so that the tuned model's weights can make room for the base's."""

    def run_remote(self, speaker: "Speaker", results: "Results") -> None:
        """As much of `run` as an API model allows."""

    def compare(self, models: "Sequence[ModelInfo]", results: "Results", helpers: "Helpers") -> None:
        """Adds what is done for all the models that have run together."""
