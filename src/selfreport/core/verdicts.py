"""Checks and verdicts: what stands between a run and a conclusion, and what to do about it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from selfreport.analysis.intervals import Estimate
from selfreport.errors import InputError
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


@dataclass(frozen=True)
class CheckResult:
    name: str
    passed: bool | None
    """None where it could not run, which is never a pass."""
    value: float | None
    threshold: float
    detail: str
    """What was found or, if it could not run, why not. In plain words."""
    source: str | None = None


@dataclass(frozen=True)
class Check:
    """Declares a test of whether a result can mean anything. Its methods give the result, for `run.check`."""

    name: str
    question: str
    """What it asks, so that Yes is a pass."""
    remedy: str = "Read the answers behind it, and change the questions or the model."
    """What to do if it fails. Commands stand in brackets, which a report's first screen folds away."""
    reason: str | None = None
    """What a failure means, if not the result's own words."""

    def result(
        self, passed: bool | None, value: float | None, threshold: float, detail: str, source: str | None = None
    ) -> CheckResult:
        """A comparison with NaN is False, so one that is missing either way counts as not run."""
        if passed is None or passed != passed or value != value:
            passed, value = None, value if value == value else None
        if not math.isfinite(threshold) or (value is not None and math.isinf(value)):
            raise InputError(f"The value and the threshold of {self.name} are finite numbers.")
        return CheckResult(self.name, passed if passed is None else bool(passed), value, threshold, detail, source)

    def at_least(self, value: float | None, threshold: float, detail: str, source: str | None = None) -> CheckResult:
        if value is None or math.isnan(value):
            return self.not_run(threshold, detail, source)
        return self.result(value >= threshold, float(value), threshold, detail, source)

    def not_run(self, threshold: float, reason: str, source: str | None = None) -> CheckResult:
        return self.result(None, None, threshold, reason, source)

    def obstacle(self, reason: str | None = None, remedy: str | None = None) -> Obstacle:
        return Obstacle(self.name, reason or self.reason or "", remedy or self.remedy)


@dataclass(frozen=True)
class Verdict:
    """A conclusion in one word and one sentence. It is withheld unless all the model's checks have passed."""

    name: str
    text: str
    caveats: Sequence[str] = ()
    obstacles: Sequence[Obstacle] = ()
    """The first is the one to deal with first."""
    not_run: Sequence[str] | None = None
    """None until the checks have been weighed."""

    @classmethod
    def weighed(
        cls, name: str, text: str, obstacles: Sequence[Obstacle], not_run: Iterable[str], caveats: Sequence[str] = ()
    ) -> "Verdict":
        """For an experiment that decides for itself which checks a verdict rests on."""
        return cls(name, text, caveats, obstacles, list(dict.fromkeys(not_run)))

    def as_row(self) -> Row:
        reasons = list(dict.fromkeys(one.reason for one in self.obstacles))
        caveats = [self.caveats] if isinstance(self.caveats, str) else list(self.caveats)
        row = {"verdict": self.name, "text": self.text, "reasons": reasons, "caveats": caveats}
        row["checks_not_run"] = list(self.not_run or ())
        if self.obstacles:
            row["next_step"] = f"Blocked by {self.obstacles[0].check}. {self.obstacles[0].remedy}"
        return row


ANSWER_MASS = Check(
    "answer_mass",
    "Does it give one of the allowed answers?",
    "See what it says instead (selfreport chat), and ask more firmly for one word, or intervene more weakly.",
)
REPLIES_COMPLETE = Check(
    "replies_complete",
    "Did its replies finish?",
    "Give cut replies more room (max_tokens). The same command tries failed ones again.",
)
CONTEXT_KEPT = Check(
    "context_kept",
    "Did the server read the whole conversation?",
    "Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), and run it afresh (a new --out).",
)
BEATS_CONTROLS = Check(
    "beats_controls",
    "Does the condition differ from the baseline and from every control?",
    "Ask more questions, or try another strength, and then confirm it on fresh questions.",
)
COMMON_CHECKS = (ANSWER_MASS, REPLIES_COMPLETE, CONTEXT_KEPT, BEATS_CONTROLS)


def context_kept(cut: Sequence[bool]) -> CheckResult:
    """`cut` has a flag for each reply whose prompt tokens the server counted."""
    if not cut:
        return CONTEXT_KEPT.not_run(1, "The server does not say how many tokens it read.")
    kept = len(cut) - sum(cut)
    detail = f"By its count of tokens, the server read the whole conversation for {kept:,} of {len(cut):,} replies."
    return CONTEXT_KEPT.at_least(kept / len(cut), 1, detail)


def names_not_run(checks: Iterable[Row]) -> list[str]:
    return [check["name"] for check in checks if check["passed"] is None]


def more_needed(estimate: Estimate, line: float, what: str, how: str) -> str:
    """How many independent items would put an estimate of this size clearly on its side of the line."""
    if estimate.value is None or estimate.low is None or estimate.high is None:
        return f"There are too few {what} for an interval. Ask at least 6 ({how.format(n=6)})."
    distance = abs(estimate.value - line)
    reach = estimate.value - estimate.low if estimate.value > line else estimate.high - estimate.value
    if _FOR_POWER * reach**2 > _MOST_GROWTH * distance**2:
        return f"The figure lies so near {line:.2g} that {_MOST_GROWTH * estimate.n:,} {what} would not settle it."
    needed = max(estimate.n + 1, math.ceil(estimate.n * _FOR_POWER * (reach / distance) ** 2))
    size = f"about {needed:,} {what} would settle it, in place of {estimate.n}"
    return f"If the figure holds, {size} ({how.format(n=needed)})."
