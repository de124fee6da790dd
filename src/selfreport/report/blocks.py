"""The pieces that a page is made of. They hold plain text; the template escapes it."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from selfreport.report.works import Work
from selfreport.runs.folder import Run
from selfreport.runs.results import Row
from selfreport.runs.verdicts import remarks

_COMMON = ["study", "model", "name", "value", "low", "high", "n"]


@dataclass(frozen=True)
class Figure:
    name: str
    """Its file name in figures/."""
    title: str
    caption: str
    """How to read it."""
    chart: Any
    caution: str = ""
    """Why it should not be taken at face value."""
    folded: bool = False
    kind = "figure"


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    rows: pd.DataFrame
    folded: bool = False
    caution: str = ""
    name: str = ""
    """Its file name in exports/, which the page fills in."""
    kind = "table"


@dataclass(frozen=True)
class Checks:
    rows: Sequence[Mapping[str, Any]]
    further: Sequence[Mapping[str, Any]] = ()
    """Those that the leading verdict does not rest on."""
    folded: bool = False
    title: str = "Checks"
    """Names the exported table."""
    name: str = ""
    kind = "checks"

    def as_table(self) -> Table:
        return Table(self.title, "One that could not run has no result.", pd.DataFrame([*self.rows, *self.further]))


@dataclass(frozen=True)
class Cell:
    """Text in a browser that sorts by a number, or has a passage marked."""

    text: str
    order: float | None = None
    mark: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Browser:
    """A long table that the reader can search, filter and sort."""

    title: str
    caption: str
    rows: pd.DataFrame
    filters: Sequence[str]
    page: int = 12
    folded: bool = False
    keep_model: bool = False
    """Whether to show the model even where there is only one."""
    caution: str = ""
    name: str = ""
    kind = "browser"

    def data(self) -> dict[str, Any]:
        one_model = not self.keep_model and "model" in self.rows and self.rows["model"].nunique() == 1
        rows = self.rows.drop(columns="model") if one_model else self.rows
        table = json.loads(rows.astype(object).map(_shown).to_json(orient="split", index=False, double_precision=15))
        return {"columns": table["columns"], "rows": table["data"], "filters": list(self.filters), "page": self.page}


def _shown(cell: Any) -> Any:
    if isinstance(cell, float):
        # Rounding must not turn a small p-value into 0.
        return float(f"{cell:.1e}") if abs(cell) < 0.001 else round(cell, 3)
    return vars(cell) if isinstance(cell, Cell) else cell


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]
    kind = "notes"


@dataclass(frozen=True)
class Subheading:
    text: str
    kind = "subheading"


@dataclass(frozen=True)
class Answer:
    """A plain statement, at the top of the page or of a section."""

    about: str
    text: str
    conclusive: bool
    reasons: Sequence[str] = ()
    details: Sequence[str] = ()
    kind = "answer"


@dataclass(frozen=True)
class Methods:
    paragraphs: Sequence[str]
    works: Sequence[Work]
    kind = "methods"


Block = Figure | Table | Checks | Browser | Notes | Subheading | Answer | Methods


def cautioned(blocks: Iterable[Block], caution: str) -> list[Block]:
    return [replace(one, caution=caution) if isinstance(one, Figure | Table | Browser) else one for one in blocks]


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    lead: str = ""
    """What the section asks, for a reader who has not read the papers."""


@dataclass
class Part:
    """One experiment's share of the page."""

    answers: list[Answer | Subheading] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Summary:
    """One experiment's share of summary.json."""

    rows: list[Row]
    """The findings."""
    checks: list[Row]
    verdicts: list[Row]
    notes: list[Row]
    metrics: Collection[str]

    @cached_property
    def findings(self) -> pd.DataFrame:
        """It has the common columns even where there is no finding, and lets `select` take declared metrics only."""
        table = pd.DataFrame(self.rows or None, columns=None if self.rows else _COMMON)
        table.attrs["is_declared"] = lambda name: name in self.metrics
        return table.astype(dict.fromkeys(("value", "low", "high"), float))

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(row["model"] for rows in self._parts for row in rows if row["model"]))

    def where(self, **values: Any) -> "Summary":
        """A row that lacks a qualifier holds for every value of it."""
        return self._those(lambda row: all(row.get(name, value) == value for name, value in values.items()))

    def only(self, **values: Any) -> "Summary":
        return self._those(lambda row: values.items() <= row.items())

    @property
    def _parts(self) -> list[list[Row]]:
        return [self.rows, self.checks, self.verdicts, self.notes]

    def _those(self, wanted: Callable[[Row], bool]) -> "Summary":
        rows, checks, verdicts, notes = (list(filter(wanted, part)) for part in self._parts)
        return Summary(rows, checks, verdicts, notes, self.metrics)


def summary_of(run: Run, study: str, **where: Any) -> Summary:
    """Each check comes with its question."""
    declared, summary = run.declarations.get(study, {"metrics": {}, "checks": {}}), run.summary
    checks = [one | {"question": declared["checks"].get(one["name"], "")} for one in summary["checks"]]
    whole = Summary(summary["findings"], checks, summary["verdicts"], summary["notes"], declared["metrics"])
    return whole.where(study=study, **where)


def select(rows: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows with these values, less the columns that they do not use."""
    if "name" in values and "is_declared" in rows.attrs and not rows.attrs["is_declared"](values["name"]):
        raise LookupError(f"The metric {values['name']!r} is not declared.")
    for column, value in values.items():
        rows = rows[rows[column] == value] if column in rows else rows.iloc[:0]
    unused = [name for name in rows if name not in ("value", "low", "high") and rows[name].isna().all()]
    return rows.drop(columns=unused) if len(rows) else rows


def slug(text: str) -> str:
    """Safe as a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")


def in_reading_order(rows: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Sorted by each column's labels, the last column counting most, and with those labels in place of codes."""
    rows = rows.reset_index(drop=True)
    for column, names in labels.items():
        if column in rows:
            rank = rows[column].map({code: index for index, code in enumerate(names)})
            rows = rows.loc[rank.sort_values(kind="stable").index]
            rows[column] = [names.get(code, code) for code in rows[column]]
    return rows


def is_conclusive(verdict: Row) -> bool:
    return verdict["verdict"] not in ("inconclusive", "not_applicable")


def verdict_answer(verdict: Row, about: str = "") -> Answer:
    return Answer(about, verdict["text"], is_conclusive(verdict), verdict["reasons"], remarks(verdict))


def with_interval(finding: Any, sign: str = "", digits: int = 2) -> str:
    if pd.isna(finding["value"]):
        return "not measured"
    form = f"{sign}.{digits}f"
    if pd.isna(finding["low"]):
        return f"{finding['value']:{form}} (no interval)"
    return f"{finding['value']:{form}} ({finding['low']:{form}} to {finding['high']:{form}})"
