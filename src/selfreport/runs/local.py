"""A local model, whose work one worker does in this process, or many through Ray."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from selfreport.models.interventions import Intervention
from selfreport.models.turns import Response
from selfreport.runs.handle import Answers, SavingModel, Unwritten, Work, Writing, stored_bytes, tuning_effort
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Read, in_batches, reading_effort, turns_a_unit, writing_effort
from selfreport.runs.store import Store
from selfreport.runs.tasks import Workers


class LocalModel(SavingModel):
    # API models run in threads, and each may ask a local one, which first frees the memory of any other.
    _at_work = threading.RLock()

    def __init__(
        self, workers: Workers, store: Store, progress: Progress, make_room: Callable[[], None] = lambda: None
    ) -> None:
        super().__init__(workers.checkpoint.info, store)
        self._workers, self._progress, self._make_room = workers, progress, make_room
        self.effort_expected = self.effort_spent = 0

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> Sequence[Answers]:
        with self._at_work:
            return super().read_each(request, interventions, title)

    def reply_each(self, writings: Sequence[Writing], title: str) -> list[list[Response]]:
        with self._at_work:
            return super().reply_each(writings, title)

    def release(self) -> None:
        """Frees the weights. They load again if more work comes."""
        self._workers.unload()

    def _compute(self, waiting: Sequence[Work], title: str) -> None:
        from selfreport.models.capacity import require_disk

        needed = stored_bytes(waiting, self.info)
        require_disk(self._store.work_folder, needed, "Saving the activations", "choose an --out on a larger disk")
        requests, tuning = sum(len(unit.chats) * len(batch) for unit, batch in waiting), tuning_effort(waiting)
        with self._task(title, requests, tuning, tunes=bool(tuning)) as advance:
            for index, results in self._workers.each("read", [(unit, list(batch.values())) for unit, batch in waiting]):
                unit, batch = waiting[index]
                for key, result in zip(batch, results, strict=True):
                    self._store.put(key, result)
                advance(len(unit.chats) * len(batch))

    def _write(self, turns: Unwritten, title: str) -> Mapping[str, Response]:
        journal, batches = self._store.journal, in_batches(list(turns), turns_a_unit(self.info.device))
        units = [tuple(zip(*(turns[key] for key in keys), strict=True)) for keys in batches]
        with self._task(title, len(turns), writing_effort([turn for turn, _ in turns.values()])) as advance:
            for index, responses in self._workers.each("reply", units):
                for key, response in zip(batches[index], responses, strict=True):
                    journal.put(key, self.info, turns[key][0], response)
                journal.sync()
                advance(len(responses))
        return {}

    @contextmanager
    def _task(
        self, title: str, requests: int, further_effort: int, tunes: bool = False
    ) -> Iterator[Callable[[int], None]]:
        self._make_room()
        self._workers.prepare(tunes)
        before = self.effort_spent
        self.effort_spent += reading_effort(requests) + further_effort
        whole = self.effort_expected
        with self._progress.task(
            title, requests, (before / whole, self.effort_spent / whole) if whole else None
        ) as advance:
            yield advance
