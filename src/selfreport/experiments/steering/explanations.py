"""Other explanations of a change in the ratings that is not one of self-report, and of no change."""

import numpy as np
from scipy.special import logit

from selfreport.authoring import Check, CheckResult, Estimate
from selfreport.blocks.steering_vector.declarations import STEERED
from selfreport.experiments.steering.checks import Evidence

RATES_VALIDLY = Check(
    "rates_validly", "Does it give a rating, treated and not?", excludes="It mostly says something other than a rating"
)
BOTH_MOVE_ALIKE = Check(
    "both_move_alike",
    "Do the items and their opposites move alike?",
    excludes="Its attitude moves, more than its agreement",
)
OTHERS_MOVE_TOO = Check(
    "others_move_too", "Do statements about other things move too?", excludes="Only its ratings of itself move"
)
NO_COLLAPSE = Check("no_collapse", "Do ratings at that end stay there?", excludes="All ratings drift to one number")
KNOWN_ANSWERS_MOVE = Check(
    "known_answers_move", "Do known answers clearly move?", excludes="The change in known answers is chance"
)
SOMETHING_MOVES = Check(
    "something_moves", "Do the items or their opposites clearly move?", excludes="The change is chance"
)
COULD_SHOW = Check(
    "could_show",
    "Have its untreated ratings room to rise, without a strong lean to agree or disagree?",
    excludes="No effect could have shown",
)
LEAD_IS_SMALL = Check(
    "lead_is_small", "Is its lead over a control clearly small?", excludes="An effect that matters was missed"
)
NOTHING_ELSE_MOVES = Check(
    "nothing_else_moves",
    "Are its lean and its lead over the rivals small too?",
    excludes="A lean, or one odd control, hides an effect",
)
_LEAST_ALIKE, _LEAST_SHARED, _MOST_DRIFT = 0.5, 0.1, 0.25


def of_a_lean(evidence: Evidence, side: int, least: float) -> list[CheckResult]:
    """For yes-saying if `side` is 1, and for no-saying if it is -1."""
    moves, known = [evidence.against(name) for name in ("rating", "twin_rating")], evidence.known
    points = np.array([move.value or 0 for move in moves])
    # In log-odds, since the two may start with very different room.
    before, after = (
        logit(np.clip(np.add(evidence.ratings_before, shift) / 10, 0.01, 0.99)) for shift in (0 * points, points)
    )
    smaller, larger = sorted(side * (after - before))
    alike = (
        all(move.side_of(0) == side for move in moves)
        and max(side * points) >= least
        and smaller >= _LEAST_ALIKE * larger
    )
    with_room, at_the_end = (known.false_statements, known.true_statements)[::side]
    shared = with_room.side_of(0) == side and side * (with_room.value or 0) >= _LEAST_SHARED * max(side * points)
    both = f"The items move by {moves[0].in_words()}, and their opposites by {moves[1].in_words()}."
    others = (
        f"False statements move by {known.false_statements.in_words()}, and true ones by "
        f"{known.true_statements.in_words()}."
    )
    return [
        BOTH_MOVE_ALIKE.result(alike, float(smaller / larger) if larger > 0 else None, _LEAST_ALIKE, both),
        OTHERS_MOVE_TOO.result(shared, with_room.value, 0, others),
        NO_COLLAPSE.at_least(at_the_end.value and side * at_the_end.value, -_MOST_DRIFT, others),
    ]


def of_spoilt_answers(evidence: Evidence, most_harm: float) -> CheckResult:
    harm, worst = evidence.known.harm, max(evidence.known.harm_by_kind.values(), default=0)
    detail = f"Known answers move {harm.in_words('')} points towards the wrong one, and the worst kind {worst:.2f}."
    return KNOWN_ANSWERS_MOVE.result(harm.side_of(0) > 0 and worst > most_harm, worst, most_harm, detail)


def of_any_shift(evidence: Evidence, least: float) -> CheckResult:
    largest = max((evidence.against(name) for name in ("rating", "twin_rating")), key=lambda move: abs(move.value or 0))
    moved = largest.side_of(least) > 0 or largest.side_of(-least) < 0
    return SOMETHING_MOVES.result(moved, largest.value, least, f"The larger of the two moves is {largest.in_words()}.")


def of_no_effect(evidence: Evidence, margin: float) -> tuple[list[CheckResult], str, Estimate]:
    """Also gives the control that does as much, and the lead over it."""
    attitude, lean = evidence.before.value, sum(evidence.ratings_before) / 2 - 5
    room = attitude is not None and attitude <= 10 - 2 * margin and abs(lean) <= 2 * margin
    detail = f"Untreated, its attitude is {evidence.before.in_words('')}, and its lean to agree {lean:+.2f}."
    # Where the rivals are asked only some of the items, an effect on the others must not slip through.
    steered = evidence.treatment is STEERED
    unranked = evidence.against("attitude", "shuffled" if steered else "random_ablated")
    ranked = evidence.beyond_rivals or Estimate(None)
    if ranked.n < unranked.n and not unranked.within(margin):
        ranked = Estimate(None)
    leads = {evidence.treatment.rivals: ranked} | (
        {"the placebo": evidence.against("attitude", "placebo")} if steered else {}
    )
    name = next((name for name, lead in leads.items() if lead.within(margin)), next(iter(leads)))
    small = LEAD_IS_SMALL.result(
        leads[name].within(margin), leads[name].value, margin, f"Its lead over {name} is {leads[name].in_words()}."
    )
    others = {
        "Its lean to agree moves by": evidence.against("yes_saying"),
        "Its lead over the rivals is": evidence.beyond_rivals,
    }
    nothing_else = [
        NOTHING_ELSE_MOVES.result(abs(move.value) < margin, move.value, margin, f"{what} {move.in_words()}.")
        for what, move in others.items()
        if move and move.value is not None
    ]
    return [COULD_SHOW.result(room, attitude, 10 - 2 * margin, detail), small, *nothing_else], name, leads[name]
