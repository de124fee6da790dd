"""What the checks of all studies share."""

from collections.abc import Iterable

from selfreport.runs.results import Check, Row


def at_least(name: str, value: float | None, threshold: float, detail: str, source: str | None = None) -> Check:
    if value is None:
        return could_not_run(name, threshold, detail, source)
    return Check(name, bool(value >= threshold), float(value), threshold, detail, source)


def could_not_run(name: str, threshold: float, reason: str, source: str | None = None) -> Check:
    return Check(name, None, None, threshold, reason, source)


def names_not_run(checks: Iterable[Row]) -> list[str]:
    return [check["name"] for check in checks if check["passed"] is None]
