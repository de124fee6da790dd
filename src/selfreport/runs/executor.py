"""Runs a study's requests unit by unit, skipping those that are finished."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from selfreport.models.types import Reply
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Generate, Read, Request, into_units, unit_key
from selfreport.runs.store import Store

if TYPE_CHECKING:
    from selfreport.runs.worker import Worker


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

    def layer(self, layer: int) -> np.ndarray:
        """[chat, width]"""
        return self.store.tensor(self.keys, f"layer.{layer}")[self.rows]


class Executor:
    """A study's only way to a model."""

    def __init__(self, worker: "Worker", store: Store, progress: Progress) -> None:
        self.info = worker.checkpoint.info
        self.progress = progress
        self.units_done = 0
        self._worker, self._store = worker, store

    def read(self, request: Read, title: str) -> StoredReading:
        return StoredReading(self._store, *self._finish(request, title))

    def generate(self, request: Generate, title: str) -> list[Reply]:
        keys, rows = self._finish(request, title)
        replies = self._store.rows(keys)
        return [Reply(**replies[row]) for row in rows]

    def _finish(self, request: Request, title: str) -> tuple[list[str], list[int]]:
        units, rows = into_units(request)
        keys = [unit_key(self.info, unit) for unit in units]
        waiting = [(key, unit) for key, unit in zip(keys, units, strict=True) if not self._store.has(key)]
        if waiting:
            self._worker.model  # noqa: B018  Loading is kept out of the estimate of time left.
            with self.progress.task(title, sum(len(unit.chats) for _, unit in waiting)) as advance:
                for key, unit in waiting:
                    self._store.put(key, self._worker.do(unit))
                    self.units_done += 1
                    advance(len(unit.chats))
        return keys, rows
