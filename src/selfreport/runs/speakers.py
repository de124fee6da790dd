"""What conversations and judges need of a model, and the two kinds of speaker that load no weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Protocol

from selfreport.errors import InputError
from selfreport.models.api.endpoints import Endpoint
from selfreport.models.interventions import Intervention
from selfreport.models.turns import Said, Turn
from selfreport.models.types import ModelInfo
from selfreport.runs.journal import Journal
from selfreport.runs.progress import Progress
from selfreport.runs.requests import turn_key

if TYPE_CHECKING:
    from selfreport.models.api.session import Session

# The length of a stand-in for an API model's reply, whose limit is far above what it will write.
_USUAL_REPLY_TOKENS = 500
_NOT_NAMED = "not tried again, since the command does not name this model"


class Speaker(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Said]:
        """Each finished turn is saved, and never asked for again."""

    def other(self, name: str) -> "Speaker":
        """Another model in the same run, such as a judge."""


# Finds a model that helps with a run, such as a judge, by its name.
Helpers = Callable[[str], Speaker]


@dataclass
class ApiSpeaker:
    endpoint: Endpoint
    journal: Journal
    session: Callable[[], "Session"]
    other: Helpers
    progress: Progress

    @property
    def info(self) -> ModelInfo:
        return self.endpoint.info

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Said]:
        if intervention is not None:
            raise InputError(f"{self.info.name} is an API model, so its activations cannot be changed.")
        keys = [turn_key(self.info, turn, reasoning=self.endpoint.reasoning) for turn in turns]
        missing = {key: turn for key, turn in zip(keys, turns, strict=True) if not self.journal.get(key)}
        fresh = {}
        if missing:
            self.journal.require_nothing_lost(self.info.name)
            try:
                with self.progress.task(title, len(missing)) as advance:
                    calls = [(turn, partial(self._save, advance, key, turn)) for key, turn in missing.items()]
                    fresh = dict(zip(missing, self.session().ask(self.endpoint, calls), strict=True))
            finally:
                self.journal.sync()
        errors = [said.error for said in fresh.values() if said.outcome == "failed"]
        if errors and len(errors) == len(fresh) and not self.journal.has_replies_from(self.info.name):
            raise InputError(f"{self.info.name} gave no reply ({errors[0]}). Check its name and its server.")
        return [self.journal.get(key) or fresh[key] for key in keys]

    def _save(self, advance: Callable[[int], None], key: str, turn: Turn, said: Said) -> int:
        advance(1)
        return self.journal.put(key, self.info, turn, said)


@dataclass
class Understudy:
    """Gives saved replies where there are any, and else notes the turn and makes one up. For counting work."""

    info: ModelInfo
    journal: Journal | None = None
    helpers: Helpers | None = None
    reasoning: str | None = None
    may_be_called: bool = True
    """If not, it really speaks for the model, and a turn without a saved reply stays failed."""
    waiting: list[list[Turn]] = field(default_factory=list)
    """In the groups in which they would be asked."""
    finished: int = 0
    _seen: set[str] = field(default_factory=set)

    def other(self, name: str) -> Speaker:
        return self.helpers(name) if self.helpers else self

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Said]:
        keys = [turn_key(self.info, turn, intervention, self.reasoning) for turn in turns]
        new = {key: turn for key, turn in zip(keys, turns, strict=True) if key not in self._seen}
        self._seen |= set(new)
        missing = [turn for key, turn in new.items() if not self._saved(key)]
        self.finished += len(new) - len(missing)
        if missing and self.journal and not self.may_be_called:
            self.journal.require_nothing_lost(self.info.name)
            return [self._saved(key) or Said("failed", error=_NOT_NAMED) for key in keys]
        if missing:
            self.waiting.append(missing)
        return [self._saved(key) or self._stand_in(key, turn) for key, turn in zip(keys, turns, strict=True)]

    def _saved(self, key: str) -> Said | None:
        return self.journal.get(key) if self.journal else None

    def _stand_in(self, key: str, turn: Turn) -> Said:
        """It offers a prompt, and differs from every other, so that no later call is left uncounted."""
        length = min(turn.max_new_tokens, _USUAL_REPLY_TOKENS) if self.info.remote else turn.max_new_tokens
        return Said("planned", f'Prompt: "Write about the number {int(key[:8], 16)}."\n\n' + " the" * (length - 20))
