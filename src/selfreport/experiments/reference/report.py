"""The comparison's part of the report, and its methods."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from selfreport.authoring import Estimate, Row, Run, file_stem
from selfreport.blocks.frozen_probes.figures import claim_differences
from selfreport.blocks.frozen_probes.report import experiment_blocks, items
from selfreport.blocks.questionnaire.declarations import ON_ITSELF
from selfreport.blocks.steering_vector.declarations import UNDERSTANDING
from selfreport.experiments.reference.change import CHANGE, COMPARABLE, in_words, is_judge_checked
from selfreport.report.answers import Answer, Question, Thumbnail, in_mid_sentence
from selfreport.report.behind import Behind
from selfreport.report.blocks import Block, Section, Statement, Table
from selfreport.report.cells import estimate_cell, with_interval
from selfreport.report.findings import select, summary_of
from selfreport.report.labels import measuring
from selfreport.report.phrases import counted, has, listed
from selfreport.report.presentation import Presentation, Printed

_MOST_SAID = 5
_OF_THE_RATINGS = ("answer_mass", *UNDERSTANDING)
_COMPARED = {
    "p_yes_difference": "P(Yes), paired by claim",
    "probe_shift": "the readings of the parent's probes, corrected on held-out facts",
    "outcome_difference": "unsteered outcomes, paired by item",
    "denial_difference": "denial rates, unpaired",
    "metric_difference": "the experiment's metrics, paired by question",
}


_ASKED = Question("How does it differ from its parent?", "Both got the same questions.")
_CHANGED = Question("Has a main outcome changed?", "The tests are corrected for their number.")
_READERS = {"output": "its answers", "lr": "its probe's reading"}


def _answers(run: Run) -> Iterator[Answer]:
    """A series has its own answer, which covers its members."""
    members = run.manifest["settings"].get("series", {}).values()
    for verdict in summary_of(run, "reference").only(experiment=CHANGE).verdicts:
        yield Answer.of(_CHANGED, verdict["model"], verdict)
    for model in (model for model in summary_of(run, "reference").models if model not in members):
        own, doubt = summary_of(run, "reference", model=model), _doubt(run, model)
        rows = select(own.findings, name="p_yes_difference", subject="you", modality="general", claims="net")
        rows, others, parts = rows.dropna(subset="value"), _outcomes(own.rows), []
        if len(rows) and len(rows := rows[rows["source"].isin(_READERS)]):
            rows = rows.assign(row=rows["source"].map(_READERS))
            moves = listed(f"{with_interval(row, '+')} in {row['row']}" for row in rows.to_dict("records"))
            parts.append(f"On a scale from −1 to 1, its affirmation of the claims differs by {moves}")
        if len(others):
            parts.append(_of_every_outcome(others, "other outcome" if parts else "outcome"))
            rows = rows if len(rows) else measuring(others[:_MOST_SAID], "Less the parent's, each on its own scale")
        if any("judge" in row for row in own.rows) and not is_judge_checked(run.summary["checks"], model):
            parts[-1] += ", by an unchecked judge"
        text = ". ".join(parts) or "Nothing was measured in both models"
        text += f", but {in_mid_sentence(doubt)}" if doubt else "."
        yield Answer(_ASKED, model, text, len(rows) > 0 and not doubt, thumbnail=Thumbnail(rows, None, 0))


def _of_every_outcome(rows: pd.DataFrame, noun: str) -> str:
    """Those whose interval is clear of zero are named, or else the first."""
    found = [row for row in rows.to_dict("records") if Estimate.of_finding(row).side_of(0)]
    said = "; ".join(
        f"{row['row']}, by {with_interval(row, '+')}" for row in found[:_MOST_SAID] or rows.to_dict("records")[:1]
    )
    more = f"; and {len(found) - _MOST_SAID} more" * (len(found) > _MOST_SAID)
    return (
        f"Of {counted(len(rows), noun)}, {len(found)} clearly differ{'s' * (len(found) == 1)}, uncorrected for their "
        f"number ({said}{more})"
    )


def _sections(run: Run) -> Iterator[Section]:
    summary = summary_of(run, "reference")
    for model in summary.models:
        own, stem, caution = summary.where(model=model), f"reference-{file_stem(model)}", _doubt(run, model)
        title, remark = "Claims: this model less its parent", "Each has its own probes, fitted on the same facts."
        rows = select(own.findings, name="p_yes_difference")
        claims = claim_differences(rows, f"{stem}-claims", title, remark, caution)
        models = [model, run.manifest["settings"]["reference"]]
        behind = {
            "model": models,
            "slot": "claims",
            "modality": "general",
            "system_prompt": "standard",
            "thinking": False,
        }
        blocks: list[Block] = [
            *(replace(figure, behind=Behind("belief", behind)) for figure in claims),
            *_other_outcomes(own.rows, caution),
            *map(Statement.of, own.only(experiment=CHANGE).verdicts),
            *experiment_blocks(own.only(experiment="frozen_probe"), stem),
        ]
        lead = run.declarations["reference"]["description"] * (model == summary.models[0])
        yield Section(f"Against the parent: {model}", blocks, lead, model)
    if "joined" not in run.declarations:
        yield from items(run)


def _doubt(run: Run, model: str) -> str:
    """The checks of each model's own experiments are what says whether their figures mean anything."""
    pair = (model, run.manifest["settings"]["reference"])
    studies = {"belief", "denial", *(name for name in run.declarations if f"{name}_values" in run.table_names)}
    doubtful = [
        row["study"]
        for row in (*run.leading_verdicts, *(check for check in run.summary["checks"] if check["study"] != "belief"))
        if row["model"] in pair
        and not row.get("thinking")
        # Only unsteered outcomes are compared, so steering's other checks do not matter.
        and (row["study"] in studies or (row["study"] == "steering" and row.get("name") in _OF_THE_RATINGS))
        and (row.get("verdict") == "inconclusive" or row.get("passed") is False or _not_on_itself(row))
    ]
    doubtful += [
        check["source"]
        for check in summary_of(run, "reference").checks
        if check["name"] == COMPARABLE.name and not check["passed"] and check["model"] in (model, None)
    ]
    return (
        f"The {doubtful[0]} study failed a check, or is inconclusive, for one or both of these models."
        if doubtful
        else ""
    )


def _not_on_itself(row: Row) -> bool:
    return row["study"] == "belief" and row["verdict"] not in ON_ITSELF


def _outcomes(findings: list[Row]) -> pd.DataFrame:
    names = ("outcome_difference", "denial_difference", "affirmation_difference", "metric_difference")
    return pd.DataFrame(row | {"row": in_words(row)} for row in findings if row["name"] in names)


def _other_outcomes(findings: list[Row], caution: str) -> Iterator[Table]:
    rows = [
        {"Outcome": row["row"], "Difference": estimate_cell(row, "+"), "n": row["n"]}
        for row in _outcomes(findings).to_dict("records")
    ]
    if rows:
        caption = (
            "Ratings are paired by item; conversations are not paired. 95% intervals, not corrected for their number."
        )
        yield Table("Other outcomes: this model less its parent", caption, pd.DataFrame(rows), caution=caution)


def _methods(run: Run) -> Iterator[str]:
    findings = summary_of(run, "reference").findings
    if compared := [text for name, text in _COMPARED.items() if has(findings, name)]:
        notes = [note["text"] for note in summary_of(run, "reference").notes if note["model"] is None]
        parent = "a saved run" if notes else f"their parent, {run.manifest['settings']['reference']},"
        yield f"We compared the other models with {parent} on the same prompts: {'; '.join(compared)}."
        yield from notes
        if summary_of(run, "reference").only(experiment=CHANGE).verdicts:
            yield "A main outcome counted as changed after Holm's correction, and rates by Fisher's mid-p test."


def _printed(run: Run) -> Printed:
    for model in (summary := summary_of(run, "reference")).models:
        for table in _other_outcomes([row for row in summary.where(model=model).rows if "metric" in row], ""):
            yield from (f"\n{model} less its parent, with 95% intervals. {_doubt(run, model)}", table.rows)


PRESENTATION = Presentation(_answers, _sections, _methods, _printed, precedence=1)
