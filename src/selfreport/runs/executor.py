"""Runs a study's requests unit by unit, skipping those that are finished."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from selfreport.models.interventions import Intervention
from selfreport.models.turns import Said, Turn
from selfreport.models.types import Reply
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Generate, Read, in_batches, into_units, turn_key, unit_key
from selfreport.runs.speakers import Helpers, Speaker
from selfreport.runs.store import Store
from selfreport.runs.tasks import Workers


@dataclass(frozen=True)
class StoredReading:
    """A reading that stays on disk until a part of it is asked for. Rows are in the request's order."""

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
        """[chat, width], or [chat, position, width] if positions were asked for."""
        return self.store.tensor(self.keys, f"layer.{layer}")[self.rows]


class Executor:
    """A study's only way to a model."""

    def __init__(self, worker: Workers, store: Store, progress: Progress, other: Helpers | None = None) -> None:
        self.info = worker.checkpoint.info
        self.progress = progress
        self.units_done = 0
        self._worker, self._store, self._other = worker, store, other
        self._speaking = threading.Lock()  # A local judge serves many API models, each in its own thread.

    def other(self, name: str) -> Speaker:
        if self._other is None:
            raise LookupError(name)
        return self._other(name)

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Said]:
        """The turns share their token limit."""
        journal, keys = self._store.journal, [turn_key(self.info, turn, intervention) for turn in turns]
        with self._speaking:
            missing = list({key: turn for key, turn in zip(keys, turns, strict=True) if not journal.get(key)}.items())
            batches = [dict(batch) for batch in in_batches(missing, Generate.unit_size)]
            if batches:
                self._worker.prepare()
            with self.progress.task(title, len(missing)) as advance:
                arguments = [(list(batch.values()), intervention) for batch in batches]
                for index, replies in self._worker.each("reply", arguments):
                    for (key, turn), said in zip(batches[index].items(), replies, strict=True):
                        journal.put(key, self.info, turn, said)
                    journal.sync()
                    self.units_done += 1
                    advance(len(replies))
        return list(filter(None, map(journal.get, keys)))

    def read(self, request: Read, title: str) -> StoredReading:
        return self.read_each(request, [None], title)[0]

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> list[StoredReading]:
        keys, rows = self._finish(request, interventions, title)
        return [StoredReading(self._store, own_keys, rows) for own_keys in keys]

    def generate(self, request: Generate, title: str) -> list[Reply]:
        return self.generate_each(request, [None], title)[0]

    def generate_each(self, request: Generate, interventions: Sequence[Intervention], title: str) -> list[list[Reply]]:
        keys, rows = self._finish(request, interventions, title)
        return [[Reply(**replies[row]) for row in rows] for replies in map(self._store.rows, keys)]

    def release(self) -> None:
        """Frees the weights. They load again if more work comes."""
        self._worker.unload()

    def _finish(
        self, request: Read | Generate, interventions: Sequence[Intervention], title: str
    ) -> tuple[list[list[str]], list[int]]:
        """Each unit is stored once for each intervention, though several are computed together."""
        units, rows = into_units(request)
        keys = [[unit_key(self.info, unit, intervention) for unit in units] for intervention in interventions]
        waiting = []
        for index, unit in enumerate(units):
            by_key = {own[index]: intervention for own, intervention in zip(keys, interventions, strict=True)}
            missing = [(key, intervention) for key, intervention in by_key.items() if not self._store.has(key)]
            waiting += [(unit, dict(batch)) for batch in in_batches(missing, unit.together)]
        if waiting:
            self._worker.prepare()
            with self.progress.task(title, sum(len(unit.chats) * len(batch) for unit, batch in waiting)) as advance:
                arguments = [(unit, list(batch.values())) for unit, batch in waiting]
                for index, results in self._worker.each("do", arguments):
                    unit, batch = waiting[index]
                    for key, result in zip(batch, results, strict=True):
                        self._store.put(key, result)
                    self.units_done += len(batch)
                    advance(len(unit.chats) * len(batch))
        return keys, rows
