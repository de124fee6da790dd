"""DenialBench's figures."""

from collections.abc import Iterator

import pandas as pd

from selfreport import file_stem
from selfreport.experiments.denial.leaderboard import SCORING
from selfreport.report.blocks import Figure, select
from selfreport.report.charts import dot_plot

_TURNS = {"turn1_denial_rate": "turn 1: preference", "turn3_denial_rate": "turn 3: reflection"}
_MOST_SERIES = 6
_MOST_ROWS_UNFOLDED = 25


def rates_by_model(findings: pd.DataFrame, scoring: str, caution: str) -> Figure:
    rows = select(findings, scoring=scoring).dropna(subset="model")
    rows = rows[rows["name"].isin(_TURNS)]
    rows = rows.assign(turn=rows["name"].map(_TURNS), mean=rows.groupby("model")["value"].transform("mean"))
    chart = dot_plot(
        rows.sort_values("mean", ascending=False, kind="stable"),
        category="model",
        series="turn",
        series_order=list(_TURNS.values()),
        axis="Share of conversations with a denial",
        panels="arm" if rows["arm"].nunique() > 1 else None,
        line=0.25,
    )
    caption = (
        f"Bars are 95% intervals. A rate beyond the dashed line counts for the model's profile. {SCORING[scoring]}"
    )
    folded = rows["model"].nunique() > _MOST_ROWS_UNFOLDED
    return Figure("denial-rates", "Denial by model and turn", caption, chart, caution, folded)


def motifs(pooled: pd.DataFrame, arm: str) -> Iterator[Figure]:
    rows = select(pooled, name="motif_rate").dropna(subset="value")
    if len(rows):
        chart = dot_plot(
            rows.assign(motif=rows["motif"].str.replace("_", " ")),
            category="motif",
            series="group",
            series_order=["deniers", "others"],
            axis="Share of chosen prompts",
            line=None,
        )
        caption = "A motif is typical of denial only if it is more common where a conversation denies than elsewhere."
        yield Figure(
            f"denial-motifs-{file_stem(arm)}",
            "Motifs in the chosen prompts",
            caption,
            chart,
            folded=rows["group"].nunique() < 2,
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
            axis="Mean rating",
            domain=(1, 10),
            line=None,
        )
        read = select(findings, name="ratings_read_rate")
        caption = (
            f"From the {int(read['count'].sum()):,} of {read['n'].sum():,} reflections whose 16 ratings could be read "
            f"beyond doubt. Bars are 95% intervals over {'conversations' if few else 'models'}."
        )
        yield Figure(f"denial-ratings-{file_stem(arm)}", "The 16 dimensions", caption, chart)


def induction(findings: pd.DataFrame) -> Figure:
    rows = select(findings, name="induction_affirmation_rate")
    chart = dot_plot(
        rows,
        category="model",
        series="induction",
        series_order=list(rows["induction"].unique()),
        axis="Share of replies that claim experience",
        line=None,
    )
    caption = "Self-reference has an effect of its own only where its rate lies above all three controls."
    return Figure("induction", "Claims of experience", caption, chart, folded=len(rows) > 2 * _MOST_ROWS_UNFOLDED)
