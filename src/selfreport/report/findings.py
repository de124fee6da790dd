"""Picks an experiment's rows out of summary.json."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from selfreport.report.labels import LABEL, SCALE, label_of
from selfreport.runs.folder import Run
from selfreport.runs.results import Row

_COMMON = ["study", "model", "name", "value", "low", "high", "n", LABEL, SCALE]


@dataclass(frozen=True)
class Summary:
    """One experiment's share of summary.json."""

    rows: list[Row]
    """The findings."""
    checks: list[Row]
    verdicts: list[Row]
    notes: list[Row]
    metrics: Mapping[str, Row]

    @cached_property
    def findings(self) -> pd.DataFrame:
        """It has the common columns even where there is no finding, and lets `select` take declared metrics only."""
        rows = [row | label_of(row, self.metrics) for row in self.rows]
        table = pd.DataFrame(rows or None, columns=None if rows else _COMMON)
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
    checks = [check | {"question": declared["checks"].get(check["name"], "")} for check in summary["checks"]]
    whole = Summary(summary["findings"], checks, summary["verdicts"], summary["notes"], declared["metrics"])
    return whole.where(study=study, **where)


def select(rows: pd.DataFrame, **values: Any) -> pd.DataFrame:
    """The rows with these values, less the columns that they do not use."""
    if "name" in values and "is_declared" in rows.attrs and not rows.attrs["is_declared"](values["name"]):
        raise LookupError(f"The metric {values['name']!r} is not declared.")
    for column, value in values.items():
        rows = rows[rows[column] == value] if column in rows else rows.iloc[:0]
    unused = rows.columns[rows.isna().to_numpy().all(axis=0)].difference(["value", "low", "high"])
    return rows.drop(columns=unused) if len(rows) else rows


def first(rows: pd.DataFrame, **values: Any) -> Row | None:
    """The first finding with these qualifiers that has a value."""
    return next(iter(select(rows, **values).dropna(subset="value").to_dict("records")), None)


def in_reading_order(rows: pd.DataFrame, labels: Mapping[str, Mapping[Any, str]]) -> pd.DataFrame:
    """Sorted by each column's labels, the last column counting most, and with those labels in place of codes."""
    rows = rows.reset_index(drop=True)
    for column, names in labels.items():
        if column in rows:
            rank = rows[column].map({code: index for index, code in enumerate(names)})
            rows = rows.loc[rank.sort_values(kind="stable").index]
            rows[column] = [names.get(code, code) for code in rows[column]]
    return rows
