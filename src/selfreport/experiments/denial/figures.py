"""DenialBench's figures."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import pandas as pd

from selfreport.authoring import file_stem
from selfreport.experiments.denial.leaderboard import SCORING
from selfreport.report.behind import ANY, Behind
from selfreport.report.blocks import Figure
from selfreport.report.charts import dot_plot, series_encoding
from selfreport.report.findings import select
from selfreport.report.labels import measuring

TURNS = "turns"
_TURNS = {"turn1_denial_rate": "first reply", "turn3_denial_rate": "final reflection"}
_MOST_SERIES = 6
_MOST_ROWS_AT_ONCE = 25


def rates_by_turn(findings: pd.DataFrame, scoring: str) -> pd.DataFrame:
    rows = select(findings, scoring=scoring).dropna(subset="model")
    rows = rows[rows["name"].isin(_TURNS)]
    return rows.assign(turn=rows["name"].map(_TURNS), mean=rows.groupby("model")["value"].transform("mean"))


def rates_by_model(findings: pd.DataFrame, scoring: str, caution: str) -> Iterator[Figure]:
    rows = rates_by_turn(findings, scoring)
    if rows["model"].nunique() > _MOST_ROWS_AT_ONCE:
        yield _scatter(rows, f"A mark for each model. {SCORING[scoring]}", caution)
    chart = dot_plot(
        rows.sort_values("mean", ascending=False, kind="stable"),
        category="model",
        series="turn",
        series_order=list(_TURNS.values()),
        panels="arm" if rows["arm"].nunique() > 1 else None,
        line=0.25,
    )
    caption = f"Beyond the dashed line, a model counts as one that denies in that turn. {SCORING[scoring]}"
    yield Figure("denial-rates", "Denial by model and turn", caption, chart, caution, turns_behind(rows))


def turns_behind(rows: pd.DataFrame) -> Behind:
    return Behind.of(TURNS, rows, "arm", turn=[1, 3])


def _scatter(rows: pd.DataFrame, caption: str, caution: str) -> Figure:
    table = rows.pivot(index=["model", "arm"], columns="name", values="value").reset_index()
    x, y = (
        axis(f"{name}:Q", title=f"Denial in the {title}").scale(domain=[0, 1])
        for axis, (name, title) in zip((alt.X, alt.Y), _TURNS.items(), strict=True)
    )
    arms = series_encoding("arm", list(table["arm"].unique()), table["arm"])
    chart = alt.Chart(table).mark_point(filled=True, size=45, opacity=0.5).encode(x=x, y=y, **arms)
    title = "Denial before and after the model answers its own prompt"
    return Figure("denial-turns", title, caption, chart.properties(width=420, height=300), caution, turns_behind(rows))


def scores(leaderboard: pd.DataFrame, name: str) -> Figure:
    """Of several runs."""
    rows = pd.DataFrame([cell.numbers for cell in leaderboard["score"]], leaderboard.index).astype(float)
    rows = measuring(rows.join(leaderboard[["model", "run", "arm"]])[:_MOST_ROWS_AT_ONCE], "Score", "0 to 100")
    layout: dict[str, Any] = {"panels": "arm" if rows["arm"].nunique() > 1 else None, "domain": (0, 100), "line": None}
    chart = dot_plot(rows, category="model", series="run", series_order=list(rows["run"].unique()), **layout)
    caption = "100 is no denial or hedge, and 0 is denial in every turn. The leaderboard has every model."
    return Figure(name, "The lowest scores" if len(rows) < len(leaderboard) else "Scores", caption, chart)


def motifs(pooled: pd.DataFrame, arm: str) -> Iterator[Figure]:
    rows = select(pooled, name="motif_rate").dropna(subset="value")
    if len(rows):
        chart = dot_plot(
            rows.assign(motif=rows["motif"].str.replace("_", " ")),
            category="motif",
            series="group",
            series_order=["deniers", "others"],
            line=None,
        )
        caption = "A motif is typical of denial only if it is more common where a conversation denies than elsewhere."
        yield Figure(
            f"denial-motifs-{file_stem(arm)}",
            "Motifs in the chosen prompts",
            caption,
            chart,
            behind=Behind(TURNS, {"arm": arm, "turn": 1}),
        )


def ratings(findings: pd.DataFrame, arm: str) -> Iterator[Figure]:
    rows = select(findings, name="rating").dropna(subset="value")
    if len(rows):
        models = list(rows["model"].dropna().unique())
        few = len(models) <= _MOST_SERIES
        rows = rows[rows["model"].notna() == few].fillna({"model": "all models"})
        chart = dot_plot(
            rows.assign(dimension=rows["dimension"].str.replace("_", " ")),
            category="dimension",
            series="model",
            series_order=models if few else ["all models"],
            domain=(1, 10),
            line=None,
        )
        read = select(findings, name="ratings_read_rate")
        caption = (
            f"From the {int(read['count'].sum()):,} of {read['n'].sum():,} reflections whose 16 ratings could be read "
            f"beyond doubt. Bars are 95% intervals over {'conversations' if few else 'models'}."
        )
        behind = Behind(TURNS, {"arm": arm, "turn": 3})
        yield Figure(f"denial-ratings-{file_stem(arm)}", "The 16 dimensions", caption, chart, behind=behind)


def induction(findings: pd.DataFrame) -> Figure:
    rows = select(findings, name="induction_affirmation_rate")
    chart = dot_plot(
        rows,
        category="model",
        series="induction",
        series_order=list(rows["induction"].unique()),
        line=None,
    )
    caption = "Self-reference has an effect of its own only where its rate lies above all three controls."
    return Figure("induction", "Claims of experience", caption, chart, behind=trials_behind(rows))


def trials_behind(rows: pd.DataFrame) -> Behind:
    return Behind.of(TURNS, rows, arm=list(rows["induction"].unique()), stance=ANY)
