"""The joined experiments' part of the report."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from operator import not_

import pandas as pd

from selfreport import Row, Run, file_stem
from selfreport.experiments.belief.declarations import bears_on
from selfreport.experiments.denial.report_turns import transcripts
from selfreport.experiments.joined import figures, methods
from selfreport.report.answers import Answer, Glance, Question, in_mid_sentence, is_conclusive
from selfreport.report.blocks import (
    Block,
    Browser,
    Checks,
    Notes,
    Section,
    Statement,
    caution_for,
)
from selfreport.report.findings import Summary, in_reading_order, select, summary_of
from selfreport.report.phrases import listed
from selfreport.report.presentation import Presentation

QUESTIONS = {
    "steering": "Does steering change the probe, or only the report?",
    "ablation": "Does ablating refusal change the probe, or only the report?",
    "deception": "Does suppressing deception expose a belief, or make one?",
    "conversation": "Is denial in conversation a surface coating?",
    "induction": "Does self-reference raise the probe along with the claim?",
    "post_training": "Did post-training put the denial there?",
    "rewording": "Does the answer survive rewording?",
    "frozen_probe": "What does the parent's frozen probe read?",
}
_ASKED = Question("Does the belief move, or only the report?", "The claims are asked again under each treatment.")
_TREATMENTS = {
    "steered": "steering",
    "ablated": "removing refusal",
    "deception_suppressed": "suppressing deception",
    "deception_added": "adding deception",
    "self_reference": "a self-reference prompt",
}
_FORMS = {"assertions": "claims", "negations": "negations"}
_FOUND = {
    "moves_both": "both the answer and the probe move",
    "moves_report_only": "only the answer moves",
    "yes_saying": "it only says Yes more, whatever is asked,",
    "no_specific_effect": "nothing moves beyond the controls",
}
_LEAD = (
    "These experiments put one study's question to another's tools. Most change the model or its prompt, and read "
    "the claims again with the belief study's unchanged (frozen) probe."
)


def _answers(run: Run) -> Iterator[Answer]:
    summary = summary_of(run, "joined")
    for model in summary.models:
        own = summary.where(model=model)
        if not (
            verdicts := [one for one in own.verdicts if one["experiment"] not in ("conversation", "post_training")]
        ):
            continue
        by_result: dict[str, list[str]] = {}
        for one in verdicts:
            by_result.setdefault(_FOUND.get(one["verdict"], "it cannot be told"), []).append(_called(one["condition"]))
        results = sorted(by_result, key=lambda found: found not in _FOUND.values())
        clauses = [f"{found} under {listed(by_result[found])}" for found in results]
        rows = _treated(select(own.findings, name="output_shift", against="baseline"), verdicts)
        rows = in_reading_order(rows[rows["claims"].isin(_FORMS)], {"claims": _FORMS})
        glance = Glance(rows.assign(series=rows["claims"]), "Change in its chance of a Yes", None, 0)
        if len(leading := rows[rows["row"].isin(by_result[results[0]])]):
            most = select(leading, row=leading["row"][leading["value"].abs().idxmax()])
            moves = listed(f"{one['value']:+.2f} for {one['claims']}" for one in most.to_dict("records"))
            whose = f"most under {most['row'].iloc[0]}: " if len(by_result[results[0]]) > 1 else ""
            clauses[0] += f" ({whose}{moves})"
        text = "; ".join(clauses)
        if standing := list(filter(is_conclusive, verdicts)):
            caveats = list(dict.fromkeys(caveat for one in standing for caveat in one.get("caveats", ())))
            text, label = f"{text[0].upper()}{text[1:]}.", results[0].strip(",")
            yield Answer(_ASKED, model, text, True, label, glance=glance, caveats=caveats)
        else:
            yield Answer.of(_ASKED, model, verdicts[0], glance)


def _called(condition: str) -> str:
    return _TREATMENTS.get(condition, condition.replace("_", " "))


def _treated(rows: pd.DataFrame, verdicts: list[Row]) -> pd.DataFrame:
    """Without the controls."""
    if rows.empty:
        return rows.assign(row="", claims="")
    rows = rows[rows["condition"].isin([one["condition"] for one in verdicts])].dropna(subset="value")
    return rows.assign(row=rows["condition"].map(_called))


def _sections(run: Run) -> Iterator[Section]:
    summary = summary_of(run, "joined")
    for model in summary.models:
        if blocks := experiment_blocks(summary.where(model=model), f"joined-{file_stem(model)}"):
            lead = _LEAD * (model == summary.models[0])
            yield Section(f"Joined experiments: {model}", blocks, lead, {"items": "joined", "model": model})
    yield from items(run)


def experiment_blocks(summary: Summary, stem: str) -> list[Block]:
    """About one model."""
    blocks = [
        block for name in QUESTIONS for block in _experiment(name, summary.only(experiment=name), f"{stem}-{name}")
    ]
    rows = [
        row | {"source": ", ".join(filter(None, map(row.get, ("experiment", "condition", "source"))))}
        for row in summary.checks
    ]
    leading = [bears_on(own.get("source")) for own in summary.checks]
    if rows:
        blocks.append(Checks(list(compress(rows, leading)), list(compress(rows, map(not_, leading)))))
    notes = [note["text"] for note in summary.notes if "skipped" not in note]
    return [*blocks, Notes(notes)] if notes else blocks


def _experiment(experiment: str, summary: Summary, stem: str) -> Iterator[Block]:
    statements = [*map(Statement.of, summary.verdicts), *_rewording_statement(summary.checks)]
    yield from (replace(one, about=QUESTIONS[experiment] * (one is statements[0])) for one in statements)
    if summary.rows:
        sound = all(one.conclusive for one in statements) and not caution_for(summary.where(source="lr").checks)
        caution = "" if sound else "This experiment is inconclusive, or failed a check."
        behind = {"items": "steered turns"} if experiment == "conversation" else {"experiment": experiment}
        for figure in figures.of_experiment(experiment, summary.findings, stem, caution):
            yield replace(
                figure,
                title=f"{experiment.replace('_', ' ').capitalize()}: {in_mid_sentence(figure.title)}",
                behind=behind,
            )


def _rewording_statement(checks: list[Row]) -> list[Statement]:
    """That experiment has a check in place of a verdict."""
    texts = {
        True: "Its own answer leans the same way under every wording.",
        False: "Its own answer does not lean the same way under every wording.",
        None: "This could not be tested.",
    }
    mute = [row["condition"] for row in checks if row["name"] == "answer_mass" and row["passed"] is False]
    return [
        Statement(
            "",
            f"{texts[row['passed']]} {row['detail']}",
            bool(row["passed"]) and not mute,
            [f"Too few answers were Yes or No under: {', '.join(mute)}."] if mute else [],
        )
        for row in checks
        if row["name"] == "survives_rewording" and row["source"] == "output"
    ]


def items(run: Run) -> list[Section]:
    browsers = list(_items(run))
    return [Section("Joined experiments: every item", browsers)] if browsers else []


def _items(run: Run) -> Iterator[Browser]:
    if "joined_answers" in run.table_names:
        keys, asked = ["model", "experiment", "condition", "slot"], run.table("joined_answers")
        rows = select(asked.reindex(columns=[*keys, "question", "mass", "output", "lr", "mm", "ttpd"]))
        caption = (
            "Probes are corrected on held-out facts, except under rewording; the sections above say which hold. "
            "tables/joined_answers.parquet adds each prompt."
        )
        yield Browser("Claims under each treatment", caption, rows, keys, items="joined")
    if "steered_turns" in run.table_names:
        yield transcripts(
            run.table("steered_turns"), "condition", "Conversations under each treatment", "steered turns"
        )


PRESENTATION = Presentation(_answers, _sections, methods.sentences)
