"""The rows of questions and replies from which a figure was computed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

# As the value of a column: any but an empty cell.
ANY = ...


@dataclass(frozen=True)
class Behind:
    items: str
    """Names the browser that holds them."""
    where: Mapping[str, Any]
    """By column, a value or a list of them."""

    @classmethod
    def of(cls, items: str, drawn: pd.DataFrame, columns: str = "", **where: Any) -> Self:
        """The rows that have the drawn findings' values in these columns, and in the model's."""
        shared = [name for name in ("model", *columns.split()) if name in drawn and drawn[name].notna().all()]
        return cls(items, {name: drawn[name].unique().tolist() for name in shared} | where)

    def joined(self, other: "Behind") -> "Behind":
        """For a figure that shows several models."""
        shared = [name for name in self.where if name in other.where and self.where[name] is not ANY]
        values = {
            name: list(dict.fromkeys([*_listed(self.where[name]), *_listed(other.where[name])])) for name in shared
        }
        return replace(self, where={**self.where, **values})

    def among(self, rows: pd.DataFrame) -> dict[str, list[Any]] | None:
        """As the page's filter, less what every row meets. None if these rows do not hold them."""
        if not set(self.where) <= set(rows):
            return None
        meets = {
            name: rows[name].notna() if values is ANY else rows[name].isin(_listed(values))
            for name, values in self.where.items()
        }
        if not pd.DataFrame(meets, rows.index).all(axis=1).any():
            return None
        return {name: rows.loc[own, name].drop_duplicates().tolist() for name, own in meets.items() if not own.all()}


def _listed(values: Any) -> Sequence[Any]:
    return values if isinstance(values, list) else [values]
