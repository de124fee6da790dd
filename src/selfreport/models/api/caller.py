"""Gets one reply from an API model: adapts, waits and retries, or gives up and says why."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from selfreport.errors import InputError, RunStopped
from selfreport.models.api import adapting, wire
from selfreport.models.api.adapting import Change
from selfreport.models.api.connection import UNREACHABLE, Connection
from selfreport.models.api.endpoints import PROVIDERS, Endpoint
from selfreport.models.api.failures import Failure
from selfreport.models.api.limits import Budget, ConcurrencyLimit
from selfreport.models.api.settings import ApiSettings
from selfreport.models.turns import Response, Turn, today

logger = logging.getLogger(__name__)
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0
_ATTEMPTS_TO_CONNECT = 3
# Faults in a row before the request for log-probabilities is suspected.
_ATTEMPTS_WITH_ALTERNATIVES = 4
_BAD_REQUEST = (400, 413, 422)
_MESSAGE_LENGTH = 400
# Shares of the concurrency.
_KEPT_AFTER = {"crowded": 0.7, "transient": 0.9}
# Holds the disk space for a turn's reply while its call is under way.
DiskRoom = Callable[[Turn], AbstractContextManager[None]]


@dataclass
class ProviderState:
    """What the models of one provider share."""

    connection: Connection
    limit: ConcurrencyLimit
    reached: bool = False
    halt: Exception | None = None
    """Set by a bad key or quota, or by a reply that could not be saved. No further call is sent."""


@dataclass
class Caller:
    endpoint: Endpoint
    provider: ProviderState
    budget: Budget
    settings: ApiSettings
    disk_room: DiskRoom
    _changes: list[Change] = field(default_factory=list)
    _paused_until: float = 0.0
    _replies: int = 0
    _gives_alternatives: bool = False

    async def ask(self, turn: Turn, save: Callable[[Response], int]) -> Response:
        """`save` gets every reply at once, and returns its tokens. A failure is not saved, so a rerun asks again."""
        attempts, waited = 0, 0.0
        guess: list[Change] = []
        guesses: Iterator[list[Change]] | None = None
        while True:
            replies_before = self._replies
            try:
                response = await self._attempt(turn, guess, save)
            except Failure as failure:
                if failure.body != self._body(turn, guess):  # Another call has adapted since this one was sent.
                    guess, guesses = [], None
                    continue
                rejected = failure.kind == "rejected"
                if rejected and (changes := adapting.named_changes(failure, turn.rough_prompt_tokens)):
                    self._adopt([*guess, *changes])
                    guess, guesses = [], None
                    continue
                # Being told to wait while other calls get through is no sign that this one never will.
                if not (guess or (failure.kind == "crowded" and self._replies > replies_before)):
                    attempts += 1
                guesses = guesses or self._guesses(failure, attempts)
                if guesses and failure.kind != "crowded" and (guess := next(guesses, [])):
                    continue
                backoff = min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** min(max(attempts - 1, 0), 10))
                wait = failure.retry_after + backoff * random.uniform(0.5, 1)
                waited += wait
                if rejected or attempts >= self._most_attempts(failure) or waited > self.settings.max_wait:
                    return Response("failed", error=_described(failure), lasting=failure.status in _BAD_REQUEST)
                await self._sleep_until(time.monotonic() + wait)
            else:
                self._adopt([change for change in guess if change not in self._changes])
                return response

    def _body(self, turn: Turn, guess: Sequence[Change]) -> wire.Body:
        return adapting.changed(wire.body_for(self.endpoint, turn), [*self._changes, *guess], turn.rough_prompt_tokens)

    def _guesses(self, failure: Failure, attempts: int) -> Iterator[list[Change]] | None:
        if failure.kind == "rejected":
            return adapting.guesses_after_rejection(failure)
        persists = attempts >= min(_ATTEMPTS_WITH_ALTERNATIVES, self.settings.attempts)
        if persists and failure.status == 500 and "top_logprobs" in failure.body and not self._gives_alternatives:
            return adapting.guesses_about_alternatives(failure.body)
        return None

    def _adopt(self, changes: Sequence[Change]) -> None:
        """For all of this model's calls."""
        known = {change.name for change in self._changes}
        if names := ", ".join(dict.fromkeys(change.name for change in changes if change.name not in known)):
            logger.warning("%s rejects %s as sent. What was sent instead is recorded.", self.endpoint.source, names)
        self._changes += changes

    async def _attempt(self, turn: Turn, guess: Sequence[Change], save: Callable[[Response], int]) -> Response:
        while True:
            await self._sleep_until(self._paused_until)
            # Later turns go first, so that a run which stops leaves whole conversations.
            async with (
                self.provider.limit.place(-len(turn.chat)) as ticket,
                self.budget.room(turn.rough_prompt_tokens + turn.max_new_tokens),
            ):
                if self.provider.halt:
                    raise self.provider.halt
                if time.monotonic() < self._paused_until:
                    continue
                try:
                    with self.disk_room(turn):
                        response = await self._send(self._body(turn, guess), ticket)
                        self.budget.spent += save(response)
                except OSError as error:
                    self.provider.halt = error
                    raise
                self._replies += 1
                self._gives_alternatives |= bool(response.alternatives)
                self.provider.limit.speed_up()
                return response

    async def _send(self, body: wire.Body, ticket: int) -> Response:
        try:
            response = self._read(await self.provider.connection.post(body), body)
        except Failure as failure:
            failure.body, sent = body, wire.settings_in(body)
            if UNREACHABLE not in failure.message:
                self.provider.reached = True
            if failure.kind == "filtered":
                return Response("filtered", error=_described(failure), date=today(), sent=sent)
            if failure.kind == "cut":
                return Response("cut", date=today(), sent=sent, completion_tokens=sent["token_limit"])
            if failure.kind in ("key", "quota", "barred"):
                self.provider.halt = self.provider.halt or self._halt_for(failure)
                raise self.provider.halt from None
            if failure.kind in _KEPT_AFTER:
                self.provider.limit.slow_down(ticket, _KEPT_AFTER[failure.kind])
                if failure.retry_after <= self.settings.max_wait:
                    self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)
            raise
        self.provider.reached = True
        return response

    def _read(self, answer: object, body: wire.Body) -> Response:
        try:
            return wire.said_in(answer, body, self.endpoint)
        except Failure:
            raise
        except Exception as error:  # One odd answer must fail alone, and is not paid for again and again.
            raise Failure(400, f"the server's answer could not be read ({type(error).__name__})") from error

    def _most_attempts(self, failure: Failure) -> int:
        never_reached = UNREACHABLE in failure.message and not self.provider.reached
        return min(self.settings.attempts, _ATTEMPTS_TO_CONNECT) if never_reached else self.settings.attempts

    def _halt_for(self, failure: Failure) -> Exception:
        provider = self.endpoint.provider
        if failure.kind == "quota":
            return RunStopped(
                f"The quota at {provider} is used up ({_described(failure)}). Add credit, or raise the spending limit."
            )
        if failure.kind == "barred":
            return RunStopped(f"The account at {provider} is barred ({_described(failure)}). Ask the provider why.")
        # The server's words are left out: they often quote a part of the key.
        variable = PROVIDERS[provider].key_variable or "the server's settings"
        return InputError(f"The key for {provider}: models was refused (HTTP {failure.status}). Check {variable}.")

    async def _sleep_until(self, moment: float) -> None:
        while not self.provider.halt and (left := moment - time.monotonic()) > 0:
            await asyncio.sleep(min(left, 0.5))
        if self.provider.halt:
            raise self.provider.halt


def _described(failure: Failure) -> str:
    status = f"HTTP {failure.status}: " if failure.status else ""
    wait = f"; it asks to wait {failure.retry_after:,.0f} s" if failure.retry_after >= 1 else ""
    return status + failure.message[:_MESSAGE_LENGTH].encode(errors="replace").decode() + wait
