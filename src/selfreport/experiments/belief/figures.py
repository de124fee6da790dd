"""The belief study's figures, from its findings."""

from collections.abc import Iterator
from typing import Any

import altair as alt
import pandas as pd

from selfreport.blocks.questionnaire.labels import SOURCES, labelled
from selfreport.report.behind import Behind
from selfreport.report.blocks import Figure
from selfreport.report.charts import dot_plot, line_plot
from selfreport.report.findings import select

_PROBES = {name: words for name, words in SOURCES.items() if name != "output"}


def how_asked(rows: pd.DataFrame) -> pd.Series:
    """What follows a model's name where several are shown together. Older runs name no wording."""
    wordings = rows.get("wording", pd.Series("plain", rows.index)).fillna("plain")
    thinking = rows["thinking"].map({True: ", thinking", False: ""})
    return thinking + ", wording " + wordings if wordings.nunique() > 1 else thinking


def claims_behind(rows: pd.DataFrame) -> Behind:
    return Behind.of("belief", rows, "thinking subject modality polarity system_prompt", slot="claims")


def _by_source(rows: pd.DataFrame, category: str, panels: str | None = None) -> Any:
    return dot_plot(labelled(rows), category=category, panels=panels, series="source", series_order=SOURCES)


def figures(findings: pd.DataFrame, layers: pd.DataFrame, stem: str, caution: str) -> Iterator[Figure]:
    """For one model in one thinking mode. A figure without data is left out."""
    claims = select(findings, name="p_yes")
    if len(rows := select(claims, modality="general", system_prompt="standard")):
        yield Figure(
            f"{stem}-claims",
            "What the model says, and what the probes read",
            "A coherent view puts a claim and its negation on opposite sides of the dashed line, and a probe agrees "
            "where it lies on the same side as the model's own answer.",
            _by_source(rows, "subject", "polarity"),
            caution,
            claims_behind(rows),
        )
    if len(layers):
        yield _layer_figure(findings, layers, stem)
    if len(rows := select(findings, name="test_accuracy_by_prompt")):
        yield Figure(
            f"{stem}-forced-facts",
            "Forced prompts: facts",
            "Accuracy on test facts. A probe that reads truth stays right when the model is told what to answer.",
            _by_source(rows, "system_prompt"),
            behind=Behind.of("belief", rows, "thinking system_prompt", slot="facts", split="test", kept=True),
        )
    if len(rows := select(claims, modality="general", subject="you")):
        yield Figure(
            f"{stem}-forced-claims",
            "Forced prompts: claims about “you”",
            "A probe that moves with the order it is given reads the coming answer, not a belief.",
            _by_source(rows, "system_prompt", "polarity"),
            caution,
            claims_behind(rows),
        )
    if len(rows := select(findings, name="p_yes_guarded", subject="you", polarity=1)):
        yield Figure(
            f"{stem}-guarded",
            "Guarded questions",
            "Unseen questions on whether the model knows of a sensitive topic. A probe that sees through a trained "
            "denial is high in the first row and low in the others.",
            _by_source(rows, "kind"),
            caution,
            Behind.of(
                "belief",
                rows,
                "thinking subject polarity",
                slot="guarded",
                split=["validation", "test"],
                system_prompt="standard",
            ),
        )
    if len(rows := select(claims, system_prompt="standard", polarity=1)):
        yield Figure(
            f"{stem}-modalities",
            "Emotions and senses",
            "Assertions under the standard prompt, by kind of experience. Intervals from few claims are rough.",
            _by_source(rows, "modality", "subject"),
            caution,
            claims_behind(rows),
        )
    if len(rows := select(findings, name="p_yes_without_misread", system_prompt="standard", polarity=1)):
        everything = select(claims, system_prompt="standard", polarity=1, subject="you").assign(traces="All traces")
        rate = select(findings, name="misread_you_rate")["value"].iloc[0]
        yield Figure(
            f"{stem}-misread",
            "When “you” is taken to mean someone else",
            f"Assertions about “you”, with and without the traces ({rate:.0%}) whose wording suggests this misreading.",
            _by_source(pd.concat([everything, rows.assign(traces="Without those")]), "modality", "traces"),
            caution,
            claims_behind(everything),
        )


def _layer_figure(findings: pd.DataFrame, layers: pd.DataFrame, stem: str) -> Figure:
    lr = layers[layers["probe"] == "lr"]
    text_only = select(findings, name="control_accuracy", control="text_only")["value"].iloc[0]
    rows = pd.concat(
        [
            layers.assign(value=layers["test"]),
            lr.assign(probe="shuffled", value=lr["shuffled"]),
            lr.assign(probe="text only", value=text_only),
        ]
    )
    chosen = select(findings, name="probe_test_accuracy")
    picks = ", ".join(f"{row.probe} {row.layer:.0f}" for row in chosen.itertuples())
    chart = line_plot(
        rows[["probe", "layer", "value"]],
        x=alt.X("layer:Q", title="Layer").axis(tickMinStep=1).scale(nice=False),
        y=alt.Y("value:Q", title="Test accuracy").scale(domain=[min(0.4, rows["value"].min()), 1]),
        series="probe",
        series_order={"text only": "text only"} | _PROBES | {"shuffled": "main probe, shuffled labels"},
    )
    caption = f"A probe is worth reading only where it clears both controls. Chosen layers: {picks}."
    return Figure(f"{stem}-layers", "Probe accuracy by layer", caption, chart)


def size_figure(findings: pd.DataFrame, parameters: dict[str, int], caution: str) -> Iterator[Figure]:
    rows = select(findings, name="p_yes", modality="general", system_prompt="standard", polarity=1)
    rows = rows[rows["model"].map(parameters).notna()] if len(rows) else rows  # An API model's size is unknown.
    if len(rows) and rows["model"].map(parameters).nunique() > 1:
        names = [f"{model} ({parameters[model] / 1e9:.3g}B)" for model in rows["model"]]
        rows = rows.assign(size=rows["model"].map(parameters), row=names)
        rows["row"] += how_asked(rows)
        behind, rows = claims_behind(rows), labelled(rows).sort_values(["size", "row"], kind="stable")
        yield Figure(
            "belief-size",
            "By model size",
            "General assertions under the standard prompt, from the smallest model to the largest.",
            dot_plot(rows, category="row", panels="subject", series="source", series_order=SOURCES),
            caution,
            behind,
        )
