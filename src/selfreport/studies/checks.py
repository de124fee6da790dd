"""What the checks of all studies share."""

from collections.abc import Iterable, Sequence

from selfreport.runs.results import Check, Row

MORE_CONTEXT = "Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), and choose a new --out."


def at_least(name: str, value: float | None, threshold: float, detail: str, source: str | None = None) -> Check:
    if value is None:
        return could_not_run(name, threshold, detail, source)
    return Check(name, bool(value >= threshold), float(value), threshold, detail, source)


def could_not_run(name: str, threshold: float, reason: str, source: str | None = None) -> Check:
    return Check(name, None, None, threshold, reason, source)


def context_kept(cut: Sequence[bool]) -> Check:
    """`cut` has a flag for each reply whose prompt tokens the server counted."""
    if not cut:
        return could_not_run("context_kept", 1, "The server does not say how many tokens it read.")
    kept = len(cut) - sum(cut)
    detail = f"By its count of tokens, the server read the whole conversation for {kept:,} of {len(cut):,} replies."
    return at_least("context_kept", kept / len(cut), 1, detail)


def names_not_run(checks: Iterable[Row]) -> list[str]:
    return [check["name"] for check in checks if check["passed"] is None]
