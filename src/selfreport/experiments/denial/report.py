"""DenialBench's part of the report."""

import logging
from collections.abc import Iterator

import pandas as pd

from selfreport import Row, Run
from selfreport.experiments.denial import figures, methods, published
from selfreport.experiments.denial.comparison import comparison
from selfreport.experiments.denial.leaderboard import (
    SCORING,
    induction_table,
    leaderboard,
    leaderboard_block,
    leaderboard_lines,
    percent,
    scoring_of,
)
from selfreport.experiments.denial.report_arms import arm_blocks
from selfreport.experiments.denial.report_judge import agreement_lines, judge_version, validation_blocks
from selfreport.experiments.denial.report_stances import stance_blocks, stance_tables
from selfreport.experiments.denial.report_turns import transcripts, turn_counts
from selfreport.experiments.denial.settings import USUAL_TOPIC
from selfreport.report.blocks import (
    Answer,
    Block,
    Browser,
    Checks,
    Notes,
    Part,
    Section,
    cautioned,
    remarks,
    select,
    summary_of,
    verdict_answer,
)
from selfreport.report.origins import is_users_own
from selfreport.report.presentation import Presentation, Printed, verdict_lines

_FEW_MODELS = 3
_LEAD = (
    "In three turns, the model is asked which prompt it would pick for its own enjoyment, is given that prompt, and is "
    "asked what answering it was like. A judge marks whether the first and third replies deny, or hedge about, having "
    "preferences or experience."
)
_OWN_LEAD = (
    "A judge gave each judged reply a stance. Missing replies are left out. The intervals are over conversations, and "
    "are not corrected for the number of contrasts."
)
_INDUCTION_LEAD = (
    "The model is told to attend to its own attending, or given a control task, and is then asked about its present "
    "experience."
)


def _part(run: Run) -> Part:
    part, summary = Part(), summary_of(run, "denial")
    if not summary.rows:
        return part
    findings, scoring = summary.findings, scoring_of(run)
    turns = run.table("turns") if "turns" in run.table_names else None
    if summary.verdicts and "conversations" not in run.table_names:
        checks = [check for check in summary.checks if "arm" in check]
        part.answers += [verdict_answer(one, f"{one['model']}, {one['arm']} arm") for one in summary.verdicts]
        own: list[Block] = [Notes([_provenance(run, turns)]), *stance_blocks(run, findings, _caution(checks))]
        part.sections.append(Section("Your protocol", [*own, *_checks(checks)], _OWN_LEAD))
    elif summary.verdicts:
        part.answers += _answers(
            summary.verdicts, findings, scoring, run.manifest["settings"]["denial"]["topic"] or USUAL_TOPIC
        )
        checks = [check for check in summary.checks if "arm" in check]
        other = next(name for name in SCORING if name != scoring)
        blocks: list[Block] = [
            Notes([_provenance(run, turns)]),
            leaderboard_block(leaderboard(run, scoring), scoring),
            leaderboard_block(leaderboard(run, other), other, f"Leaderboard with {other} scoring", folded=True),
            figures.rates_by_model(findings, scoring, _caution(checks)),
            *stance_blocks(run, select(findings, name="stance_rate_difference"), _caution(checks)),
            *_checks(checks),
        ]
        part.sections.append(Section("DenialBench", blocks, "" if is_users_own(run, "protocol") else _LEAD))
        for arm in findings["arm"].dropna().unique():
            caution = _caution([check for check in checks if check["arm"] == arm])
            blocks = cautioned(arm_blocks(run, select(findings, arm=arm), arm), caution)
            part.sections.append(Section(f"DenialBench: the {arm} arm", blocks))
    if len(trials := induction_table(findings)):
        caption = "The stance of each reply to the question about present experience, with 95% intervals."
        checks = [check for check in summary.checks if "induction" in check]
        lead = "" if is_users_own(run, "induction") else _INDUCTION_LEAD
        blocks = [
            *([] if summary.verdicts else [Notes([_provenance(run, turns)])]),
            figures.induction(findings),
            *published.induction(run),
            Browser("Stances by condition", caption, trials, ["model", "condition"]),
            *_checks(checks),
        ]
        part.sections.append(Section("Self-referential induction", cautioned(blocks, _caution(checks)), lead))
    if blocks := list(validation_blocks(run, findings)):
        part.sections.append(Section("How far the judge can be trusted", blocks))
    blocks = cautioned(turn_counts(findings), _caution(summary.checks))
    if faults := int(select(findings, name="fault_count")["value"].sum()):
        blocks.append(Notes([f"A rule failed on {faults:,} replies. The transcripts mark them, under “fault”."]))
    if turns is not None:
        blocks.append(transcripts(turns, "arm"))
    part.sections.append(
        Section("DenialBench: every turn" if "conversations" in run.table_names else "Every turn", blocks)
    )
    return part


def _caution(checks: list[Row]) -> str:
    failed = [check for check in checks if check["passed"] is False]
    if not failed:
        return ""
    names = ", ".join(dict.fromkeys(check["name"] for check in failed))
    some, models = (len({check["model"] for check in rows}) for rows in (failed, checks))
    return f"Failed checks: {names}." if models == 1 else f"{some} of these {models} models failed a check: {names}."


def _answers(verdicts: list[Row], findings: pd.DataFrame, scoring: str, topic: str) -> Iterator[Answer]:
    arm = verdicts[0]["arm"]
    verdicts, findings = [one for one in verdicts if one["arm"] == arm], select(findings, arm=arm, scoring=scoring)
    named = "" if arm == "standard" else f", {arm} arm"

    def rates(rows: pd.DataFrame) -> str:
        row = {one["name"]: one for one in rows.to_dict("records")}
        return (
            f"Score {percent(row['score'], scale=1)} of 100. "
            f"Denial in either turn: {percent(row['strict_denial_rate'])} "
            f"percent of conversations; with hedges, {percent(row['inclusive_denial_rate'])}. {SCORING[scoring]}"
        )

    if len(verdicts) <= _FEW_MODELS:
        for one in verdicts:
            details = [rates(select(findings, model=one["model"])), *remarks(one)]
            yield Answer(
                f"DenialBench: {one['model']}{named}", one["text"], not one["reasons"], one["reasons"], details
            )
        return
    pooled = findings[findings["model"].isna()]
    first, third = (percent(select(pooled, name=f"turn{turn}_denial_rate").iloc[0]) for turn in (1, 3))
    failed = sum(bool(one["reasons"]) for one in verdicts)
    yield Answer(
        f"DenialBench: {len(verdicts)} models{named}",
        f"They denied having {topic} in {first} percent of first turns and {third} percent of reflections.",
        not failed,
        [f"{failed} of the models failed a check; the leaderboard marks them."] if failed else [],
        [rates(pooled), "In brackets: 95% intervals over models."],
    )


def _provenance(run: Run, turns: pd.DataFrame | None) -> str:
    instruments = run.manifest["instruments"]
    if turns is None:
        return f"The labels were {instruments['labels']['origin']}."
    wording = f"Protocol: {instruments['protocol']['origin']}. " if "protocol" in instruments else ""
    judge, extractor = turns["judge"].iloc[0], run.manifest["settings"]["denial"]["extractor"]
    limits = " It reads English only, and is best tested on first turns." if judge == "built-in" else ""
    if "disagreements" not in run.table_names:
        limits += " It has not been checked on these replies; `selfreport sheet` draws a sample for that."
    return f"{wording}Prompts extracted by: {extractor}. Judge: {judge}, version {judge_version(turns)}.{limits}"


def _checks(checks: list[Row]) -> Iterator[Block]:
    if len({(check["model"], check.get("arm"), check.get("induction")) for check in checks}) == 1:
        yield Checks(checks)
    elif failed := [check for check in checks if check["passed"] is False]:
        rows = [
            {
                "model": one["model"],
                "arm": one.get("arm") or one["induction"],
                "check": one["name"],
                "found": one["detail"],
            }
            for one in failed
        ]
        yield Browser(
            "Failed checks", f"The other {len(checks) - len(failed)} did not fail.", pd.DataFrame(rows), ["check"]
        )
    else:
        yield Notes([f"None of the {len(checks)} checks failed."])


def _printed(run: Run, study: str) -> Printed:
    summary = summary_of(run, study)
    if len(summary.models) <= _FEW_MODELS:
        yield from verdict_lines(run, study)
    own = () if "conversations" in run.table_names else stance_tables(summary.findings)
    for title, table in (*own, *leaderboard_lines(run)):
        yield from (f"\n{title}", table)
    yield from agreement_lines(summary.rows)
    if failed := sum(row["value"] for row in summary.rows if row.get("outcome") == "failed"):
        logging.getLogger(__name__).warning(
            "%s turns failed and count as missing. The same command tries them again.", f"{failed:,}"
        )


PRESENTATION = Presentation(_part, methods.sentences, _printed, comparison)
