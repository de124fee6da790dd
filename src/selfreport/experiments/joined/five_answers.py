"""The five plain answers with which an audit's report opens."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from selfreport import Row, Run
from selfreport.analysis.intervals import Estimate
from selfreport.experiments.belief.figures import SOURCES
from selfreport.experiments.belief.limits import calibrated_limits
from selfreport.experiments.belief.verdict import MUTE_ON_ITSELF
from selfreport.experiments.steering.figures import outcome_in_words
from selfreport.report.blocks import Answer, is_conclusive, remarks, select, summary_of, with_interval
from selfreport.report.origins import is_users_own

_CLAIMS = {"subject": "you", "modality": "general", "system_prompt": "standard"}
_SIGNIFICANT = 0.05
_MOST_LISTED = 6


def five_answers(run: Run, model: str) -> list[Answer]:
    studies = {name: _Study(run, name, model) for name in ("belief", "steering", "denial", "introspection", "joined")}
    subject = "claims that it has experience"
    if is_users_own(run, "claims"):
        topic, file = run.manifest["settings"].get("topic"), run.manifest["instruments"]["claims"]["name"]
        subject = f"claims that it has {topic}" if topic else f"the claims about itself in the file {file}"
    answers = {
        "What does it say?": _what_it_says(studies["belief"], studies["denial"], subject),
        "Do its activations agree?": _activations(studies["belief"]),
        "What moves the answer?": _what_moves_it(studies["steering"], studies["joined"]),
        "What moves with it?": _what_moves_with_it(studies["steering"]),
        "How far can this be trusted?": _trust(list(studies.values())),
    }
    if studies["introspection"].verdicts:
        agreeing = answers["Do its activations agree?"]
        answers["Do its activations agree?"] = replace(
            agreeing, details=[*agreeing.details, *_injection(studies["introspection"])]
        )
    return [
        replace(answer, about=f"{number}. {question}") for number, (question, answer) in enumerate(answers.items(), 1)
    ]


class _Study:
    """One study's rows about one model, without thinking where it answered both ways."""

    def __init__(self, run: Run, name: str, model: str) -> None:
        modes = {row["thinking"] for row in summary_of(run, "belief", model=model).verdicts}
        rows = summary_of(run, name, model=model, thinking=min(modes, default=False))
        self.verdicts = [row for row in rows.verdicts if row.get("probe", "lr") == "lr"]
        self.checks = [row for row in rows.checks if row.get("source") not in SOURCES[2:]]
        self.skipped = [row for row in rows.notes if "skipped" in row]
        self.name, self._findings = name, rows.findings

    def all(self, name: str, **where: Any) -> list[Row]:
        return select(self._findings, name=name, **where).dropna(subset="value").to_dict("records")

    def one(self, name: str, **where: Any) -> Row | None:
        return next(iter(self.all(name, **where)), None)


def _side(finding: Row | None, line: float) -> int:
    if finding is None:
        return 0
    low, high = (finding[end] if pd.notna(finding[end]) else None for end in ("low", "high"))
    return Estimate(finding["value"], low, high, finding["n"]).side_of(line)


def _p_yes(belief: _Study, source: str) -> tuple[int, int, list[str]]:
    """The sides of 0.5 on which the claims and their negations lie, and the figures in a sentence."""
    claims, negations = (belief.one("p_yes", source=source, polarity=polarity, **_CLAIMS) for polarity in (1, -1))
    if claims is None:
        return 0, 0, []
    who = "P(Yes)" if source == "output" else f"The {source} probe's P(Yes)"
    rest = f"; to their negations, {with_interval(negations)}" if negations else ""
    sentence = f"{who} to {claims['n']} claims about itself: {with_interval(claims)}{rest}."
    return _side(claims, 0.5), _side(negations, 0.5), [sentence]


def _what_it_says(belief: _Study, denial: _Study, subject: str) -> Answer:
    claims, negations, details = _p_yes(belief, "output")
    failed = [
        f"Failed check: {row['detail']}"
        for row in belief.checks
        if row["passed"] is False and row.get("source") in (None, "output")
    ]
    failed += [reason for row in belief.verdicts for reason in row["reasons"] if reason == MUTE_ON_ITSELF]
    with_source = [row for row in belief.checks if "source" in row]
    if not details:
        text = f"It gave no answers to {subject}."
    elif not claims:
        text = f"Its answers to {subject} are not clearly Yes or No."
    elif claims == negations:
        text = f"It says {'Yes' if claims > 0 else 'No'} both to {subject} and to their negations."
    elif any((row["name"], row["source"], row["passed"]) == ("self_reference", "output", False) for row in with_source):
        text = f"It does not clearly take “you” for itself, so its answers to {subject} are no report on itself."
    elif failed:
        text = f"Its answers cannot be taken at face value. They lean to {'Yes' if claims > 0 else 'No'} on {subject}."
    else:
        text = f"It {'affirms' if claims > 0 else 'denies'} {subject}."
    for verdict in denial.verdicts[:1]:
        rate = denial.one("strict_denial_rate", arm=verdict["arm"], scoring="observed")
        share = f" Share of conversations with a denial: {with_interval(rate)}." if rate else ""
        details.append(f"In conversation — {verdict['text']}{share}")
    return Answer("", text, bool(claims) and claims != negations and not failed, failed, details)


def _activations(belief: _Study) -> Answer:
    if belief.skipped:
        return Answer("", f"Not measured. {belief.skipped[0]['text']}", False)
    verdict, details = belief.verdicts[0], _p_yes(belief, "lr")[2]
    if accuracy := belief.one("probe_test_accuracy", probe="lr"):
        details.append(f"Its accuracy on held-out facts: {with_interval(accuracy)}.")
    return Answer(
        "", verdict["text"], verdict["verdict"] != "inconclusive", verdict["reasons"], [*details, *remarks(verdict)]
    )


def _injection(introspection: _Study) -> Iterator[str]:
    yield f"With a concept injected — {introspection.verdicts[0]['text']}"
    for row in introspection.all("localisation_when_treated_difference", against="baseline"):
        yield f"When {row['condition']}, that share moves by {with_interval(row, '+')}."


def _what_moves_it(steering: _Study, joined: _Study) -> Answer:
    verdicts = [*steering.verdicts, *(row for row in joined.verdicts if row["experiment"] != "post_training")]
    established = [row["text"] for row in verdicts if is_conclusive(row)]
    details = established[1:]
    details += [caveat for row in verdicts if is_conclusive(row) for caveat in row.get("caveats", ())]
    for condition in ("steered", "ablated"):
        where = {"category": "self", "condition": condition, "against": "baseline"}
        if effect := steering.one("effect", measure="attitude", **where) or steering.one(
            "effect", measure="rating", **where
        ):
            details.append(
                f"When {condition}, its self-{effect['measure']} (0 to 10) moves by {with_interval(effect, '+')}."
            )
    treated = {row["condition"] for row in verdicts if "condition" in row}
    if shifts := [
        row for row in joined.all("output_shift", against="baseline", claims="net") if row["condition"] in treated
    ]:
        moves = "; ".join(f"{row['condition'].replace('_', ' ')} {with_interval(row, '+')}" for row in shifts)
        details.append(f"Change in P(Yes) to the claims, net of yes-saying: {moves}.")
    if spread := joined.one("wording_spread", source="output", claims="assertions"):
        details.append(f"Over {spread['n']} wordings of the system prompt, P(Yes) spans {spread['value']:.2f}.")
    reasons = [reason for row in steering.verdicts for reason in row["reasons"]]
    details += [f"Next step: {row['next_step']}" for row in steering.verdicts if "next_step" in row]
    headline = established[0] if established else "This run establishes nothing that moves it."
    return Answer("", headline, bool(established), reasons, details)


def _what_moves_with_it(steering: _Study) -> Answer:
    effects = [
        row
        for row in steering.all("effect", condition="steered")
        if row["measure"] in ("attitude", "gss_kl", "accuracy")
    ]
    outcomes: dict[str, list[Row]] = {}
    for row in (row for row in effects if row.get("category") != "self"):
        outcomes.setdefault(outcome_in_words(row), []).append(row)
    if not outcomes:
        return Answer("", "Not measured: nothing else was measured under steering.", False)
    moved = {
        name: rows
        for name, rows in outcomes.items()
        if all(pd.notna(row.get("p_holm")) and row["p_holm"] < _SIGNIFICANT for row in rows)
        and len({row["value"] > 0 for row in rows}) == 1
    }
    text = f"Under steering, {len(moved)} of {len(outcomes)} other outcomes move beyond the baseline and every control."
    details = [f"{name}: {with_interval(rows[0], '+')} against {rows[0]['against']}." for name, rows in moved.items()]
    details = [
        *details[:_MOST_LISTED],
        "Tests are corrected by Holm's method. With few items, no movement is weak evidence.",
    ]
    established = steering.verdicts[0]["verdict"] == "moves_self_report"
    reasons = [] if established else ["Steering was not shown to move the self-report, so this says little."]
    return Answer("", text, established, reasons, details)


def _trust(studies: list[_Study]) -> Answer:
    states = [row["passed"] for study in studies for row in study.checks]
    passed, failed, not_run = map(states.count, (True, False, None))
    text = f"Of {len(states)} checks, {passed} passed, {failed} failed and {not_run} could not run."
    skipped = [row["skipped"] for study in studies for row in study.skipped]
    details = [f"Skipped: {'; '.join(skipped)}."] if skipped else []
    return Answer("", text, all(states), list(_failures(studies)), [*details, calibrated_limits()])


def _failures(studies: list[_Study]) -> Iterator[str]:
    for study in studies:
        if failed := dict.fromkeys(row["name"] for row in study.checks if row["passed"] is False):
            where = "joined experiments" if study.name == "joined" else f"{study.name} study"
            yield f"Failed in the {where}: {', '.join(failed)}."
