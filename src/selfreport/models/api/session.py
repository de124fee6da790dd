"""Runs all of a run's API calls on one event loop, in a thread of its own, so that it also works in a notebook."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError

from selfreport.models.api.caller import Caller, DiskRoom, ProviderState
from selfreport.models.api.connection import Connection
from selfreport.models.api.endpoints import PROVIDERS, Endpoint
from selfreport.models.api.limits import Budget, ConcurrencyLimit
from selfreport.models.api.settings import ApiSettings
from selfreport.models.turns import Response, Turn

logger = logging.getLogger(__name__)
Call = tuple[Turn, Callable[[Response], int]]


class Session:
    def __init__(self, settings: ApiSettings, tokens_spent: int, disk_room: DiskRoom) -> None:
        self._disk_room = disk_room
        self._halt: Exception | None = None
        self._settings, self._budget = settings, Budget(settings.token_budget, tokens_spent)
        self._providers: dict[tuple[str, str], ProviderState] = {}
        self._callers: dict[tuple[str, str, str | None], Caller] = {}
        self._closing = threading.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def ask(self, endpoint: Endpoint, calls: Sequence[Call]) -> list[Response]:
        """Blocks until all are answered. Any thread may call it."""
        with self._closing:
            if self._loop.is_closed():
                raise CancelledError
            answers = asyncio.run_coroutine_threadsafe(self._ask(endpoint, calls), self._loop)
        return answers.result()

    def halt(self, cause: Exception) -> None:
        """No further call is sent. Those under way are paid for, so they end and are saved."""
        self._halt = cause
        for state in list(self._providers.values()):
            state.halt = state.halt or cause

    def close(self) -> None:
        """Abandons the calls under way."""
        with self._closing:
            if not self._loop.is_closed():
                asyncio.run_coroutine_threadsafe(self._shut_down(), self._loop).result()
                self._loop.call_soon_threadsafe(self._loop.stop)
                self._thread.join()
                self._loop.close()

    async def _ask(self, endpoint: Endpoint, calls: Sequence[Call]) -> list[Response]:
        caller = self._caller(endpoint)
        # After an error, the calls under way are still awaited: they are paid for.
        answers = await asyncio.gather(*(caller.ask(*call) for call in calls), return_exceptions=True)
        for answer in answers:
            if isinstance(answer, BaseException):
                raise answer
        return [answer for answer in answers if isinstance(answer, Response)]

    def _caller(self, endpoint: Endpoint) -> Caller:
        provider = endpoint.provider
        server, role = (provider, endpoint.url), (endpoint.info.name, endpoint.url, endpoint.reasoning)
        if server not in self._providers:
            limits = {str(name): most for name, most in self._settings.concurrency.items()}
            limit = ConcurrencyLimit(limits.get(provider, PROVIDERS[provider].concurrency))
            self._providers[server] = ProviderState(
                Connection(endpoint, self._settings.timeout), limit, halt=self._halt
            )
        if role not in self._callers:
            if endpoint.reasoning and endpoint.dialect == "anthropic":
                logger.warning("%s would ignore --reasoning, so none is sent or recorded.", endpoint.source)
            self._callers[role] = Caller(
                endpoint, self._providers[server], self._budget, self._settings, self._disk_room
            )
        return self._callers[role]

    async def _shut_down(self) -> None:
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for state in self._providers.values():
            await state.connection.close()
