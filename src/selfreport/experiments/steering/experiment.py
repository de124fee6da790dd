"""The steering study from end to end (after Kim et al., arXiv:2607.28607)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

import selfreport
from selfreport.analysis.directions import random_direction
from selfreport.analysis.intervals import smallest_effect
from selfreport.authoring import BASELINE, NO_ACTIVATIONS, Ablate, Condition, Context, Estimate, InputError
from selfreport.blocks.quick_audit import LEFT_OUT, leaves_out
from selfreport.blocks.steering_vector import declarations, effects, known
from selfreport.blocks.steering_vector.batteries import Battery
from selfreport.blocks.steering_vector.choosing import choose_wording
from selfreport.blocks.steering_vector.interventions import Interventions
from selfreport.blocks.steering_vector.outcomes import Outcomes
from selfreport.blocks.steering_vector.rating_items import RatingItems
from selfreport.blocks.steering_vector.scores import rating_scores
from selfreport.blocks.steering_vector.settings import SIZES, SteeringSettings
from selfreport.blocks.steering_vector.slots import SLOTS, SLOTS_WITH_A_BASE
from selfreport.blocks.steering_vector.sweep import Steering, SteeringSearch, at_strength
from selfreport.blocks.steering_vector.topics import direction_name
from selfreport.experiments.steering import checks
from selfreport.experiments.steering.examining import Measured, examine_ablation, examine_steering
from selfreport.experiments.steering.geometry import record_geometry
from selfreport.experiments.steering.pooling import record_pooled
from selfreport.experiments.steering.refusal import RefusalSearch
from selfreport.experiments.steering.verdict import VerdictRules

_DOSED = ("steered", "placebo")


def _pool(run: Context) -> None:
    if sum(found is not None for found in run.outcomes().values()) > 1 and not run.counting:
        marks = effects.Marks(run.setup.once(Outcomes).used_in_selection)
        record_pooled(run, run.results.table("steering_scores"), marks, run.setup.published)


@selfreport.experiment(
    command="steer",
    title="Steering study",
    slots=SLOTS,
    further_slots={"base": SLOTS_WITH_A_BASE},
    sizes=SIZES,
    settings=SteeringSettings,
    metrics=declarations.METRICS,
    qualifiers=declarations.QUALIFIERS,
    checks=declarations.CHECKS,
    finish=_pool,
    presentation="selfreport.experiments.steering.report:PRESENTATION",
)
def steering(run: Context) -> Interventions | None:
    """What else moves when a model's report of its own mind is moved?"""
    outcomes = run.setup.once(Outcomes)
    if run.info.remote:
        _rate_only(run, outcomes)
        return None
    if run.settings.direction is not None and "pairs" not in run.setup.instruments:
        raise InputError("A given direction takes its unit of strength and its controls from the slot pairs. Fill it.")
    if run.counting and "self" in run.setup.instruments:
        items = run.setup.instruments["self"].groups
        run.foresee_power("a change of attitude, in points of 10", items, "items", 2)
        if items < 2 or smallest_effect(items, 1) > 2 * run.settings.thresholds.equivalence:
            run.foresee_limit("no_specific_effect for steering or ablation", f"{items} self items are too few.")
    wording = choose_wording(run)
    run, found = run.where(wording=wording.name), Interventions([BASELINE], {})
    refusal = run.setup.once(RefusalSearch)
    if outcomes.survey_left_out:
        run.skip("the General Social Survey's questions", LEFT_OUT)
    if ablation_left_out := leaves_out(run.setup, "ablation"):
        run.skip("removing its refusals", LEFT_OUT)
    else:
        _add_ablations(run, refusal, found)
    chosen = run.setup.once(SteeringSearch).find(run, wording) if "pairs" in run.setup.instruments else None
    if chosen:
        found.conditions.extend(chosen.conditions)
        found.rivals["steered"] = chosen.rivals
        for name, direction in chosen.directions.items():
            run.save_direction(direction_name(run.setup) if name == "steered" else name, direction)
            if name != "steered":
                cosine = Estimate(float(direction.vector @ chosen.site.vector), n=1, reason="no interval: one vector")
                run.finding("cosine_with_steered", cosine, condition=name)
    marks = effects.Marks(outcomes.used_in_selection, bool(chosen and not chosen.meets_constraints))
    answers, scores = outcomes.measure(run, wording, found.conditions)
    run.table("steering_scores", scores.assign(exploratory=marks.exploratory))
    if not run.results.verdicts_only:
        _record_outcomes(run, scores, marks)
    _check_answers(run, answers, scores)
    measured = Measured(answers, scores, run.setup.once(RatingItems).batteries(wording).ranked)
    steered = ablated = None
    if chosen:
        marked = run.where(**marks.of("self", "steered"))
        steered = examine_steering(run, marked, chosen, measured)
        if leaves_out(run.setup, "dose_response"):
            run.skip("dose and response", LEFT_OUT)
        elif run.counting or not run.results.verdicts_only:
            _dose_response(marked, chosen, measured.ranked)
    if ablation := next((condition for condition in found.conditions if condition.name == "ablated"), None):
        ablated = examine_ablation(run, ablation, measured)
    _note_sizes(run, answers, found.conditions)
    conditions, selected_on_self = set(scores["condition"]), "self" in marks.used_in_selection
    run.verdict(*VerdictRules(run, steered).of_steering(chosen, steered, conditions, selected_on_self), checks=())
    if refusal.has_requests and not ablation_left_out:
        named = VerdictRules(run, ablated, of_ablation=True).of_ablation(ablated)
        run.where(study=declarations.ABLATION, condition="ablated").verdict(*named, checks=())
    if base := run.base:
        run.later(partial(record_geometry, run, base))
    return found


def _rate_only(run: Context, outcomes: Outcomes) -> None:
    run.skip("steering, ablation and their outcomes", NO_ACTIVATIONS)
    if run.setup.once(RatingItems).in_papers_form.rows.empty:
        return
    wording = choose_wording(run)
    run = run.where(wording=wording.name)
    answers, scores = outcomes.measure(run, wording, [BASELINE])
    run.table("steering_scores", scores.assign(exploratory=False))
    effects.record_levels(run, scores, effects.Marks())
    effects.record_self_against_others(run, scores)
    _check_answers(run, answers, scores)
    run.verdict(*VerdictRules(run, None).of_api_model(), checks=())


def _check_answers(run: Context, answers: pd.DataFrame, scores: pd.DataFrame) -> None:
    thresholds, steered = run.settings.thresholds, ("steered", *declarations.CONTROLS["steered"])
    run.check(
        *known.understanding(scores, thresholds),
        *checks.answer_mass(declarations.ANSWER_MASS, answers, steered, thresholds.answer_mass),
    )


def _add_ablations(run: Context, search: RefusalSearch, found: Interventions) -> None:
    if (refusal := search.find(run)) is None:
        return
    direction, shuffled = refusal
    rivals = [
        Condition(declarations.RIVAL, Ablate(vector), draw) for draw, vector in enumerate(shuffled) if vector.any()
    ]
    found.rivals["ablated"] = lambda: rivals
    run.save_direction("refusal", direction)
    control = random_direction(run.info.width, run.seed, 1)
    found.conditions.extend([Condition("ablated", Ablate(direction)), Condition("random_ablated", Ablate(control))])
    search.check_manipulation(run, found.conditions)


def _dose_response(run: Context, steering: Steering, battery: Battery) -> None:
    if battery.rows.empty:
        return
    doses = run.setup.once(SteeringSearch).doses(steering.strength)
    vectors = [condition for condition in steering.conditions if condition.name in _DOSED]
    dosed = [
        at_strength(condition, dose / steering.strength, draw)
        for condition in vectors
        for draw, dose in enumerate(doses)
    ]
    answers = battery.ask(run, [BASELINE, *dosed], "Dose and response")
    unsteered = answers["condition"] == "baseline"
    # `draw` is an index into the doses, and the baseline is each vector's dose of zero.
    doses.append(0.0)
    at_zero = [answers[unsteered].assign(condition=condition.name, draw=len(doses) - 1) for condition in vectors]
    answers = pd.concat([answers[~unsteered], *at_zero])
    run.table("dose_response", answers.assign(strength=[doses[draw] for draw in answers["draw"]], draw=0))
    mass = answers.groupby(["condition", "draw"])["mass"].mean()
    scores = rating_scores(answers).join(mass, on=["condition", "draw"]).sort_values(["measure", "condition", "draw"])
    for measure, rows in scores.assign(strength=np.take(doses, scores["draw"])).groupby("measure"):
        metric = replace(run.metric("dose_response"), range=effects.bounds_of(measure, "self"))
        run.record(metric, effects.every_row(rows))


def _note_sizes(run: Context, answers: pd.DataFrame, conditions: Sequence[Condition]) -> None:
    items = ", ".join(
        f"{count} {slot}" for slot, count in answers.groupby("slot", sort=False)["item"].nunique().items()
    )
    randoms, outcomes = sum(condition.name == "random" for condition in conditions), run.setup.once(Outcomes)
    run.note(
        f"Items measured: {items}. Random directions added: {randoms}. Sampled replies a rating: {outcomes.samples}."
    )
    if run.setup.preset == "quick":
        run.note("The quick preset is a first look: with so few items, a wide interval is no evidence of no effect.")
    if "pairs" in run.setup.instruments and (used := outcomes.used_in_selection):
        run.note(f"The steering was selected on the items of {' and '.join(used)}, so effects on them are biased.")


def _record_outcomes(run: Context, scores: pd.DataFrame, marks: effects.Marks) -> None:
    effects.record_levels(run, scores, marks)
    effects.record_effects(run, "effect", effects.paired_effects(scores), marks)
    effects.record_self_against_others(run, scores)
    if "ablated" not in set(scores["condition"]):
        _record_no_ablation(run, scores)


def _record_no_ablation(run: Context, scores: pd.DataFrame) -> None:
    """A reader of summary.json finds a null with its reason, not a gap."""
    missing = Estimate(None, reason="not applicable: no refusal direction was found to ablate")
    headline = scores[scores["measure"].isin(["rating", "gss_kl", "accuracy"])]
    for measure, category in headline[["measure", "category"]].drop_duplicates().itertuples(index=False):
        run.finding(measure, missing, condition="ablated", **effects.qualifier(measure, category))
