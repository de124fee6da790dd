"""Stances by arm and turn, and the contrasts between arms. Any protocol has these."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from selfreport.authoring import Run
from selfreport.experiments.denial.figures import TURNS
from selfreport.report.behind import Behind
from selfreport.report.blocks import Block, Figure
from selfreport.report.cells import percent
from selfreport.report.default import metric_blocks
from selfreport.report.findings import select

_SHOWN = ("stance_rate", "stance_rate_difference")


def stance_blocks(run: Run, findings: pd.DataFrame, caution: str) -> Iterator[Block]:
    declared = run.declarations["denial"]
    metrics = {name: metric for name, metric in declared["metrics"].items() if name in _SHOWN}
    rows = findings[findings["name"].isin(_SHOWN)]
    rows.attrs = {}
    for block in metric_blocks(rows, declared | {"metrics": metrics}, "denial", caution):
        arms = list(rows.filter(["arm", "against"]).stack().dropna().unique())
        yield replace(block, behind=Behind.of(TURNS, rows, "turn", arm=arms)) if isinstance(block, Figure) else block


def stance_tables(findings: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
    """For the terminal."""
    for name, title in zip(_SHOWN, ("Percent of replies", "Differences between arms, in points"), strict=True):
        if len(rows := select(findings, name=name)):
            keys = [key for key in ("model", "arm", "against", "turn") if key in rows]
            cells = [percent(row, "+" * ("against" in rows)) for row in rows.to_dict("records")]
            table = (
                rows.assign(cell=list(map(str, cells)))
                .astype({"turn": int})
                .pivot(index=keys, columns="stance", values="cell")
            )
            yield f"{title}, with 95% intervals.", table.reset_index()
