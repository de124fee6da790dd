"""A series' part of the report: a figure for each main finding."""

from collections.abc import Iterator

import altair as alt
import pandas as pd

from selfreport import Run
from selfreport.report.blocks import Block, Browser, Figure, Part, Section, slug, summary_of, with_interval
from selfreport.report.charts import line_plot
from selfreport.report.presentation import Presentation, Printed

_MOST_LINES_PRINTED = 6


def _findings(run: Run) -> pd.DataFrame:
    """Differences from the parent come first."""
    rows = summary_of(run, "series").findings
    return (
        rows
        if rows.empty
        else rows.sort_values("step").sort_values("of", key=lambda of: of != "reference", kind="stable")
    )


def _part(run: Run) -> Part:
    if (findings := _findings(run)).empty:
        return Part()
    blocks: list[Block] = []
    for title, rows in findings.dropna(subset="value").groupby("figure", sort=False):
        x = alt.X("step:Q", title="Step").scale(zero=True)
        y = alt.Y("value:Q", title=None).scale(zero=True)
        drawn = rows[["step", "line", "value", "low", "high"]]
        chart = line_plot(drawn, x=x, y=y, series="line", series_order=sorted(rows["line"].unique()))
        failed = ", ".join(map(str, rows.loc[~rows["checked"], "step"].unique()))
        caution = failed and f"A check failed at these steps, so their figures may mean nothing: {failed}."
        caption = "Bars are 95% intervals over questions or conversations, not over training runs."
        blocks.append(Figure(slug(f"series {len(blocks)} {title[:60]}"), title, caption, chart, caution))
    numbers = findings[["figure", "line", "step", "value", "low", "high", "n", "checked"]]
    blocks.append(
        Browser("By step, in numbers", "“checked” is false where a check failed.", numbers, ["figure"], folded=True)
    )
    return Part(sections=[Section("Over training", blocks, run.declarations["series"]["description"])])


def _methods(run: Run) -> Iterator[str]:
    steps = ", ".join(run.manifest["settings"]["series"])
    yield f"The models were checkpoints of one training run, at the steps {steps}."


def _printed(run: Run, study: str) -> Printed:
    if (findings := _findings(run)).empty:
        return
    rows = findings[findings["figure"] == findings["figure"].iloc[0]]
    cells = [with_interval(row) + " ✗" * (not row["checked"]) for row in rows.to_dict("records")]
    yield f"\n{rows['figure'].iloc[0]}, by step, with 95% intervals. ✗ marks a failed check."
    table = rows.assign(cell=cells).groupby(["step", "line"], sort=False)["cell"].first().unstack(sort=False)
    yield table.iloc[:, :_MOST_LINES_PRINTED].fillna("").reset_index()


PRESENTATION = Presentation(_part, _methods, _printed, precedence=2)
