"""The pieces that a page is made of. They hold plain text; the template escapes it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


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
    kind = "figure"


@dataclass(frozen=True)
class Table:
    title: str
    caption: str
    rows: pd.DataFrame
    folded: bool = False
    kind = "table"


@dataclass(frozen=True)
class Checks:
    rows: Sequence[Mapping[str, Any]]
    further: Sequence[Mapping[str, Any]] = ()
    """Those that the leading verdict does not rest on."""
    kind = "checks"


@dataclass(frozen=True)
class Browser:
    """A long table that the reader can search, filter and sort."""

    title: str
    caption: str
    rows: pd.DataFrame
    filters: Sequence[str]
    kind = "browser"

    def data(self) -> dict[str, Any]:
        table = json.loads(self.rows.to_json(orient="split", index=False, double_precision=3))
        return {"columns": table["columns"], "rows": table["data"], "filters": list(self.filters)}


@dataclass(frozen=True)
class Notes:
    lines: Sequence[str]
    kind = "notes"


Block = Figure | Table | Checks | Browser | Notes


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Answer:
    """A plain statement at the top of the page."""

    about: str
    text: str
    conclusive: bool
    reasons: Sequence[str] = ()
    details: Sequence[str] = ()


@dataclass
class Part:
    """One study's share of the page."""

    answers: list[Answer] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)


def select(rows: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows with these values, less the columns that they do not use."""
    for column, value in values.items():
        rows = rows[rows[column] == value] if column in rows else rows.iloc[:0]
    unused = [name for name in rows if name not in ("value", "low", "high") and rows[name].isna().all()]
    return rows.drop(columns=unused) if len(rows) else rows


def with_interval(finding: Any, sign: str = "") -> str:
    if pd.isna(finding["value"]):
        return "not measured"
    if pd.isna(finding["low"]):
        return f"{finding['value']:{sign}.2f} (no interval)"
    return f"{finding['value']:{sign}.2f} ({finding['low']:{sign}.2f} to {finding['high']:{sign}.2f})"
