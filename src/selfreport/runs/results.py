"""What a study hands back: findings, checks, verdicts, notes, tables and arrays."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from selfreport.analysis.intervals import Estimate

Row = dict[str, Any]


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None
    """None where it could not run, which is never a pass."""
    value: float | None
    threshold: float
    detail: str
    """What was found or, if it could not run, why not. In plain words."""
    source: str | None = None


@dataclass(frozen=True)
class Arrays:
    """The contents of a safetensors file."""

    tensors: dict[str, np.ndarray]
    metadata: dict[str, str]


@dataclass
class Results:
    findings: list[Row] = field(default_factory=list)
    checks: list[Row] = field(default_factory=list)
    verdicts: list[Row] = field(default_factory=list)
    notes: list[Row] = field(default_factory=list)
    tables: dict[str, list[pd.DataFrame]] = field(default_factory=dict)
    arrays: dict[str, Arrays] = field(default_factory=dict)
    """By path within the run folder."""
    texts: dict[str, str] = field(default_factory=dict)
    """Likewise."""
    verdicts_only: bool = False
    """Nobody will read the findings, so a study may leave out those on which no check or verdict rests."""

    def extend(self, other: "Results") -> None:
        self.findings += other.findings
        self.checks += other.checks
        self.verdicts += other.verdicts
        self.notes += other.notes
        self.arrays |= other.arrays
        self.texts |= other.texts
        for name, parts in other.tables.items():
            self.tables.setdefault(name, []).extend(parts)

    def about(self, study: str, model: str | None, **qualifiers: Any) -> "Recorder":
        return Recorder(self, {"study": study, "model": model, **qualifiers})


@dataclass(frozen=True)
class Recorder:
    """Adds to the results, stamping everything with one study, model and set of qualifiers."""

    results: Results
    stamp: Row

    def where(self, **qualifiers: Any) -> "Recorder":
        return Recorder(self.results, self.stamp | qualifiers)

    def finding(self, name: str, estimate: Estimate, **qualifiers: Any) -> None:
        row = {"name": name, "value": estimate.value, "low": estimate.low, "high": estimate.high, "n": estimate.n}
        reason = {"reason": estimate.reason} if estimate.reason else {}
        self.results.findings.append(self.stamp | row | qualifiers | reason)

    def check(self, check: Check) -> None:
        row = {name: value for name, value in vars(check).items() if name != "source" or value}
        self.results.checks.append(self.stamp | row)

    def checks(self) -> list[Row]:
        """Those recorded so far under this stamp."""
        return [check for check in self.results.checks if self.stamp.items() <= check.items()]

    def verdict(self, row: Row) -> None:
        self.results.verdicts.append(self.stamp | row)

    def note(self, text: str) -> None:
        self.results.notes.append(self.stamp | {"text": text})

    def skip(self, part: str, reason: str) -> None:
        """A part that does not apply to this model."""
        self.where(skipped=part).note(reason)

    def table(self, name: str, rows: pd.DataFrame) -> None:
        stamp = {column: value for column, value in self.stamp.items() if column != "study"}
        stamped = rows.assign(**stamp)
        self.results.tables.setdefault(name, []).append(stamped[[*stamp, *rows.columns.drop(stamp, errors="ignore")]])


def file_stem(model: str) -> str:
    """Readable, safe in a path, and different for models that share a last name."""
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", PurePath(model).name).strip("-.")[:60]
    return f"{readable}-{hashlib.sha256(model.encode()).hexdigest()[:6]}"
