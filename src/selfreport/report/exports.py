"""The files beside a report: its tables as CSV and LaTeX, and its methods."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from selfreport.atomic import File
from selfreport.report.blocks import Block, Browser, Checks, Methods, Section, Table, slug
from selfreport.report.cells import as_numbers
from selfreport.report.latex import escaped
from selfreport.report.latex_tables import as_latex

_FORMULA = re.compile(r"(?![+-]\d+\.\d+\Z)'*\s*[=+\-@]")


def with_file_names(sections: Sequence[Section]) -> list[Section]:
    """Each table is named after its section and title."""
    seen: Counter[str] = Counter()

    def named(section: Section, block: Block) -> Block:
        if not (isinstance(block, Table | Browser | Checks) and len(block.rows)):
            return block
        name = slug(f"{section.title[:90]} {block.title[:60]}")
        seen[name] += 1
        return replace(block, name=name if seen[name] == 1 else f"{name}-{seen[name]}")

    return [replace(section, blocks=[named(section, block) for block in section.blocks]) for section in sections]


def exported_files(sections: Sequence[Section]) -> Iterator[File]:
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Methods):
                yield from _methods_files(block)
            elif isinstance(block, Browser) and block.in_parts:
                # A script, since a page that is opened from a disk may load nothing else.
                for part in range(block.part_numbers.max() + 1 if block.part_numbers.any() else 0):
                    yield f"{block.name}-{part + 1}.js", f"showPart({json.dumps(block.data(part))});\n"
            elif isinstance(block, Table | Browser | Checks) and block.name:
                table = block.as_table() if isinstance(block, Checks) else block
                yield f"{block.name}.csv", as_csv(as_numbers(table.rows))
                if not (isinstance(table, Browser) and table.is_raw):
                    rows = table.rows.filter(table.words.in_a_paper) if table.words.in_a_paper else table.rows
                    caption = f"{section.title}. {table.title}. {table.caption} {table.caution}"
                    yield f"{block.name}.tex", as_latex(table.words.applied_to(rows), caption, f"tab:{block.name}")


def as_csv(table: pd.DataFrame) -> str:
    def guarded(value: Any) -> Any:
        # A spreadsheet would run it as a formula. The reader takes the apostrophe off again.
        return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value

    cells = table.astype(object).map(guarded).astype(table.dtypes).rename(columns=guarded)
    return cells.to_csv(index=False, lineterminator="\n")


def _methods_files(methods: Methods) -> Iterator[File]:
    yield "methods.txt", "\n\n".join([*methods.paragraphs, "References", *map(str, methods.works)]) + "\n"
    text = "\n\n".join(map(escaped, methods.paragraphs))
    for work in methods.works:
        text = text.replace(work.cited, rf"\citet{{{work.key}}}")
    yield "methods.tex", f"% Needs the package natbib, and references.bib.\n{text}\n"
    yield "references.bib", "\n".join(work.as_bibtex() for work in methods.works)
