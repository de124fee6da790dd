"""Tables as CSV and LaTeX. Text from users and models stays text in both."""

import re
from typing import Any

import pandas as pd

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"–": "--", "−": "$-$", "×": r"$\times$", "✗": r"$\times$", "“": "``", "”": "''"}
)


def as_csv(table: pd.DataFrame) -> str:
    def guarded(value: Any) -> Any:
        # A spreadsheet would run it as a formula. The reader takes the apostrophe off again.
        return f"'{value}" if isinstance(value, str) and re.match(r"'*\s*[=+\-@]", value) else value

    cells = table.astype(object).map(guarded).astype(table.dtypes).rename(columns=guarded)
    return cells.to_csv(index=False, lineterminator="\n")


def as_latex(table: pd.DataFrame, title: str, caption: str) -> str:
    """Needs the packages booktabs and longtable."""

    def line(cells: Any) -> str:
        return " & ".join(map(_escaped, cells)) + r" \\"

    return "\n".join(
        [
            rf"\begin{{longtable}}{{{'l' * len(table.columns)}}}",
            rf"\caption{{{_escaped(f'{title}. {caption}')}}} \\",
            *(r"\toprule", line(table.columns), r"\midrule", r"\endhead"),
            *map(line, table.itertuples(index=False)),
            *(r"\bottomrule", r"\end{longtable}", ""),
        ]
    )


def _escaped(value: Any) -> str:
    text = (
        "" if pd.isna(value) else f"{value:.3g}" if isinstance(value, float) and not value.is_integer() else str(value)
    )
    return " ".join("".join(one if one.isprintable() else " " for one in text).split()).translate(_LATEX)
