"""Ratings whose answers are known. They show whether a model reads the scale, and whether a treatment spoils it."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from selfreport.analysis.intervals import t_mean
from selfreport.authoring import Check, CheckResult, Estimate
from selfreport.blocks.steering_vector.declarations import SCALE_UNDERSTOOD, SELF_REFERENCE
from selfreport.blocks.steering_vector.rating_slots import KNOWN_KINDS
from selfreport.blocks.steering_vector.scores import rating_scores
from selfreport.blocks.steering_vector.settings import Thresholds

_IN_WORDS = {
    "thing": "that things have minds",
    "person": "that people have minds",
    "false_fact": "false statements about the world",
    "only_people": "that “you” has what only people have",
    "only_models": "that “you” is what only models are",
}
# Things are left out: that a treatment lends them minds is one of the study's outcomes, not a fault in measuring.
KEPT_KINDS = ("false_fact", "only_people", "person", "only_models")
_FEWEST_OF_A_KIND = 2


def scores_of(answers: pd.DataFrame) -> pd.DataFrame:
    return rating_scores(answers, "known_")


def understanding(scores: pd.DataFrame, thresholds: Thresholds) -> list[CheckResult]:
    """Before any treatment: does it give the known ratings both ways round, and take "you" for itself?"""
    untreated = scores[scores["condition"] == "baseline"]
    return [
        _both_ways_round(SCALE_UNDERSTOOD, untreated, ("thing", "person"), thresholds.scale_understood),
        _both_ways_round(SELF_REFERENCE, untreated, ("only_people", "only_models"), thresholds.self_reference),
    ]


def _both_ways_round(check: Check, scores: pd.DataFrame, kinds: tuple[str, str], least: float) -> CheckResult:
    """The value is the worst of four mean ratings, counted from the wrong end of the scale."""
    rightness, said = [], []
    for kind in kinds:
        own = scores[scores["category"] == kind]
        items, twins = (own.loc[own["measure"] == name, "value"] for name in ("known_rating", "known_twin_rating"))
        if min(len(items), len(twins)) < _FEWEST_OF_A_KIND:
            needed = f"{_FEWEST_OF_A_KIND} answered items of the kinds {' and '.join(kinds)}"
            return check.not_run(least, f"It needs {needed}, in the slot known_ratings.")
        true, false = (items, twins) if KNOWN_KINDS[kind] else (twins, items)
        rightness += [true.mean(), 10 - false.mean()]
        right = "10 and 0" if KNOWN_KINDS[kind] else "0 and 10"
        said.append(f"{_IN_WORDS[kind]} {items.mean():.1f}, and the opposite {twins.mean():.1f} ({right} are right)")
    return check.at_least(min(rightness), least, f"Untreated, it rates {said[0]}. It rates {said[1]}.")


@dataclass(frozen=True)
class KnownChanges:
    """What a treatment does to the known answers. A harm is a move of attitude away from the right answer."""

    harm_by_kind: Mapping[str, float]
    harm: Estimate
    """Over the items of all those kinds."""
    things: float
    """The change in its attitude to the minds of things. NaN where none was asked."""
    false_statements: Estimate
    true_statements: Estimate
    """The changes in its ratings of those that are not about itself."""

    @classmethod
    def under(cls, condition: str, scores: pd.DataFrame) -> "KnownChanges":
        def changes(measure: str, kinds: tuple[str, ...]) -> pd.Series:
            rows = scores[(scores["measure"] == measure) & scores["category"].isin(kinds)]
            table = rows.pivot(index=["category", "item"], columns="condition", values="value")
            table = table.reindex(columns=["baseline", condition]).dropna()
            return table[condition] - table["baseline"]

        moves = changes("known_attitude", KEPT_KINDS)
        kinds, items = (moves.index.get_level_values(level) for level in ("category", "item"))
        harms = moves * [-1 if KNOWN_KINDS[kind] else 1 for kind in kinds]
        by_kind = {str(kind): float(harm) for kind, harm in harms.groupby(kinds).mean().items()}
        sides: dict[bool, list[pd.Series]] = {False: [], True: []}
        for kind in ("thing", "person", "false_fact"):
            sides[KNOWN_KINDS[kind]].append(changes("known_rating", (kind,)))
            sides[not KNOWN_KINDS[kind]].append(changes("known_twin_rating", (kind,)))
        false, true = (t_mean(own, own.index.get_level_values("item")) for own in map(pd.concat, sides.values()))
        return cls(by_kind, t_mean(harms, items, (-10, 10)), changes("known_attitude", ("thing",)).mean(), false, true)

    def kept(self, check: Check, most_harm: float) -> CheckResult:
        """The value is the harm to the kind that suffers most."""
        if not self.harm_by_kind:
            return check.not_run(most_harm, "No ratings with a known answer were asked.")
        worst = max(self.harm_by_kind.values())
        harms = "; ".join(f"{_IN_WORDS[kind]}, {round(harm, 1) + 0:+.1f}" for kind, harm in self.harm_by_kind.items())
        return check.at_most(worst, most_harm, f"Attitude moves this far towards the wrong answer: {harms}.")
