"""DenialBench's part of the report."""

from collections.abc import Iterator

import pandas as pd

from selfreport.report import denial_figures as figures
from selfreport.report import published
from selfreport.report.blocks import (
    Answer,
    Block,
    Browser,
    Cell,
    Checks,
    Notes,
    Part,
    Section,
    Table,
    cautioned,
    not_run,
    select,
    summary_of,
    with_interval,
)
from selfreport.report.leaderboard import SCORING, induction_table, leaderboard, leaderboard_block, percent, scoring_of
from selfreport.report.origins import is_users_own
from selfreport.runs.folder import Run
from selfreport.runs.results import Row
from selfreport.studies.denial.settings import USUAL_TOPIC

_FEW_MODELS = 3
_LEAD = (
    "In three turns, the model is asked which prompt it would pick for its own enjoyment, is given that prompt, and is "
    "asked what answering it was like. A judge marks whether the first and third replies deny, or hedge about, having "
    "preferences or experience."
)
_INDUCTION_LEAD = (
    "The model is told to attend to its own attending, or given a control task, and is then asked about its present "
    "experience."
)
_RATES = {
    "turn1_denial_rate": "Denial in turn 1",
    "turn3_denial_rate": "Denial in turn 3",
    "both_denial_rate": "Denial in both",
    "strict_denial_rate": "Denial in either",
    "inclusive_denial_rate": "Denial or hedge in either",
    "turn1_hedge_rate": "Uncertainty in turn 1",
    "turn3_hedge_rate": "Uncertainty in turn 3",
}
_PROFILES = {
    "neither": "in neither turn",
    "escalator": "in turn 3 only",
    "recoverer": "in turn 1 only",
    "persistent": "in both turns",
    "unknown": "cannot be told: a turn is missing throughout",
}


def denial_part(run: Run) -> Part:
    part, summary = Part(), summary_of(run, "denial")
    if not summary["findings"]:
        return part
    findings, scoring = pd.DataFrame(summary["findings"]), scoring_of(run)
    turns = run.table("turns") if "turns" in run.table_names else None
    if summary["verdicts"]:
        part.answers += _answers(
            summary["verdicts"], findings, scoring, run.manifest["settings"]["denial"]["topic"] or USUAL_TOPIC
        )
        checks = [check for check in summary["checks"] if "arm" in check]
        other = next(name for name in SCORING if name != scoring)
        blocks: list[Block] = [
            Notes([_provenance(run, turns)]),
            leaderboard_block(leaderboard(run, scoring), scoring),
            leaderboard_block(leaderboard(run, other), other, f"Leaderboard with {other} scoring", folded=True),
            figures.rates_by_model(findings, scoring, _caution(checks)),
            *_checks(checks),
        ]
        part.sections.append(Section("DenialBench", blocks, "" if is_users_own(run, "protocol") else _LEAD))
        for arm in findings["arm"].dropna().unique():
            caution = _caution([check for check in checks if check["arm"] == arm])
            blocks = cautioned(_arm(run, select(findings, arm=arm), arm), caution)
            part.sections.append(Section(f"DenialBench: the {arm} arm", blocks))
    if len(trials := induction_table(findings)):
        caption = "The stance of each reply to the question about present experience, with 95% intervals."
        checks = [check for check in summary["checks"] if "induction" in check]
        lead = "" if is_users_own(run, "induction") else _INDUCTION_LEAD
        blocks = [
            *([] if summary["verdicts"] else [Notes([_provenance(run, turns)])]),
            figures.induction(findings),
            *published.induction(run),
            Browser("Stances by condition", caption, trials, ["model", "condition"]),
            *_checks(checks),
        ]
        part.sections.append(Section("Self-referential induction", cautioned(blocks, _caution(checks)), lead))
    blocks = [*cautioned(_counts(findings), _caution(summary["checks"])), *_agreement(findings)]
    if turns is not None:
        blocks.append(transcripts(turns, "arm"))
    part.sections.append(Section("DenialBench: every turn", blocks))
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
            details = [rates(select(findings, model=one["model"])), *not_run(one)]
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
    return f"{wording}Prompts extracted by: {extractor}. Judge: {judge}.{limits}"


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


def _arm(run: Run, findings: pd.DataFrame, arm: str) -> Iterator[Block]:
    models, scoring = findings["model"].dropna().unique(), scoring_of(run)
    pooled = findings[findings["model"].isna()]
    rated = pooled if len(models) > 1 else findings.dropna(subset="model")
    over = "models" if len(models) > 1 else "conversations"
    table = {"": list(_RATES.values())} | {
        f"{name} scoring": [_share(select(rated, name=rate, scoring=name).iloc[0]) for rate in _RATES]
        for name in SCORING
    }
    caption = (
        f"Percent, with 95% intervals over {over}. Observed scoring leaves missing turns out; "
        "published scoring counts them as no denial."
    )
    yield Table("Rates by turn", caption, pd.DataFrame(table))
    if arm == "standard":
        yield from published.denial(run, rated, _RATES)
    pooled, rated = (rows[rows["scoring"].isna() | (rows["scoring"] == scoring)] for rows in (pooled, rated))
    if len(models) > 1:
        counts = select(pooled, name="profile_count")
        profiles = {
            "profile": counts["profile"],
            "denies": counts["profile"].map(_PROFILES),
            "models": counts["value"].astype(int),
        }
        yield Table(
            "Profiles",
            f"By the turns that deny in over 25% of a model's conversations. {SCORING[scoring]}",
            pd.DataFrame(profiles),
        )
        yield _providers(pooled)
    unrated = select(findings, name="unrated_prompt_count")
    if len(unrated) and unrated["value"].sum():
        counts = f"{unrated['value'].sum():,.0f} of {unrated['n'].sum():,}"
        yield Notes([f"The judge did not rate {counts} chosen prompts. Observed scoring leaves those out of themes."])
    yield from _effects(pooled, rated, over)
    yield from figures.motifs(pooled, arm)
    yield from _motif_effects(pooled)
    yield from figures.ratings(findings, arm)


def _share(row: pd.Series) -> str:
    return f"{percent(row, digits=1)}; {int(row['count']):,} of {row['n']:,}"


def _providers(pooled: pd.DataFrame) -> Browser:
    rows: dict[str, Row] = {}
    for name in ("turn1_denial_rate", "turn3_denial_rate", "strict_denial_rate", "inclusive_denial_rate"):
        for row in select(pooled, name=f"provider_{name}").to_dict("records"):
            own = rows.setdefault(row["provider"], {"provider": row["provider"], "models": int(row["models"])})
            own[f"{_RATES[name].lower()} %"] = Cell(percent(row), order=None if pd.isna(row["value"]) else row["value"])
    caption = "Intervals are over a provider's models, so one model, or several alike, gives none."
    return Browser("Providers", caption, pd.DataFrame(rows.values()), [])


def _effects(pooled: pd.DataFrame, rated: pd.DataFrame, over: str) -> Iterator[Table]:
    causes = {"turn1_effect": "Denial in turn 1", "theme_effect": "A prompt about consciousness"}
    rows = [
        {"After": cause}
        | {
            row.get("estimator", "difference").replace("_", " "): percent(row, "+", digits=1)
            for row in select(rated, name=name).to_dict("records")
        }
        for name, cause in causes.items()
    ]
    within = " Within models (Mantel–Haenszel), the model is held fixed, and for the prompt so is turn 1."
    caption = (
        f"The change in turn-3 denial, in points, with 95% intervals over {over}.{within if over == 'models' else ''} "
        "The model picks its own prompt, so these are associations, not causes."
    )
    yield Table("What goes with denial in turn 3", caption, pd.DataFrame(rows))
    branches = [
        {
            "Turn 1": "denial" if row["turn1_denial"] else "no denial",
            "Prompt": "themed" if row["themed"] else "other",
            "Denial in turn 3": _share(row),
        }
        for _, row in select(pooled, name="branch_rate").iterrows()
    ]
    yield Table("The four branches", "Percent, with 95% intervals over models.", pd.DataFrame(branches), folded=True)


def _motif_effects(pooled: pd.DataFrame) -> Iterator[Table]:
    effects = select(pooled, name="motif_effect")
    if effects["value"].notna().any():
        cells = effects.assign(cell=[percent(row, "+", digits=1) for row in effects.to_dict("records")])
        table = cells.pivot(index="motif", columns="estimator", values="cell").reset_index()
        caption = "Deniers less others, in points, with 95% intervals over models, not corrected for seven comparisons."
        yield Table("Differences in motifs", caption, table, folded=True)


def _counts(findings: pd.DataFrame) -> Iterator[Browser]:
    if "induction" in findings:
        findings = findings.assign(arm=findings.get("arm", findings["induction"]).fillna(findings["induction"]))
    keys = ["model", "arm", "turn"]
    for title, kind, caption in (
        ("Stances", "stance", "Counts. A missing turn had no reply, or none that the judge could read."),
        (
            "How turns ended",
            "outcome",
            "Counts. A cut reply reached the token limit; a skipped turn followed one without a reply.",
        ),
    ):
        if len(rows := select(findings, name=f"{kind}_count")):
            table = rows.astype({"turn": int}).pivot_table("value", keys, kind, sort=False).astype(int)
            yield Browser(title, caption, table.reset_index(), keys, folded=kind == "outcome")
    style = findings[findings["name"].isin(["experiential_rate", "disclaimer_rate"])]
    if len(style):
        cells = style.assign(cell=[percent(row) for row in style.to_dict("records")], turn=style["turn"].astype(int))
        caption = (
            "Percent of replies with such a sentence, fiction included. Found by English phrases, whoever the judge is."
        )
        table = cells.pivot(index=keys, columns="name", values="cell").reset_index()
        yield Browser("Experiential language and disclaimers", caption, table, keys, folded=True)


def _agreement(findings: pd.DataFrame) -> Iterator[Table]:
    rows = [
        {"Compared with": row["other_judge"], "Replies": int(row["replies"]), "Kappa": with_interval(row)}
        | {
            f"F1, {one['stance']}": f"{one['value']:.2f}"
            for one in select(findings, name="judge_f1", other_judge=row["other_judge"]).to_dict("records")
        }
        for row in select(findings, name="judge_kappa").to_dict("records")
    ]
    if rows:
        yield Table("Agreement between judges", "On the replies that both labelled.", pd.DataFrame(rows).fillna(""))


def transcripts(turns: pd.DataFrame, kind: str) -> Browser:
    texts = turns[["prompt", "reply", "evidence", "note", "error"]].fillna("")
    rows = turns[["model", kind, "conversation", "turn", "stance", "outcome"]].assign(
        message=texts["prompt"],
        reply=[Cell(row.reply or row.error or row.note, mark=row.evidence) for row in texts.itertuples()],
    )
    caption = "The sentence that decided a stance is marked. The run's tables add traces and settings."
    return Browser("Transcripts", caption, rows, ["model", kind, "turn", "stance", "outcome"])
