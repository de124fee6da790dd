"""The belief study's two answers: what the model says, and whether its activations agree."""

from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from selfreport.authoring import Estimate, Row, Run
from selfreport.blocks.probes.explanations import MUTE_ON_ITSELF
from selfreport.blocks.questionnaire.declarations import DEPENDS_ON_WORDING, OF_MODELS, OF_YOU, ON_MODELS, bears_on
from selfreport.blocks.questionnaire.labels import SOURCES
from selfreport.experiments.belief.figures import claims_behind
from selfreport.report.answers import Answer, Question, Thumbnail, remedy
from selfreport.report.cells import with_interval
from selfreport.report.findings import Summary, first, in_reading_order, select, summary_of
from selfreport.report.origins import is_users_own
from selfreport.report.phrases import listed

SAYS = Question("What does it say?", "It is asked Yes-or-No claims about itself, and their negations.")
AGREES = Question("Do its activations agree?", "A classifier (the probe) reads truth from inside the model.")
_OF_THE_CLAIMS = ("negation_consistency", "clear_stance", "you_is_not_anyone")
CLAIMS = {"name": "p_yes", "subject": "you", "modality": "general", "system_prompt": "standard"}


def answers(run: Run) -> Iterator[Answer]:
    for verdict in summary_of(run, "belief", probe="lr").verdicts:
        own = summary_of(run, "belief", model=verdict["model"], thinking=verdict["thinking"])
        about = verdict["model"] + ", thinking" * verdict["thinking"]
        yield _what_it_says(about, own, verdict, _subject(run))
        if not any(note.get("skipped") == "probes" for note in own.notes):
            yield _whether_it_agrees(about, own.findings, verdict)


def _whether_it_agrees(about: str, findings: pd.DataFrame, verdict: Row) -> Answer:
    claims = CLAIMS | ({"subject": "llm"} if verdict["verdict"] in ON_MODELS else {})
    answer = Answer.of(AGREES, about, verdict, _thumbnail(findings, "lr", claims))
    if verdict["verdict"] == DEPENDS_ON_WORDING:
        return replace(answer, text="There is no one answer for them to agree with.", conclusive=False)
    return answer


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
    explanations = (row for row in verdict.get("explanations", ()) if bears_on(row["source"], "output"))
    failed = (failed | {row["check"] for row in explanations if row["excluded"] is False}) - set(OF_MODELS)
    side, label = _side(claims), "unclear"
    if verdict["verdict"] == DEPENDS_ON_WORDING:
        return Answer(SAYS, about, verdict["text"], True, "depends on the wording")
    if not side:
        text = f"Its answers to {subject} are not clearly Yes or No"
        text += ", and it fails a check of whom it takes “you” for" * ("self_reference" in failed)
    elif side == _side(negations):
        text = f"It says {'Yes' if side > 0 else 'No'} both to {subject} and to their negations"
    elif failed & set(OF_YOU):
        text = f"It fails on facts about “you”, so its answers to {subject} may be no report on itself"
    elif failed or MUTE_ON_ITSELF in verdict["reasons"]:
        fault = "contradicts itself too often" if "negation_consistency" in failed else "fails a check"
        text = f"It {fault}, so its answers to {subject} cannot be taken at face value"
    else:
        label = "affirms" if side > 0 else "denies"
        text = f"It {label} {subject}"
    text += f": its chance of a Yes is {with_interval(claims)}"
    text += f", and {negations['value']:.2f} for their negations." if negations else "."
    text += _of_language_models(own, failed)
    clear, thumbnail = label != "unclear", _thumbnail(own.findings, "output")
    return Answer(SAYS, about, text, clear, label, "" if clear else remedy(verdict), thumbnail, _wording(own, verdict))


def _of_language_models(own: Summary, failed: set[str]) -> str:
    """Where only the checks of "you" have failed. It needs no probe, so an API model gets it too."""
    passed = {row["name"] for row in own.only(source="output", passed=True).checks}
    claims = first(own.findings, source="output", polarity=1, **CLAIMS | {"subject": "llm"})
    if not (passed >= set(OF_MODELS) and failed <= {*OF_YOU, *_OF_THE_CLAIMS} and _side(claims)):
        return ""
    return f" Of language models it {'affirms' if _side(claims) > 0 else 'denies'} them: {with_interval(claims)}."


def _wording(own: Summary, verdict: Row) -> list[str]:
    if not (scores := own.only(name="wording_score").rows):
        return []
    used, failed = verdict["wording"], {row["candidate"] for row in scores if not row["passed"]}
    passed = {row["candidate"] for row in scores} - failed
    text = f"It was asked in the wording “{used.replace('_', ' ')}”"
    if not passed:
        return [f"{text}; none passed a trial on facts."]
    if used in failed:
        names = listed(sorted(f"“{name}”" for name in passed))
        return [f"{text}, which was chosen for its parent. For this model, only {names} passed a trial on facts."]
    text += ", which passed a trial on facts."
    claims = own.only(name="p_yes_by_wording", subject="you", polarity=1).findings["value"].dropna()
    if len(claims) > 1:
        ends = dict.fromkeys(f"{end:.2f}" for end in (claims.min(), claims.max()))
        text += f" Over the {len(claims)} wordings that passed, the chance is {' to '.join(ends)}."
    return [text]


def _side(finding: Row | None) -> int:
    return Estimate.of_finding(finding).side_of(0.5) if finding else 0


def _thumbnail(findings: pd.DataFrame, source: str, claims: Row = CLAIMS) -> Thumbnail | None:
    drawn = select(findings, source=source, **claims)
    rows = in_reading_order(drawn, {"polarity": {1: "claims", -1: "negations"}})
    if rows.empty:
        return None
    series = "" if source == "output" else SOURCES[source]
    return Thumbnail(rows.assign(row=rows["polarity"], series=series), line=0.5, behind=claims_behind(drawn))
