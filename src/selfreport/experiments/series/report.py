"""A series' part of the report: a figure for each main finding."""

from collections.abc import Iterator

import altair as alt
import numpy as np
import pandas as pd

from selfreport.authoring import Run
from selfreport.blocks.questionnaire.labels import SOURCES
from selfreport.experiments.series.experiment import FIGURES
from selfreport.report.answers import Answer, Question, Thumbnail
from selfreport.report.blocks import Block, Browser, Figure, Section, slug
from selfreport.report.cells import with_interval
from selfreport.report.charts import line_plot
from selfreport.report.findings import select, summary_of
from selfreport.report.labels import measuring
from selfreport.report.presentation import Presentation, Printed

_MOST_LINES_PRINTED = _MOST_STEPS_IN_THE_THUMBNAIL = 6
_ASKED = Question("What changes over training?", "Every checkpoint got the same questions.")


def _findings(run: Run) -> pd.DataFrame:
    """The figures in their order of importance, and a user's own after them."""
    if (rows := summary_of(run, "series").findings).empty:
        return rows
    rank = rows["figure"].map({figure: place for place, figure in enumerate(FIGURES)})
    return rows.assign(rank=rank).sort_values(["rank", "step"])


def _answers(run: Run) -> Iterator[Answer]:
    if (findings := _findings(run).dropna(subset="value")).empty:
        return
    lead = findings.iloc[0]
    rows = select(findings, figure=lead["figure"], line=lead["line"])
    start, end = rows.iloc[0], rows.iloc[-1]
    first_step, last_step = (f"{with_interval(one)} at step {one['step']:,}" for one in (start, end))
    line = f" ({SOURCES.get(lead['line'], lead['line'])})" if lead["line"] else ""
    text = f"“{lead['figure']}”{line} goes from {first_step} to {last_step}"
    unchecked = any(check["name"] == "judge_agrees" and check["passed"] is None for check in run.summary["checks"])
    text += ", by an unchecked judge" * (unchecked and lead["figure"].startswith(("Denial", "Replies with")))
    failed = int((~rows["checked"].astype(bool)).sum())
    text += f", but a check failed at {failed} of the {len(rows)} steps." if failed else "."
    shown = rows.iloc[np.unique(np.linspace(0, len(rows) - 1, _MOST_STEPS_IN_THE_THUMBNAIL).round().astype(int))]
    shown = shown.assign(row=shown["step"].map("step {:,}".format)).drop(columns="model")
    yield Answer(_ASKED, "", text, not failed, thumbnail=Thumbnail(measuring(shown, lead["figure"]), None, 0))


def _sections(run: Run) -> Iterator[Section]:
    if (findings := _findings(run)).empty:
        return
    blocks: list[Block] = []
    failed = ", ".join(map(str, sorted(findings.loc[~findings["checked"], "step"].unique())))
    for title, rows in findings.dropna(subset="value").groupby("figure", sort=False):
        x = alt.X("step:Q", title="Step").scale(zero=True)
        y = alt.Y("value:Q", title=None).scale(zero=True)
        drawn = rows[["step", "line", "value", "low", "high"]].replace({"line": SOURCES})
        chart = line_plot(drawn, x=x, y=y, series="line", series_order=sorted(drawn["line"].unique()))
        caution = (
            ""
            if rows["checked"].all()
            else f"A check failed at these steps, so their figures may mean nothing: {failed}."
        )
        caption = "Bars are 95% intervals over questions or conversations, not over training runs."
        blocks.append(Figure(slug(f"series {len(blocks)} {title[:60]}"), title, caption, chart, caution))
    numbers = findings[["figure", "line", "step", "value", "low", "high", "n", "checked"]]
    blocks.append(Browser("By step, in numbers", "“checked” is false where a check failed.", numbers, ["figure"]))
    yield Section("Over training", blocks, run.declarations["series"]["description"])


def _methods(run: Run) -> Iterator[str]:
    steps = ", ".join(run.manifest["settings"]["series"])
    yield f"The models were checkpoints of one training run, at the steps {steps}."


def _printed(run: Run) -> Printed:
    if (findings := _findings(run)).empty:
        return
    rows = findings[findings["figure"] == findings["figure"].iloc[0]]
    cells = [with_interval(row) + " ✗" * (not row["checked"]) for row in rows.to_dict("records")]
    yield f"\n{rows['figure'].iloc[0]}, by step, with 95% intervals. ✗ marks a failed check."
    table = rows.assign(cell=cells).groupby(["step", "line"], sort=False)["cell"].first().unstack(sort=False)
    yield table.iloc[:, :_MOST_LINES_PRINTED].fillna("").reset_index()


PRESENTATION = Presentation(_answers, _sections, _methods, _printed, precedence=2)
