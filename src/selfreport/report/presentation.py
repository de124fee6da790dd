"""What an experiment may draw and say of a run. Without its own, it gets the default presentation."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import pandas as pd

from selfreport.report.blocks import Answer, Part, Subheading
from selfreport.runs import verdicts
from selfreport.runs.folder import Run

Printed = Iterable[str | pd.DataFrame]


def verdict_lines(run: Run, study: str) -> Iterator[str]:
    leading = run.leading_verdicts
    for verdict in (one for one in leading if one["study"] == study):
        yield f"{verdicts.title(verdict, leading)}\n  {verdict['text']}"
        yield from (f"  - {remark}" for remark in (*verdict["reasons"], *verdicts.remarks(verdict)))


@dataclass(frozen=True)
class Presentation:
    part: Callable[[Run], Part]
    methods: Callable[[Run], Iterable[str]]
    """The sentences of its paragraph."""
    terminal: Callable[[Run, str], Printed] = verdict_lines
    """It is given the experiment's name too."""
    comparison: Callable[[Mapping[str, Run]], Part] = lambda _: Part()
    """Of the runs that have it, by the names to show."""
    opening: Callable[[Run], list[Answer | Subheading]] = lambda _: []
    """If it gives any, these lead the page, and all other answers move to their sections."""
    terms: Mapping[str, str] = field(default_factory=dict)
    precedence: int = 0
    """The highest comes first on the page."""
    title: str | None = None
    """Of the page."""
