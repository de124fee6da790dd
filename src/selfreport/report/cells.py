"""Numbers as a table shows them. A cell keeps them too, for sorting and for the CSV."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from selfreport.analysis.intervals import rounded

PARTS = ("value", "low", "high", "n")


@dataclass(frozen=True, eq=False)
class Cell:
    text: str
    numbers: Mapping[str, float | None] = field(default_factory=dict)
    """By name. `value` sorts."""
    mark: str = ""
    """A passage of the text to highlight."""

    def __str__(self) -> str:
        return self.text


def with_interval(finding: Any, sign: str = "", digits: int = 2) -> str:
    if pd.isna(finding["value"]):
        return "not measured"
    value = rounded(finding["value"], sign, digits)
    if pd.isna(finding["low"]):
        return f"{value} (no interval)"
    return f"{value} ({rounded(finding['low'], sign, digits)} to {rounded(finding['high'], sign, digits)})"


def estimate_cell(finding: Any, sign: str = "", digits: int = 2) -> Cell:
    return Cell(with_interval(finding, sign, digits), numbers_of(finding))


def percent(finding: Any, sign: str = "", scale: float = 100, digits: int = 0) -> Cell:
    if pd.isna(finding["value"]):
        return Cell("–", numbers_of(finding))
    value, low, high = (rounded(scale * (finding[name] or 0), sign, digits) for name in ("value", "low", "high"))
    joint = " to " if sign else "–"
    interval = "" if pd.isna(finding["low"]) else f" ({low}{joint}{high})"
    return Cell(f"{value}{interval}", numbers_of(finding, scale))


def count_cell(finding: Any, of: str = "n") -> Cell:
    """Of a rate. `of` names its denominator."""
    numbers = numbers_of(finding) | {"n": finding[of], "count": finding["count"]}
    return Cell(f"{finding['count']:.0f} of {finding[of]:.0f}: {with_interval(finding)}", numbers)


def number_cell(value: float | None, form: str = ".2f") -> Cell:
    if value is None or pd.isna(value):
        return Cell("–", {"value": None})
    return Cell(format(value, form), {"value": value})


def p_cell(p: float | None) -> Cell:
    return Cell("<0.001", {"value": p}) if p is not None and p < 0.001 else number_cell(p, ".3f")


def numbers_of(finding: Any, scale: float = 1) -> dict[str, float | None]:
    scales = dict.fromkeys(PARTS, scale) | {"n": 1}
    return {name: None if pd.isna(finding[name]) else by * finding[name] for name, by in scales.items()}


def as_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Each number gets a column. Where several columns hold estimates, theirs are named as in “score low”."""
    numbers = {name: [getattr(cell, "numbers", {}) for cell in cells] for name, cells in table.items()}
    parts = {name: pd.DataFrame(own) for name, own in numbers.items() if any(own)}
    several = sum(len(own.columns) > 1 for own in parts.values()) > 1
    columns: dict[Any, Any] = {}
    for name, cells in table.items():
        if (own := parts.get(name)) is None:
            columns.setdefault(name, [cell.text if isinstance(cell, Cell) else cell for cell in cells])
            continue
        for part, values in own.astype(float).convert_dtypes().items():
            columns[name if len(own.columns) == 1 else f"{name} {part}" if several else part] = values
    return pd.DataFrame(columns)
