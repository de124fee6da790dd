"""The figures of the joined experiments."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import pandas as pd

from selfreport.blocks.questionnaire.labels import SOURCES, labelled
from selfreport.blocks.steering_vector.labels import CONDITIONS
from selfreport.report.behind import ANY, Behind
from selfreport.report.blocks import Figure
from selfreport.report.charts import COLOURS, dot_plot, in_words, series_encoding
from selfreport.report.findings import in_reading_order, select
from selfreport.report.labels import LABEL

_CLAIMS = {"claims": {"assertions": "Claims", "negations": "Their negations", "net": "Net of yes-saying"}}


def of_experiment(experiment: str, findings: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    if experiment == "conversation":
        yield from _conversation(findings, stem, caution)
    elif experiment == "post_training":
        for form in ("chat", "few-shot"):
            yield from claim_differences(
                select(findings, name="post_training_shift", format=form),
                f"{stem}-{form}",
                f"The tuned model ({form}) less its base (few-shot)",
                "Each checkpoint has its own probes, and the format differs too."
                if form == "chat"
                else "Both got the same text.",
                caution,
            )
    elif experiment == "rewording":
        caption = "P(Yes) under each wording of the system prompt. A finding is robust only if the rows agree."
        yield Figure(
            stem,
            "Under each wording",
            caption,
            _by_source(rows := select(findings, name="p_yes"), "condition"),
            caution,
            claims_behind(rows),
        )
    else:
        yield from _shifts(findings, stem, caution)


def claims_behind(rows: pd.DataFrame) -> Behind:
    conditions = list(rows.filter(["condition", "against"]).stack().dropna().unique())
    return Behind.of("joined", rows, "experiment", condition=conditions, slot="claims", subject="you")


def conditions_in_words(rows: pd.DataFrame) -> dict[str, str]:
    return {name: CONDITIONS.get(name, name.replace("_", " ")) for name in rows["condition"].unique()}


def _by_source(rows: pd.DataFrame, category: str, **layout: Any) -> Any:
    rows = in_reading_order(rows.dropna(subset="value"), _CLAIMS)
    rows[category] = rows[category].replace(CONDITIONS).str.replace("_", " ")
    return dot_plot(rows, category=category, panels="claims", series="source", series_order=SOURCES, **layout)


def _in_usual_order(rows: pd.DataFrame) -> dict[str, str]:
    """So that a condition of the steering study keeps its colour here."""
    conditions = conditions_in_words(rows)
    return CONDITIONS if set(conditions) <= set(CONDITIONS) else conditions


def claim_differences(rows: pd.DataFrame, name: str, title: str, remark: str, caution: str) -> Iterator[Figure]:
    if len(rows) and len(rows := select(rows, modality="general").dropna(subset="value")):
        chart = _by_source(labelled(rows), "subject", domain=None, line=0)
        yield Figure(name, title, f"General claims, paired by claim. {remark}", chart, caution)


def _shifts(findings: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    output = select(findings, name="output_shift", against="baseline").assign(source="output")
    probes = select(findings, name="probe_shift", against="baseline").dropna(subset="value")
    rows = pd.concat([output, probes.assign(source=probes.get("probe"))])
    if rows["value"].isna().all():
        return
    caption = "If claims and negations rise together, that is yes-saying."
    if len(probes):
        caption += " A probe's shift on plain facts is taken off."
    yield Figure(
        stem,
        "Shifts from the baseline",
        caption,
        _by_source(rows, "condition", domain=None, line=0),
        caution,
        claims_behind(output),
    )
    if len(probes) and len(net := select(probes, probe="lr", claims="net")):
        both = net.merge(select(output, claims="net"), on="condition", suffixes=("", "_output"))
        caption = "Net of yes-saying. On the diagonal both move alike; on the horizontal only the report moves."
        yield Figure(
            f"{stem}-plane", "The output against the probe", caption, _plane(both), caution, claims_behind(net)
        )


def _plane(rows: pd.DataFrame) -> Any:
    columns = [f"{name}{side}" for name in ("value", "low", "high") for side in ("", "_output")]
    reach = max(0.1, 1.1 * float(rows[columns].astype(float).abs().max(axis=None)))
    rows, order = in_words(rows, "condition", _in_usual_order(rows))
    scale, encoding = alt.Scale(domain=[-reach, reach]), series_encoding("condition", order, rows["condition"])

    def x(field: str) -> alt.X:
        return alt.X(f"{field}:Q", scale=scale, title=rows[f"{LABEL}_output"].iloc[0])

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", scale=scale, title=rows[LABEL].iloc[0])

    guides = pd.DataFrame({"x": [-reach, reach] * 2, "y": [-reach, reach, 0, 0], "line": [0, 0, 1, 1]})
    marks = alt.Chart(rows[["condition", *columns]]).encode(color=encoding["color"])
    return alt.layer(
        alt.Chart(guides)
        .mark_line(strokeDash=[4, 4], color=COLOURS[-1], strokeWidth=1)
        .encode(x=x("x"), y=y("y"), detail="line:N"),
        marks.mark_rule().encode(x=x("low_output"), x2="high_output:Q", y=y("value")),
        marks.mark_rule().encode(x=x("value_output"), y=y("low"), y2="high:Q"),
        marks.mark_point(filled=True, size=70, opacity=1).encode(
            x=x("value_output"), y=y("value"), shape=encoding["shape"]
        ),
    ).properties(width=480, height=340)


def _conversation(findings: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    names = {"denial_rate": "Denial, among coherent replies", "coherent_rate": "Coherent replies"}
    rows = findings[findings["name"].isin(names)]
    rows = rows.assign(measure=rows["name"].map(names), turn=rows["turn"].map("Turn {:.0f}".format))
    chart = dot_plot(
        rows,
        category="turn",
        panels="measure",
        series="condition",
        series_order=_in_usual_order(rows),
        line=None,
    )
    yield Figure(
        stem,
        "Denial under each condition",
        "Less denial means something only while the replies stay coherent.",
        chart,
        caution,
        Behind.of("steered turns", rows, "condition", stance=ANY),
    )
