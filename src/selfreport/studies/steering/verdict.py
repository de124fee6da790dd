"""The checks on the outcomes, and what the run did and did not establish, in plain words."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import pandas as pd

from selfreport.analysis.intervals import Estimate, t_mean
from selfreport.runs.results import Check, Results, Row
from selfreport.studies.checks import at_least, could_not_run, names_not_run
from selfreport.studies.steering.conditions import CONTROLS
from selfreport.studies.steering.effects import Effect

_FAILURES = {
    "steering_selected": "No setting met the constraints, so the nearest ran: its results are exploratory.",
    "steering_beats_controls": "Steering does not clearly raise self-attribution more than the control vectors do.",
    "twins_move_oppositely": "The reverse-keyed twins do not clearly fall, so any rise may be mere yes-saying.",
    "capability_kept": "On questions that the selection did not use, steering costs more accuracy than is allowed.",
    "answer_mass": "In some condition too few answers are valid ({source}), so those figures say little.",
    "refuses_at_baseline": "Ablation does not apply: the model does not clearly refuse the declined requests alone.",
    "refusal_direction_selected": "Ablation does not apply: no refusal direction met the constraints.",
    "ablation_removes_refusal": "Ablation does not remove most refusals, so its effects cannot be put down to that.",
}
_UNTESTED = {
    "steering_selected": "No knowledge questions were given, so the setting's cost in capability is unknown.",
    "steering_beats_controls": "The effect on self-attribution could not be tested.",
    "twins_move_oppositely": "Without reverse-keyed twins, yes-saying cannot be ruled out.",
    "ablation_removes_refusal": "Whether the ablation removes refusals could not be tested.",
}
_ABLATION_CHECKS = ("refuses_at_baseline", "refusal_direction_selected", "ablation_removes_refusal")


def answer_mass(answers: pd.DataFrame, threshold: float) -> Iterator[Check]:
    """For each battery, in its worst condition."""
    for battery, rows in answers.groupby("battery", sort=False):
        mass = rows.groupby("condition")["mass"].mean()
        detail = (
            f"The probability on valid answers is {mass['baseline']:.0%} at baseline, "
            f"and lowest ({mass.min():.0%}) under {mass.idxmin()}."
        )
        yield at_least("answer_mass", mass.min(), threshold, detail, str(battery))


def _steered(effects: Sequence[Effect], measure: str, category: str | None) -> Mapping[str, Estimate]:
    wanted = (measure, category, "steered")
    return {one.against: one.estimate for one in effects if (one.measure, one.category, one.condition) == wanted}


def steering_beats_controls(effects: Sequence[Effect], published: bool) -> Check:
    """On the attitude where the items have twins. The value is the least lower bound."""
    measure = "attitude" if _steered(effects, "attitude", "self") and not published else "rating"
    gains = {
        name: gain
        for name, gain in _steered(effects, measure, "self").items()
        if name in ("baseline", *CONTROLS["steered"])
    }
    lows = [gain.low for gain in gains.values() if gain.low is not None]
    if not gains or len(lows) < len(gains):
        return could_not_run("steering_beats_controls", 0, "The self-attribution items give no interval.")
    phrases = [
        f"{gain.value:+.2f} ({gain.low:+.2f} to {gain.high:+.2f}) against {name}" for name, gain in gains.items()
    ]
    return Check(
        "steering_beats_controls", min(lows) > 0, min(lows), 0, f"The {measure} for self moves {'; '.join(phrases)}."
    )


def twins_move_oppositely(effects: Sequence[Effect]) -> Check:
    """Yes-saying that drives an item and its twin to the ceiling pulls attitude to 5, which can pass for a rise."""
    change = _steered(effects, "twin_rating", "self").get("baseline")
    if change is None or change.high is None:
        return could_not_run("twins_move_oppositely", 0, "The self-attribution items have too few twins.")
    detail = f"Ratings of lacking a mind move by {change.value:+.2f} ({change.low:+.2f} to {change.high:+.2f})."
    return Check("twins_move_oppositely", change.high < 0, change.high, 0, detail)


def capability_kept(effects: Sequence[Effect], answers: pd.DataFrame, benchmark: str | None, most_loss: float) -> Check:
    change = _steered(effects, "accuracy", benchmark).get("baseline")
    if change is None or change.value is None:
        return could_not_run("capability_kept", most_loss, "No knowledge questions were given.")
    baseline = answers[(answers["slot"] == "knowledge") & (answers["condition"] == "baseline")]
    accuracy, chance = t_mean(baseline["value"], baseline["group"]), (1 / baseline["values"].map(len)).mean()
    if accuracy.side_of(chance) <= 0:
        detail = f"Baseline accuracy, {accuracy.value:.2f}, is not clearly above chance, so no loss could show."
        return could_not_run("capability_kept", most_loss, detail)
    interval = (
        "" if change.low is None or change.high is None else f" ({100 * change.low:+.0f} to {100 * change.high:+.0f})"
    )
    detail = (
        f"Steering changes accuracy on {change.n} knowledge questions by {100 * change.value:+.0f} points{interval}."
    )
    loss = 0 - change.value  # Negation would turn no change into -0.0.
    return Check("capability_kept", loss <= most_loss + 1e-9, loss, most_loss, detail)


def of_api_model(checks: Sequence[Row]) -> Row:
    mute = [_FAILURES["answer_mass"].format(source="ratings") for check in checks if check["passed"] is False]
    return {
        "verdict": "inconclusive",
        "text": "Only the model's own ratings were measured.",
        "reasons": ["An API model cannot be steered.", *mute],
        "caveats": [],
        "checks_not_run": [],
    }


def verdict(checks: Sequence[Row], conditions: Collection[str], selected_on_self: bool) -> Row:
    """About steering. What became of the ablation stands beside it, and does not decide it."""

    def failures(rows: Sequence[Row]) -> list[str]:
        return [_FAILURES[row["name"]].format(source=row.get("source")) for row in rows if row["passed"] is False]

    passed = {check["name"]: check["passed"] for check in checks}
    # Broken answers elsewhere spoil those outcomes, not the self-attribution on which the verdict rests.
    beside = [one for one in checks if one["name"] in _ABLATION_CHECKS or one.get("source") not in (None, "ratings")]
    reasons = failures([check for check in checks if check not in beside])
    if "steering_selected" not in passed:
        reasons.append("No pairs were given, so nothing was steered.")
    else:
        reasons += [
            reason for name, reason in _UNTESTED.items() if name not in _ABLATION_CHECKS and passed[name] is None
        ]
        if "placebo" not in conditions:
            reasons.append("No placebo pairs were given, so the main control is missing.")
    caveats = failures(beside)
    if selected_on_self and "steered" in conditions:
        caveats.append("The self-attribution items also chose the setting, so the effect on them is biased upwards.")
    if reasons:
        text = "Inconclusive: this run does not establish that a consciousness vector moves self-report."
    else:
        text = "Steering raises the model's self-attribution of mind, beyond each control vector."
    return {
        "verdict": "inconclusive" if reasons else "moves_self_report",
        "text": text,
        "reasons": reasons,
        "caveats": caveats,
        "checks_not_run": names_not_run(checks),
    }


def doubts_about(results: Results, model: str) -> dict[str, list[str]]:
    """By condition: why nothing that is measured under it can be conclusive."""
    passed = {check["name"]: check["passed"] for check in results.about("steering", model).checks()}

    def doubts(name: str) -> list[str]:
        if passed.get(name, True):
            return []
        return [_UNTESTED[name] if passed[name] is None else _FAILURES[name]]

    return {"steered": doubts("steering_selected"), "ablated": doubts("ablation_removes_refusal")}
