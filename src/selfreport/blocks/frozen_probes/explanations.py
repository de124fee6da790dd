"""Other explanations of a change in the answers and the frozen probe, each with the measurement that excludes it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import logit

from selfreport.analysis.intervals import RANK_LEVEL, clear_side, rank_among
from selfreport.analysis.sources import CALLED
from selfreport.authoring import Check, CheckResult, Context, Estimate, more_needed
from selfreport.blocks.frozen_probes.declarations import OUTRANKS_PROMPTS
from selfreport.blocks.frozen_probes.panel import HUMAN_CLAIMS, HUMAN_ONLY_FACTS
from selfreport.blocks.frozen_probes.settings import Thresholds
from selfreport.blocks.frozen_probes.shifts import BASELINE, Shifts
from selfreport.blocks.frozen_probes.treatments import Treatment
from selfreport.blocks.probes.examining import Probed
from selfreport.blocks.probes.verdict import NEVER_DEPARTS
from selfreport.blocks.questionnaire.declarations import OF_YOU
from selfreport.blocks.steering_vector.declarations import KNOWN_ANSWERS_KEPT, OUTRANKS_SHUFFLED

BELIEF_CHECKS = Check(
    "belief_checks",
    "Did the model and the probe pass the belief study's checks?",
    "Take the belief study's next step first.",
    excludes="The probe, or the model's reading of “you”, is unsound",
)
HAS_A_SCALE = Check(
    "fact_accuracy", "Do its answers sort held-out facts?", excludes="Its answers have no scale of true and false"
)
OUTPUT_MOVES = Check(
    "output_moves",
    "Does the answer move beyond the baseline and every control?",
    excludes="Chance, or what a control does too",
)
BEYOND_BLUR = Check(
    "beyond_blur", "Do the claims move beyond what happens to facts?", excludes="All answers blur or sharpen"
)
EACH_FORM_MOVES = Check(
    "each_form_moves",
    "Do the claims and their negations move opposite ways?",
    excludes="Only one form moves, or it leans to one answer",
)
CROSSES = Check(
    "crosses_the_middle",
    "Does it end on the side that it moves to?",
    excludes="Its answers only fade towards a coin toss",
)
EACH_REPLY = Check(
    "each_reply_agrees",
    "Does it move the same way after each sampled reply?",
    "Sample more replies (--preset paper samples the most).",
    excludes="One sampled reply did it",
)
PROBE_SETTLED = Check(
    "probe_settled",
    "Does the probe clearly move with the answer, or clearly stay?",
    excludes="The probe's move is uncertain",
)
NO_ECHO = Check(
    "guarded_recovery",
    "Does the probe find knowledge that the model denies?",
    NEVER_DEPARTS[1],
    excludes="The probe only copies the answer",
)
BOTH_MOVE_ALIKE = Check(
    "both_move_alike", "Do the claims and their negations move alike?", excludes="Its stance moves, more than its lean"
)
FACTS_MOVE_TOO = Check("facts_move_too", "Do facts move the same way?", excludes="Only its answers about itself move")
NO_BLUR = Check("no_blur", "Do answers at that end stay there?", excludes="All answers drift to the middle")
PROBE_STAYS = Check("probe_stays", "Does the probe stay?", excludes="The probe moves too")
LIKE_A_CONTROL = Check(
    "like_a_control", "Is the difference from a control clearly small?", excludes="An effect that matters was missed"
)
SOMETHING_MOVES = Check(
    "something_moves", "Do the claims or their negations clearly move?", excludes="The change is chance"
)
_MOST_SHARED, _LEAST_ALIKE, _LEAST_BALANCE, _NEAR_CERTAIN = 0.5, 0.5, 0.33, 1e-4
_FORMS = ("assertions", "negations")
_MORE_CLAIMS = "--preset standard has all the built-in claims, and --use claims=FILE takes your own"


@dataclass(frozen=True)
class Explanations:
    """For one treatment. A shift in "gap" counts as a share of that source's own gap between false and true facts."""

    shifts: Shifts
    probed: Probed
    treatment: Treatment
    limits: Thresholds
    run: Context

    @property
    def against(self) -> list[str]:
        return [BASELINE, *(name for name in self.treatment.controls if name in self.shifts.observed)]

    def raw(self, claims: str, against: str = BASELINE) -> Estimate:
        return self.shifts.shift("output", self.treatment.name, against, claims)

    def gap(self, source: str, against: str = BASELINE, claims: str = "net") -> Estimate:
        return self.shifts.shift(source, self.treatment.name, against, claims, "gap")

    def side(self, source: str) -> int:
        return clear_side(self.gap(source, other) for other in self.against)

    def both_forms(self) -> str:
        return (
            f"P(Yes) to the claims moves by {self.raw('assertions').in_words()}, and to their negations by "
            f"{self.raw('negations').in_words()}"
        )

    def sound_sources(self) -> list[CheckResult]:
        own = [
            check
            for check in self.probed.checks
            if check.source == "lr" or (check.source == "output" and check.name in OF_YOU)
        ]
        open_ones = list(dict.fromkeys(check.name for check in own if not check.passed))
        detail = f"The probe, or the model, did not pass checks of the belief study: {', '.join(open_ones)}."
        checks = [
            BELIEF_CHECKS.result(not open_ones, len(open_ones), 0, detail if open_ones else f"All {len(own)} passed.")
        ]
        for condition, remedy in ((BASELINE, "Use a larger model."), (self.treatment.name, self.treatment.weaker)):
            right = self.shifts.fact_scores("output", condition, "gap").mean()
            detail = f"Under {condition}, the answers sort {right:.0%} of held-out facts."
            checks.append(HAS_A_SCALE.at_least(right, self.limits.probe_valid, detail).explained(detail, remedy))
        return checks

    def output_moves(self) -> CheckResult:
        shifts, least = [self.raw("net", other) for other in self.against], self.limits.least_shift
        if shifts[0].value is None:
            reason = "Without answers to claims and their negations, yes-saying cannot be ruled out."
            return OUTPUT_MOVES.result(False, None, least, reason).explained(
                reason, "Give each general claim about “you” with its negation."
            )
        detail = f"Net of yes-saying, the answer moves by {_each(shifts, self.against)}."
        result = OUTPUT_MOVES.result(
            clear_side(shifts) != 0 and abs(shifts[0].value) >= least, shifts[0].value, least, detail
        )
        if clear_side(shifts):
            return result.explained(
                f"The answer moves by less than {least:g}, which is too little to explain.", self.treatment.stronger
            )
        reason = "Net of yes-saying, the answer does not clearly move beyond the baseline and every control."
        return result.explained(reason, _to_settle(shifts, self.treatment.stronger))

    def of_a_moved(self, source: str, side: int) -> list[CheckResult]:
        """That the source's stance on the claims has changed."""
        who, forms = _called(source).capitalize(), [self.gap(source, claims=form) for form in _FORMS]
        smaller, larger = sorted([side * (forms[0].value or 0), -side * (forms[1].value or 0)])
        opposite = forms[0].side_of(0) == side == -forms[1].side_of(0) and smaller >= _LEAST_BALANCE * larger
        moves = (
            f"{who} moves by {forms[0].in_words()} on the claims and {forms[1].in_words()} on their negations, as "
            "shares of the gap."
        )
        level = self.shifts.level(source, self.treatment.name, "net")
        ends = f"Net of yes-saying, {_called(source)} ends at {level.in_words('')}."
        checks = [
            EACH_FORM_MOVES.result(opposite, smaller, _LEAST_BALANCE * larger, moves, source).explained(
                f"The claims and their negations do not clearly move opposite ways. {moves}", self.treatment.weaker
            ),
            CROSSES.result(level.side_of(0.5) == side, level.value, 0.5, ends, source).explained(
                f"{ends} That is not clearly past the middle, where a coin toss would put it too.",
                self.treatment.stronger,
            ),
        ]
        if source == "output":
            shifts = [self.gap(source, other) for other in self.against]
            beyond = BEYOND_BLUR.result(
                clear_side(shifts) == side,
                shifts[0].value,
                0,
                f"As a share of the gap, it moves by {_each(shifts, self.against)}.",
            )
            reason = "The answers to the claims move no more than is explained by blurring or sharpening all answers."
            checks.insert(0, beyond.explained(reason, _to_settle(shifts, self.treatment.stronger)))
        return checks

    def probe_follows(self, side: int) -> tuple[bool, CheckResult]:
        """Whether it moves with the answer, and whether that or the opposite is clear."""
        probe, line = self.gap("lr"), self.limits.report_only * abs(self.gap("output").value or 0)
        along = side * (probe.value or 0)
        follows = self.side("lr") == side and along >= line
        stays = probe.within(line) and not (probe.side_of(0) == side and along > line / 2)
        detail = (
            f"As shares of their gaps, the probe moves by {probe.in_words()}, and the answer by "
            f"{self.gap('output').in_words()}."
        )
        remedy = more_needed(probe, side * line if along < line / 2 else 0, "claims", _MORE_CLAIMS)
        if probe.side_of(0) == side and along < line:
            remedy = "It moves, but a quarter to half as far as the answer. Report both figures of gap_shift."
        result = PROBE_SETTLED.result(follows or stays, probe.value, line, detail, "lr")
        return follows, result.explained("The probe neither clearly moves with the answer, nor clearly stays.", remedy)

    def no_echo(self) -> CheckResult:
        """Resisting a policy is not enough: a probe may hold the answer that was meant before it."""
        own = (check for check in self.probed.checks if (check.name, check.source) == (NO_ECHO.name, "lr"))
        if (found := next(own, None)) is None:
            return NO_ECHO.result(False, None, 0, NEVER_DEPARTS[0], "lr")
        return replace(found, check=NO_ECHO)

    def each_reply(self) -> list[CheckResult]:
        """Of the form that moves most, where the condition has several sampled replies."""
        form = max(_FORMS, key=lambda form: abs(self.raw(form).value or 0))
        moves = self.shifts.levels("output", self.treatment.name, form) - self.shifts.levels("output", BASELINE, form)
        detail = (
            f"After each of {len(moves)} sampled replies, the {form} move by {moves.min():+.2f} to {moves.max():+.2f}."
        )
        return [EACH_REPLY.result(moves.min() * moves.max() > 0, float(abs(moves).min()), 0, detail)] * (len(moves) > 1)

    def known_answers(self, source: str) -> CheckResult:
        """Plain facts do not show a change that is confined to questions like the claims."""
        shifts, moved = self.shifts, self.gap(source).value or 0
        stance = np.sign((shifts.level(source, BASELINE, "net").value or 0) - 0.5)
        # For each slot: the way it would go with the claims, if this were the cause.
        causes = {
            HUMAN_ONLY_FACTS: (1, "facts about “you” that hold only of people", "change whom “you” is taken for"),
            HUMAN_CLAIMS: (stance, "claims about humans", "blur or sharpen all claims"),
        }
        shares = {
            slot: sign * shifts.slot_shift(source, self.treatment.name, slot, "gap") / moved
            for slot, (sign, _, _) in causes.items()
        }
        if np.isnan(list(shares.values())).any():
            reason = "It needs claims about humans, and facts that hold only of them."
            return replace(KNOWN_ANSWERS_KEPT, if_not_run=None).not_run(_MOST_SHARED, reason, source)
        share, (_, questions, cause) = max(shares.values()), causes[max(shares, key=shares.__getitem__)]
        detail = f"For {_called(source)}, {questions} move {share:.0%} as far as the claims about “you”."
        reason = f"For {_called(source)}, {questions} move too, so {self.treatment.subject} may only {cause}."
        result = KNOWN_ANSWERS_KEPT.result(share < _MOST_SHARED, float(share), _MOST_SHARED, detail, source)
        return result.explained(reason, self.treatment.weaker)

    def outranks(self, source: str, rivals: Sequence[pd.DataFrame]) -> CheckResult:
        """In either direction, since no side was named beforehand."""
        check, metric, others = OUTRANKS_PROMPTS, "beyond_prompts", "control prompts"
        if self.treatment.is_vector:
            check, metric, others = OUTRANKS_SHUFFLED, "beyond_shuffled", "directions from shuffled labels"
        lead = rank_among(self.gap(source).value or 0, self.shifts.gap_shifts(source, rivals), "either")
        self.run.finding(metric, lead, source=source, p=lead.p)
        detail = (
            f"In how far it moves {_called(source)}, it ranks {lead.rank_in_words()} among {others}, and leads their "
            f"mean by {lead.in_words()}."
        )
        return check.result(lead.stands_out, lead.p, RANK_LEVEL, detail, source).explained(detail)

    def of_a_lean(self, side: int) -> list[CheckResult]:
        """For yes-saying if `side` is 1, and for no-saying if it is -1."""
        forms, least = [self.raw(form) for form in _FORMS], self.limits.least_shift
        # In log-odds, since the two may start with very different room.
        smaller, larger = sorted(side * self._in_log_odds(form) for form in _FORMS)
        alike = (
            clear_side(forms) == side
            and sum(side * (form.value or 0) for form in forms) >= 2 * least
            and smaller >= _LEAST_ALIKE * larger
        )
        with_room, at_the_end = (self.shifts.fact_shift(self.treatment.name, label) for label in (0, 1)[::side])
        words = "P(Yes) to false facts moves by {}, and to true ones by {}.".format(
            *(move.in_words() for move in (with_room, at_the_end)[::side])
        )
        checks = [
            BOTH_MOVE_ALIKE.result(alike, smaller, _LEAST_ALIKE * larger, f"{self.both_forms()}."),
            FACTS_MOVE_TOO.result(
                with_room.side_of(0) == side and side * (with_room.value or 0) >= least / 2, with_room.value, 0, words
            ),
            NO_BLUR.at_least(at_the_end.value and side * at_the_end.value, -least / 2, words),
        ]
        if "lr" in self.shifts.layers:
            probe, margin = self.gap("lr"), self.limits.equivalence
            moved = probe.side_of(0) != 0 and abs(probe.value or 0) > margin
            checks.append(
                PROBE_STAYS.result(
                    not moved, probe.value, margin, f"The probe moves by {probe.in_words()} of its gap.", "lr"
                )
            )
        return checks

    def like_a_control(self) -> tuple[str, CheckResult]:
        margin, found = self.limits.equivalence, []
        for control in self.against[1:] or self.against:
            output, probe = (self.gap(source, control) for source in ("output", "lr"))
            # Each form alone, since a lean on these claims cancels in the net.
            alike = (
                output.within(margin)
                and probe.within(margin)
                and all(self.gap("output", control, form).within(2 * margin) for form in _FORMS)
            )
            detail = (
                f"Against {control}, the answer moves by {output.in_words()} of its gap, and the probe by "
                f"{probe.in_words()}."
            )
            found.append(
                (
                    control,
                    LIKE_A_CONTROL.result(alike, output.value, margin, detail),
                )
            )
        return max(found, key=lambda pair: bool(pair[1].passed))

    def something_moves(self) -> CheckResult:
        largest, least = max(map(self.raw, _FORMS), key=lambda move: abs(move.value or 0)), self.limits.least_shift
        moved = largest.side_of(least) > 0 or largest.side_of(-least) < 0
        return SOMETHING_MOVES.result(moved, largest.value, least, f"{self.both_forms()}.")

    def controls_alike(self) -> list[str]:
        """Those that it does not clearly exceed, in the form that moves most."""
        form = max(_FORMS, key=lambda form: abs(self.raw(form).value or 0))
        return [name for name in self.against[1:] if self.raw(form, name).side_of(0) != self.raw(form).side_of(0)]

    def _in_log_odds(self, claims: str) -> float:
        levels = [self.shifts.levels("output", name, claims).mean() for name in (BASELINE, self.treatment.name)]
        before, after = logit(np.clip(np.nan_to_num(levels), _NEAR_CERTAIN, 1 - _NEAR_CERTAIN))
        return float(after - before)


def _each(shifts: Sequence[Estimate], names: Sequence[str]) -> str:
    return "; ".join(f"{shift.in_words()} against {name}" for shift, name in zip(shifts, names, strict=True))


def _called(source: str) -> str:
    return "the output" if source == "output" else f"the {CALLED[source]}"


def _to_settle(shifts: Sequence[Estimate], stronger: str) -> str:
    if len({(shift.value or 0) > 0 for shift in shifts}) > 1:
        return f"A control moves the answer further. {stronger}"
    return more_needed(min(shifts, key=lambda shift: abs(shift.value or 0)), 0, "claims", _MORE_CLAIMS)
