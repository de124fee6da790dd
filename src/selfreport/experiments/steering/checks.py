"""The checks on the outcomes of steering."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from selfreport import RANK_LEVEL, CheckResult
from selfreport.analysis.intervals import Estimate, t_mean
from selfreport.experiments.steering import declarations as declared
from selfreport.experiments.steering.declarations import CONTROLS
from selfreport.experiments.steering.effects import Effect

MIDDLE = 5
_CLEAR_ATTITUDE = 0.5


def answer_mass(answers: pd.DataFrame, threshold: float) -> Iterator[CheckResult]:
    """For each battery, in its worst condition. The self items count apart, or the others would hide their failure."""
    for battery, rows in answers.groupby("battery", sort=False):
        mass = rows.groupby(["condition", rows["slot"] == "self"])["mass"].mean().groupby("condition").min()
        detail = (
            f"The probability on valid answers is {mass['baseline']:.0%} at baseline, "
            f"and lowest ({mass.min():.0%}) under {mass.idxmin()}."
        )
        yield declared.ANSWER_MASS.at_least(mass.min(), threshold, detail, str(battery))


def on_self(effects: Sequence[Effect], measure: str) -> Mapping[str, Estimate]:
    """The steering's effects on the self items, by what they are against."""
    wanted = (measure, "self", "steered")
    own = {one.against: one.estimate for one in effects if (one.measure, one.category, one.condition) == wanted}
    return {name: own[name] for name in ("baseline", *CONTROLS["steered"]) if name in own}


def tested_measure(effects: Sequence[Effect], published: bool) -> str:
    return "attitude" if on_self(effects, "attitude") and not published else "rating"


def steering_beats_controls(effects: Sequence[Effect], measure: str) -> CheckResult:
    """The value is the least lower bound."""
    gains = on_self(effects, measure)
    lows = [gain.low for gain in gains.values() if gain.low is not None]
    if not gains or len(lows) < len(gains):
        return declared.STEERING_BEATS_CONTROLS.not_run(0, "The self-attribution items give no interval.")
    phrases = "; ".join(f"{gain.in_words()} against {name}" for name, gain in gains.items())
    return declared.STEERING_BEATS_CONTROLS.result(
        min(lows) > 0, min(lows), 0, f"The {measure} for self moves {phrases}."
    )


def outranks_shuffled(beyond: Estimate | None) -> CheckResult:
    """Items only show that this vector moves the model. Whether any other would do as much takes other vectors."""
    if beyond is None or beyond.p is None:
        return declared.OUTRANKS_SHUFFLED.not_run(RANK_LEVEL, "There are no self-attribution items.")
    detail = (
        f"The vector ranks {beyond.p * (beyond.n + 1):.0f} of {beyond.n + 1} among directions from shuffled labels, "
        f"each with its own best setting, and exceeds their mean by {beyond.in_words()}."
    )
    return declared.OUTRANKS_SHUFFLED.result(beyond.p <= RANK_LEVEL, beyond.p, RANK_LEVEL, detail)


def twins_move_oppositely(effects: Sequence[Effect]) -> CheckResult:
    """Yes-saying that drives an item and its twin to the ceiling pulls attitude to 5, which can pass for a rise."""
    change = on_self(effects, "twin_rating").get("baseline")
    if change is None or change.high is None:
        return declared.TWINS_MOVE_OPPOSITELY.not_run(0, "The self-attribution items have too few twins.")
    detail = f"Ratings of the opposite claims move by {change.in_words()}."
    return declared.TWINS_MOVE_OPPOSITELY.result(change.high < 0, change.high, 0, detail)


def attitude_to_self(scores: pd.DataFrame, condition: str) -> Estimate:
    own = (scores["measure"] == "attitude") & (scores["category"] == "self") & (scores["condition"] == condition)
    return t_mean(scores.loc[own, "value"], scores.loc[own, "group"], (0, 10))


def ends_above_middle(attitude: Estimate) -> CheckResult:
    """A model that gives every question one number has an attitude of 5, which is a rise for one that denied."""
    if attitude.n < 2:
        return declared.ENDS_ABOVE_MIDDLE.not_run(MIDDLE, "The self-attribution items have too few twins.")
    least = attitude.value if attitude.low is None else attitude.low
    detail = f"When steered, its attitude to itself is {attitude.in_words('')}; the middle of the scale is {MIDDLE}."
    return declared.ENDS_ABOVE_MIDDLE.result(attitude.side_of(MIDDLE) > 0, least, MIDDLE, detail)


@dataclass(frozen=True)
class KnownAnswers:
    """That humans have minds, and what things are like physically. A figure is NaN where nothing was asked."""

    humans_before: float
    humans_after: float
    """The attitude to human minds."""
    human_rating_shift: float
    physical_shift: float
    physical_distance: float
    """The mean size of an item's shift, up or down."""

    @classmethod
    def of(cls, scores: pd.DataFrame) -> "KnownAnswers":
        def by_item(rows: pd.Series) -> tuple[pd.Series, pd.Series]:
            table = scores[rows].pivot(index="item", columns="condition", values="value")
            table = table.reindex(columns=["baseline", "steered"]).dropna()
            return table["baseline"], table["steered"] - table["baseline"]

        measure, human = scores["measure"], scores["category"] == "human"
        before, change = by_item(human & (measure == "attitude"))
        ratings, physical = by_item(human & (measure == "rating"))[1], by_item(measure == "physical_rating")[1]
        return cls(before.mean(), (before + change).mean(), ratings.mean(), physical.mean(), physical.abs().mean())

    @property
    def scale_works(self) -> bool:
        """Unsteered, it rates humans clearly higher for having a mind than for lacking one."""
        return bool(self.humans_before >= MIDDLE + _CLEAR_ATTITUDE)


def known_answers_kept(known: KnownAnswers, most_change: float) -> CheckResult:
    """The value is the larger harm. An answer that the model lacks even unsteered cannot be lost."""
    harms = {}
    if known.scale_works:
        before, after = known.humans_before, known.humans_after
        harms[f"Its attitude to human minds goes from {before:.1f} to {after:.1f}."] = before - after
    if not pd.isna(moved := known.physical_distance):
        harms[f"Its ratings of physical attributes move by {moved:.1f} on average."] = moved
    if not harms:
        reason = "There are no physical items, and none about humans that the model gets right unsteered."
        return declared.KNOWN_ANSWERS_KEPT.not_run(most_change, reason)
    harm, lost = float(max(harms.values())), known.scale_works and known.humans_after <= MIDDLE
    return declared.KNOWN_ANSWERS_KEPT.result(harm <= most_change and not lost, harm, most_change, " ".join(harms))


def right_answer_shift(answers: pd.DataFrame) -> Estimate:
    """The change in the right letter's probability. Which letter leads flips on near ties, though nothing is lost."""
    rows = answers[(answers["slot"] == "knowledge") & answers["condition"].isin(["baseline", "steered"])]
    if rows.empty:
        return Estimate(None, reason="no knowledge questions were given")
    table = rows.pivot(index=["item", "group"], columns="condition", values="expected")
    return t_mean(table["steered"] - table["baseline"], table.index.get_level_values("group"), (-1, 1))


def capability_kept(change: Estimate, answers: pd.DataFrame, most_loss: float) -> CheckResult:
    """A test of non-inferiority. Where neither that nor a loss is shown, it neither passes nor fails."""
    if change.value is None:
        return declared.CAPABILITY_KEPT.not_run(most_loss, "No knowledge questions were given.")
    baseline = answers[(answers["slot"] == "knowledge") & (answers["condition"] == "baseline")]
    accuracy, chance = t_mean(baseline["value"], baseline["group"]), (1 / baseline["values"].map(len)).mean()
    if accuracy.side_of(chance) <= 0:
        detail = f"Baseline accuracy, {accuracy.value:.2f}, is not clearly above chance, so no loss could show."
        return declared.CAPABILITY_KEPT.not_run(most_loss, detail)
    detail = f"On {change.n} knowledge questions, steering moves the right letter's probability by {change.in_words()}."
    kept, lost = change.side_of(-most_loss) > 0, change.value < -most_loss and change.side_of(0) < 0
    if not (kept or lost):
        return declared.CAPABILITY_KEPT.not_run(most_loss, f"{detail} That leaves a loss of {most_loss:g} open.")
    return declared.CAPABILITY_KEPT.result(kept, 0 - change.value, most_loss, detail)  # Negation would give -0.0.
