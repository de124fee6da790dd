"""Units of work on Ray. Each worker holds one copy of a model and returns its results; only the driver writes."""

import logging
import math
import os
import socket
import time
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import torch

from selfreport.errors import InputError, RunStopped, first_line
from selfreport.models.checkpoint import Checkpoint, find_checkpoint
from selfreport.runs.tasks import RaySettings, Task
from selfreport.runs.worker import Worker

logger = logging.getLogger(__name__)
_TRIES_A_UNIT = 3
_SECONDS_FOR_THE_REST, _SECONDS_WITHOUT_WORKERS, _SECONDS_TO_CONNECT = 60, 900, 10


@dataclass(frozen=True)
class _Order:
    """How a worker finds the driver's checkpoint on its own machine."""

    source: str
    revision: str
    options: dict[str, Any]
    release: str


class _Actor:
    """Keeps nothing but the loaded model, so a restarted one can take any unit."""

    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)
        self._order: _Order | None = None
        self._worker: Worker | None = None

    def name(self) -> str:
        return f"{socket.gethostname()}:{os.getpid()}"

    def work(self, order: _Order, task: Task, arguments: tuple[Any, ...]) -> tuple[str, Any]:
        if self._worker is None or order != self._order:
            if order.release != version("selfreport"):
                raise InputError(f"The worker {self.name()} has another selfreport. Install {order.release} there.")
            self.unload()
            found = find_checkpoint(order.source, **order.options)
            if found.info.revision != order.revision:
                raise InputError(f"{order.source} has other contents on the worker {self.name()}. Copy it there again.")
            self._order, self._worker = order, Worker(found)
        return self.name(), getattr(self._worker, task)(*arguments)

    def unload(self) -> None:
        if self._worker:
            self._worker.unload()


class Cluster:
    """Starts when the first unit comes, so a finished run needs no Ray."""

    def __init__(self, workers: int, settings: RaySettings) -> None:
        self._count, self._settings = workers, settings
        self.used: set[str] = set()
        """The processes that have finished a unit."""
        self._ray: Any = None
        self._connected_here = False
        self._actors: list[Any] = []
        self._idle: list[Any] = []
        self._starting: dict[Any, Any] = {}

    def start(self, device: str) -> None:
        if self._actors:
            return
        ray = self._connect()
        needs = self._needs(device)
        actor = ray.remote(max_restarts=-1, **needs)(_Actor)
        self._actors = [actor.remote(needs["num_cpus"]) for _ in range(self._count)]
        self._starting = {actor.name.remote(): actor for actor in self._actors}
        ready, _ = ray.wait(list(self._starting), num_returns=self._count, timeout=_SECONDS_FOR_THE_REST)
        for answered in ready:
            self._answer(answered, self._starting.pop(answered))
        if len(ready) < self._count:
            logger.warning("%d of %d workers have started. The rest join when there is room.", len(ready), self._count)

    def each(self, order: _Order, task: Task, units: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        waiting, losses, last_alive = deque(range(len(units))), Counter[int](), time.monotonic()
        running: dict[Any, tuple[Any, int]] = {}
        try:
            while waiting or running:
                while waiting and self._idle:
                    actor, index = self._idle.pop(0), waiting.popleft()
                    running[actor.work.remote(order, task, units[index])] = actor, index
                if running:
                    last_alive = time.monotonic()
                elif time.monotonic() - last_alive > _SECONDS_WITHOUT_WORKERS:
                    raise RunStopped("No Ray worker has started for a long time. Check the cluster.")
                for done in self._ray.wait([*self._starting, *running], timeout=5)[0]:
                    actor, number = running.pop(done) if done in running else (self._starting.pop(done), None)
                    answer = self._answer(done, actor)
                    if number is not None and answer is not None:
                        self.used.add(answer[0])
                        yield number, answer[1]
                    elif number is not None:
                        self._note_loss(losses, number)
                        waiting.appendleft(number)
        finally:
            if self._actors:
                self._starting |= {actor.name.remote(): actor for actor, _ in running.values()}

    def has_gpus(self) -> bool:
        return any(node.get("GPU") for node in self._nodes())

    def unload(self) -> None:
        for actor in self._idle:
            actor.unload.remote()

    def close(self) -> None:
        for actor in self._actors:
            self._ray.kill(actor)
        if self._connected_here:
            self._ray.shutdown()
        self._actors, self._idle, self._connected_here = [], [], False

    def _answer(self, done: Any, actor: Any) -> Any:
        """None if the worker died. It then gets no unit until it answers again."""
        errors = self._ray.exceptions
        try:
            answer = self._ray.get(done)
        except errors.RayTaskError as error:
            self._idle.append(actor)
            raise error.cause from None
        except errors.RayError as error:
            if getattr(error, "actor_init_failed", False):
                raise InputError(f"A Ray worker cannot start. Install selfreport on every node. {error}") from None
            time.sleep(0.5)
            self._starting[actor.name.remote()] = actor
            return None
        self._idle.append(actor)
        return answer

    def _note_loss(self, losses: Counter[int], unit: int) -> None:
        losses[unit] += 1
        if losses[unit] >= _TRIES_A_UNIT:
            raise RunStopped("Workers keep dying on one unit, probably for lack of memory. Use fewer --workers.")
        logger.warning("A worker was lost. Its unit is done again.")

    def _connect(self) -> Any:
        address = self._settings.address
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        if address is None:
            # Otherwise Ray swaps 127.0.0.1 for the machine's public address, and listens there.
            os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
        try:
            import ray
        except ImportError:
            raise InputError("--workers and --ray need Ray. Run: pip install 'selfreport[ray]'") from None
        self._ray = ray
        if ray.is_initialized():
            return ray
        options: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
        if address is None:
            cpus = max(self._count * (self._settings.cpus or 1), torch.get_num_threads())
            options |= {"include_dashboard": False, "_node_ip_address": "127.0.0.1", "num_cpus": cpus}
        try:
            _require_listening(address)
            ray.init(address or "local", **options)
        except (OSError, ValueError, RuntimeError) as error:
            where = address or "this machine"
            raise InputError(f"Ray cannot be reached at {where}: {first_line(error)}. Check --ray.") from error
        self._connected_here = True
        return ray

    def _needs(self, device: str) -> dict[str, Any]:
        nodes = [(int(node.get("CPU", 0)), int(node.get("GPU", 0))) for node in self._nodes()]
        gpus, most = self._settings.gpus, max(own for _, own in nodes)
        if gpus is None:
            gpus = _gpus_each([own for _, own in nodes], self._count) if device.startswith("cuda") else 0
        if gpus > most and self._settings.address is None:
            raise InputError(
                f"A worker asks for {gpus:g} GPUs, and this machine has {most:g}. Lower --gpus-per-worker."
            )
        return {"num_cpus": self._settings.cpus or _cpus_each(nodes, gpus, self._count), "num_gpus": gpus}

    def _nodes(self) -> list[dict[str, float]]:
        """The resources of those that can take a worker. A head node often has no CPUs to give."""
        alive = [node["Resources"] for node in self._connect().nodes() if node["Alive"]]
        return [node for node in alive if node.get("CPU")] or alive


@dataclass
class ClusterWorkers:
    """The cluster, working on one model."""

    cluster: Cluster
    checkpoint: Checkpoint

    def prepare(self, tunes: bool) -> None:
        self.cluster.start(self.checkpoint.info.device)

    def each(self, task: Task, units: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        found, info = self.checkpoint, self.checkpoint.info
        options = {"device": info.device.partition(":")[0], "dtype": info.dtype, "max_memory": found.max_memory}
        trust = {"trust_remote_code": found.architecture.trust_remote_code}
        return self.cluster.each(
            _Order(found.source, info.revision, options | trust, version("selfreport")), task, units
        )

    def unload(self) -> None:
        self.cluster.unload()


def _gpus_each(by_node: Sequence[int], workers: int) -> float:
    """The most that lets all workers fit: whole GPUs of one node, or else an equal part of one GPU."""
    if not sum(by_node):
        return 0
    fitting = (share for share in range(max(by_node), 0, -1) if sum(own // share for own in by_node) >= workers)
    return next(fitting, 1 / math.ceil(workers / sum(by_node)))


def _cpus_each(nodes: Sequence[tuple[int, int]], gpus: float, workers: int) -> int:
    """The most that lets all workers fit, where each also needs so many GPUs. A node is its CPUs and its GPUs."""

    def places(share: int) -> int:
        return sum(min(cpus // share, int(round(own / gpus, 6)) if gpus else workers) for cpus, own in nodes)

    shares = range(max(cpus for cpus, _ in nodes), 0, -1)
    return next((share for share in shares if places(share) >= min(workers, places(1))), 1)


def _require_listening(address: str | None) -> None:
    """Ray itself would keep trying for many minutes."""
    host, colon, port = (address or "").removeprefix("ray://").rpartition(":")
    if colon and port.isdigit():
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
