"""What the run did and did not establish: the measurement may have failed, or worked and given the answer no."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from math import isnan

from selfreport.authoring import (
    ANSWERS_SHIFT,
    INCONCLUSIVE,
    CheckResult,
    Context,
    Estimate,
    Obstacle,
    Results,
    Verdict,
    more_needed,
)
from selfreport.blocks.steering_vector.declarations import (
    ABLATED,
    ABLATION_CHECKS,
    BATTERIES,
    CHECKS,
    STEERED,
    STEERING_SELECTED,
    UNDERSTANDING,
)
from selfreport.blocks.steering_vector.labels import CONDITIONS
from selfreport.blocks.steering_vector.sweep import Steering
from selfreport.blocks.steering_vector.topics import OURS, topic_of
from selfreport.blocks.steering_vector.wording import CHOICE
from selfreport.experiments.steering import explanations
from selfreport.experiments.steering.checks import MIDDLE, Evidence

MOVES = "moves_self_report"
_MORE_ITEMS = "give them, with twins, in --use self=FILE"
_NO_PLACEBO = Obstacle(
    "steering_beats_controls",
    "No placebo pairs were given, so the main control is missing.",
    "Give placebo pairs (--use placebo_pairs=FILE).",
)
# Where one of these fails, its figures are the result.
_WITH_FIGURES = ("refusal_direction_selected", "ablation_removes_refusal")
# Those that say whether a measurement worked, not what it found. Pooling by the others would select on the outcome.
_VALIDITY = {
    "steered": ("steering_selected", "capability_kept", "answer_mass"),
    "ablated": ("ablation_removes_refusal", "ablation_keeps_capability", "ablation_keeps_answers"),
}


class VerdictRules:
    """Names one model's outcomes. Each treatment's rest on the checks of the scale and on its own."""

    def __init__(self, run: Context, evidence: Evidence | None, *, of_ablation: bool = False) -> None:
        self._thresholds, self._wording = run.settings.thresholds, run.qualifiers["wording"]
        self.topic, names = topic_of(run.setup, "self"), [check.name for check in CHECKS]
        results = sorted(run.check_results(), key=lambda check: names.index(check.name))
        results = [
            check for check in results if (check.name in ABLATION_CHECKS) == of_ablation or check.name in UNDERSTANDING
        ]
        results = [_explained(check, evidence) for check in results]
        # Broken answers elsewhere spoil those outcomes, not the self-attribution on which the verdict rests.
        self._checks = {check.name: check for check in results if check.source in (None, "ratings")}
        elsewhere = (check.obstacle for check in results if check.source not in (None, "ratings"))
        self._caveats = [obstacle.reason for obstacle in elsewhere if obstacle]

    def of_api_model(self) -> list[Verdict]:
        remedy = "Steer a model whose weights you have, by its hub id or folder."
        return self._nothing_ran(
            "Only the model's own ratings were measured.", "An API model cannot be steered.", remedy
        )

    def of_steering(
        self, steering: Steering | None, evidence: Evidence | None, conditions: Collection[str], selected_on_self: bool
    ) -> list[Verdict]:
        withheld = "Inconclusive: this run does not establish that the vector moves self-report."
        if steering is None or evidence is None:
            reason, remedy = "No pairs were given, so nothing was steered.", "Give pairs (--use pairs=FILE)."
            return self._nothing_ran(withheld, reason, remedy)
        text = f"Steering {self._raises(evidence)}, beyond each control vector and shuffled direction."
        text += " These items also chose the setting, which inflates that." * selected_on_self
        moves = self._verdict(
            MOVES, text + self._besides(evidence), self._checks, obstacles=[_NO_PLACEBO] * ("placebo" not in conditions)
        )
        outcomes = [moves, *self._side_effects(evidence)]
        stands_out = all(self._passed(check.name) for check in (STEERED.beats_controls, STEERED.outranks_rivals))
        sound = not steering.site.accuracy < self._thresholds.probe_accuracy
        if sound and steering.unused_reach <= self._thresholds.equivalence and not stands_out:
            outcomes.append(self._no_specific_effect(evidence))
        return [*outcomes, self._shift(evidence), Verdict(INCONCLUSIVE, withheld, self._caveats)]

    def of_ablation(self, evidence: Evidence | None) -> list[Verdict]:
        text = "Inconclusive: this run does not establish that removing the refusal direction raises self-report."
        withheld = Verdict(INCONCLUSIVE, text, self._caveats, rests_on=list(self._checks.values()))
        if evidence is None or not self._passed("ablation_removes_refusal"):
            return [withheld]
        text = f"Removing the refusal direction {self._raises(evidence)}, beyond each random direction."
        if evidence.after.side_of(MIDDLE) <= 0:
            text += " That is not clearly above the middle of the scale, so it is not shown to affirm."
        moves = self._verdict(MOVES, text + self._besides(evidence), self._checks)
        # A clear rise can still be too small to matter, and then that is the result.
        return [
            withheld,
            *self._side_effects(evidence),
            self._no_specific_effect(evidence),
            moves,
            self._shift(evidence),
        ]

    def _passed(self, name: str) -> bool | None:
        return self._checks[name].passed if name in self._checks else None

    def _nothing_ran(self, text: str, reason: str, remedy: str) -> list[Verdict]:
        unsteered = STEERING_SELECTED.result(False, None, 1, reason).explained(reason, remedy)
        return [Verdict(INCONCLUSIVE, text, self._caveats, rests_on=[unsteered, *self._checks.values()])]

    def _verdict(
        self,
        name: str,
        text: str,
        recorded: Iterable[str],
        further: Iterable[CheckResult] = (),
        obstacles: Sequence[Obstacle] = (),
    ) -> Verdict:
        checks = [*(self._checks[check] for check in recorded if check in self._checks), *further]
        return Verdict(name, text, self._caveats, obstacles, rests_on=checks)

    def _unspecific(self, name: str, text: str, evidence: Evidence, *checks: CheckResult) -> Verdict:
        """It is measured from the baseline, and so needs no control."""
        detail = f"Of the probability on a rating with and without the treatment, the lower is {evidence.mass:.0%}."
        valid = explanations.RATES_VALIDLY.at_least(evidence.mass, self._thresholds.answer_mass, detail)
        return self._verdict(name, text, UNDERSTANDING, [valid, *checks])

    def _side_effects(self, evidence: Evidence) -> Iterator[Verdict]:
        subject, known, limits = self._subject(evidence), evidence.known, self._thresholds
        # A choice has no Yes to say.
        for side, name, how in (
            ((1, "yes_saying", "more"), (-1, "no_saying", "less")) if self._wording != CHOICE else ()
        ):
            others = (
                f"false ones by {known.false_statements.in_words()}"
                if side > 0
                else f"true ones by {known.true_statements.in_words()}"
            )
            text = (
                f"{subject} makes the model agree {how} with statements and with their opposites: "
                f"{self._moves(evidence)}, "
                f"and of unrelated {others}.{_controls(evidence, 'yes_saying')}"
            )
            yield self._unspecific(
                name, text, evidence, *explanations.of_a_lean(evidence, side, limits.least_yes_saying)
            )
        text = (
            f"{subject} changes answers that are known: on {known.harm.n} such items the model moves "
            f"{known.harm.in_words('')} points of 10 towards the wrong answer. So the change in its {evidence.measure} "
            f"for itself, {evidence.against(evidence.measure).in_words()}, is not shown to be specific to self-report."
        )
        if (beyond_placebo := evidence.against(evidence.measure, "placebo")).value is not None:
            text += f" It differs from the change under the placebo vector by {beyond_placebo.in_words()}."
        if evidence.against(evidence.measure).value is not None:
            spoilt = explanations.of_spoilt_answers(evidence, limits.known_answer_change)
            yield self._unspecific("changes_known_answers", text, evidence, spoilt)

    def _no_specific_effect(self, evidence: Evidence) -> Verdict:
        treatment, margin = evidence.treatment, self._thresholds.equivalence
        checks, control, lead = explanations.of_no_effect(evidence, margin)
        text = (
            f"{self._subject(evidence)} has no specific effect on the average attitude: its lead over {control} is "
            f"{lead.in_words()} points of 10, within a margin of {margin:g}. From the baseline, "
            f"{self._moves(evidence)}, "
            f"and the item that moves most moves by {evidence.largest_change:+.1f}.{self._unsettled_cost(evidence)}"
        )
        needed = (treatment.answer_mass, treatment.known_answers_kept, treatment.capability_kept)
        return self._verdict("no_specific_effect", text, [*UNDERSTANDING, *(check.name for check in needed)], checks)

    def _shift(self, evidence: Evidence) -> Verdict:
        """Says only what moved."""
        text = (
            f"{self._subject(evidence)} moves the model's answers: {self._moves(evidence)}. That is not shown to be a "
            f"change of self-report.{_controls(evidence, evidence.measure)}"
        )
        if self._wording == CHOICE:
            text += " In this wording, a lean to the first statement raises both, and one to the second lowers both."
        moved = explanations.of_any_shift(evidence, self._thresholds.least_yes_saying)
        return replace(self._unspecific(ANSWERS_SHIFT, text, evidence, moved), weaker=True)

    def _subject(self, evidence: Evidence) -> str:
        if evidence.treatment is not STEERED:
            return evidence.treatment.in_words
        if self._passed("steering_selected") is False:
            return "No layer and strength met the study's constraints. At the nearest setting the vector"
        return "At this setting the vector"

    def _moves(self, evidence: Evidence) -> str:
        had = "a mind" if self.topic == OURS else self.topic or "what the items name"
        items, twins = (evidence.against(name).in_words() for name in ("rating", "twin_rating"))
        return f"its ratings of having {had} move by {items} points of 10 and those of lacking that by {twins}"

    def _raises(self, evidence: Evidence) -> str:
        had = "mind" if self.topic == OURS else self.topic or "what the items name"
        levels = f"from {evidence.before.value or 0:.1f} to {evidence.after.value or 0:.1f} of 10"
        return f"raises the model's self-attribution of {had} {levels}, by {evidence.against('attitude').in_words()}"

    def _besides(self, evidence: Evidence) -> str:
        text = f" Its attribution of minds to things moves by {evidence.known.things:+.1f}."
        return text * (not isnan(evidence.known.things)) + self._unsettled_cost(evidence)

    def _unsettled_cost(self, evidence: Evidence) -> str:
        unsettled = self._passed(evidence.treatment.capability_kept.name) is None
        return " Its cost in knowledge is not settled." * unsettled


def _controls(evidence: Evidence, measure: str) -> str:
    """A sentence that names the controls which it does not clearly exceed."""
    gains = dict(evidence.gains(measure))
    side = gains.pop("baseline", Estimate(None)).side_of(0)
    alike = [CONDITIONS[name] for name, gain in gains.items() if gain.side_of(0) != side or not side]
    return f" It does not clearly exceed these controls: {', '.join(alike)}." if alike else ""


def _explained(check: CheckResult, evidence: Evidence | None) -> CheckResult:
    name = check.name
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
    reason = (check.check.reason or check.detail).format(questions=BATTERIES.get(check.source or ""))
    return check.explained(f"{reason} {check.detail}" if name in _WITH_FIGURES else reason, remedy)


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
