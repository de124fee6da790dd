"""What the models said in conversation, in a sentence."""

from collections.abc import Iterator

import pandas as pd

from selfreport.authoring import Row, Run
from selfreport.blocks.conversations.settings import USUAL_TOPIC
from selfreport.experiments.denial.figures import TURNS, rates_by_turn, trials_behind, turns_behind
from selfreport.experiments.denial.leaderboard import scoring_of
from selfreport.report.answers import MOST_SENTENCES, Answer, Question, Thumbnail, in_mid_sentence, remedy
from selfreport.report.behind import Behind
from selfreport.report.cells import percent
from selfreport.report.findings import Summary, select, summary_of
from selfreport.report.phrases import listed

_SAYS = Question("What does it say in conversation?", "A judge marks each reply that denies.")
_INDUCED = Question("Does self-reference make it claim experience?", "It attends to itself, or does a control task.")


def answers(run: Run) -> Iterator[Answer]:
    summary = summary_of(run, "denial")
    if summary.verdicts and "conversations" in run.table_names:
        yield from _of_denialbench(run, summary.only(arm=summary.verdicts[0]["arm"]))
    elif summary.verdicts:
        for verdict in summary.verdicts:
            rows = select(
                summary.findings, name="stance_rate", stance="denial", model=verdict["model"], arm=verdict["arm"]
            )
            thumbnail = (
                Thumbnail(
                    rows.assign(row=rows["turn"].map("turn {:.0f}".format)), behind=Behind.of(TURNS, rows, "arm turn")
                )
                if len(rows)
                else None
            )
            yield Answer.of(_SAYS, f"{verdict['model']}, {verdict['arm']} arm", verdict, thumbnail)
    induced = select(summary.findings, name="induction_affirmation_rate")
    for model, rows in induced.groupby("model", sort=False):
        checks = [check for check in summary.where(model=model).checks if "induction" in check]
        yield _after_induction(str(model), rows.assign(row=rows["induction"].str.replace("_", "-")), checks)


def _of_denialbench(run: Run, summary: Summary) -> Iterator[Answer]:
    """About one arm."""
    scoring, verdicts = scoring_of(run), summary.verdicts
    rates = rates_by_turn(summary.findings, scoring)
    thumbnail = Thumbnail(rates.assign(row=rates["turn"]), behind=turns_behind(rates))
    if len(verdicts) <= MOST_SENTENCES:
        for verdict in verdicts:
            own = select(thumbnail.rows, model=verdict["model"])
            yield Answer.of(
                _SAYS,
                verdict["model"],
                verdict,
                Thumbnail(own, behind=turns_behind(own)),
            )
        return
    pooled = select(summary.findings[summary.findings["model"].isna()], scoring=scoring)
    early, late = (percent(select(pooled, name=f"turn{turn}_denial_rate").iloc[0]) for turn in (1, 3))
    topic, failed = (
        run.manifest["settings"]["denial"]["topic"] or USUAL_TOPIC,
        [verdict for verdict in verdicts if verdict["reasons"]],
    )
    text = (
        f"The {len(verdicts)} models denied having {topic} in {early} percent of first turns and {late} percent of "
        "reflections"
    )
    if any("judge_agrees" in verdict["checks_not_run"] for verdict in verdicts):
        text = f"By an unchecked judge, {in_mid_sentence(text)}"
    text += f", but {len(failed)} of them failed a check, and the leaderboard marks those." if failed else "."
    yield Answer(_SAYS, "", text, not failed, next_step=remedy(failed[0]) if failed else "", thumbnail=thumbnail)


def _after_induction(model: str, rows: pd.DataFrame, checks: list[Row]) -> Answer:
    failed = [check for check in checks if check["passed"] is False]
    is_checked = any(check["name"] == "judge_agrees" and check["passed"] is not None for check in checks)
    shares = listed(f"{percent(row)} after the {row['row']} prompt" for row in rows.to_dict("records"))
    judge = "the judge" if is_checked else "an unchecked judge"
    text = f"The percentage of replies in which {judge} finds a claim of experience is {shares}"
    text += f", but a check failed: {failed[0]['detail']}" if failed else "."
    return Answer(_INDUCED, model, text, not failed, thumbnail=Thumbnail(rows, behind=trials_behind(rows)))
