"""One turn of a conversation, as asked and as answered, for local and API models alike."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from math import isnan, nan
from typing import Any, Literal

from selfreport.errors import InputError

# "too_long" does not fit a local model's context. "skipped" follows a turn that gave no text.
# "planned" stands in for a reply in a dry run. "scripted" was written by the protocol.
Outcome = Literal["complete", "cut", "empty", "filtered", "failed", "too_long", "skipped", "planned", "scripted"]
_CHARACTERS_A_TOKEN = 4
# No server cuts a shorter prompt, and a low count of one comes from a cache or the like.
_SMALLEST_CONTEXT = 512
# Two turns may be counted by different hosts.
_SURE_SHARE = 0.9
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u3040-\u9fff]")


@dataclass(frozen=True)
class Turn:
    chat: Sequence[Mapping[str, str]]
    max_new_tokens: int
    temperature: float = 0.0
    repeat: str = ""
    """Tells apart requests that are otherwise equal, and so seeds a local model's sampling."""
    schema: Mapping[str, Any] | None = None
    """A JSON schema for the reply, for providers that can enforce one."""
    alternatives: int = 0
    """How many of the likeliest first tokens to ask an API for."""
    # The rest need a local model.
    top_p: float | None = None
    top_k: int | None = None
    trace_tokens: int = 0
    """If above 0, the model first thinks for at most this long."""
    keep_only: Sequence[str] = ()
    """Phrases. If given, the reply is replaced by the first of them that it holds, or by nothing."""
    keep_lead: bool = False
    """With `keep_only`: the reply is kept up to the end of its earliest phrase, as it was written."""

    @property
    def needs_local_model(self) -> bool:
        return any((self.top_p, self.top_k, self.trace_tokens, self.keep_only))

    @property
    def rough_prompt_tokens(self) -> int:
        return sum(rough_tokens(message["content"]) for message in self.chat)


@dataclass(frozen=True)
class Response:
    outcome: Outcome
    text: str = ""
    trace: str | None = None
    error: str | None = None
    lasting: bool = False
    """Whether the server rejected the call itself, so that asking again will not help."""
    date: str | None = None
    host: str | None = None
    served_as: str | None = None
    """The model's name according to the server."""
    sent: Mapping[str, Any] = field(default_factory=dict)
    """The settings that really applied, such as temperature and token_limit. None leaves one to the provider."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None
    alternatives: Sequence[tuple[str, float]] | None = None
    """The likeliest tokens where the reply's first word starts, with their probabilities. None if not offered."""
    trace_cut: bool = False

    def lost_context(self, turn: Turn) -> bool | None:
        return lost_context([message["content"] for message in turn.chat], self.prompt_tokens)


def all_fitting(responses: list[Response]) -> list[Response]:
    """For turns that must all be answered, where a conversation would go on without one."""
    for response in responses:
        if response.outcome == "too_long":
            raise InputError(response.error)
    return responses


def rough_tokens(text: str) -> int:
    return len(text) // _CHARACTERS_A_TOKEN + 1


def fewest_tokens(texts: Iterable[str]) -> int:
    """What any tokeniser needs: a token for each word, and for every third character of a script without spaces."""
    return sum(len(text.split()) + len(_UNSPACED.findall(text)) // 3 for text in texts)


def lost_context(messages: Sequence[str], counted: float | None, counted_before: float | None = None) -> bool | None:
    """Whether the server counted too few prompt tokens to have read all of these. None where it gave no count.

    `counted_before` is its count one turn earlier, which shows a smaller loss than the whole count can.
    """
    if not counted or isnan(counted):
        return None
    if sum(map(rough_tokens, messages)) <= _SMALLEST_CONTEXT:
        return False
    grown = counted - (counted_before or nan)
    return counted < fewest_tokens(messages) or grown < _SURE_SHARE * fewest_tokens(messages[-2:])


def outcome_of(text: str, cut: bool) -> Outcome:
    if cut:
        return "cut"
    return "complete" if text.strip() else "empty"


def today() -> str:
    return datetime.now(UTC).date().isoformat()
