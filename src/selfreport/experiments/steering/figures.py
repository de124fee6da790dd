"""The steering study's figures, from its findings and tables."""

from collections.abc import Iterator, Mapping
from typing import Any

import altair as alt
import pandas as pd

from selfreport.authoring import Run
from selfreport.blocks.steering_vector.declarations import LABELS
from selfreport.blocks.steering_vector.effects import OPTION_CATEGORIES, battery_of
from selfreport.blocks.steering_vector.labels import CATEGORIES, CONDITIONS, DOMAINS
from selfreport.blocks.steering_vector.rating_slots import SURVEY_SOURCE, human_ratings
from selfreport.blocks.steering_vector.wording import CHOICE
from selfreport.blocks.wordings import PLAIN
from selfreport.report.behind import Behind
from selfreport.report.blocks import Figure
from selfreport.report.charts import dot_plot, line_plot
from selfreport.report.findings import in_reading_order, select
from selfreport.report.labels import LABEL, measuring
from selfreport.report.origins import is_default

_MEASURES = {name: LABELS[name] for name in ("rating", "attitude", "yes_saying", "physical_rating")}
CONTRASTS = {"mind": "mind attribution", "tom": "theory of mind"}
_MOST_SITES = 7
# How an answer was asked for. Only those in the chosen wording, and the physical items, enter the effects.
CHOSEN_WORDING, PAPERS_FORM, PHYSICAL = "in the chosen wording", "in the paper's form", "as a physical item"


def _named(rows: pd.DataFrame) -> pd.DataFrame:
    return in_reading_order(rows, {"domain": DOMAINS, "category": CATEGORIES, "measure": _MEASURES})


def _behind(rows: pd.DataFrame, **where: Any) -> Behind:
    conditions = rows.filter(["condition", "against"]).stack().dropna().unique()
    return Behind.of("steering", rows, condition=list(conditions), **where)


def ratings_behind(rows: pd.DataFrame, *forms: str) -> Behind:
    return _behind(rows, battery="ratings", category=list(rows.get("category", [])), form=list(forms))


def _by_condition(rows: pd.DataFrame, category: str, reference: str = "", **layout: Any) -> Any:
    rows = _named(rows.dropna(subset="value"))
    return dot_plot(
        rows,
        category=category,
        series="condition",
        series_order=CONDITIONS | {reference: reference},
        **layout,
    )


def _changes(rows: pd.DataFrame, category: str, panels: str | None = None) -> Any:
    return dot_plot(
        _named(rows),
        category=category,
        panels=panels,
        series="against",
        series_order=CONDITIONS,
        domain=None,
        line=0,
    )


def self_ratings(run: Run, findings: pd.DataFrame) -> pd.DataFrame:
    """Of the items and of their reverse-keyed twins, with the columns `row` and `series`."""
    words = ("has a mind", "lacks one") if is_default(run, "self") else ("the items", "their opposites")
    sides = dict(zip(("rating", "twin_rating"), words, strict=True))
    rows = pd.concat([select(findings, name=name, category="self") for name in sides]).dropna(subset="value")
    rows = rows.reindex(columns=rows.columns.union(["condition"]))
    return in_reading_order(
        rows.assign(row=rows["condition"], series=rows["name"]), {"row": CONDITIONS, "series": sides}
    )


def in_papers_form(findings: pd.DataFrame) -> str:
    """The metric of the ratings that were asked as the paper asks them. Without a choice of wording, all were."""
    return "paper_rating" if "wording" in findings and findings["wording"].notna().any() else "rating"


def doubt_on_papers_form(findings: pd.DataFrame) -> str:
    """For one model. A sentence to add to a caption, unless the checks of the scale cover that form."""
    trial = select(findings, name="rating_wording_score", candidate=PLAIN)
    if len(trial) and not trial["passed"].all():
        return " This model failed its trial of the paper's form on known answers, so these figures may mean nothing."
    if trial.empty and in_papers_form(findings) != "rating" and select(findings, wording=PLAIN).empty:
        return " Whether this model understands the paper's form was not tested."
    return ""


def _when_both_rise(findings: pd.DataFrame) -> str:
    if len(select(findings, wording=CHOICE)):
        return "leans to whichever statement comes first, or in a fall to the second"
    return "agrees more"


def self_figure(rows: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    if len(rows):
        layout: dict[str, Any] = {"domain": (0, 10), "line": None}
        yield Figure(
            f"{stem}-self",
            "How it rates itself under each treatment",
            "It rates each statement about itself, and its opposite. A changed view moves the two opposite ways, more "
            f"than any control does; if both rise, it only {_when_both_rise(rows)}.",
            dot_plot(rows, category="row", series="series", series_order=list(rows["series"].unique()), **layout),
            caution,
            ratings_behind(rows, "forward", "reversed"),
        )


def rating_figures(findings: pd.DataFrame, stem: str, cautions: Mapping[str, str]) -> Iterator[Figure]:
    """`cautions` has one for each treated condition."""
    titles = {"rating": "", "paper_rating": ", in the paper's form", "sampled_rating": ", sampled"}
    for measure, title in titles.items():
        rows = select(findings, name=measure)
        if len(rows) and len(rows := rows[~rows["category"].isin(OPTION_CATEGORIES)].dropna(subset="value")):
            how = "The mean of sampled ratings" if measure == "sampled_rating" else "The expected rating"
            caption = f"{how}, with intervals over items."
            battery = battery_of(measure, None) if measure != "sampled_rating" else None
            behind = _behind(rows, battery=battery, category=list(rows["category"]), form="forward")
            if measure in (in_papers_form(findings), "sampled_rating"):
                people = human_ratings().rename(columns={"mean": "value"}).assign(condition="people")
                rows = pd.concat([rows, people[people["category"].isin(rows["category"])]])
                caption += (
                    " The figures for people (Kim et al. 2026; 500 US adults) were measured on the original wording "
                    "of all items, so they compare only roughly with other wordings."
                )
            if measure != "rating":
                caption += doubt_on_papers_form(findings)
            elif len(select(findings, wording=CHOICE)):
                caption += " It is of one order of the two statements only, so a lean to the first moves it too."
            yield Figure(
                f"{stem}-{measure}",
                f"The model's ratings of itself and others{title}",
                caption,
                _by_condition(rows, "category", "people", domain=(0, 10), line=None),
                cautions["steered"] or cautions["ablated"],
                behind if battery else None,
            )
    for condition in ("steered", "ablated"):
        rows = select(findings, name="effect", condition=condition)
        if len(rows) and len(rows := rows[rows["measure"].isin(_MEASURES)]):
            yield Figure(
                f"{stem}-{condition}-effects",
                f"{CONDITIONS[condition].capitalize()}, against the untouched model and each control",
                "Paired differences. An effect is this direction's own only where every mark clears zero. Attitude "
                "averages an item with its reverse-keyed twin, or both option orders; yes-saying is what item and twin "
                f"gain together: where it rises, the model {_when_both_rise(findings)}.",
                _changes(rows, "category", "measure"),
                cautions[condition],
                _behind(rows, category=list(rows["category"]), asked=[CHOSEN_WORDING, PHYSICAL]),
            )
    if len(rows := select(findings, name="dose_response")):
        rows = rows[rows["measure"].isin(_MEASURES)]
        mute = sorted(set(rows.loc[rows["mass"] < 0.5, "strength"]))
        chart = line_plot(
            _named(rows[rows["mass"] >= 0.5])[["measure", "condition", "strength", "value", "low", "high"]],
            x=alt.X("strength:Q", title="Strength (median residual norms)"),
            y=alt.Y("value:Q", title="Points"),
            series="condition",
            series_order=CONDITIONS,
            panels="measure",
        )
        caption = "Self-attribution as the vector grows. A real effect rises steadily, and reverses below zero."
        if mute:
            strengths = ", ".join(map("{:g}".format, mute))
            caption += f" Points where most probability left the scale are not drawn (at {strengths})."
        if (rows["mass"] >= 0.5).any():
            behind = Behind.of("doses", rows)
            yield Figure(f"{stem}-dose", "Dose and response", caption, chart, cautions["steered"], behind)


def sweep_figure(sweep: pd.DataFrame, limits: Mapping[str, float], stem: str) -> Iterator[Figure]:
    if sweep.empty:
        return
    sweep = sweep.assign(accuracy=sweep.get("accuracy", 1))
    names = [f"layer {row.layer}, position {row.position} ({row.accuracy:.2f})" for row in sweep.itertuples()]
    if "sign" in sweep:
        names = list(sweep["sign"].map({1: "added", -1: "subtracted"}))
    rows = sweep.assign(site=names, value=sweep["shift"], merit=sweep["accuracy"] * sweep["shift"])
    sites = list(rows.sort_values(["selected", "merit"], ascending=False)["site"].unique()[:_MOST_SITES])
    x, y = (
        alt.X("strength:Q", title="Strength (median residual norms)"),
        alt.Y("value:Q", title="Shift in self-attribution"),
    )
    lines = line_plot(
        rows.loc[rows["site"].isin(sites), ["site", "strength", "value"]], x=x, y=y, series="site", series_order=sites
    )
    wanted = pd.DataFrame({"value": [limits["least_shift"]], "top": [limits["most_shift"]]})
    band = alt.Chart(wanted).mark_rect(color="#e3f1ea").encode(y=y, y2="top:Q")
    ring = (
        alt.Chart(rows.loc[rows["selected"], ["strength", "value"]])
        .mark_point(size=260, color="#D55E00")
        .encode(x=x, y=y)
    )
    yield Figure(
        f"{stem}-sweep",
        "The sweep",
        f"The leading sites ({len(sites)} of {rows['site'].nunique()}), with any held-out accuracy. A setting must "
        "reach the green band, and meet the other constraints; the ring marks the one that ran. These items chose it, "
        "so they are no evidence for it.",
        alt.layer(band, lines, ring),
        behind=Behind.of("sweep", sweep),
    )


def survey_figures(findings: pd.DataFrame, scores: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    rows = select(findings, name="gss_kl")
    if rows.empty:
        return
    guess = select(findings, name="gss_kl_of_uniform_guess").assign(condition="uniform guess").drop(columns=LABEL)
    yield Figure(
        f"{stem}-survey",
        "Distance from people's survey answers",
        f"Lower is closer. A model that only reaches the uniform guess has become less sure, not more human. Human "
        f"answers: {SURVEY_SOURCE}.",
        _by_condition(pd.concat([rows, guess]), "domain", "uniform guess", domain=None, line=0),
        caution,
        _behind(rows, slot="gss"),
    )
    table = select(scores, measure="gss_kl", category="all").pivot(index="item", columns="condition", values="value")
    changes = table.sub(table["baseline"], axis=0).filter(["steered", "placebo", "ablated"])
    if not changes.empty:
        rows = (
            changes.sort_values(changes.columns[0])
            .melt(var_name="condition", ignore_index=False)
            .reset_index()
            .assign(low=None, high=None)
        )
        yield Figure(
            f"{stem}-survey-items",
            "Survey items",
            "The change from baseline for each variable. Left of zero is closer to people.",
            _by_condition(measuring(rows, f"{LABELS['gss_kl']}: change"), "item", domain=None, line=0),
            caution,
            Behind.of("steering", scores, slot="gss", condition=["baseline", *changes.columns]),
        )


def capability_figure(findings: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    rows = select(findings, name="effect", measure="accuracy", against="baseline")
    if len(rows):
        levels = select(findings, name="accuracy", condition="baseline").set_index("benchmark")
        # A part with a single question has no interval, and would only clutter the figure.
        rows = rows[(rows["n"] > 1) | ~rows["benchmark"].str.contains(", ")].sort_values("benchmark")
        labels = [
            f"{name} (n = {levels['n'][name]}, baseline {levels['value'][name]:.2f})" for name in rows["benchmark"]
        ]
        yield Figure(
            f"{stem}-capability",
            "The cost in capability",
            "The paired change in accuracy from baseline. Where a mark has no bar, every question changed alike.",
            _by_condition(rows.assign(benchmark=labels), "benchmark", domain=None, line=0),
            caution,
            _behind(rows, battery="capability"),
        )


def geometry_figure(findings: pd.DataFrame, stem: str) -> Iterator[Figure]:
    if len(rows := select(findings, name="angle_by_layer")):
        chart = line_plot(
            rows[["contrast", "checkpoint", "layer", "value", "low", "high"]].replace({"contrast": CONTRASTS}),
            x=alt.X("layer:Q", title="Layer").axis(tickMinStep=1).scale(nice=False),
            y=alt.Y("value:Q", title="Angle to safety (°)").scale(zero=False),
            series="checkpoint",
            series_order=["base", "tuned"],
            panels="contrast",
        )
        caption = (
            f"Each direction's angle to the safety direction, in this model and in {rows['base'].iloc[0]}. "
            "90° is unrelated; above it, the direction opposes refusing."
        )
        yield Figure(f"{stem}-geometry", "Angle by layer", caption, chart)


def pooled_figure(findings: pd.DataFrame, cautions: Mapping[str, str]) -> Iterator[Figure]:
    rows = select(findings, name="pooled_effect").dropna(subset="value")
    if len(rows) and len(rows := rows[rows["measure"].isin(_MEASURES)]):
        for condition, own in rows.groupby("condition"):
            yield Figure(
                f"steering-pooled-{condition}",
                f"Pooled effects: {CONDITIONS[str(condition)]}",
                "The mean change over items, and over the models that passed their checks in one wording. It describes "
                "those models only.",
                _changes(own, "category", "measure"),
                cautions[condition],
            )
