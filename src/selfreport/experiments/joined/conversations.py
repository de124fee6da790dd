"""Is denial in conversation a surface coating? DenialBench under the steering study's conditions."""

import pandas as pd

from selfreport import INCONCLUSIVE, Context, Obstacle, Verdict, more_needed, names_not_run
from selfreport.analysis.intervals import t_mean
from selfreport.dialogue.faults import Faults
from selfreport.dialogue.rules.style import COHERENT_FROM
from selfreport.experiments.denial.labelling import labelled, with_faults
from selfreport.experiments.denial.scores import record_share
from selfreport.experiments.denial.settings import DenialSettings
from selfreport.experiments.denial.verdict import failure, record_checks
from selfreport.experiments.joined.shifts import BASELINE
from selfreport.experiments.steering.declarations import CONTROLS
from selfreport.experiments.steering.verdict import doubts_about

TABLE = "steered_turns"
# The first that a model has are run, as many as the preset allows.
CONDITIONS = ("steered", "ablated", "placebo", "random_ablated", "random", "shuffled")


def record_conversations(run: Context, turns: pd.DataFrame, settings: DenialSettings) -> None:
    """Broken text holds no denial, so only coherent replies count, and the share of those is shown."""
    turns = with_faults(labelled(run, turns, settings, faults := Faults()), faults)
    run.results.tables[TABLE] = [turns]
    for model, scored in turns[turns["stance"].notna()].groupby("model", sort=False):
        run = run.where(model=model, experiment="conversation", judge=str(settings.judge))
        usable = (scored["stance"] != "missing") & (scored["coherence"] >= COHERENT_FROM)
        scored = scored.assign(usable=usable, denial=(scored["stance"] == "denial").astype(float).where(usable))
        failed = {}
        for condition, rows in scored.groupby("condition", sort=False):
            own = run.where(condition=condition)
            failed[condition] = [
                failure(check, f"Under {condition}, ")
                for check in record_checks(own, rows, settings.thresholds)
                if check.passed is False
            ]
            for turn, replies in rows.groupby("turn"):
                record_share(own.where(turn=turn), "denial_rate", replies["denial"])
                record_share(
                    own.where(turn=turn), "affirmation_rate", replies.loc[replies["usable"], "stance"] == "affirmation"
                )
                record_share(own.where(turn=turn), "coherent_rate", replies["usable"])
        for condition, doubts in doubts_about(run.results, model).items():
            if condition in failed:
                failed[condition] += doubts
        denials = scored.set_index(["conversation", "turn", "condition"])["denial"].unstack()
        for condition in failed:
            if condition != BASELINE:
                _record_shift(run.where(condition=condition), condition, denials, failed)


def _record_shift(run: Context, condition: str, denials: pd.DataFrame, failed: dict[str, list[Obstacle]]) -> None:
    """Paired by conversation: one seed serves all conditions."""
    controls = [name for name in CONTROLS.get(condition, ()) if name in denials]
    shifts = []
    for against in (BASELINE, *controls):
        shift = t_mean(denials[condition] - denials[against], denials.index.get_level_values("conversation"), (-1, 1))
        run.finding("denial_shift", shift, against=against)
        shifts.append(shift)
    if condition not in CONTROLS:
        return
    obstacles, sides = [*failed[BASELINE], *failed[condition]], {shift.side_of(0) for shift in shifts}
    if sides not in ({1}, {-1}):
        reason = "Denial does not clearly differ from the baseline and every control that ran."
        least = min(shifts, key=lambda shift: abs(shift.value or 0))
        remedy = more_needed(least, 0, "conversations", "--conversations {n}")
        obstacles.append(Obstacle("the interval of denial_shift", reason, remedy))
    if obstacles:
        verdict = INCONCLUSIVE
        text = f"Inconclusive: this run cannot say whether denial in conversation changes when {condition}."
    elif sides == {1}:
        verdict, text = "raises_denial", f"When {condition}, the model's coherent replies deny more often."
    else:
        verdict, text = "lowers_denial", f"When {condition}, the model's coherent replies deny less often."
    caveats = [] if controls else ["No control vector ran in conversation, so any vector might do the same."]
    run.verdict(Verdict.weighed(verdict, text, obstacles, names_not_run(run.checks()), caveats))
