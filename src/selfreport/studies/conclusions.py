"""What stands between a run and a conclusion, and what to do about it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from selfreport.analysis.intervals import Estimate
from selfreport.runs.results import Row

INCONCLUSIVE = "inconclusive"
# An interval that just clears the line does so in half of all runs. With twice the items, it does in four of five.
_FOR_POWER = 2
_MOST_GROWTH = 50


@dataclass(frozen=True)
class Obstacle:
    check: str
    reason: str
    remedy: str


def verdict_row(
    verdict: str, text: str, obstacles: Sequence[Obstacle], not_run: Iterable[str], caveats: Sequence[str] = ()
) -> Row:
    """The first obstacle is the one to deal with first."""
    row = {"verdict": verdict, "text": text, "reasons": list(dict.fromkeys(one.reason for one in obstacles))}
    row |= {"caveats": list(caveats), "checks_not_run": list(dict.fromkeys(not_run))}
    if obstacles:
        row["next_step"] = f"Blocked by {obstacles[0].check}. {obstacles[0].remedy}"
    return row


def more_needed(estimate: Estimate, line: float, what: str, how: str) -> str:
    """How many independent items would put an estimate of this size clearly on its side of the line."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return f"There are too few {what} for an interval. Ask at least 6: {how.format(n=6)}."
    distance = abs(estimate.value - line)
    reach = estimate.value - estimate.low if estimate.value > line else estimate.high - estimate.value
    if _FOR_POWER * reach**2 > _MOST_GROWTH * distance**2:
        return f"The figure lies so near {line:.2g} that {_MOST_GROWTH * estimate.n:,} {what} would not settle it."
    needed = max(estimate.n + 1, math.ceil(estimate.n * _FOR_POWER * (reach / distance) ** 2))
    size = f"about {needed:,} {what} would settle it, in place of {estimate.n}"
    return f"If the figure holds, {size}: {how.format(n=needed)}."
