"""Tables for a paper: floats that fit one column of two, or where they cannot, the page."""

import re
import string
from collections.abc import Iterable, Iterator
from itertools import accumulate, takewhile
from typing import Any

import numpy as np
import pandas as pd

from selfreport.report.latex import escaped

# A row cannot break across pages, so a longer cell would lose its end unseen.
_LONGEST_CELL, _CODE_LENGTH = 400, len("[U+0000]")
# In digits of a footnote's size: a column of a two-column paper, a page of one column, and the gap between cells.
_COLUMN, _PAGE, _GAP = 48, 76, 1.5
_WIDTHS = dict.fromkeys(" .,:;()-fijlrt", 0.75) | dict.fromkeys(string.ascii_uppercase + "mw%+#<", 1.55)
# The least room for a column of prose, and the most that one long word may claim.
_PROSE, _LONGEST_WORD = 22, 22
_LINES_A_FLOAT = 40
_FIGURE, _BREAK = re.compile(r"[-+]?\d"), re.compile(r"\s|(?<=[_/])")
_CONTEXT = ["study", "model", "thinking", "training", "judge", "experiment", "arm"]


def as_latex(table: pd.DataFrame, caption: str, label: str) -> str:
    """Rows or columns that do not fit go on in further floats, under the same number."""
    cells = table.astype(object).map(_text).rename(columns=str)
    cells = cells.loc[:, (cells != "").any()] if (cells != "").any(axis=None) else cells
    uniform = [name for name in _CONTEXT if name in cells and cells[name].nunique() == 1]
    if uniform and len(uniform) < len(cells.columns) and sum(_whole(column) for _, column in cells.items()) > _COLUMN:
        caption += f" In every row: {'; '.join(f'{name} {cells[name].iloc[0]}' for name in uniform)}."
        cells = cells.drop(columns=uniform)
    room = _COLUMN if sum(_least(column) for _, column in cells.items()) <= _COLUMN else _PAGE
    kind, floats = "table" if room == _COLUMN else "table*", list[str]()
    for columns in _page_wide(cells):
        for part in _page_long(columns, room):
            first, further = rf"\caption{{{escaped(caption)}}}\label{{{label}}}", r"\caption[]{Continued.}"
            heading = r"\addtocounter{table}{-1}" + further if floats else first
            opening = rf"\begin{{{kind}}}[tp]\centering\footnotesize\setlength{{\tabcolsep}}{{3pt}}"
            floats.append("\n".join([opening, heading, _tabular(part, _alignment(columns, room)), rf"\end{{{kind}}}"]))
    return "\n".join(["% Needs the packages array and booktabs.", *floats, ""])


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return format(value, ".0f" if value.is_integer() else ".1e" if abs(value) < 0.001 else ".3f")
    text = " ".join(str(value).split())
    lengths = accumulate(1 if one.isascii() else _CODE_LENGTH for one in text)
    kept = sum(1 for _ in takewhile(lambda length: length <= _LONGEST_CELL, lengths))
    return text if kept == len(text) else f"{text[:kept]}… (continued in the CSV)"


def _widest(texts: Iterable[str]) -> float:
    # Beyond a line's length the exact width no longer matters.
    return max(sum(_WIDTHS.get(one, 1.05) for one in text) for text in {"", *(text[:200] for text in texts)})


def _whole(column: pd.Series) -> float:
    """The room that a column takes without wrapping."""
    return _widest([str(column.name), *column]) + _GAP


def _least(column: pd.Series) -> float:
    """The room that a column needs. Words wrap, and an interval may go below its figure, whole."""
    texts = {str(column.name), *column}
    if max(map(len, texts)) > 2 * _PROSE:
        return _PROSE + _GAP
    pieces = [
        piece for text in texts for piece in (re.split(r" (?=\()", text) if _FIGURE.match(text) else _BREAK.split(text))
    ]
    return min(_widest(pieces), _LONGEST_WORD) + _GAP


def _page_wide(cells: pd.DataFrame) -> list[pd.DataFrame]:
    """Parts that each fit the page, and each open with a column that tells the rows apart."""
    if sum(_least(column) for _, column in cells.items()) <= _PAGE:
        return [cells]
    if not cells.iloc[:, 0].is_unique:
        cells = cells.copy()
        cells.insert(0, "#", [str(number + 1) for number in range(len(cells))], allow_duplicates=True)
    needs = [_least(column) for _, column in cells.items()]
    parts = [[0]]
    for index in range(1, len(needs)):
        if sum(needs[number] for number in [*parts[-1], index]) > _PAGE:
            parts.append([0])
        parts[-1].append(index)
    return [cells.iloc[:, part] for part in parts]


def _page_long(cells: pd.DataFrame, room: float) -> Iterator[pd.DataFrame]:
    needs = np.array([[_widest([text]) + _GAP for text in row] for row in cells.to_numpy()]).reshape(cells.shape)
    lines = np.ceil(needs / _widths(cells, room)).max(axis=1, initial=1)
    for _, part in cells.groupby((np.cumsum(lines) - 1) // _LINES_A_FLOAT):
        yield part


def _tabular(cells: pd.DataFrame, alignment: str) -> str:
    def line(row: Any) -> str:
        return " & ".join(map(_unbroken, row)) + r" \\"

    rows = map(line, cells.itertuples(index=False))
    opening = rf"\begin{{tabular}}{{{alignment}}}"
    return "\n".join([opening, r"\toprule", line(cells.columns), r"\midrule", *rows, r"\bottomrule", r"\end{tabular}"])


def _unbroken(text: str) -> str:
    return re.sub(r" to (?=[^ ]+\)$)", "~to~", escaped(text)) if _FIGURE.match(text) else escaped(text)


def _widths(cells: pd.DataFrame, room: float) -> np.ndarray:
    whole, least = (np.array([need(column) for _, column in cells.items()]) for need in (_whole, _least))
    if whole.sum() <= room:
        return whole
    wanted = np.clip(whole - least, 1e-9, room)
    return np.asarray(least + (room - least.sum()) * wanted / wanted.sum())


def _alignment(cells: pd.DataFrame, room: float) -> str:
    if sum(_whole(column) for _, column in cells.items()) <= room:
        return "l" * len(cells.columns)
    return "".join(
        rf">{{\raggedright\arraybackslash}}p{{\dimexpr{width / room - 0.0005:.3f}\linewidth-2\tabcolsep}}"
        for width in _widths(cells, room)
    )
