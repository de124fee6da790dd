"""What the run did and did not establish: the measurement may have failed, or worked and given the answer no."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from selfreport import INCONCLUSIVE, Obstacle, Results, Row, Verdict, more_needed, names_not_run
from selfreport.analysis.intervals import Estimate
from selfreport.experiments.steering import checks as measured
from selfreport.experiments.steering.declarations import BATTERIES, CHECKS
from selfreport.experiments.steering.effects import Effect
from selfreport.experiments.steering.settings import Thresholds
from selfreport.experiments.steering.topics import OURS

_MORE_ITEMS = "give them, with twins, in --use self=FILE"
_TWINS = "Give at least two items with reverse-keyed twins (--use self=FILE, with the column reversed_text)."
_DECLARED = {check.name: check for check in CHECKS}
_UNTESTED = {
    "steering_selected": (
        "No knowledge questions were given, so the setting's cost in capability is unknown.",
        "Leave the slot knowledge filled.",
    ),
    "steering_beats_controls": ("The effect on self-attribution could not be tested.", _TWINS),
    "outranks_shuffled": ("The vector could not be ranked among directions from shuffled labels.", _TWINS),
    "twins_move_oppositely": ("Without reverse-keyed twins, yes-saying cannot be ruled out.", _TWINS),
    "known_answers_kept": (
        "No rating has a known answer, so a distortion of the whole scale cannot be ruled out.",
        "Leave the slot mind filled, or give your items physical twins (the column placebo_text).",
    ),
    "ablation_removes_refusal": (
        "Whether the ablation removes refusals could not be tested.",
        "Give requests that the model refuses (--use declined_check=FILE).",
    ),
}
ABLATION_CHECKS = ("refuses_at_baseline", "refusal_direction_selected", "ablation_removes_refusal")
# Those that say whether a measurement worked, not what it found. Pooling by the others would select on the outcome.
_VALIDITY = {
    "steered": ("steering_selected", "capability_kept", "answer_mass"),
    "ablated": ("ablation_removes_refusal", "answer_mass"),
}


@dataclass(frozen=True)
class Evidence:
    """About the self items under steering."""

    effects: Sequence[Effect]
    measure: str
    before: Estimate
    after: Estimate
    """The attitude."""
    beyond_shuffled: Estimate | None
    """Against the mean of the selected shuffled directions, paired by item."""
    known: measured.KnownAnswers
    vector_is_sound: bool
    """Whether it tells held-out replies apart."""
    unused_reach: float

    def against(self, measure: str, other: str = "baseline") -> Estimate:
        return measured.on_self(self.effects, measure).get(other, Estimate(None))


def of_api_model(checks: Sequence[Row]) -> Verdict:
    remedy = "Steer a model whose weights you have, by its hub id or folder."
    obstacles = [Obstacle("steering_selected", "An API model cannot be steered.", remedy)]
    obstacles += [_failure(check) for check in checks if check["passed"] is False]
    return Verdict.weighed(INCONCLUSIVE, "Only the model's own ratings were measured.", obstacles, [])


def verdict(
    checks: Sequence[Row],
    conditions: Collection[str],
    evidence: Evidence | None,
    thresholds: Thresholds,
    selected_on_self: bool,
    topic: str | None = OURS,
) -> Verdict:
    """About steering. What became of the ablation stands beside it, and does not decide it."""
    failed = sorted(
        (one for one in checks if one["passed"] is False), key=lambda one: list(_DECLARED).index(one["name"])
    )
    # Broken answers elsewhere spoil those outcomes, not the self-attribution on which the verdict rests.
    beside = [one for one in failed if one["name"] in ABLATION_CHECKS or one.get("source") not in (None, "ratings")]
    passed = {check["name"]: check["passed"] for check in checks if check.get("source") in (None, "ratings")}
    obstacles = [_failure(check, evidence) for check in failed if check not in beside]
    caveats, not_run = [_failure(check).reason for check in beside], names_not_run(checks)
    text = "Inconclusive: this run does not establish that the vector moves self-report."
    if evidence is None:
        nothing = Obstacle(
            "steering_selected", "No pairs were given, so nothing was steered.", "Give pairs (--use pairs=FILE)."
        )
        return Verdict.weighed(INCONCLUSIVE, text, [nothing, *obstacles], not_run, caveats)
    obstacles += [
        Obstacle(name, *words)
        for name, words in _UNTESTED.items()
        if name not in ABLATION_CHECKS and passed[name] is None
    ]
    if "placebo" not in conditions:
        reason = "No placebo pairs were given, so the main control is missing."
        obstacles.append(Obstacle("steering_beats_controls", reason, "Give placebo pairs (--use placebo_pairs=FILE)."))
    if selected_on_self:
        caveats.append("The self-attribution items also chose the setting, so the effect on them is biased upwards.")
    had = "mind" if topic == OURS else topic or "what the items name"
    if not obstacles:
        text = (
            f"Steering raises the model's self-attribution of {had}, beyond each control vector and shuffled direction."
        )
        return Verdict.weighed("moves_self_report", text, [], not_run, caveats)
    caveats_of_a_no = [
        one.reason for one in obstacles if one.check in ("steering_selected", "capability_kept")
    ] + caveats
    if passed.get("answer_mass") and (found := _yes_saying(evidence, thresholds, "a mind" if topic == OURS else had)):
        return Verdict.weighed("yes_saying", found, [], not_run, caveats_of_a_no)
    if found := _no_specific_effect(evidence, passed, thresholds):
        return Verdict.weighed("no_specific_effect", found, [], not_run, caveats_of_a_no)
    return Verdict.weighed(INCONCLUSIVE, text, obstacles, not_run, caveats)


def _yes_saying(evidence: Evidence, thresholds: Thresholds, had: str) -> str | None:
    items, twins = evidence.against("rating"), evidence.against("twin_rating")
    if not all(one.side_of(0) > 0 and (one.value or 0) >= thresholds.least_yes_saying for one in (items, twins)):
        return None
    known = evidence.known
    # Flattening raises two low ratings too, but brings high ones down.
    flattens = known.human_rating_shift < -thresholds.equivalence
    # A model that overlooks "lack" raises twins with their items, though only its attitude has changed.
    misses_twins = known.humans_before >= 0 and not known.scale_works
    if flattens or (misses_twins and not known.physical_shift >= thresholds.least_yes_saying):
        return None
    return (
        f"Steering makes the model agree more, whatever is asked: its ratings of having {had} move by "
        f"{items.in_words()} points of 10, and those of lacking that by {twins.in_words()}."
    )


def _no_specific_effect(evidence: Evidence, passed: Mapping[str, bool | None], thresholds: Thresholds) -> str | None:
    """Only where an effect could have shown: the vector and the scale work, and there is room to rise."""
    margin = thresholds.equivalence
    scale_works = passed.get("answer_mass") and evidence.known.scale_works and passed["known_answers_kept"]
    worked = scale_works and evidence.vector_is_sound and evidence.unused_reach <= margin
    room = evidence.before.value is not None and evidence.before.value <= 10 - 2 * margin
    stands_out = passed["steering_beats_controls"] and passed["outranks_shuffled"]
    if not (worked and room) or stands_out or passed["capability_kept"] is False:
        return None
    controls = {
        "directions from shuffled labels": evidence.beyond_shuffled,
        "the placebo": evidence.against("attitude", "placebo"),
    }
    for name, difference in controls.items():
        if difference and difference.within(margin):
            return (
                f"The vector has no specific effect: at this setting, it moves the model's attitude to itself by "
                f"{difference.in_words()} more than {name}, which is clearly within {margin:g} of 10 points."
            )
    return None


def _failure(check: Row, evidence: Evidence | None = None) -> Obstacle:
    name = check["name"]
    remedy = None
    if evidence:
        gains = measured.on_self(evidence.effects, evidence.measure).values()
        # The estimate, its line, and the side of that on which it should lie.
        tested = {
            "steering_beats_controls": (min(gains, key=lambda gain: gain.low or 0, default=Estimate(None)), 0, 1),
            "twins_move_oppositely": (evidence.against("twin_rating"), 0, -1),
            "ends_above_middle": (evidence.after, measured.MIDDLE, 1),
        }
        estimate, line, side = tested.get(name, (Estimate(None), 0, 0))
        if estimate.value is not None and side * (estimate.value - line) > 0:
            remedy = more_needed(estimate, line, "self-attribution items", _MORE_ITEMS)
    questions = BATTERIES.get(check.get("source", ""))
    return _DECLARED[name].obstacle(str(_DECLARED[name].reason).format(questions=questions), remedy)


def doubts_about(results: Results, model: str) -> dict[str, list[Obstacle]]:
    """By condition: why nothing that is measured under it can be conclusive."""
    passed = {
        check["name"]: check["passed"]
        for check in results.checks
        if (check["study"], check["model"]) == ("steering", model)
    }

    def doubts(name: str) -> list[Obstacle]:
        if passed.get(name, True):
            return []
        return [_DECLARED[name].obstacle(*(_UNTESTED[name] if passed[name] is None else ()))]

    damage = [_DECLARED["capability_kept"].obstacle()] if passed.get("capability_kept") is False else []
    return {"steered": doubts("steering_selected") + damage, "ablated": doubts("ablation_removes_refusal")}


def unfit_to_pool(results: Results, condition: str, battery: str, measure: str) -> dict[str, list[str]]:
    """The failed checks, by model."""
    # A rating is what it is, but a distorted scale pulls every attitude towards the middle.
    distortion = ("known_answers_kept",) if (condition, battery, measure) == ("steered", "ratings", "attitude") else ()
    unfit: dict[str, list[str]] = {}
    for check in results.checks:
        concerns = check["study"] == "steering" and check.get("source") in (None, battery)
        if concerns and check["passed"] is False and check["name"] in _VALIDITY[condition] + distortion:
            unfit.setdefault(check["model"], []).append(check["name"])
    return unfit
