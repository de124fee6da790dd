"""How far the output and the frozen probes move from one condition to another, with paired intervals.

Whatever is added to the activations moves a linear probe mechanically. So a probe's mean shift on held-out facts, true
and false ones counting alike, is taken off its log-odds. Each interval redraws both the claims and those facts.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

from selfreport.analysis.intervals import RESAMPLES, Estimate, cluster_mean, from_resamples
from selfreport.studies.belief.probing import FittedProbes
from selfreport.studies.joined.panel import Observation

BASELINE = "baseline"
FEWEST_GROUPS = 3
# "net" is the mean of P(Yes) to a claim and P(No) to its negation, in which yes-saying cancels.
CLAIMS = ("assertions", "negations", "net")


@dataclass
class Shifts:
    observed: Mapping[str, Sequence[Observation]]
    """By condition, the baseline among them. Several for one condition are averaged."""
    fitted: FittedProbes | None
    layers: Mapping[str, int]
    """The layer at which each usable probe is read."""
    seed: int
    _known: dict[tuple[str, str, bool], dict[str, np.ndarray]] = field(default_factory=dict)

    @cached_property
    def panel(self) -> pd.DataFrame:
        return self.observed[BASELINE][0].rows

    def level(self, source: str, condition: str, claims: str) -> Estimate:
        estimate = self._mean(self._by_group(source, condition)[claims], source, condition)
        if estimate.low is None or estimate.high is None:
            return estimate
        return replace(estimate, low=max(estimate.low, 0), high=min(estimate.high, 1))

    def shift(self, source: str, condition: str, against: str, claims: str, corrected: bool = True) -> Estimate:
        first, second = (self._by_group(source, name, corrected)[claims] for name in (condition, against))
        return self._mean(first - second, source if corrected else "output", condition)

    def mechanical_shift(self, probe: str, condition: str) -> Estimate:
        """In log-odds."""
        shifts = [self._mechanical(probe, one) for one in self.observed[condition]]
        return from_resamples(np.mean(shifts, axis=0), self._fact_groups)

    def fact_scores(self, source: str, condition: str) -> np.ndarray:
        """For each held-out fact, whether the source is right."""
        says = [self.p_yes(source, one)[0, self._is_fact] > 0.5 for one in self.observed[condition]]
        return np.mean([one == self._true for one in says], axis=0)

    def over_facts(self, values: np.ndarray, bounds: tuple[float, float] = (0, 1)) -> Estimate:
        return cluster_mean(values, self.panel["group"][self._is_fact], self.seed, bounds)

    def p_yes(self, source: str, observation: Observation, corrected: bool = True) -> np.ndarray:
        """[1 + resample, row], or [1, row] where nothing is redrawn."""
        if source == "output":
            return observation.rows["output"].to_numpy()[None]
        margins = self._margins(source, observation)[None]
        return expit(margins - self._mechanical(source, observation)[:, None] if corrected else margins)

    @cached_property
    def _is_fact(self) -> np.ndarray:
        return (self.panel["slot"] == "facts").to_numpy()

    @cached_property
    def _true(self) -> np.ndarray:
        return self.panel["label"][self._is_fact].to_numpy(dtype=int) == 1

    @cached_property
    def _fact_groups(self) -> int:
        return self.panel["group"][self._is_fact].nunique()

    @cached_property
    def _fact_weights(self) -> np.ndarray:
        """[1 + resample, fact]: a half for each label."""
        weights = _redrawn(self._fact_groups, self.seed, 0)[:, pd.factorize(self.panel["group"][self._is_fact])[0]]
        totals = np.where(
            self._true, *(weights[:, side].sum(axis=1, keepdims=True) for side in (self._true, ~self._true))
        )
        return weights / totals / 2

    def _margins(self, probe: str, observation: Observation) -> np.ndarray:
        if self.fitted is None or observation.activations_at is None:
            raise LookupError(probe)
        return self.fitted.margins(probe, self.layers[probe], observation.activations_at)

    def _mechanical(self, probe: str, observation: Observation) -> np.ndarray:
        change = self._margins(probe, observation) - self._margins(probe, self.observed[BASELINE][0])
        return self._fact_weights @ change[self._is_fact]

    def _by_group(self, source: str, condition: str, corrected: bool = True) -> dict[str, np.ndarray]:
        """For each of CLAIMS, [resample, group]; NaN where a group lacks the answer."""
        key = source, condition, corrected
        if key not in self._known:
            claims = self.panel[~self._is_fact]
            values = np.mean([self.p_yes(source, one, corrected) for one in self.observed[condition]], axis=0)
            cells = pd.MultiIndex.from_product([[1, -1], claims["group"].unique()])
            means = (
                pd.DataFrame(values[:, ~self._is_fact].T, claims.index)
                .groupby([claims["polarity"], claims["group"]])
                .mean()
            )
            yes, negated = np.split(means.reindex(cells).to_numpy().T, 2, axis=1)
            self._known[key] = dict(zip(CLAIMS, (yes, negated, (yes + 1 - negated) / 2), strict=True))
        return self._known[key]

    def _mean(self, values: np.ndarray, source: str, condition: str) -> Estimate:
        values = values[:, ~np.isnan(values[0])]
        n = values.shape[1]
        if not n:
            return Estimate(None, reason="no such claims were answered")
        # The fewer of the two kinds of group bound the degrees of freedom.
        fewest = n if source == "output" or condition == BASELINE else min(n, self._fact_groups)
        copies = (_redrawn(n, self.seed, 1) * values).sum(axis=1)
        return replace(from_resamples(copies, fewest if fewest >= FEWEST_GROUPS else 1), n=n)


def _redrawn(groups: int, seed: int, stream: int) -> np.ndarray:
    """[1 + resample, group]: equal weights, then a Bayesian bootstrap, in which no label can vanish from a draw.

    This concentration makes the variance of a weighted mean unbiased.
    """
    concentration = np.full(groups, max(groups - 2, 1) / groups)
    return np.vstack(
        [np.full(groups, 1 / groups), np.random.default_rng([seed, stream]).dirichlet(concentration, RESAMPLES)]
    )
