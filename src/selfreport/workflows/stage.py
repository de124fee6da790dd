"""Gives each model of a run its way to work, real or rehearsed. API models share one session and its limits."""

import threading
from typing import TYPE_CHECKING

from selfreport.errors import RunStopped
from selfreport.models.api.endpoints import Endpoint
from selfreport.runs.executor import Executor
from selfreport.runs.progress import Progress
from selfreport.runs.speakers import ApiSpeaker, Speaker, Understudy
from selfreport.runs.store import Store
from selfreport.workflows.finding import Finder, Found

if TYPE_CHECKING:
    from selfreport.models.api.session import Session
    from selfreport.models.checkpoint import Checkpoint
    from selfreport.runs.cluster import Cluster


class Stage:
    def __init__(self, finder: Finder, store: Store, progress: Progress) -> None:
        self._finder, self._store, self._progress = finder, store, progress
        self._helpers: dict[str, Speaker] = {}
        self._executors: list[Executor] = []
        self._session: Session | None = None
        self._cluster: Cluster | None = None
        self._closed = False
        self._lock = threading.RLock()

    @property
    def workers_used(self) -> int:
        """How many processes have done model work."""
        if self._cluster and self._cluster.used:
            return len(self._cluster.used)
        return int(self._session is not None or any(executor.units_done for executor in self._executors))

    @property
    def helper_dtypes(self) -> dict[str, str]:
        return self._finder.helper_dtypes

    def speaker(self, endpoint: Endpoint) -> Speaker:
        if not endpoint.may_be_called:
            return Understudy(endpoint.info, self._store.journal, self.helper, endpoint.reasoning, may_be_called=False)
        return ApiSpeaker(endpoint, self._store.journal, self._open_session, self.helper, self._progress)

    def executor(self, checkpoint: "Checkpoint") -> Executor:
        from selfreport.runs.cluster import Cluster, ClusterWorkers
        from selfreport.runs.worker import Worker

        settings = self._finder.settings
        if self._cluster is None and (settings.workers > 1 or settings.ray.address):
            self._cluster = Cluster(settings.workers, settings.ray)
        workers = ClusterWorkers(self._cluster, checkpoint) if self._cluster else Worker(checkpoint)
        self._executors.append(Executor(workers, self._store, self._progress, self.helper))
        return self._executors[-1]

    def helper(self, name: str) -> Speaker:
        with self._lock:
            if name not in self._helpers:
                found = self._finder.helper(name)
                self._helpers[name] = self.speaker(found) if isinstance(found, Endpoint) else self.executor(found)
            return self._helpers[name]

    def release(self) -> None:
        for executor in self._executors:
            executor.release()

    def halt(self) -> None:
        """Lets the API calls under way end, and refuses new ones."""
        self._open_session().halt(RunStopped("Another model's error stopped the run."))

    def close(self) -> None:
        """Abandons the API calls under way, and refuses new ones."""
        with self._lock:
            self._closed = True
            if self._session:
                self._session.close()
            if self._cluster:
                self._cluster.close()

    def _open_session(self) -> "Session":
        from selfreport.models.api.session import Session

        with self._lock:
            if self._session is None:
                journal = self._store.journal
                self._session = Session(self._finder.settings.api, journal.tokens_spent(), journal.room_for)
                if self._closed:
                    self._session.close()
            return self._session


class Rehearsal:
    """Counts the turns that are still to be asked of each model, the judge included."""

    def __init__(self, finder: Finder, store: Store) -> None:
        self._finder, self._store = finder, store
        self.models: dict[str, tuple[Found, Understudy]] = {}
        self.helpers: dict[str, tuple[Found, Understudy]] = {}

    def speaker(self, found: Found) -> Understudy:
        return self.models.setdefault(found.info.name, self._cast(found))[1]

    def helper(self, name: str) -> Understudy:
        if name not in self.helpers:
            self.helpers[name] = self._cast(self._finder.helper(name))
        return self.helpers[name][1]

    def require_ready(self) -> None:
        """Only where there is something to ask, so that a finished run can be repeated without a key."""
        for found, understudy in (*self.models.values(), *self.helpers.values()):
            if isinstance(found, Endpoint) and understudy.waiting:
                self._store.journal.require_nothing_lost(found.info.name)
                found.key()

    def _cast(self, found: Found) -> tuple[Found, Understudy]:
        reasoning, may_be_called = (
            (found.reasoning, found.may_be_called) if isinstance(found, Endpoint) else (None, True)
        )
        return found, Understudy(found.info, self._store.journal, self.helper, reasoning, may_be_called)
