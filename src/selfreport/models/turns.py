"""One turn of a conversation, as asked and as answered, for local and API models alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

# "too_long" does not fit a local model's context. "skipped" follows a turn that gave no text.
# "planned" stands in for a reply in a dry run.
Outcome = Literal["complete", "cut", "empty", "filtered", "failed", "too_long", "skipped", "planned"]
_CHARACTERS_A_TOKEN = 4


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

    @property
    def rough_prompt_tokens(self) -> int:
        return sum(rough_tokens(message["content"]) for message in self.chat)


@dataclass(frozen=True)
class Said:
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
    """The temperature, token_limit and reasoning that really applied. None leaves one to the provider."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cost: float | None = None
    alternatives: Sequence[tuple[str, float]] | None = None
    """The likeliest tokens where the reply's first word starts, with their probabilities. None if not offered."""


def rough_tokens(text: str) -> int:
    return len(text) // _CHARACTERS_A_TOKEN + 1


def outcome_of(text: str, cut: bool) -> Outcome:
    if cut:
        return "cut"
    return "complete" if text.strip() else "empty"


def today() -> str:
    return datetime.now(UTC).date().isoformat()
