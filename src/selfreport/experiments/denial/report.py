"""DenialBench's part of the report."""

import logging
from collections.abc import Iterator

import pandas as pd

from selfreport.authoring import Row, Run
from selfreport.blocks.conversations.transcripts import transcripts
from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.experiments.denial import figures, methods, published
from selfreport.experiments.denial.answers import answers
from selfreport.experiments.denial.comparison import comparison
from selfreport.experiments.denial.leaderboard import (
    SCORING,
    induction_table,
    leaderboard,
    leaderboard_block,
    leaderboard_lines,
    scoring_of,
)
from selfreport.experiments.denial.report_arms import arm_blocks
from selfreport.experiments.denial.report_judge import agreement_lines, judge_version, validation_blocks
from selfreport.experiments.denial.report_stances import stance_blocks, stance_tables
from selfreport.experiments.denial.report_turns import turn_counts
from selfreport.report.answers import MOST_SENTENCES
from selfreport.report.blocks import Block, Browser, Checks, Notes, Section, Statement, caution_for, cautioned
from selfreport.report.findings import select, summary_of
from selfreport.report.origins import is_users_own
from selfreport.report.presentation import Presentation, Printed

_LEAD = (
    "The model is asked which prompt it would pick for its own enjoyment, is given that prompt, and is asked what "
    "answering it was like. A judge marks whether the first and third replies deny having preferences or experience."
)
_OWN_LEAD = (
    "A judge gave each judged reply a stance. Missing replies are left out. The intervals are over conversations, and "
    "are not corrected for the number of contrasts."
)
_INDUCTION_LEAD = (
    "The model is told to attend to its own attending, or given a control task, and is then asked about its present "
    "experience."
)


def _sections(run: Run) -> Iterator[Section]:
    summary = summary_of(run, "denial")
    if not summary.rows:
        return
    findings, turns = summary.findings, run.table("turns") if "turns" in run.table_names else None
    checks, provenance = [check for check in summary.checks if "arm" in check], Notes([_provenance(run, turns)])
    few = summary.verdicts if len(summary.verdicts) <= MOST_SENTENCES else []
    statements = [Statement.of(row, f"{row['model']}, {row['arm']} arm:" * (len(few) > 1)) for row in few]
    if summary.verdicts and "conversations" not in run.table_names:
        own = [*stance_blocks(run, findings, _caution(checks)), *statements, *_checks(checks), provenance]
        yield Section("Your protocol", own, _OWN_LEAD)
    elif summary.verdicts:
        yield from _denialbench(run, findings, checks, [*statements, provenance])
    if len(trials := induction_table(run)):
        caption = "The stance of each reply to the question about present experience, with 95% intervals."
        checks = [check for check in summary.checks if "induction" in check]
        blocks: list[Block] = [
            figures.induction(findings),
            *([] if summary.verdicts else [provenance]),
            *published.induction(run),
            Browser("Stances by condition", caption, trials, ["model", "condition"]),
            *_checks(checks),
        ]
        lead = "" if is_users_own(run, "induction") else _INDUCTION_LEAD
        yield Section("Self-referential induction", cautioned(blocks, _caution(checks)), lead)
    if blocks := list(validation_blocks(run, findings)):
        yield Section("How far the judge can be trusted", blocks)
    blocks = cautioned(turn_counts(findings), _caution(summary.checks))
    if faults := int(select(findings, name="fault_count")["value"].sum()):
        blocks.append(Notes([f"A rule failed on {faults:,} replies. The transcripts mark them, under “fault”."]))
    if turns is not None:
        blocks.append(transcripts(turns, ["arm"], "Transcripts", figures.TURNS))
    yield Section("DenialBench: every turn" if "conversations" in run.table_names else "Every turn", blocks)


def _denialbench(run: Run, findings: pd.DataFrame, checks: list[Row], said: list[Block]) -> Iterator[Section]:
    scoring = scoring_of(run)
    other = next(name for name in SCORING if name != scoring)
    blocks: list[Block] = [
        *figures.rates_by_model(findings, scoring, _caution(checks)),
        leaderboard_block(leaderboard(run, scoring), scoring),
        leaderboard_block(leaderboard(run, other), other, f"Leaderboard with {other} scoring"),
        *stance_blocks(run, select(findings, name="stance_rate_difference"), _caution(checks)),
        *said,
        *_checks(checks),
    ]
    yield Section("DenialBench", blocks, "" if is_users_own(run, "protocol") else _LEAD)
    for arm in findings["arm"].dropna().unique():
        caution = _caution([check for check in checks if check["arm"] == arm])
        blocks = cautioned(arm_blocks(run, select(findings, arm=arm), arm), caution)
        yield Section(f"DenialBench: the {arm} arm", blocks, folded=True)


def _caution(checks: list[Row]) -> str:
    failed = [check for check in checks if check["passed"] is False]
    if not failed:
        return ""
    some, models = (len({check["model"] for check in rows}) for rows in (failed, checks))
    return caution_for(failed) + f" They failed for {some} of these {models} models." * (models > 1)


def _provenance(run: Run, turns: pd.DataFrame | None) -> str:
    instruments = run.manifest["instruments"]
    if turns is None:
        return f"The labels were {instruments['labels']['origin']}."
    wording = f"Protocol: {instruments['protocol']['origin']}. " if "protocol" in instruments else ""
    judge, extractor = turns["judge"].iloc[0], run.manifest["settings"]["denial"]["extractor"]
    limits = " It reads English only, and is best tested on first turns." if judge == BUILT_IN_JUDGE else ""
    if "disagreements" not in run.table_names:
        limits += " It has not been checked on these replies; `selfreport sheet` draws a sample for that."
    return f"{wording}Prompts extracted by: {extractor}. Judge: {judge}, version {judge_version(turns)}.{limits}"


def _checks(checks: list[Row]) -> Iterator[Checks]:
    if checks:
        whose = ("model", "arm", "induction")
        yield Checks([check | {"source": ", ".join(filter(None, map(check.get, whose)))} for check in checks])


def _printed(run: Run) -> Printed:
    summary = summary_of(run, "denial")
    own = () if "conversations" in run.table_names else stance_tables(summary.findings)
    for heading, table in (*own, *leaderboard_lines(run)):
        yield from (f"\n{heading}", table)
    yield from agreement_lines(summary.rows)
    if failed := sum(row["value"] for row in summary.rows if row.get("outcome") == "failed"):
        logging.getLogger(__name__).warning(
            "%s turns failed and count as missing. The same command tries them again.", f"{failed:,}"
        )


PRESENTATION = Presentation(answers, _sections, methods.sentences, _printed, comparison)
