"""Gets one reply from an API model: adapts, waits and retries, or gives up and says why."""

import asyncio
import logging
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from selfreport.errors import InputError, RunStopped
from selfreport.models.api import wire
from selfreport.models.api.connection import UNREACHABLE, Connection
from selfreport.models.api.endpoints import PROVIDERS, Endpoint
from selfreport.models.api.limits import Budget, Gate
from selfreport.models.api.settings import ApiSettings
from selfreport.models.turns import Said, Turn, today

logger = logging.getLogger(__name__)
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0
_ATTEMPTS_TO_CONNECT = 3
_BAD_REQUEST = (400, 413, 422)
_MESSAGE_LENGTH = 400
# Shares of the concurrency.
_KEPT_AFTER_RATE_LIMIT, _KEPT_AFTER_FAULT = 0.7, 0.9


@dataclass
class Line:
    """What the models of one provider share."""

    connection: Connection
    gate: Gate
    reached: bool = False
    halt: Exception | None = None
    """Set by a bad key or quota, or by a reply that cannot be saved. No further call is sent."""


@dataclass
class Caller:
    endpoint: Endpoint
    line: Line
    budget: Budget
    settings: ApiSettings
    _changes: list[wire.Change] = field(default_factory=list)
    _paused_until: float = 0.0
    _replies: int = 0

    async def ask(self, turn: Turn, save: Callable[[Said], int]) -> Said:
        """`save` gets every reply at once, and returns its tokens. A failure is not saved, so a rerun asks again."""
        body, attempts, waited = wire.body_for(self.endpoint, turn), 0, 0.0
        for change in self._changes:
            body = change.applied(body)
        while True:
            replies_before = self._replies
            try:
                return await self._attempt(turn, body, save)
            except wire.Failure as failure:
                if failure.kind == "rejected" and (adapted := self._adapted(body, failure)):
                    body = adapted
                    continue
                # Being told to wait while other calls get through is no sign that this one never will.
                if not (failure.status == 429 and self._replies > replies_before):
                    attempts += 1
                backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(max(attempts - 1, 0), 10))
                wait = failure.retry_after + backoff * random.uniform(0.5, 1)
                waited += wait
                if (
                    failure.kind == "rejected"
                    or attempts >= self._most_attempts(failure)
                    or waited > self.settings.max_wait
                ):
                    return Said("failed", error=_described(failure), lasting=failure.status in _BAD_REQUEST)
                await self._sleep_until(time.monotonic() + wait)

    async def _attempt(self, turn: Turn, body: wire.Body, save: Callable[[Said], int]) -> Said:
        while True:
            await self._sleep_until(self._paused_until)
            # Later turns go first, so that a run which stops leaves whole conversations.
            async with (
                self.line.gate.place(-len(turn.chat)) as ticket,
                self.budget.room(turn.rough_prompt_tokens + turn.max_new_tokens),
            ):
                if self.line.halt:
                    raise self.line.halt
                if time.monotonic() < self._paused_until:
                    continue
                said = await self._send(body, ticket)
                self._replies += 1
                self.line.gate.speed_up()
                try:
                    self.budget.spent += save(said)
                except OSError as error:
                    self.line.halt = error
                    raise
                return said

    async def _send(self, body: wire.Body, ticket: int) -> Said:
        try:
            said = wire.said_in(await self.line.connection.post(body), body, self.endpoint)
        except wire.Failure as failure:
            if UNREACHABLE not in failure.message:
                self.line.reached = True
            if failure.kind == "filtered":
                return Said("filtered", error=_described(failure), date=today(), sent=wire.settings_in(body))
            if failure.kind in ("key", "quota"):
                self.line.halt = self.line.halt or self._halt_for(failure)
                raise self.line.halt from None
            if failure.kind == "transient":
                self.line.gate.slow_down(ticket, _KEPT_AFTER_RATE_LIMIT if failure.status == 429 else _KEPT_AFTER_FAULT)
                if failure.retry_after <= self.settings.max_wait:
                    self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)
            raise
        self.line.reached = True
        return said

    def _adapted(self, body: wire.Body, failure: wire.Failure) -> wire.Body | None:
        change = wire.change_for(body, failure.message)
        if change is None:
            return None
        # A limit that was too large for one long prompt must not shorten the other replies.
        if change not in self._changes and change.name not in change.replacement:
            self._changes.append(change)
            logger.warning(
                "%s rejects %s as sent. What was sent instead is recorded.", self.endpoint.source, change.name
            )
        return change.applied(body)

    def _most_attempts(self, failure: wire.Failure) -> int:
        never_reached = UNREACHABLE in failure.message and not self.line.reached
        return min(self.settings.attempts, _ATTEMPTS_TO_CONNECT) if never_reached else self.settings.attempts

    def _halt_for(self, failure: wire.Failure) -> Exception:
        provider = self.endpoint.provider
        if failure.kind == "quota":
            return RunStopped(f"The quota at {provider} is used up ({_described(failure)}). Add credit.")
        # The server's words are left out: they often quote a part of the key.
        variable = PROVIDERS[provider].key_variable or "the server's settings"
        return InputError(f"The key for {provider}: models was refused (HTTP {failure.status}). Check {variable}.")

    async def _sleep_until(self, moment: float) -> None:
        while not self.line.halt and (left := moment - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 0.5))
        if self.line.halt:
            raise self.line.halt


def _described(failure: wire.Failure) -> str:
    status = f"HTTP {failure.status}: " if failure.status else ""
    wait = f"; it asks to wait {failure.retry_after:,.0f} s" if failure.retry_after >= 1 else ""
    return status + failure.message[:_MESSAGE_LENGTH].encode(errors="replace").decode() + wait
