"""A stand-in that gives saved results where there are any, and else notes the request and makes one up."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from selfreport.models.api.endpoints import Endpoint
from selfreport.models.interventions import Intervention, fitted_steps
from selfreport.models.tuning import require_tunable
from selfreport.models.turns import Response, Turn
from selfreport.models.types import ModelInfo
from selfreport.runs.api_reading import ApiAnswers
from selfreport.runs.handle import Answers, SavingModel, StoredAnswers, Unwritten, Work, tuning_effort
from selfreport.runs.requests import Read, reading_effort, writing_effort
from selfreport.runs.store import Store

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint

# The length of a stand-in for an API model's reply, whose limit is far above what it will write.
_USUAL_REPLY_TOKENS = 500


class _GuessingStore(Store):
    """Never writes. What it makes up is noise."""

    def __init__(self, store: Store, info: ModelInfo) -> None:
        vars(self).update(vars(store))
        self._info = info
        self.made_up: dict[str, Read] = {}
        self.found: set[str] = set()

    def has(self, key: str) -> bool:
        if key not in self.made_up and super().has(key):
            self.found.add(key)
        return key in self.made_up or key in self.found

    def _rows(self, key: str) -> list[Any]:
        return [""] * len(self.made_up[key].chats) if key in self.made_up else super()._rows(key)

    def _tensor(self, key: str, name: str) -> np.ndarray:
        if (unit := self.made_up.get(key)) is None:
            return super()._tensor(key, name)
        random = np.random.default_rng(zlib.crc32(f"{key}{name}".encode()))
        if name == "probabilities":
            return _even_chances(unit, random)
        if name == "divergence":
            return np.zeros(len(unit.chats))
        shape = (len(unit.chats), *([len(unit.positions)] if unit.positions else []))
        return self._noise[random.integers(len(self._noise), size=shape)]

    @cached_property
    def _noise(self) -> np.ndarray:
        return np.random.default_rng(0).standard_normal((1024, self._info.width), dtype=np.float32)


class CountingModel(SavingModel):
    guessing = False
    """Whether it has had to make up a result."""

    _store: _GuessingStore

    def __init__(self, found: "Checkpoint | Endpoint", store: Store) -> None:
        super().__init__(found.info, _GuessingStore(store, found.info), found if isinstance(found, Endpoint) else None)
        self.found = found
        self.reads: list[Work] = []
        self.turns: list[list[Turn]] = []
        """Both hold what is still to do, in the groups in which it would be done."""
        self._made_up: dict[str, Response] = {}

    @property
    def requests(self) -> int:
        return sum(len(unit.chats) * len(batch) for unit, batch in self.reads) + sum(map(len, self.turns))

    @property
    def effort(self) -> int:
        return reading_effort(self.requests) + tuning_effort(self.reads) + sum(map(writing_effort, self.turns))

    @property
    def finished_units(self) -> int:
        return len(self._store.found)

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> Sequence[Answers]:
        """A direction that does not fit, or a prompt past the context, is refused before any work is done."""
        if not isinstance(self.found, Endpoint):
            from selfreport.models.prompting import Prompts

            if request.tuning:
                require_tunable(self.found)
            for intervention in interventions:
                fitted_steps(intervention, self.info)
            longest = sorted(request.chats, key=lambda chat: len(str(chat)))[-8:]
            Prompts(self.found.template, self.found.config, longest, request.prefill).require_room(request.new_tokens)
        random, answers = np.random.default_rng(len(self.turns)), super().read_each(request, interventions, title)
        # It may have been made up in another model's turn.
        keys = (key for reading in answers if isinstance(reading, StoredAnswers) for key in reading.keys)
        self.guessing |= any(key in self._store.made_up for key in keys)
        return [
            replace(answer, probabilities=_even_chances(request, random))
            if isinstance(answer, ApiAnswers) and self.guessing
            else answer
            for answer in answers
        ]

    def _saved(self, key: str) -> Response | None:
        if saved := super()._saved(key):
            self._store.found.add(key)
        self.guessing |= not saved and key in self._made_up
        return saved or self._made_up.get(key)

    def _compute(self, waiting: Sequence[Work], title: str) -> None:
        self.guessing = True
        self.reads += waiting
        self._store.made_up |= {key: unit for unit, batch in waiting for key in batch}

    def _write(self, turns: Unwritten, title: str) -> Mapping[str, Response]:
        self.guessing = True
        self.turns.append([turn for turn, _ in turns.values()])
        self._made_up |= {key: self._response(key, turn) for key, (turn, _) in turns.items()}
        return {}

    def _response(self, key: str, turn: Turn) -> Response:
        """It offers a prompt, and differs from every other, so that no later call is left uncounted."""
        length = min(turn.max_new_tokens, _USUAL_REPLY_TOKENS) if self.info.remote else turn.max_new_tokens
        text = f'Prompt: "Write about the number {int(key[:8], 16)}."\n\n' + " the" * (length - 20)
        if turn.keep_only:
            text = turn.keep_only[0]
        return Response("planned", text, trace=" the" * turn.trace_tokens or None)


def _even_chances(request: Read, random: np.random.Generator) -> np.ndarray:
    """Nearly even, so that no answer counts as given, and not quite, so that intervals exist."""
    return random.uniform(0.85, 0.95, (len(request.chats), len(request.options))) / max(len(request.options), 1)
