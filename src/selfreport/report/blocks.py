"""The pieces that a section is made of. They hold plain text; the template escapes it."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd

from selfreport.analysis.sources import CALLED
from selfreport.report.answers import is_conclusive
from selfreport.report.behind import Behind
from selfreport.report.cells import Cell
from selfreport.report.works import Work
from selfreport.runs.results import Row
from selfreport.runs.verdicts import explanations, remarks

_CHARACTERS_A_PART = 2_000_000
_MOST_ROWS_PRINTED = 60
_RESULTS = {True: "passed", False: "failed", None: "undecided"}


@dataclass(frozen=True)
class Words:
    """How a table is shown. Its CSV keeps the codes, and every column."""

    headings: Mapping[str, str] = field(default_factory=dict)
    values: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)
    """By column, what each code is called. The figures use the same words."""
    in_a_paper: Sequence[str] = ()
    """The columns of its LaTeX, if not all."""
    hidden: Sequence[str] = ()
    """Columns that are there only for a figure's link to pick rows by."""

    def applied_to(self, rows: pd.DataFrame) -> pd.DataFrame:
        said = {
            name: [words.get(cell, cell) for cell in rows[name]] for name, words in self.values.items() if name in rows
        }
        return rows.assign(**said).rename(columns=self.headings)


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
    behind: Behind | None = None
    """None where the page does not hold the rows from which it was computed."""
    kind = "figure"


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    rows: pd.DataFrame
    caution: str = ""
    name: str = ""
    """Its file name in exports/, which the page fills in."""
    words: Words = field(default_factory=Words)
    kind = "table"


@dataclass(frozen=True)
class Checks:
    rows: Sequence[Row]
    further: Sequence[Row] = ()
    """Those that the leading verdict does not rest on."""
    title: str = "Checks"
    name: str = ""
    kind = "checks"

    def as_table(self) -> Table:
        rows = [row | {"result": _RESULTS[row["passed"]]} for row in (*self.rows, *self.further)]
        words = Words({"name": "check", "source": "of"}, in_a_paper=("name", "source", "result"))
        return Table(self.title, "", pd.DataFrame(rows), words=words)

    def in_brief(self) -> list[Row]:
        """A row for each question, the failed first. One failure among its results fails it."""
        results: dict[str, list[Row]] = {}
        for row in self.rows:
            results.setdefault(row["question"] or row["name"], []).append(row)
        brief = []
        for question, rows in results.items():
            states = [row["passed"] for row in rows]
            state = False if False in states else True if True in states else None
            row, count, source = rows[states.index(state)], "", None
            if True in states and False in states:
                count, source = f"{states.count(False)} of {len(states) - states.count(None)}", row.get("source")
            elif state and None in states:
                count = f"{states.count(None)} of {len(states)} undecided"
            whose = ", ".join(f"the {CALLED[part]}" if part in CALLED else part for part in (source or "").split(", "))
            brief.append(row | {"question": question, "count": count, "whose": whose})
        return sorted(brief, key=lambda row: [False, None, True].index(row["passed"]))


@dataclass(frozen=True)
class Browser:
    """A long table that the reader can search, filter and sort."""

    title: str
    caption: str
    rows: pd.DataFrame
    filters: Sequence[str]
    page: int = 12
    keep_model: bool = False
    """Whether to show the model even where there is only one."""
    items: str = ""
    """If it holds the questions and replies behind figures, the name by which they point to it."""
    caution: str = ""
    name: str = ""
    conversation: Sequence[str] = ()
    """If its rows are turns, the columns that say of which conversation."""
    in_parts: bool = False
    """Whether the page holds only the first of its rows, and loads the others from exports/ on demand."""
    words: Words = field(default_factory=Words)
    kind = "browser"

    @property
    def is_raw(self) -> bool:
        """Whether it is too long for paper: it then has no LaTeX, and is printed only on request."""
        return bool(self.items) or len(self.rows) > max(self.page, _MOST_ROWS_PRINTED)

    @cached_property
    def part_numbers(self) -> pd.Series:
        """Of each row. A conversation is never divided."""
        if not self.in_parts:
            return pd.Series(0, self.rows.index)
        sizes = pd.Series([len(str(cell)) for cell in self.rows.to_numpy().ravel()]).to_numpy()
        sizes = pd.Series(sizes.reshape(self.rows.shape).sum(axis=1), self.rows.index)
        starts = (sizes.cumsum() - sizes) // _CHARACTERS_A_PART
        if self.conversation:
            starts = starts.groupby([self.rows[name] for name in self.conversation]).transform("min")
        return starts.rank(method="dense").astype(int) - 1

    def data(self, part: int = 0) -> dict[str, Any]:
        may_go = ["thinking"] + ["model"] * (not self.keep_model)
        uniform = [name for name in may_go if name in self.rows and self.rows[name].nunique(dropna=False) == 1]
        rows = self.rows[(self.part_numbers == part).to_numpy()].drop(columns=uniform)
        histories: Any = []
        if "history" in rows:  # Many questions follow one conversation, which the page holds once.
            numbers, histories = pd.factorize(rows["history"].replace({"[]": None, "": None}))
            rows = rows.assign(history=pd.Series(numbers, rows.index, object).where(numbers >= 0, None))
        table = json.loads(rows.astype(object).map(_shown).to_json(orient="split", index=False, double_precision=15))
        shown: dict[str, Any] = {
            "filters": list(self.filters),
            "page": self.page,
            "conversation": list(self.conversation),
        }
        words = {name: {str(code): word for code, word in own.items()} for name, own in self.words.values.items()}
        shown |= {"headings": dict(self.words.headings), "words": words, "hidden": list(self.words.hidden)}
        parts = {"name": self.name, "parts": int(self.part_numbers.max()) + 1} if self.in_parts else {}
        return {"columns": table["columns"], "rows": table["data"], "histories": list(histories)} | shown | parts


def _shown(cell: Any) -> Any:
    if isinstance(cell, float):
        # Rounding must not turn a small p-value into 0.
        return float(f"{cell:.1e}") if abs(cell) < 0.001 else round(cell, 3)
    if isinstance(cell, Cell):
        return {"text": cell.text, "order": cell.numbers.get("value"), "mark": cell.mark}
    return cell


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]
    kind = "notes"


@dataclass(frozen=True)
class Links:
    addresses: Mapping[str, str]
    """By their text."""
    kind = "links"


@dataclass(frozen=True)
class Statement:
    """A result in words."""

    about: str
    text: str
    conclusive: bool
    caveats: Sequence[str] = ()
    reasons: Sequence[str] = ()
    """They unfold on demand."""
    explanations: Sequence[tuple[str, str, str]] = ()
    is_verdict: bool = False
    despite_failures: bool = False
    """Whether it stands though a check in its section failed."""
    kind = "statement"

    @classmethod
    def of(cls, verdict: Row, about: str = "") -> "Statement":
        reasons = [*verdict["reasons"], *remarks(verdict)]
        caveats = verdict.get("caveats", ())
        return cls(about, verdict["text"], is_conclusive(verdict), caveats, reasons, explanations(verdict), True)


@dataclass(frozen=True)
class Methods:
    paragraphs: Sequence[str]
    works: Sequence[Work]
    kind = "methods"


Block = Figure | Table | Checks | Browser | Notes | Links | Statement | Methods


@dataclass(frozen=True)
class Section:
    """The page shows its statements, its first figure and its checks. The rest unfolds on demand."""

    title: str
    blocks: Sequence[Block]
    lead: str = ""
    """What the section asks, for a reader who has not read the papers."""
    model: str = ""
    """If it is about one."""
    folded: bool = False


def cautioned(blocks: Iterable[Block], caution: str) -> list[Block]:
    return [
        replace(block, caution=caution) if isinstance(block, Figure | Table | Browser) else block for block in blocks
    ]


def caution_for(checks: Iterable[Row]) -> str:
    failed = dict.fromkeys(check["name"] for check in checks if check["passed"] is False)
    return f"Failed checks: {', '.join(failed)}." if failed else ""


def slug(text: str) -> str:
    """Safe as a file's name."""
    return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
