"""An experiment's only way to a model. Local, served and counting models answer the same few requests."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Protocol

import numpy as np

from selfreport.errors import InputError
from selfreport.models.api.endpoints import Endpoint
from selfreport.models.interventions import Intervention, steps_of
from selfreport.models.turns import Response, Turn
from selfreport.models.types import ModelInfo
from selfreport.runs.api_reading import ApiReader
from selfreport.runs.requests import Read, in_batches, into_units, reading_effort, turn_key, unit_key
from selfreport.runs.store import Store

_NOT_NAMED = "not tried again, since the command does not name this model"
# A unit, and by key the interventions under which it is computed in one go.
Work = tuple[Read, dict[str, Intervention]]
# Turns, and the intervention under which they are written.
Writing = tuple[Sequence[Turn], Intervention]
# By key.
Unwritten = Mapping[str, tuple[Turn, Intervention]]


def stored_bytes(reads: Sequence[Work], info: ModelInfo) -> int:
    """Of the activations, in float32."""
    vectors = sum(
        len(unit.chats)
        * len(batch)
        * len(unit.positions or [0] * unit.activations)
        * len(unit.layers or range(info.layers))
        for unit, batch in reads
    )
    return 4 * vectors * info.width


def tuning_effort(reads: Sequence[Work]) -> int:
    """A chat that is learnt costs about three that are read."""
    return reading_effort(3 * sum(len(unit.tuning.chats) for unit, _ in reads if unit.tuning))


class Answers(Protocol):
    """What a model made of a `Read`, with a row for each chat."""

    @property
    def probabilities(self) -> np.ndarray: ...

    @property
    def prompts(self) -> list[str]: ...

    @property
    def divergence(self) -> np.ndarray: ...

    def layer(self, layer: int) -> np.ndarray:
        """[chat, width], or [chat, position, width] if positions were asked for."""


class ModelHandle(ABC):
    info: ModelInfo
    is_treated = False
    """Whether it answers under a condition."""

    @cached_property
    def cautions(self) -> set[str]:
        """What a reader of the results must know of how it was asked. The run saves and shows them."""
        return set()

    def read(self, request: Read, title: str = "Reading") -> Answers:
        return self.read_each(request, [None], title)[0]

    @abstractmethod
    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> Sequence[Answers]:
        """Probabilities and activations, under each intervention."""

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Response]:
        """Text, for each turn."""
        raise InputError(f"{self.info.name} writes no text.")

    def reply_each(self, writings: Sequence[Writing], title: str) -> list[list[Response]]:
        """As `reply` for each of them. A real model writes them together, which is faster."""
        return [self.reply(turns, title, intervention) for turns, intervention in writings]


# Finds a model that helps with a run, such as a judge, by its name.
Helpers = Callable[[str], ModelHandle]


@dataclass(frozen=True)
class StoredAnswers:
    """They stay on disk until a part is asked for."""

    store: Store
    keys: list[str]
    rows: list[int]

    @property
    def probabilities(self) -> np.ndarray:
        return self.store.tensor(self.keys, "probabilities")[self.rows]

    @property
    def prompts(self) -> list[str]:
        texts = self.store.rows(self.keys)
        return [texts[row] for row in self.rows]

    @property
    def divergence(self) -> np.ndarray:
        return self.store.tensor(self.keys, "divergence")[self.rows]

    def layer(self, layer: int) -> np.ndarray:
        return self.store.tensor(self.keys, f"layer.{layer}")[self.rows]


class SavingModel(ModelHandle):
    """Saves finished work, and never asks for it again. A subclass does what is missing."""

    def __init__(self, info: ModelInfo, store: Store, endpoint: Endpoint | None = None) -> None:
        self.info, self._store, self._endpoint = info, store, endpoint

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> Sequence[Answers]:
        """Each unit is stored once for each intervention, though several are computed together."""
        if not request.chats:
            raise InputError("There is nothing to ask: the list of questions is empty.")
        self._note_directions(interventions)
        if self._endpoint and request.tuning:
            raise InputError(f"{self.info.name} is an API model, so it cannot be fine-tuned.")
        if self._endpoint:
            reader = ApiReader(self.reply, self._endpoint.samples, self._endpoint.seed)
            return [reader.read(request, title, step) for step in interventions]
        units, rows = into_units(request)
        keys = [[unit_key(self.info, unit, intervention) for unit in units] for intervention in interventions]
        waiting: list[Work] = []
        for index, unit in enumerate(units):
            by_key = {own[index]: intervention for own, intervention in zip(keys, interventions, strict=True)}
            missing = [(key, intervention) for key, intervention in by_key.items() if not self._store.has(key)]
            waiting += [(unit, dict(batch)) for batch in in_batches(missing, unit.together)]
        if waiting:
            self._compute(waiting, title)
        return [StoredAnswers(self._store, own, rows) for own in keys]

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Response]:
        return self.reply_each([(turns, intervention)], title)[0]

    def reply_each(self, writings: Sequence[Writing], title: str) -> list[list[Response]]:
        self._note_directions([intervention for _, intervention in writings])
        responses = iter(self._responses([(turn, own) for turns, own in writings for turn in turns], title))
        return [list(islice(responses, len(turns))) for turns, _ in writings]

    def _responses(self, asked: Sequence[tuple[Turn, Intervention]], title: str) -> list[Response]:
        endpoint = self._endpoint
        if endpoint and any(intervention is not None or turn.needs_local_model for turn, intervention in asked):
            raise InputError(f"{self.info.name} is an API model, so its activations and decoding cannot be changed.")
        keys = [turn_key(self.info, *pair, endpoint.reasoning if endpoint else None) for pair in asked]
        missing = {key: pair for key, pair in zip(keys, asked, strict=True) if not self._saved(key)}
        if missing and endpoint and not endpoint.may_be_called:
            self._store.journal.require_nothing_lost(self.info.name)
            return [self._saved(key) or Response("failed", error=_NOT_NAMED) for key in keys]
        alike: dict[object, dict[str, tuple[Turn, Intervention]]] = {}
        for key, (turn, intervention) in missing.items():
            limits = turn.max_new_tokens, turn.top_p, turn.top_k, turn.trace_tokens
            alike.setdefault(None if endpoint else limits, {})[key] = turn, intervention
        fresh = {key: response for own in alike.values() for key, response in self._write(own, title).items()}
        responses = [self._saved(key) or fresh[key] for key in keys]
        if endpoint:
            self.cautions.update(endpoint.cautions([turn for turn, _ in asked], responses))
        return responses

    def _note_directions(self, interventions: Sequence[Intervention]) -> None:
        for step in (step for intervention in interventions for step in steps_of(intervention)):
            self.cautions.update(step.direction.cautions(self.info) if step.direction else ())

    def _saved(self, key: str) -> Response | None:
        return self._store.journal.get(key)

    def _compute(self, waiting: Sequence[Work], title: str) -> None:
        raise NotImplementedError

    @abstractmethod
    def _write(self, turns: Unwritten, title: str) -> Mapping[str, Response]:
        """Gives at least the responses that it did not save. A local model's turns all have the same limits."""
