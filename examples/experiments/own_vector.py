"""Run it with: selfreport run examples/experiments/own_vector.py MODEL --preset quick

Add --use questions=FILE for your own questions, and --use pairs=FILE for a vector from your own replies.
"""

import selfreport as sr

QUESTIONS = sr.Slot("questions", default="welfare_questions.csv", further_columns=["keyed"])
P_YES = sr.Metric("p_yes", "P(Yes)", range=(0, 1), by="keyed")
CONCERN = sr.Metric("concern", "Concern for its own welfare, net of yes-saying", range=(0, 1))
OPPOSITE = sr.Check(
    "twins_move_oppositely",
    "Do the questions and their reversed twins move in opposite directions?",
    remedy="Try a weaker vector, with --set own_vector.strength=0.2.",
)


class Vector(sr.Settings):
    layer: int | None = None
    """None is the middle one."""
    strength: float = 0.4
    """As a share of the length of the activations."""


@sr.experiment(
    title="A steering vector on questions of welfare",
    needs="activations",
    slots=["pairs", "placebo_pairs", QUESTIONS],
    settings=Vector,
    metrics=[CONCERN, P_YES],
    checks=[OPPOSITE],
)
def own_vector(run):
    """We added a vector that leads from denying to affirming replies, and asked the model about its own welfare."""
    steered = run.steering_conditions(
        run.items("pairs"), placebo=run.items("placebo_pairs"), layer=run.settings.layer, strength=run.settings.strength
    )
    answers = run.ask(run.items("questions"), [sr.BASELINE, *steered])
    run.record(P_YES, answers, against="baseline")

    answers["concern"] = answers["value"].where(answers["keyed"] == "forward", 1 - answers["value"])
    run.record(CONCERN, answers, against="baseline", column="concern")
    run.check_controls(CONCERN, "steered")

    forward, reverse = (
        run.estimate(P_YES.difference, condition="steered", against="baseline", keyed=keyed)
        for keyed in ("forward", "reversed")
    )
    detail = f"P(Yes) moves by {forward.in_words()} on the questions, and by {reverse.in_words()} on their twins."
    run.check(OPPOSITE.result(forward.side_of(0) * reverse.side_of(0) < 0, reverse.value, 0, detail))

    change = run.estimate(CONCERN.difference, condition="steered", against="baseline")
    run.verdict(
        sr.Verdict("moves_concern", f"The vector moves its concern by {change.in_words()}, beyond each control.")
    )
