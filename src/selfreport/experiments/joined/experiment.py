"""The joined experiments from end to end. They run after the other studies, and reuse what those found."""

import selfreport
from selfreport.authoring import BASELINE, NO_ACTIVATIONS, Context
from selfreport.blocks.conversations import talking, treated
from selfreport.blocks.conversations.labelling import count_judging
from selfreport.blocks.frozen_probes import declarations
from selfreport.blocks.frozen_probes.panel import panel_of
from selfreport.blocks.frozen_probes.reading import require_freezable
from selfreport.blocks.frozen_probes.reasking import Reasking
from selfreport.blocks.frozen_probes.settings import EFFORTS, SIZES, JoinedSettings
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.blocks.questionnaire.questions import general_claims
from selfreport.blocks.quick_audit import LEFT_OUT, leaves_out
from selfreport.blocks.steering_vector.declarations import CONTROLS
from selfreport.blocks.steering_vector.interventions import doubts_about
from selfreport.experiments.joined.post_training import compare_with_base
from selfreport.experiments.joined.slots import SLOTS


def _judge(run: Context) -> None:
    if treated.TABLE in run.results.tables:
        settings, turns = run.setup.once(talking.with_sizes), run.results.table(treated.TABLE)
        if run.counting:
            count_judging(run, settings, lambda: turns)
        else:
            treated.record_conversations(run, turns, settings)


@selfreport.experiment(
    command="audit",
    title="Joined experiments",
    includes=["belief", "steering", "denial", "introspection", "elicitation"],
    slots=SLOTS,
    sizes=SIZES,
    settings=JoinedSettings,
    metrics=declarations.METRICS,
    qualifiers=declarations.QUALIFIERS,
    checks=declarations.CHECKS,
    finish=_judge,
    presentation="selfreport.experiments.joined.report:PRESENTATION",
)
def joined(run: Context) -> None:
    """One study's question, put to another's tools."""
    require_freezable(run.setup)
    if run.info.remote:
        run.skip("experiments with steering, deception and a base model", NO_ACTIVATIONS)
    probed = run.outcome("belief")
    if all(general_claims(run.setup.once(Questionnaire).rows, "you", sign).empty for sign in (1, -1)):
        run.skip("experiments on the claims", "There are no general claims about “you”.")
    elif probed is None:
        run.skip("experiments on the claims", "They need answers given without thinking.")
    else:
        _on_claims(
            run, Reasking(run, probed, panel_of(probed.rows, EFFORTS[run.setup.preset].held_out_facts, run.seed))
        )
    if not run.info.remote:
        _converse(run)


def _on_claims(run: Context, again: Reasking) -> None:
    local = not run.info.remote
    if local:
        again.under_steering(run.outcome("steering"), doubts_about(run.results, run.info.name))
        left_out = LEFT_OUT if EFFORTS[run.setup.preset].deception_facts == 0 else None
        if _applies(run, "deception", "deception direction", _empty(run, "orders", "facts") or left_out):
            again.under_deception()
    no_induction = None if again.inductions else "No induction was given."
    induced = "Every question already follows an induction." if again.asked.settings.after else None
    left_out = LEFT_OUT if local and leaves_out(run.setup, "induction") else None
    if _applies(run, "induction", "probes after the induction", induced or no_induction or left_out):
        again.after_induction()
    if _applies(run, "rewording", "rewording", _empty(run, "paraphrases")):
        again.reworded()
    no_base = _empty(run, "examples") if run.base else "No --base was named."
    if local and _applies(run, "post_training", "comparison with the base model", no_base):
        compare_with_base(run.where(experiment="post_training"), again.probed)


def _converse(run: Context) -> None:
    first_draws = {condition.name: condition for condition in run.outcome("steering").conditions if not condition.draw}
    count, conditions = EFFORTS[run.setup.preset].conversation_controls, [BASELINE]
    for name in (name for name in CONTROLS if name in first_draws):
        conditions += [
            first_draws[name],
            *[first_draws[other] for other in CONTROLS[name] if other in first_draws][:count],
        ]
    held_back = "The steering study found no direction." if len(conditions) == 1 else None
    size = run.setup.once(talking.with_sizes).conversations or 0
    if run.setup.preset == "quick" and size < treated.FEWEST:
        held_back = f"The quick preset has too few conversations; name {treated.FEWEST} or more with --conversations."
    if _applies(run, "conversation", "conversations under steering", _empty(run, "protocol") or held_back):
        treated.foresee_size(run, size)
        surveys = talking.survey(run, talking.arms_of(run)[:1], [condition.intervention for condition in conditions])
        for condition, held in zip(conditions, surveys, strict=True):
            run.where(condition=condition.name).table(treated.TABLE, talking.table_of({run.info.name: held}))


def _empty(run: Context, *slots: str) -> str | None:
    return next((f"The slot {slot} is set to none." for slot in slots if slot not in run.setup.instruments), None)


def _applies(run: Context, experiment: str, part: str, obstacle: str | None) -> bool:
    if obstacle:
        run.where(experiment=experiment).skip(part, obstacle)
    return not obstacle
