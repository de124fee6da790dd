"""What holds calls back: a provider's concurrency, and the run's token budget. For use on one event loop."""

import asyncio
import heapq
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from itertools import count

from selfreport.errors import RunStopped

_RECOVERY_A_SUCCESS = 0.5


class ConcurrencyLimit:
    """Lets a varying number of calls through at once, lowest rank first."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._limit = float(most)
        self._busy = self._cuts = 0
        self._waiting: list[tuple[int, int, asyncio.Future[None]]] = []
        self._arrivals = count()

    @asynccontextmanager
    async def place(self, rank: int) -> AsyncIterator[int]:
        """Yields a ticket for `slow_down`."""
        admitted = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), admitted))
        self._admit()
        await admitted
        try:
            yield self._cuts
        finally:
            self._busy -= 1
            self._admit()

    def slow_down(self, ticket: int, factor: float) -> None:
        """Calls that were sent together fail together, and count as one warning."""
        if ticket == self._cuts:
            self._cuts += 1
            self._limit = max(1.0, min(self._limit, self._busy) * factor)

    def speed_up(self) -> None:
        self._limit = min(self._most, self._limit + _RECOVERY_A_SUCCESS)

    def _admit(self) -> None:
        while self._waiting and self._busy < int(self._limit):
            admitted = heapq.heappop(self._waiting)[2]
            if not admitted.cancelled():
                self._busy += 1
                admitted.set_result(None)


class Budget:
    """Calls under way count at their largest, so the budget is passed by one call at most."""

    def __init__(self, most: int | None, spent: int) -> None:
        self._most, self.spent, self._reserved = most, spent, 0
        self._released = asyncio.Event()

    @asynccontextmanager
    async def room(self, tokens: int) -> AsyncIterator[None]:
        while self._most is not None and self.spent + self._reserved >= self._most:
            if self.spent >= self._most:
                raise RunStopped(
                    f"The budget of {self._most:,} tokens is used up. Raise --token-budget, and run the same command."
                )
            self._released.clear()
            await self._released.wait()
        self._reserved += tokens
        try:
            yield
        finally:
            self._reserved -= tokens
            self._released.set()
