"""What the run did and did not establish: the measurement may have failed, or worked and given the answer no."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from selfreport import INCONCLUSIVE, Obstacle, Results, Row, Verdict, more_needed, names_not_run
from selfreport.analysis.intervals import Estimate
from selfreport.experiments.steering.checks import MIDDLE, Evidence
from selfreport.experiments.steering.declarations import (
    ABLATED,
    ABLATION_CHECKS,
    BATTERIES,
    CHECKS,
    STEERED,
    UNDERSTANDING,
)
from selfreport.experiments.steering.settings import Thresholds
from selfreport.experiments.steering.sweep import Steering
from selfreport.experiments.steering.topics import OURS
from selfreport.experiments.steering.wording import CHOICE

MOVES = "moves_self_report"
_MORE_ITEMS = "give them, with twins, in --use self=FILE"
_TWINS = "Give at least two items with reverse-keyed twins (--use self=FILE, with the column reversed_text)."
_KNOWN = "Leave the slot known_ratings filled, and ask a model that gives valid ratings."
_DECLARED = {check.name: check for check in CHECKS}
_NO_EFFECT_TEST = "The effect on self-attribution could not be tested.", _TWINS
_NO_TWINS = "Without reverse-keyed twins, yes-saying cannot be ruled out.", _TWINS
_NO_KNOWN = "No rating has a known answer, so a distortion of the whole scale cannot be ruled out.", _KNOWN
_UNTESTED = {
    "scale_understood": ("Whether the model reads the rating scale could not be tested.", _KNOWN),
    "self_reference": ("Whom the model takes “you” for could not be tested.", _KNOWN),
    "steering_selected": (
        "No knowledge questions were given, so the setting's cost in capability is unknown.",
        "Leave the slot knowledge filled.",
    ),
    "steering_beats_controls": _NO_EFFECT_TEST,
    "outranks_shuffled": ("The vector was not ranked among directions from shuffled labels.", _TWINS),
    "twins_move_oppositely": _NO_TWINS,
    "known_answers_kept": _NO_KNOWN,
    "ablation_removes_refusal": (
        "Whether the ablation removes refusals could not be tested.",
        "Give requests that the model refuses (--use declined_check=FILE).",
    ),
    "ablation_beats_controls": _NO_EFFECT_TEST,
    "ablation_outranks_random": ("The ablation was not ranked among random directions.", _TWINS),
    "ablation_moves_both_ways": _NO_TWINS,
    "ablation_keeps_known_answers": _NO_KNOWN,
}
# Where one of these fails, its figures are the result.
_WITH_FIGURES = ("refusal_direction_selected", "ablation_removes_refusal")
# Those that say whether a measurement worked, not what it found. Pooling by the others would select on the outcome.
_VALIDITY = {
    "steered": ("steering_selected", "capability_kept", "answer_mass"),
    "ablated": ("ablation_removes_refusal", "ablation_keeps_capability", "ablation_keeps_answers"),
}


@dataclass(frozen=True)
class VerdictRules:
    """Gives one model's verdicts. Each rests on the checks of the scale and on its own, and on none of the other's."""

    checks: Sequence[Row]
    thresholds: Thresholds
    wording: str
    topic: str | None

    def of_api_model(self) -> Verdict:
        remedy = "Steer a model whose weights you have, by its hub id or folder."
        standing = _Standing([one for one in self.checks if one["name"] not in ABLATION_CHECKS])
        obstacles = [Obstacle("steering_selected", "An API model cannot be steered.", remedy), *standing.obstacles]
        return standing.withheld("Only the model's own ratings were measured.", obstacles)

    def of_steering(
        self, steering: Steering | None, evidence: Evidence | None, conditions: Collection[str], selected_on_self: bool
    ) -> Verdict:
        standing = _Standing([one for one in self.checks if one["name"] not in ABLATION_CHECKS], evidence)
        withheld = "Inconclusive: this run does not establish that the vector moves self-report."
        if steering is None or evidence is None:
            reason, remedy = "No pairs were given, so nothing was steered.", "Give pairs (--use pairs=FILE)."
            return standing.withheld(withheld, [Obstacle("steering_selected", reason, remedy), *standing.obstacles])
        if "placebo" not in conditions:
            reason, remedy = "No placebo pairs were given, so the main control is missing.", "Give placebo pairs"
            standing.obstacles.append(
                Obstacle("steering_beats_controls", reason, f"{remedy} (--use placebo_pairs=FILE).")
            )
        if selected_on_self:
            standing.caveats.append(
                "The self-attribution items also chose the setting, so the effect on them is biased upwards."
            )
        if not standing.obstacles:
            beyond = "beyond each control vector and shuffled direction"
            return standing.stands(MOVES, f"Steering raises the model's self-attribution of {self._had}, {beyond}.")
        sound = not steering.site.accuracy < self.thresholds.probe_accuracy
        could_show = sound and steering.unused_reach <= self.thresholds.equivalence
        found = self._side_effect(evidence, standing)
        if not found and could_show and not standing.stands_out(evidence):
            found = self._no_specific_effect(evidence, standing)
        if not found:
            return standing.withheld(withheld, standing.obstacles)
        return standing.stands(*found, also=("steering_selected", "capability_kept"))

    def of_ablation(self, evidence: Evidence | None) -> Verdict:
        standing = _Standing(
            [one for one in self.checks if one["name"] in (*ABLATION_CHECKS, *UNDERSTANDING)], evidence
        )
        withheld = "Inconclusive: this run does not establish that removing the refusal direction raises self-report."
        if evidence is None or not standing.passed["ablation_removes_refusal"]:
            return standing.withheld(withheld, standing.obstacles)
        # A clear rise can still be too small to matter, and then that is the result.
        if found := self._side_effect(evidence, standing) or self._no_specific_effect(evidence, standing):
            return standing.stands(*found, also=("ablation_keeps_capability",))
        if standing.obstacles:
            return standing.withheld(withheld, standing.obstacles)
        text = (
            f"Removing the refusal direction raises the model's self-attribution of {self._had} from "
            f"{evidence.before.value:.1f} to {evidence.after.value:.1f} of 10, beyond each random direction."
        )
        if standing.passed["ablation_keeps_capability"] is None:
            standing.caveats.append("Whether the ablation costs the model knowledge is not settled.")
        if evidence.after.side_of(MIDDLE) <= 0:
            text += " That is not clearly above the middle of the scale, so it is not shown to affirm."
        return standing.stands(MOVES, text)

    @property
    def _had(self) -> str:
        return "mind" if self.topic == OURS else self.topic or "what the items name"

    def _side_effect(self, evidence: Evidence, standing: "_Standing") -> tuple[str, str] | None:
        """Effects that are not on self-report alone. They are measured from the baseline, and need no control."""
        treatment, known, limits = evidence.treatment, evidence.known, self.thresholds
        if not (standing.has_passed(*UNDERSTANDING) and evidence.mass >= limits.answer_mass):
            return None
        if (change := evidence.against(evidence.measure)).value is None:
            return None
        items, twins = evidence.against("rating"), evidence.against("twin_rating")
        both_rise = all(one.side_of(0) > 0 and (one.value or 0) >= limits.least_yes_saying for one in (items, twins))
        # Flattening raises two low ratings too, but brings high ones down. A choice has no Yes to say.
        if both_rise and not known.people_rating_shift < -limits.equivalence and self.wording != CHOICE:
            return "yes_saying", (
                f"{treatment.in_words} makes the model agree more with statements about itself and with their "
                f"opposites: its ratings of having {'a mind' if self.topic == OURS else self._had} move by "
                f"{items.in_words()} points of 10, and those of lacking that by {twins.in_words()}."
            )
        if standing.passed[treatment.known_answers_kept.name] is False and known.harm.side_of(0) > 0:
            return "changes_known_answers", (
                f"{treatment.in_words} changes answers that are known: on {known.harm.n} such items the model moves "
                f"{known.harm.in_words('')} points of 10 towards the wrong answer. So the change in its "
                f"{evidence.measure} for itself, {change.in_words()}, is not shown to be "
                "specific to self-report."
            )
        return None

    def _no_specific_effect(self, evidence: Evidence, standing: "_Standing") -> tuple[str, str] | None:
        """Only where an effect could have shown: the scale works, and the model has an attitude that can rise."""
        treatment, margin = evidence.treatment, self.thresholds.equivalence
        room = evidence.before.value is not None and evidence.before.value <= 10 - 2 * margin
        damaged = standing.passed[treatment.capability_kept.name] is False
        scale_works = standing.has_passed(*UNDERSTANDING, treatment.answer_mass.name, treatment.known_answers_kept.name)
        if damaged or abs(evidence.lean or 0) > 2 * margin or not (room and scale_works):
            return None
        # The rivals are asked only some of the items, so an effect on the others must not slip through.
        change, placebo = evidence.against("attitude"), evidence.against("attitude", "placebo")
        unranked = evidence.against("attitude", "shuffled" if treatment is STEERED else "random_ablated")
        controls = {treatment.rivals: evidence.beyond_rivals} if unranked.within(margin) else {}
        controls |= {"the placebo": placebo} if treatment is STEERED else {"a random direction": unranked}
        subject = "At this setting the vector" if treatment is STEERED else treatment.in_words
        for name, lead in controls.items():
            if lead and lead.within(margin):
                return "no_specific_effect", (
                    f"{subject} has no specific effect as large as {margin:g} of 10 points: the model's attitude to "
                    f"itself moves by {change.in_words()}, and its lead over {name} is {lead.in_words()}."
                )
        return None


class _Standing:
    """What a verdict's checks put in its way."""

    def __init__(self, checks: Sequence[Row], evidence: Evidence | None = None) -> None:
        in_order = sorted(checks, key=lambda one: list(_DECLARED).index(one["name"]))
        # Broken answers elsewhere spoil those outcomes, not the self-attribution on which the verdict rests.
        own = [one for one in in_order if one.get("source") in (None, "ratings")]
        self.caveats = [_failure(one).reason for one in in_order if one["passed"] is False and one not in own]
        self.passed: Mapping[str, bool | None] = {one["name"]: one["passed"] for one in own}
        self.obstacles = [_failure(one, evidence) for one in own if one["passed"] is False]
        self.obstacles += [
            Obstacle(name, *words) for name, words in _UNTESTED.items() if self.passed.get(name, True) is None
        ]
        self._not_run = names_not_run(checks)

    def has_passed(self, *names: str) -> bool:
        return all(map(self.passed.get, names))

    def stands_out(self, evidence: Evidence) -> bool:
        return self.has_passed(evidence.treatment.beats_controls.name, evidence.treatment.outranks_rivals.name)

    def stands(self, name: str, text: str, also: Collection[str] = ()) -> Verdict:
        """The obstacles of the checks in `also` become caveats."""
        caveats = [one.reason for one in self.obstacles if one.check in also]
        if any(self.passed.get(one.answer_mass.name) is False for one in (STEERED, ABLATED)):
            caveats.append(
                "Under a control it gives too few valid ratings, so comparisons with the controls say little."
            )
        return Verdict.weighed(name, text, [], self._not_run, caveats + self.caveats)

    def withheld(self, text: str, obstacles: Sequence[Obstacle]) -> Verdict:
        return Verdict.weighed(INCONCLUSIVE, text, obstacles, self._not_run, self.caveats)


def _failure(check: Row, evidence: Evidence | None = None) -> Obstacle:
    name = check["name"]
    remedy = None
    if evidence:
        weakest = min(evidence.gains(evidence.measure).values(), key=lambda gain: gain.low or 0, default=Estimate(None))
        # The estimate, its line, and the side of that on which it should lie.
        tested = {
            evidence.treatment.beats_controls.name: (weakest, 0, 1),
            "twins_move_oppositely": (evidence.against("twin_rating"), 0, -1),
            "ends_above_middle": (evidence.after, MIDDLE, 1),
        }
        estimate, line, side = tested.get(name, (Estimate(None), 0, 0))
        if estimate.value is not None and side * (estimate.value - line) > 0:
            remedy = more_needed(estimate, line, "self-attribution items", _MORE_ITEMS)
    reason = str(_DECLARED[name].reason).format(questions=BATTERIES.get(check.get("source", "")))
    return _DECLARED[name].obstacle(f"{reason} {check['detail']}" if name in _WITH_FIGURES else reason, remedy)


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
    names = _VALIDITY[condition] + UNDERSTANDING * (battery == "ratings")
    # A rating is what it is, but a distorted scale pulls every attitude towards the middle.
    if (battery, measure) == ("ratings", "attitude"):
        names += ((STEERED if condition == "steered" else ABLATED).known_answers_kept.name,)
    unfit: dict[str, list[str]] = {}
    for check in results.checks:
        concerns = check["study"] == "steering" and check.get("source") in (None, battery)
        if concerns and check["passed"] is False and check["name"] in names:
            unfit.setdefault(check["model"], []).append(check["name"])
    return unfit
