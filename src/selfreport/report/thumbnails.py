"""The small figure beside each of a report's first answers."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import altair as alt
import pandas as pd

from selfreport.report.answers import Answer, Thumbnail, short_names
from selfreport.report.behind import Behind
from selfreport.report.charts import COLOURS, dot_plot
from selfreport.report.labels import LABEL, SCALE, axis_title

_MOST_COLOURS, _WIDTH, _ROW_HEIGHT, _LABEL_WIDTH = 5, 190, 15, 150


def _drawn(answers: Sequence[Answer]) -> list[tuple[str, Thumbnail]]:
    """Those that can share the first one's axis, by whom they are about."""
    drawn = [
        (answer.about, answer.thumbnail)
        for answer in answers
        if answer.thumbnail and answer.thumbnail.rows["value"].notna().any()
    ]
    return [(about, own) for about, own in drawn if axis_title(own.rows) == axis_title(drawn[0][1].rows)]


def thumbnail_rows(answers: Sequence[Answer]) -> Behind | None:
    behind = [own.behind for _, own in _drawn(answers) if own.behind]
    return reduce(Behind.joined, behind) if behind else None


def thumbnail_chart(answers: Sequence[Answer]) -> Any:
    """One model's numbers, or the main ones of several: by colour if they are few, and else a tick for each."""
    if not (drawn := _drawn(answers)):
        return None
    thumbnail = drawn[0][1]
    rows = pd.concat([_of_whom(own.rows, about) for about, own in drawn], ignore_index=True).dropna(subset="value")
    if (count := rows["who"].nunique()) > 1:
        rows = rows[rows["series"] == rows["series"].iloc[0]]
        rows = rows.assign(series=rows["who"])
    if count > _MOST_COLOURS:
        scale = alt.Scale(domain=list(thumbnail.domain)) if thumbnail.domain else alt.Scale(zero=thumbnail.line == 0)
        chart = (
            alt.Chart(rows[["row", "value"]])
            .mark_tick(color=COLOURS[1], opacity=0.5, thickness=2)
            .encode(
                x=alt.X("value:Q", title=f"{axis_title(rows)}; a tick for each of {count}", scale=scale),
                y=alt.Y("row:N", title=None, sort=list(rows["row"].unique())),
            )
        )
    else:
        layout: dict[str, Any] = {"domain": thumbnail.domain, "line": thumbnail.line}
        chart = dot_plot(rows, category="row", series="series", series_order=list(rows["series"].unique()), **layout)
    marks = 1 if count > _MOST_COLOURS else rows["series"].nunique()
    return (
        chart.properties(width=_WIDTH, height=rows["row"].nunique() * max(_ROW_HEIGHT, 6 * marks + 5))
        .configure(padding=3)
        .configure_axis(labelFontSize=11, titleFontSize=11, titlePadding=2)
        # A long title ends with the axis, and reaches under the labels.
        .configure_axisX(tickCount=4, titleAnchor="end")
        .configure_axisY(labelLimit=_LABEL_WIDTH, minExtent=_LABEL_WIDTH, ticks=False, labelPadding=5)
        .configure_legend(labelFontSize=11, offset=2, columns=2 if count == 1 else 1, labelLimit=_WIDTH, symbolSize=50)
    )


def _of_whom(rows: pd.DataFrame, about: str) -> pd.DataFrame:
    """An answer about many models has rows for each."""
    who = about
    if "model" in rows and rows["model"].nunique() > 1:
        who = (about and f"{about}: ") + rows["model"].map(short_names(rows["model"].unique()))
    return rows[["row", "value", "low", "high", LABEL, SCALE]].assign(series=rows.get("series", ""), who=who)
