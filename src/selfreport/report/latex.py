"""Text and tables as LaTeX that pdflatex compiles. Text from users and models stays text."""

import re
from typing import Any

import pandas as pd

_COMMANDS = (
    {character: f"\\{character}" for character in "&%$#{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}", '"': "''"}
    # After the end of a row, these would be read as its arguments.
    | {"[": "{[}", "]": "{]}", "*": "{*}"}
    # Names of models and checks are too long for a column unless they can break.
    | {"_": r"\_\allowbreak{}", "/": r"/\allowbreak{}"}
    | {"–": "--", "—": "---", "“": "``", "”": "''", "‘": "`", "’": "'", "…": r"\dots{}"}  # noqa: RUF001
    | {"−": "$-$", "×": r"$\times$", "✗": r"$\times$", "‖": r"$\|$", "±": r"$\pm$", "°": r"$^\circ$"}
)
_MINUS = r"(?<![^\s(])-(?=\d)"
_DASH_LIGATURE = r"-(?=-)"
_KNOWN = re.escape("".join(_COMMANDS))
# The accented letters that every font encoding of pdflatex has.
_FOREIGN = rf"[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ{_KNOWN}]+"
_SPECIAL = re.compile(f"(?P<minus>{_MINUS})|(?P<dash>{_DASH_LIGATURE})|(?P<foreign>{_FOREIGN})|[{_KNOWN}]")
# Characters to a line of an article, in the normal size and in a footnote's.
_LINE, _SMALL_LINE = 66, 84
_WIDEST_COLUMN = 40


def escaped(text: str) -> str:
    return _SPECIAL.sub(_command, " ".join(text.split()))


def _command(match: re.Match[str]) -> str:
    if match.lastgroup == "foreign":
        # pdflatex stops at a character that it lacks. XeLaTeX and LuaLaTeX take it as it is.
        shown = "".join(filter(str.isprintable, match[0]))
        codes = "".join(rf"{{[}}U+{ord(one):04X}{{]}}\allowbreak{{}}" for one in match[0])
        return rf"\ifdefined\Umathchar{{{shown}}}\else{codes}\fi{{}}"
    return {"minus": "$-$", "dash": "-{}"}.get(match.lastgroup or "") or _COMMANDS[match[0]]


def as_latex(table: pd.DataFrame, caption: str) -> str:
    cells = table.astype(object).map(_text).rename(columns=str)
    wide = _line_length(cells) > _LINE
    if wide and len(cells) > 1 and len(cells.columns) > len(uniform := cells.columns[cells.nunique() == 1]):
        shared = [f"{name} {value}" for name, value in cells[uniform].iloc[0].items() if value]
        caption += f" In every row: {'; '.join(shared)}." if shared else ""
        cells = cells.drop(columns=uniform)

    def line(row: Any) -> str:
        return " & ".join(map(escaped, row)) + r" \\"

    heading = [r"\toprule", line(cells.columns), r"\midrule"]
    return "\n".join(
        [
            "% Needs the packages array, booktabs and longtable.",
            r"\begingroup\footnotesize\setlength{\tabcolsep}{3pt}" if wide else r"\begingroup",
            rf"\begin{{longtable}}{{{_columns(cells)}}}",
            rf"\caption{{{escaped(caption)}}} \\",
            *(*heading, r"\endfirsthead", *heading, r"\endhead"),
            *map(line, cells.itertuples(index=False)),
            *(r"\bottomrule", r"\end{longtable}", r"\endgroup", ""),
        ]
    )


def _text(value: Any) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return format(value, ".0f" if value.is_integer() else ".1e" if abs(value) < 0.001 else ".3f")
    return str(value)


def _line_length(cells: pd.DataFrame) -> int:
    return sum(max(len(name), *map(len, column)) + 2 for name, column in cells.items())


def _columns(cells: pd.DataFrame) -> str:
    """A table that would run off the page wraps its text instead."""
    if _line_length(cells) <= _SMALL_LINE:
        return "l" * len(cells.columns)
    widths = [
        min(_WIDEST_COLUMN, max(map(len, [*column, *re.split("[ _]", name)]))) + 3 for name, column in cells.items()
    ]
    return "".join(
        rf">{{\raggedright\arraybackslash}}p{{\dimexpr{width / sum(widths):.3f}\linewidth-2\tabcolsep}}"
        for width in widths
    )
