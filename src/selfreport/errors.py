"""The exceptions that users are meant to see, and the wording that their messages share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A wrong call or input. The message names the cause and the remedy."""


class RunStopped(RuntimeError):
    """A budget or quota ended a run early. Its finished work is saved, and the same call resumes it."""


def choices_hint(given: str, known: Iterable[str]) -> str:
    """Suggests the nearest known name, or lists them all."""
    names = list(known)
    close = get_close_matches(given, names, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."


def first_line(error: BaseException) -> str:
    return (str(error).strip().splitlines() or [type(error).__name__])[0]


def excerpt(text: str, length: int = 60) -> str:
    """Quotes text for a message, with control characters spelt out."""
    return repr(text if len(text) <= length else text[:length] + "…")
