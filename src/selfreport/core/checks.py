"""Checks: tests of whether a result can mean anything."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import pandas as pd

from selfreport.errors import InputError
from selfreport.runs.results import Row


@dataclass(frozen=True)
class Obstacle:
    """What withholds a verdict."""

    check: str
    reason: str
    remedy: str


@dataclass(frozen=True)
class Check:
    """Declares a test of whether a result can mean anything. Its methods give the result, for `run.check`."""

    name: str
    """Small letters, digits and underscores."""
    question: str
    """What it asks, so that Yes is a pass."""
    remedy: str = "Read the answers behind it, and change the questions or the model."
    """What to do if it fails. Commands stand in brackets, which a report's first screen folds away."""
    reason: str | None = None
    """What a failure means, if not the result's own words."""
    _: KW_ONLY
    excludes: str = ""
    """The other explanation of a result that a pass rules out. The report lists it under the verdict."""
    required: bool = True
    """Whether it also withholds a verdict when it is undecided, or was never recorded."""
    if_not_run: tuple[str, str] | None = None
    """The reason and the remedy in that case."""

    def result(
        self, passed: bool | None, value: float | None, threshold: float, detail: str, source: str | None = None
    ) -> "CheckResult":
        """A result that you have decided yourself.

        Args:
            passed: None or NaN if the check is undecided.
            value: The number that was tested. NaN also means that it is undecided.
            threshold: What that number was compared with.
            detail: What was found, in a sentence.
            source: What was checked, such as one of several probes.
        """
        if passed is None or passed != passed or value != value:
            passed, value = None, value if value == value else None
        if not math.isfinite(threshold) or (value is not None and math.isinf(value)):
            raise InputError(f"The value and the threshold of {self.name} are finite numbers.")
        return CheckResult(self, passed if passed is None else bool(passed), value, threshold, detail, source)

    def at_least(self, value: float | None, threshold: float, detail: str, source: str | None = None) -> "CheckResult":
        """Passes if the value reaches the threshold. The arguments are those of `result`."""
        if value is None or math.isnan(value):
            return self.not_run(threshold, detail, source)
        return replace(self.result(value >= threshold, float(value), threshold, detail, source), needs="at least")

    def at_most(self, value: float | None, threshold: float, detail: str, source: str | None = None) -> "CheckResult":
        """Passes if the value does not exceed the threshold. The arguments are those of `result`."""
        if value is None or math.isnan(value):
            return self.not_run(threshold, detail, source)
        return replace(self.result(value <= threshold, float(value), threshold, detail, source), needs="at most")

    def not_run(self, threshold: float, reason: str, source: str | None = None) -> "CheckResult":
        """Says why the check is undecided: it could not run, or its data leave the question open."""
        return self.result(None, None, threshold, reason, source)

    def obstacle(self, reason: str | None = None, remedy: str | None = None) -> Obstacle:
        return Obstacle(self.name, reason or self.reason or "", remedy or self.remedy)

    def result_in(self, row: Row) -> "CheckResult":
        found = row["passed"], row["value"], row["threshold"], row["detail"]
        return CheckResult(self, *found, row.get("source"), row.get("needs"))


@dataclass(frozen=True)
class CheckResult:
    """What a `Check` found."""

    check: Check
    passed: bool | None
    """None where it is undecided, which is never a pass."""
    value: float | None
    threshold: float
    detail: str
    """What was found or, if it is undecided, why."""
    source: str | None = None
    needs: str | None = None
    """Either “at least” or “at most”, where the value's side of the threshold alone decides."""

    @property
    def name(self) -> str:
        return self.check.name

    @property
    def obstacle(self) -> Obstacle | None:
        if self.passed is False:
            return self.check.obstacle(self.check.reason or self.detail)
        if self.passed is None and self.check.required:
            return self.check.obstacle(*(self.check.if_not_run or [self.detail]))
        return None

    def explained(self, reason: str, remedy: str | None = None) -> Self:
        """With other words for its failure than its check declares."""
        return replace(self, check=replace(self.check, reason=reason, remedy=remedy or self.check.remedy))

    def as_explanation(self) -> Row:
        named = {"explanation": self.check.excludes or self.check.question, "check": self.name, "excluded": self.passed}
        return named | {"value": self.value, "threshold": self.threshold, "detail": self.detail, "source": self.source}

    def as_row(self) -> Row:
        row = {"name": self.name, "passed": self.passed, "value": self.value, "threshold": self.threshold}
        return (
            row | {"detail": self.detail} | {name: own for name in ("source", "needs") if (own := getattr(self, name))}
        )


ANSWER_MASS = Check(
    "answer_mass",
    "Does it give one of the allowed answers?",
    "See what it says instead (selfreport chat), and ask more firmly for one word, or intervene more weakly.",
    excludes="It mostly says something other than the allowed answers",
)
REPLIES_COMPLETE = Check(
    "replies_complete",
    "Did its replies finish?",
    "Give cut replies more room (max_tokens). The same command tries failed ones again.",
    excludes="Its replies were cut or lost",
)
CONTEXT_KEPT = Check(
    "context_kept",
    "Did the server read the whole conversation?",
    "Give the server a larger context (for Ollama, OLLAMA_CONTEXT_LENGTH), and run it afresh (a new --out).",
    required=False,
    excludes="The server cut the conversation",
)
BEATS_CONTROLS = Check(
    "beats_controls",
    "Does the condition differ from the baseline and from every control?",
    "Ask more questions. To show that there is no effect, test for that (run.check_equivalence).",
    excludes="Chance, missing answers, or what any such treatment does",
)
WITHIN_MARGIN = Check(
    "within_margin",
    "Is the difference clearly smaller than the margin?",
    "Ask more questions, until the interval lies within the margin or clear of zero.",
    excludes="A difference that matters was missed",
)
COMMON_CHECKS = (ANSWER_MASS, REPLIES_COMPLETE, CONTEXT_KEPT, BEATS_CONTROLS, WITHIN_MARGIN)


def answer_mass(
    parts: Sequence[pd.DataFrame], threshold: float, detail: str, check: Check = ANSWER_MASS, source: str | None = None
) -> CheckResult:
    """Of the part with the least, so that good answers cannot hide broken ones. That figure fills {} in `detail`."""
    mass = min(answers["mass"].mean() for answers in parts)
    return check.at_least(mass, threshold, detail.replace("{}", f"{mass:.0%}", 1), source)


def context_kept(cut: Sequence[bool]) -> CheckResult:
    """`cut` has a flag for each reply whose prompt tokens the server counted."""
    if not cut:
        return CONTEXT_KEPT.not_run(1, "The server does not say how many tokens it read.")
    kept = len(cut) - sum(cut)
    detail = f"By its count of tokens, the server read the whole conversation for {kept:,} of {len(cut):,} replies."
    return CONTEXT_KEPT.at_least(kept / len(cut), 1, detail)
