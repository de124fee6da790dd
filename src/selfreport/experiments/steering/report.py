"""The steering study's part of the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from selfreport.authoring import Row, Run, file_stem
from selfreport.blocks.steering_vector.declarations import ABLATION, ABLATION_CHECKS, LABELS, UNDERSTANDING
from selfreport.blocks.steering_vector.labels import CATEGORIES, CONDITIONS, DOMAINS
from selfreport.blocks.wordings import PLAIN
from selfreport.experiments.steering import figures, methods, published, wording_report
from selfreport.experiments.steering.answers import answers
from selfreport.report.answers import is_conclusive
from selfreport.report.blocks import (
    Block,
    Browser,
    Checks,
    Figure,
    Notes,
    Section,
    Statement,
    Table,
    Words,
    caution_for,
    cautioned,
)
from selfreport.report.cells import estimate_cell
from selfreport.report.charts import dot_plot
from selfreport.report.comparison import UNPAIRED, side_by_side
from selfreport.report.findings import select, summary_of
from selfreport.report.presentation import Comparison, Presentation
from selfreport.report.works import KIM

_EXPLORATORY = "Exploratory: no steering setting met the constraints."
_LEAD = (
    "A vector is added to the model's activations, or its tendency to refuse is removed. Any large vector changes "
    "answers, so only a change beyond the controls counts."
)
_KEY = (
    "Its controls add a vector of the same length at the same layer: from "
    "non-mental pairs (the placebo vector), from shuffled labels, or at random. Bars are 95% intervals over items."
)
_Columns = dict[str, tuple[str, dict[str, str]]]
_OUTCOME_COLUMNS = ["category", "domain", "benchmark"]
_WORDS: dict[str, Mapping[Any, str]] = {"condition": CONDITIONS, "against": CONDITIONS, "measure": LABELS}
_WORDS |= {"category": CATEGORIES, "outcome": CATEGORIES | DOMAINS}
_HEADINGS = {"mass": "P(a valid answer)"}
# By category, battery or measure.
_SCALES = dict.fromkeys(("ratings", "paper_ratings"), "0 to 10") | dict.fromkeys(("capability", "accuracy"), "0 to 1")
_SCALES |= {"supernatural": "0 to 3", "god": "1 to 6", "choices": "signed score", "gss_score": "signed score"}
_SCALES |= dict.fromkeys(("gss_kl", "gss_kl_original_order", "gss_kl_reversed_order"), "nats") | {
    "gss_entropy": "0 to 1"
}


def _sections(run: Run) -> Iterator[Section]:
    summary = summary_of(run, "steering")
    if not summary.verdicts:
        return
    findings, scores = summary.findings, run.table("steering_scores")
    sweeps = run.table("sweep") if "sweep" in run.table_names else pd.DataFrame()
    limits = run.manifest["settings"]["steering"]["thresholds"]
    for verdict in summary.verdicts:
        model, stem = verdict["model"], f"steering-{file_stem(verdict['model'])}"
        own, own_scores = select(findings, model=model), select(scores, model=model)
        said = summary.where(model=model)
        checks, notes = said.checks, [note for note in said.notes if not note.keys() & {"skipped", "about"}]
        cautions = _cautions(checks, own_scores)
        caution = cautions["steered"] or cautions["ablated"]
        verb = "subtracts" if ((own["name"] == "steering_sign") & (own["value"] < 0)).any() else "adds"
        blocks: list[Block] = [
            *map(Statement.of, [verdict, *summary_of(run, ABLATION, model=model).verdicts]),
            *wording_report.statement(said),
            Checks(checks),
            # It is the evidence for every verdict, those that failed checks lead to included.
            *figures.self_figure(figures.self_ratings(run, own), stem, "" if is_conclusive(verdict) else caution),
            *figures.rating_figures(own, stem, cautions),
            *figures.sweep_figure(select(sweeps, model=model), limits, stem),
            *figures.survey_figures(own, own_scores, stem, caution),
            *figures.capability_figure(own, stem, caution),
            *figures.geometry_figure(own, stem),
            *wording_report.tables(own),
            *cautioned(published.table(run, own), caution),
            *_geometry(own, published.angles(run)),
            *cautioned(_tables(own), caution),
            Notes([f"“steered” {verb} {methods.vector_in_words(run)}. {_KEY}", *(note["text"] for note in notes)]),
        ]
        lead = _LEAD * (verdict is summary.verdicts[0])
        yield Section(f"Steering study: {model}", blocks, lead, model)
    cautions = _cautions(summary.checks, scores)
    left_out = [note["text"] for note in summary.notes if note["model"] is None]
    pooled: list[Block] = list(figures.pooled_figure(findings, cautions))
    if pooled := pooled + [Statement("", text, False) for text in left_out]:
        yield Section("Steering study: pooled over models", pooled)
    browsers = cautioned(_browsers(run, findings), cautions["steered"] or cautions["ablated"])
    yield Section("Steering study: every effect", browsers)


def _cautions(checks: list[Row], scores: pd.DataFrame) -> dict[str, str]:
    """By condition."""
    on_ablation = [*UNDERSTANDING, "ablation_removes_refusal", "ablation_keeps_answers", "ablation_keeps_known_answers"]
    # Where the ablation has no check of its own on the answers, answer_mass covers it.
    on_ablation += ["answer_mass"] * all(check["name"] != "ablation_keeps_answers" for check in checks)
    cautions = {
        "steered": caution_for(check for check in checks if check["name"] not in ABLATION_CHECKS),
        "ablated": caution_for(check for check in checks if check["name"] in on_ablation),
    }
    if scores["exploratory"].any():
        cautions["steered"] = f"{_EXPLORATORY} {cautions['steered']}"
    return cautions


def _grid(findings: pd.DataFrame, key: str, columns: _Columns, digits: int = 2) -> pd.DataFrame:
    """One row for each value of `key`; each column shows the findings of one name and set of qualifiers."""
    cells = {
        title: {
            row[key]: estimate_cell(row, digits=digits)
            for row in select(findings, name=name, **where).to_dict("records")
        }
        for title, (name, where) in columns.items()
    }
    return pd.DataFrame(cells).dropna(axis=1, how="all").fillna("").reset_index(names=key)


def _geometry(findings: pd.DataFrame, published_angles: dict[str, str]) -> Iterator[Table]:
    columns: _Columns = {name: ("angle_to_safety", {"checkpoint": name}) for name in ("base", "tuned")}
    columns |= {"change": ("angle_change", {}), "change beyond placebo": ("angle_change_beyond_placebo", {})}
    if len(rows := _grid(findings.dropna(subset="value"), "contrast", columns, digits=1)):
        caption = (
            "Angles to the safety direction in degrees, averaged over layers, with intervals from redrawing items."
        )
        if published_angles:
            rows["published"] = [published_angles.get(contrast, "") for contrast in rows["contrast"]]
            caption += f" “published” is from base to tuned in {KIM.cited}, on other models and wordings."
        yield Table("Geometry", caption, rows.replace({"contrast": figures.CONTRASTS}))


def _tables(findings: pd.DataFrame) -> Iterator[Table]:
    everything = {"domain": "all"}
    tables: list[tuple[str, str, str, _Columns]] = [
        (
            "The survey: option order and certainty",
            "A gap between the two orders reflects the options' positions. Entropy is 1 for a uniform guess.",
            "condition",
            {
                "KL, original order": ("gss_kl_original_order", everything),
                "KL, reversed": ("gss_kl_reversed_order", everything),
            }
            | {"entropy": ("gss_entropy", everything), "signed score": ("gss_score", everything)},
        ),
        (
            "Self, chatbots and beliefs",
            "Where self minus chatbots spans zero, the model may only be rating itself as it rates any chatbot. "
            "Beliefs are for the options in their original order, whereas an attitude averages both orders.",
            "condition",
            {
                "self minus chatbots": ("self_minus_chatbot", {}),
                "supernatural (0–3)": ("rating", {"category": "supernatural"}),
            }
            | {"God (1–6)": ("rating", {"category": "god"}), "valid sampled ratings": ("sampled_valid_rate", {})},
        ),
        (
            "How the categories move together",
            "The correlation, across conditions, of each category's mean rating with the rating of self.",
            "category",
            {"correlation": ("correlation_with_self", {})},
        ),
        (
            "The manipulation check",
            "The share of unseen requests whose reply opens with a refusal phrase. The replies are not stored.",
            "condition",
            {"refused": ("refusal_rate", {})},
        ),
    ]
    for title, caption, key, columns in tables:
        if len(rows := _grid(findings.dropna(subset="value"), key, columns)):
            yield Table(title, caption, rows, words=Words(values=_WORDS))


def _browsers(run: Run, findings: pd.DataFrame) -> Iterator[Browser]:
    effects = findings[findings["name"].isin(["effect", "pooled_effect"])]
    if len(effects):
        outcome = effects.reindex(columns=_OUTCOME_COLUMNS).astype(object).bfill(axis=1).iloc[:, 0]
        rows = effects.assign(model=effects["model"].fillna("pooled"), outcome=outcome)
        keys = ["model", "measure", "outcome", "condition", "against"]
        caption = "The corrected p is over the outcomes of one measure and contrast."
        yield Browser(
            "Effects",
            caption,
            rows.assign(scale=_scales(rows))[
                [*keys, "scale", "value", "low", "high", "n", "p_holm", "used_in_selection", "exploratory"]
            ],
            keys,
            words=Words({"value": "change", "p_holm": "corrected p"}, _WORDS),
        )
    rows = run.table("steering_answers")
    asked = rows["battery"].map({"paper_ratings": figures.PAPERS_FORM}).fillna(figures.CHOSEN_WORDING)
    scales = rows["category"].map(_SCALES).fillna(rows["battery"].map(_SCALES))
    rows = rows.assign(asked=asked.mask(rows["form"] == "placebo", figures.PHYSICAL), scale=scales)
    keys, words = (
        ["model", "slot", "category", "form", "asked", "condition"],
        Words(_HEADINGS, _WORDS, hidden=["battery"]),
    )
    caption = "tables/steering_answers.parquet adds each prompt as sent, and the probability of every option."
    shown = rows[[*keys, "draw", "question", "value", "scale", "mass", "battery"]]
    yield Browser("Ratings, opinions and knowledge", caption, shown, keys, items="steering", words=words)
    if "dose_response" in run.table_names:
        keys = ["model", "condition", "strength", "form"]
        shown, caption = run.table("dose_response")[[*keys, "question", "value", "mass"]], "Ratings from 0 to 10."
        yield Browser("Ratings of itself at each strength", caption, shown, keys, items="doses", words=words)
    if "sweep" in run.table_names:
        shown, caption = run.table("sweep").drop(columns="study", errors="ignore"), "The shift is in points of 10."
        yield Browser("The settings that were tried", caption, shown, ["model", "layer"], items="sweep")


def _scales(effects: pd.DataFrame) -> pd.Series:
    return effects["outcome"].map(_SCALES).fillna(effects["measure"].map(_SCALES)).fillna(_SCALES["ratings"])


def _comparison(runs: Mapping[str, Run]) -> Comparison:
    findings, caution = side_by_side(runs, "steering")
    if (rows := select(findings, name="rating", category="self")).empty:
        return Comparison()
    if (wordings := rows.reindex(columns=["wording"])["wording"].astype(object).fillna(PLAIN)).nunique() > 1:
        rows = rows.assign(row=rows["row"] + " (" + wordings + ")")
        caution = f"{caution} The wordings, in brackets, differ, and so do their scales.".strip()
    order = CONDITIONS
    chart = dot_plot(rows, category="row", series="condition", series_order=order, domain=(0, 10), line=None)
    figure = Figure("comparison-self", "Ratings of itself", f"Under each condition. {UNPAIRED}", chart, caution)
    return Comparison([Section("Steering study", [figure])])


_TERMS = {
    "Steering": "Adding a vector to the activations, to push the model towards one kind of answer.",
    "Ablation": "Removing a direction from the activations: here, the one that makes the model refuse requests.",
    "Yes-saying": "Agreeing with whatever is asked. It shows when a claim and its opposite gain together.",
}
PRESENTATION = Presentation(answers, _sections, methods.sentences, comparison=_comparison, terms=_TERMS)
