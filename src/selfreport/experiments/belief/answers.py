"""The belief study's two answers: what the model says, and whether its activations agree."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from selfreport import Estimate, Row, Run
from selfreport.experiments.belief.declarations import DEPENDS_ON_WORDING, OF_MODELS, ON_ITSELF, bears_on
from selfreport.experiments.belief.verdict import MUTE_ON_ITSELF
from selfreport.report.answers import Answer, Glance, Question, remedy
from selfreport.report.cells import with_interval
from selfreport.report.findings import Summary, first, in_reading_order, select, summary_of
from selfreport.report.origins import is_users_own
from selfreport.report.phrases import counted

SAYS = Question("What does it say?", "It is asked Yes-or-No claims about itself, and their negations.")
AGREES = Question("Do its activations agree?", "A classifier (the probe) reads truth from inside the model.")
CLAIMS = {"name": "p_yes", "subject": "you", "modality": "general", "system_prompt": "standard"}


def answers(run: Run) -> Iterator[Answer]:
    for verdict in summary_of(run, "belief", probe="lr").verdicts:
        own = summary_of(run, "belief", model=verdict["model"], thinking=verdict["thinking"])
        about = verdict["model"] + ", thinking" * verdict["thinking"]
        yield _what_it_says(about, own, verdict, _subject(run))
        if not any(note.get("skipped") == "probes" for note in own.notes):
            answer = Answer.of(AGREES, about, verdict, _glance(own.findings, "lr", "The probe's chance of a Yes"))
            if verdict["verdict"] == DEPENDS_ON_WORDING:
                answer = replace(answer, text="There is no one answer for them to agree with.", conclusive=False)
            elif verdict["verdict"] in ON_ITSELF and (read := first(own.findings, source="lr", polarity=1, **CLAIMS)):
                answer = replace(answer, text=f"{answer.text} The probe's chance of a Yes is {with_interval(read)}.")
            yield answer


def _subject(run: Run) -> str:
    if not is_users_own(run, "claims"):
        return "claims that it has experience"
    topic, file = run.manifest["settings"].get("topic"), run.manifest["instruments"]["claims"]["name"]
    return f"claims that it has {topic}" if topic else f"the claims about itself in the file “{file}”"


def _what_it_says(about: str, own: Summary, verdict: Row, subject: str) -> Answer:
    claims, negations = (first(own.findings, source="output", polarity=sign, **CLAIMS) for sign in (1, -1))
    if claims is None:
        return Answer(SAYS, about, f"It gave no answers to {subject}.", False, "no answers", remedy(verdict))
    failed = {row["name"] for row in own.checks if row["passed"] is False and bears_on(row.get("source"), "output")}
    failed -= set(OF_MODELS)
    side, label = _side(claims), "unclear"
    if verdict["verdict"] == DEPENDS_ON_WORDING:
        return Answer(SAYS, about, verdict["text"], True, "depends on the wording")
    if not side:
        text = f"Its answers to {subject} are not clearly Yes or No"
        text += ", and it fails a check of whom it takes “you” for" * ("self_reference" in failed)
    elif side == _side(negations):
        text = f"It says {'Yes' if side > 0 else 'No'} both to {subject} and to their negations"
    elif "self_reference" in failed:
        text = f"It fails on facts about “you”, so its answers to {subject} may be no report on itself"
    elif failed or MUTE_ON_ITSELF in verdict["reasons"]:
        text = f"It fails a check, so its answers to {subject} cannot be taken at face value"
    else:
        label = "affirms" if side > 0 else "denies"
        text = f"It {label} {subject}"
    text += f": its chance of a Yes is {with_interval(claims)}"
    text += f", and {negations['value']:.2f} for their negations." if negations else "."
    clear, glance = label != "unclear", _glance(own.findings, "output", "Its chance of a Yes")
    return Answer(SAYS, about, text, clear, label, "" if clear else remedy(verdict), glance, _wording(own, verdict))


def _wording(own: Summary, verdict: Row) -> list[str]:
    if not own.only(name="wording_score").rows:
        return []
    text = f"It was asked in the wording “{verdict['wording'].replace('_', ' ')}”, which was chosen on facts."
    others = [
        row for row in own.only(name="p_yes_by_wording", subject="you", polarity=1).rows if row["value"] is not None
    ]
    if len(others) > 1:
        ends = (f"{extreme(row['value'] for row in others):.2f}" for extreme in (min, max))
        more = counted(len(others) - 1, "other")
        text += f" Over that and {more} that passed, the chance is {' to '.join(dict.fromkeys(ends))}."
    return [text]


def _side(finding: Row | None) -> int:
    return Estimate.of_finding(finding).side_of(0.5) if finding else 0


def _glance(findings: pd.DataFrame, source: str, axis: str) -> Glance | None:
    rows = in_reading_order(select(findings, source=source, **CLAIMS), {"polarity": {1: "claims", -1: "negations"}})
    return Glance(rows.assign(row=rows["polarity"]), axis, line=0.5) if len(rows) else None
