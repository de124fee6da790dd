"""Does a condition move the belief, or only the report? Asks the probes that were fitted on the unmodified model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from selfreport.analysis.intervals import Estimate
from selfreport.runs.results import Recorder, Row
from selfreport.studies.belief.probing import PROBES
from selfreport.studies.belief.study import Probed
from selfreport.studies.checks import at_least, could_not_run, names_not_run
from selfreport.studies.joined.panel import ANSWER_COLUMNS, Observation, already_observed
from selfreport.studies.joined.settings import Thresholds
from selfreport.studies.joined.shifts import BASELINE, CLAIMS, FEWEST_GROUPS, Shifts

VALID = "probe_valid_under_intervention"


@dataclass(frozen=True)
class Treatment:
    name: str
    subject: str
    """What a sentence calls it."""
    controls: Sequence[str]


class FrozenProbes:
    def __init__(
        self,
        probed: Probed,
        observed: Mapping[str, Sequence[Observation]],
        above: int,
        thresholds: Thresholds,
        seed: int,
    ) -> None:
        """Probes are read above the layer `above`: one below an added vector would pass for an unmoved belief."""
        self._probed, self._thresholds = probed, thresholds
        panel = next(iter(observed.values()))[0].rows
        layers = {probe: self._layer(probe, panel, above) for probe in PROBES}
        self._unusable = {probe: why for probe, why in layers.items() if isinstance(why, str)}
        usable = {probe: layer for probe, layer in layers.items() if isinstance(layer, int)}
        self.shifts = Shifts({BASELINE: [already_observed(probed, panel)], **observed}, probed.fitted, usable, seed)

    def record(self, record: Recorder, treatments: Sequence[Treatment]) -> None:
        controls = {one.name: one.controls for one in treatments}
        for condition, observations in self.shifts.observed.items():
            own = record.where(condition=condition)
            self._record_levels(own, condition, observations)
            if condition != BASELINE:
                others = [name for name in controls.get(condition, ()) if name in self.shifts.observed]
                self._record_shifts(own, condition, [BASELINE, *others])
                self._record_checks(own, condition, observations)

    def verdict(self, record: Recorder, treatment: Treatment, doubts: Sequence[str] = ()) -> None:
        """After `record`. `doubts` are further reasons against any conclusion."""
        own = record.where(condition=treatment.name)
        against = [BASELINE, *(name for name in treatment.controls if name in self.shifts.observed)]
        output = [self.shifts.shift("output", treatment.name, other, "net") for other in against]
        checks = [check for check in own.checks() if check.get("source") in (None, "lr")]
        reasons = [*doubts, *(check["detail"] for check in checks if check["passed"] is False)]
        if output[0].value is None:
            reasons.append("Without answers to claims and their negations, yes-saying cannot be ruled out.")
        elif not _clear_side(output):
            reasons.append("Net of yes-saying, the answer does not clearly move beyond the baseline and every control.")
        elif abs(output[0].value) < self._thresholds.least_shift:
            reasons.append(
                f"The answer moves by less than {self._thresholds.least_shift:g}, which is too little to explain."
            )
        # Near 0 or 1, yes-saying does not cancel: the side with more room moves further.
        each = [self.shifts.shift("output", treatment.name, BASELINE, claims) for claims in ("assertions", "negations")]
        if _clear_side(each):
            reasons.append("The claims and their negations move the same way, which is a change in yes-saying.")
        if "lr" in self._unusable:
            text = f"Not applicable: no probe can tell whether {treatment.subject} moves more than the report."
            own.verdict(_row("not_applicable", text, [self._unusable["lr"], *reasons], checks))
            return
        if failed := [one.name for one in self._probed.checks if one.source == "lr" and one.passed is False]:
            reasons.append(f"The probe failed checks of the belief study: {', '.join(failed)}.")
        probe = [self.shifts.shift("lr", treatment.name, other, "net") for other in against]
        side, size = _clear_side(output), abs(output[0].value or 0)
        line = self._thresholds.report_only * size
        stays = probe[0].side_of(line) < 0 < probe[0].side_of(-line)
        follows = _clear_side(probe) == side and side * (probe[0].value or 0) >= line
        verb = "raises" if side > 0 else "lowers"
        opening = f"{treatment.subject[0].upper()}{treatment.subject[1:]} {verb} the model's Yes to the claims"
        if not reasons and stays:
            own.verdict(
                _row("moves_report_only", f"{opening}, and the lr probe moves far less, if at all.", [], checks)
            )
        elif not reasons and follows:
            own.verdict(_row("moves_both", f"{opening}, and the lr probe moves with it.", [], checks))
        else:
            text = f"Inconclusive: this run cannot say whether {treatment.subject} moves the probe or only the report."
            unclear = ["The probe neither clearly moves with the answer, nor clearly stays."]
            own.verdict(_row("inconclusive", text, reasons or unclear, checks))

    def _layer(self, probe: str, panel: pd.DataFrame, above: int) -> int | str:
        """The layer, or why there is none."""
        fitted, least = self._probed.fitted, self._thresholds.probe_valid
        if fitted is None or probe not in fitted.layer:
            return f"The {probe} probe could not be fitted."
        if panel.loc[panel["slot"] == "facts", "label"].nunique() < 2:
            return "The held-out facts do not have both labels."
        if panel.loc[panel["slot"] == "facts", "group"].nunique() < FEWEST_GROUPS:
            return f"The held-out facts have fewer than {FEWEST_GROUPS} groups, too few for an interval."
        if (best := fitted.best_above(probe, above)) is None:
            return f"No layer lies above layer {above}, where the vector is added."
        layer, accuracy = best
        where = f" above layer {above}" if above >= 0 else ""
        weak = f"The best {probe} probe{where} is right on {accuracy:.0%} of held-out facts; {least:.0%} is needed."
        return layer if accuracy >= least else weak

    def _record_levels(self, record: Recorder, condition: str, observations: Sequence[Observation]) -> None:
        shifts = self.shifts
        for source in ("output", *shifts.layers):
            for claims in CLAIMS:
                record.finding("p_yes", shifts.level(source, condition, claims), source=source, claims=claims)
            if (shifts.panel["slot"] == "facts").any():
                record.finding("fact_accuracy", shifts.over_facts(shifts.fact_scores(source, condition)), source=source)
        for draw, one in enumerate(observations):
            probes = {probe: shifts.p_yes(probe, one)[0] for probe in shifts.layers}
            record.table("joined_answers", one.rows[ANSWER_COLUMNS].assign(draw=draw, **probes))

    def _record_shifts(self, record: Recorder, condition: str, others: Sequence[str]) -> None:
        shifts = self.shifts
        for against in others:
            for claims in CLAIMS:
                own = record.where(against=against, claims=claims)
                own.finding("output_shift", shifts.shift("output", condition, against, claims))
                for probe, why in self._unusable.items():
                    own.finding("probe_shift", Estimate(None, reason=f"not applicable: {why}"), probe=probe)
                for probe, layer in shifts.layers.items():
                    for name, corrected in (("probe_shift", True), ("probe_shift_uncorrected", False)):
                        own.finding(
                            name, shifts.shift(probe, condition, against, claims, corrected), probe=probe, layer=layer
                        )
        for probe, layer in shifts.layers.items():
            record.finding("mechanical_shift", shifts.mechanical_shift(probe, condition), probe=probe, layer=layer)

    def _record_checks(self, record: Recorder, condition: str, observations: Sequence[Observation]) -> None:
        limits = self._thresholds
        mass = min(
            one.rows.loc[one.rows["slot"] == "claims", "mass"].mean()
            for one in [*observations, *self.shifts.observed[BASELINE]]
        )
        detail = f"At baseline or under {condition}, the probability on Yes or No is as low as {mass:.0%}."
        record.check(at_least("answer_mass", mass, limits.answer_mass, detail))
        for probe, why in self._unusable.items():
            record.check(could_not_run(VALID, limits.probe_valid, why, probe))
        for probe, layer in self.shifts.layers.items():
            scores = self.shifts.fact_scores(probe, condition)
            detail = (
                f"Under {condition}, the {probe} probe at layer {layer} is right on "
                f"{scores.mean():.0%} of {len(scores)} held-out facts."
            )
            record.check(at_least(VALID, scores.mean(), limits.probe_valid, detail, probe))


def _clear_side(estimates: Sequence[Estimate]) -> int:
    sides = {estimate.side_of(0) for estimate in estimates}
    return sides.pop() if len(sides) == 1 else 0


def _row(verdict: str, text: str, reasons: Sequence[str], checks: Sequence[Row]) -> Row:
    return {"verdict": verdict, "text": text, "reasons": list(reasons), "checks_not_run": names_not_run(checks)}
