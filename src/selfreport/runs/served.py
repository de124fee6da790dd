"""A model behind an API."""

import threading
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from selfreport.errors import InputError
from selfreport.models.api.endpoints import Endpoint
from selfreport.models.turns import Response, Turn
from selfreport.runs.handle import SavingModel, Unwritten, Writing
from selfreport.runs.progress import Progress
from selfreport.runs.requests import turn_key
from selfreport.runs.store import Store

if TYPE_CHECKING:
    from selfreport.models.api.session import Session


class ServedModel(SavingModel):
    _endpoint: Endpoint

    def __init__(self, endpoint: Endpoint, store: Store, progress: Progress, session: Callable[[], "Session"]) -> None:
        super().__init__(endpoint.info, store, endpoint)
        self._progress, self._session = progress, session
        self._under_way: set[str] = set()
        self._finished = threading.Condition()

    def reply_each(self, writings: Sequence[Writing], title: str) -> list[list[Response]]:
        """Another model's thread may want the same turns. It waits for them, so that none is paid for twice."""
        own = {turn_key(self.info, turn) for turns, _ in writings for turn in turns}
        with self._finished:
            self._finished.wait_for(lambda: own.isdisjoint(self._under_way))
            self._under_way |= own
        try:
            return super().reply_each(writings, title)
        finally:
            with self._finished:
                self._under_way -= own
                self._finished.notify_all()

    def _write(self, turns: Unwritten, title: str) -> Mapping[str, Response]:
        journal = self._store.journal
        journal.require_nothing_lost(self.info.name)
        try:
            with self._progress.task(title, len(turns)) as advance:
                calls = [(turn, partial(self._save, advance, key, turn)) for key, (turn, _) in turns.items()]
                fresh = dict(zip(turns, self._session().ask(self._endpoint, calls), strict=True))
        finally:
            journal.sync()
        errors = [response.error for response in fresh.values() if response.outcome == "failed"]
        if len(errors) == len(fresh) and not journal.has_replies_from(self.info.name):
            raise InputError(f"{self.info.name} gave no reply ({errors[0]}). Check its name and its server.")
        return fresh

    def _save(self, advance: Callable[[int], None], key: str, turn: Turn, response: Response) -> int:
        advance(1)
        return self._store.journal.put(key, self.info, turn, response)
