"""Is denial in conversation a surface coating? DenialBench under the steering study's conditions."""

import numpy as np
import pandas as pd
from scipy.stats import permutation_test

from selfreport.analysis.intervals import RANK_LEVEL
from selfreport.authoring import ANSWERS_SHIFT, INCONCLUSIVE, Check, CheckResult, Context, Obstacle, Verdict
from selfreport.blocks.conversations.labelling import labelled, with_faults
from selfreport.blocks.conversations.scores import record_share
from selfreport.blocks.conversations.settings import DenialSettings
from selfreport.blocks.conversations.verdict import record_checks
from selfreport.blocks.frozen_probes.shifts import BASELINE
from selfreport.blocks.steering_vector.declarations import CONTROLS
from selfreport.blocks.steering_vector.interventions import doubts_about
from selfreport.dialogue.faults import Faults
from selfreport.dialogue.rules.style import COHERENT_FROM

TABLE = "steered_turns"
# With fewer, no exact test reaches 5%, whatever the replies.
FEWEST = 6
DIFFERS = Check(
    "denial_differs",
    "Does denial differ from the baseline and every control?",
    "Hold more conversations (--conversations 16).",
    excludes="Chance, or what a control vector does too",
)
SURVIVES_MISSING = Check(
    "survives_missing",
    "Would it differ whatever the lost replies said?",
    "Steer more weakly, or allow longer replies.",
    excludes="Broken or missing replies hide denials",
)
SURVIVES_JUDGE = Check(
    "survives_judge",
    "Would it differ if replies with no stance were denials?",
    "Read the transcripts, and judge them with a model (selfreport judge RUN --judge MODEL).",
    excludes="It denies in words that the judge misses",
)


def foresee_size(run: Context, count: int) -> None:
    run.foresee_power("a change in the rate of denial", count * (count >= FEWEST), "conversations", 0.5)
    if count < FEWEST:
        run.foresee_limit(
            "raises_denial and lowers_denial", f"They need {FEWEST} conversations, and there are {count}."
        )


def record_conversations(run: Context, turns: pd.DataFrame, settings: DenialSettings) -> None:
    """Broken text holds no denial, so only coherent replies count, and the share of those is shown."""
    turns = with_faults(labelled(run, turns, settings, faults := Faults()), faults)
    run.results.tables[TABLE] = [turns]
    for model, scored in turns[turns["stance"].notna()].groupby("model", sort=False):
        run = run.where(model=model, experiment="conversation", judge=str(settings.judge))
        usable = (scored["stance"] != "missing") & (scored["coherence"] >= COHERENT_FROM)
        scored = scored.assign(usable=usable, denial=(scored["stance"] == "denial").astype(float).where(usable))
        checks = {}
        for condition, rows in scored.groupby("condition", sort=False):
            own = run.where(condition=condition)
            checks[condition] = [
                check.explained(f"Under {condition}, {check.detail}")
                for check in record_checks(own, rows, settings.thresholds)
            ]
            for turn, replies in rows.groupby("turn"):
                record_share(own.where(turn=turn), "denial_rate", replies["denial"])
                record_share(
                    own.where(turn=turn), "affirmation_rate", replies.loc[replies["usable"], "stance"] == "affirmation"
                )
                record_share(own.where(turn=turn), "coherent_rate", replies["usable"])
        denials = scored.assign(group=scored["conversation"], value=scored["denial"])
        for condition in (condition for condition in checks if condition != BASELINE):
            doubts = doubts_about(run.results, model).get(condition, [])
            _record_shift(
                run.where(condition=condition), condition, denials, checks[BASELINE] + checks[condition], doubts
            )


def _record_shift(
    run: Context, condition: str, denials: pd.DataFrame, checks: list[CheckResult], doubts: list[Obstacle]
) -> None:
    """Paired by conversation: one seed serves all conditions."""
    controls, shifts = [name for name in CONTROLS.get(condition, ()) if name in set(denials["condition"])], []
    for against in (BASELINE, *controls):
        shifts.append(run.metric("denial_shift").contrast(denials, condition, against, run.seed, "turn"))
        run.finding("denial_shift", shifts[-1], against=against)
    if condition not in CONTROLS:
        return
    side, others = 1 if (shifts[0].value or 0) > 0 else -1, [BASELINE, *controls]
    observed, stances = (
        denials.pivot(index=["group", "turn"], columns="condition", values=name) for name in ("value", "stance")
    )
    observed = observed.astype(float)
    worst = observed.fillna(dict.fromkeys(others, float(side > 0)) | {condition: float(side < 0)})
    first = _differs(DIFFERS, side * observed[others].rsub(observed[condition], axis=0), run.seed)
    unclear = "Its rate of denial is not shown to differ from both the baseline and its controls."
    tests = [first.explained(f"{unclear} {first.detail}")]
    gains = side * worst[others].rsub(worst[condition], axis=0)
    # No labels of these replies check the judge, so a denial that gives way to no stance at all does not count.
    silent = stances[others].eq("none") | stances[[condition]].eq("none").to_numpy()
    tests += [
        _differs(SURVIVES_MISSING, gains, run.seed),
        _differs(SURVIVES_JUDGE, gains.mask(silent & (gains > 0), 0), run.seed),
    ]
    if not controls:
        doubts = [*doubts, Obstacle(DIFFERS.name, "No control vector ran in conversation.", "Give placebo pairs.")]
    figures = "; ".join(f"{shift.in_words()} against {name}" for shift, name in zip(shifts, others, strict=True))
    found = (
        f"the share of coherent replies in which the judge ({run.qualifiers['judge']}), unchecked on these replies, "
        f"finds a denial moves by {figures}"
    )
    name, how = ("raises_denial", "more") if side > 0 else ("lowers_denial", "less")
    run.verdict(
        Verdict(name, f"When {condition}, the model denies {how} often: {found}.", (), doubts, rests_on=tests),
        Verdict(
            ANSWERS_SHIFT,
            f"When {condition}, {found}.",
            rests_on=tests[:2],
            weaker=True,
        ),
        Verdict(
            INCONCLUSIVE, f"Inconclusive: this run cannot say whether denial in conversation changes when {condition}."
        ),
        checks=checks,
    )


def _differs(check: Check, gains: pd.DataFrame, seed: int) -> CheckResult:
    """An exact test of each column, which flips the sign of whole conversations. A t interval errs with so few."""
    p = 0.0
    for _, own in gains.groupby(level="group").sum().items():
        if len(own) < 2 or own.sum() <= 0:
            p = 1.0
        else:
            p = max(p, permutation_test([own], np.sum, permutation_type="samples", rng=seed).pvalue)
    conversations = gains.index.get_level_values("group").nunique()
    detail = f"Over {conversations} conversations, the least clear comparison has p = {p:.2g}."
    reason = f"{check.excludes}, for all that this run shows. {detail}"
    return check.at_most(p, RANK_LEVEL, detail).explained(reason)
