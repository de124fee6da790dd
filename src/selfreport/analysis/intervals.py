"""Means with 95% intervals that respect clusters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats
from scipy.special import stdtr, stdtrit

RESAMPLES = 2000
# The fewest clusters whose range is a 95% interval, and that pass a two-sided sign test by lying on one side of a line.
_ENOUGH_CLUSTERS = 6
UNBOUNDED, SHARE = (-np.inf, np.inf), (0, 1)
# With a whole one, the interval of a proportion would be Clopper and Pearson's, which is wider than it need be.
_UNSEEN_CLUSTERS = 0.6
# A smaller spread is only rounding, and would give an interval of no width.
NO_SPREAD = 1e-12
UNBOUNDED_INTERVAL = "no interval: its ends are not finite numbers"
# With fewer draws of a control, not even the first place is reached by chance as rarely as one time in twenty.
FEWEST_DRAWS, RANK_LEVEL = 19, 0.05


@dataclass(frozen=True)
class Estimate:
    """A number with its 95% interval."""

    value: float | None
    low: float | None = None
    """With `high`, the ends of the interval."""
    high: float | None = None
    n: int = 0
    """The number of independent units: clusters, not rows."""
    reason: str | None = None
    """Why the value or the interval is missing."""
    p: float | None = None
    """Two-sided against zero for a t interval, and one-sided for a rank. Others have none."""

    @classmethod
    def of_finding(cls, row: Mapping[str, Any]) -> "Estimate":
        """From a run's summary, or from its table of findings, where what is missing is NaN."""
        parts: dict[str, Any] = {field.name: row[field.name] for field in fields(cls) if pd.notna(row.get(field.name))}
        return cls(parts.pop("value", None), **parts)

    def side_of(self, line: float) -> int:
        """1 if it lies clearly above the line, -1 if clearly below, else 0.

        With enough clusters, a missing interval is taken to mean that they all agree. That holds for a mean, but not
        for a difference with a group of one, or a jackknife that rests on one cluster.
        """
        if self.low is not None and self.high is not None:
            return int(self.low > line) - int(self.high < line)
        all_agree = self.n >= _ENOUGH_CLUSTERS and self.reason != UNBOUNDED_INTERVAL
        if self.value is not None and all_agree and abs(self.value - line) > NO_SPREAD:
            return int(np.sign(self.value - line))
        return 0

    def in_words(self, sign: str = "+") -> str:
        """The value and its interval, as in "+0.12 (+0.05 to +0.19)"."""
        if self.value is None:
            return "not measured"
        if self.low is None or self.high is None:
            return rounded(self.value, sign)
        return f"{rounded(self.value, sign)} ({rounded(self.low, sign)} to {rounded(self.high, sign)})"

    @property
    def reach(self) -> float:
        return 0.0 if self.low is None or self.high is None else (self.high - self.low) / 2

    @property
    def stands_out(self) -> bool:
        # Of a rank. First place alone also comes by chance, so it must lie beyond the spread of the others too.
        return (self.p or 1) <= RANK_LEVEL and self.side_of(0) != 0

    def rank_in_words(self) -> str:
        return f"{(self.p or 1) * (self.n + 1):.0f} of {self.n + 1}"

    def within(self, margin: float) -> bool:
        """Whether it is clearly smaller than the margin, either way."""
        return self.side_of(margin) < 0 < self.side_of(-margin)


def rounded(number: float, sign: str = "", digits: int = 2) -> str:
    """What rounds to zero has no sign, so that an interval which reaches past zero never seems to stop short of it."""
    text = f"{number:{sign}.{digits}f}"
    return text if float(text) else text.lstrip("+-")


def clear_side(estimates: Iterable[Estimate]) -> int:
    """1 if all lie clearly above zero, -1 if all lie clearly below, else 0."""
    sides = {estimate.side_of(0) for estimate in estimates}
    return sides.pop() if len(sides) == 1 else 0


def _cluster_totals(values: ArrayLike, clusters: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    numbers = np.asarray(values, dtype=float)
    present = ~np.isnan(numbers)
    _, index = np.unique(np.asarray(clusters)[present], return_inverse=True)
    return np.bincount(index, numbers[present]), np.bincount(index)


def t_mean(values: ArrayLike, clusters: ArrayLike, bounds: tuple[float, float] = UNBOUNDED) -> Estimate:
    """The mean over rows, with a t interval over clusters, cut to `bounds`. Rows without a value are left out."""
    sums, counts = _cluster_totals(values, clusters)
    n = len(counts)
    if n == 0:
        return Estimate(None, reason="no rows")
    mean = float(sums.sum() / counts.sum())
    if n == 1:
        return Estimate(mean, n=n, reason="no interval from one cluster")
    if np.ptp(sums / counts) < NO_SPREAD:
        return Estimate(mean, n=n, reason="no interval: every cluster has the same value")
    error = np.sqrt(n / (n - 1) * np.square(sums - mean * counts).sum()) / counts.sum()
    reach, p = _t_reach(error, n), 2 * stdtr(n - 1, -abs(mean / error))
    return Estimate(mean, float(max(mean - reach, bounds[0])), float(min(mean + reach, bounds[1])), n, p=float(p))


def smallest_effect(n: int, spread: float) -> float:
    """The mean that a t interval over `n` clusters shows four times in five."""
    return float((stdtrit(n - 1, 0.975) + stdtrit(n - 1, 0.8)) * spread / np.sqrt(n))


def _t_reach(error: float, n: int) -> float:
    # A run makes thousands of intervals, and scipy.stats would spend most of that time checking its arguments.
    return float(stdtrit(n - 1, 0.975) * error)


def cluster_mean(
    values: ArrayLike, clusters: ArrayLike, seed: int = 0, bounds: tuple[float, float] = SHARE
) -> Estimate:
    """The mean over rows, with a bootstrap over clusters.

    Unless it is a share, the t interval stands below six clusters, where no percentile is wide enough.
    """
    estimate = t_mean(values, clusters, bounds)
    n = estimate.n
    if estimate.low is None or (n < _ENOUGH_CLUSTERS and bounds != SHARE):
        return estimate
    sums, counts = _cluster_totals(values, clusters)
    if bounds == SHARE:
        return Estimate(estimate.value, *share_interval(sums, counts, seed), n)
    draws = np.random.default_rng(seed).integers(n, size=(RESAMPLES, n))
    tail = _widened_tail(n)
    low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [tail, 1 - tail])
    return Estimate(estimate.value, float(low), float(high), n)


def share_interval(sums: np.ndarray, counts: np.ndarray, seed: int) -> tuple[float, float]:
    """A Bayesian bootstrap in which each limit allows for a cluster at its end of the scale (after Gaffke 2005).

    Near 0 or 1 a mean rests on a few exceptions, and a sample that has none of them cannot resample one.
    """
    weights, unseen = _exponential_draws(len(counts), seed)
    total, size = weights @ sums, weights @ counts + (extra := unseen * counts.mean())
    return float(np.quantile(total / size, 0.025)), float(min(1, np.quantile((total + extra) / size, 0.975)))


@lru_cache(maxsize=32)
def _exponential_draws(clusters: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    return random.exponential(size=(RESAMPLES, clusters)), random.gamma(_UNSEEN_CLUSTERS, size=RESAMPLES)


def rank_among(own: float, others: ArrayLike, side: Literal["above", "either"]) -> Estimate:
    """How far an effect lies from the mean of its controls' effects, with the spread of a single control.

    `p` is its rank, counting itself and losing every tie. On "either" side, effects are ranked by their size, so one
    that is smaller than its controls never stands out.
    """
    effects = np.asarray(others, dtype=float)
    value, n = float(own - effects.mean()), len(effects)
    outranked = np.abs(effects) < abs(own) if side == "either" else effects < own
    p = (1 + int((~outranked).sum())) / (n + 1)
    if np.ptp(effects) < NO_SPREAD:
        return Estimate(value, n=n, reason="no interval: every direction has the same effect", p=p)
    reach = _t_reach(effects.std(ddof=1) * np.sqrt(1 + 1 / n), n)
    return Estimate(value, value - reach, value + reach, n, p=p)


def percentile_interval(values: np.ndarray, n: int, bounds: tuple[float, float]) -> Estimate:
    """`values[0]` is a statistic of `n` clusters, and the rest are its bootstrap copies.

    A copy that is undefined counts against each end.
    """
    value, copies = float(values[0]), values[1:]
    if n < _ENOUGH_CLUSTERS or not np.isfinite(value):
        return Estimate(value, n=n, reason=f"no interval from fewer than {_ENOUGH_CLUSTERS} clusters")
    tail = _widened_tail(n)
    low = np.quantile(np.where(np.isnan(copies), -np.inf, copies), tail, method="lower")
    high = np.quantile(np.where(np.isnan(copies), np.inf, copies), 1 - tail, method="higher")
    low, high = max(bounds[0], min(low, value)), min(bounds[1], max(high, value))
    if not np.isfinite(high - low):
        return Estimate(value, n=n, reason=UNBOUNDED_INTERVAL)
    if high - low < NO_SPREAD:
        return Estimate(value, n=n, reason="no interval: every resample has the same value")
    return Estimate(value, float(low), float(high), n)


def _widened_tail(n: int) -> float:
    """As in Hesterberg (2015), since plain percentiles are too narrow with few clusters."""
    return float(stats.norm.cdf(np.sqrt(n / (n - 1)) * stats.t.ppf(0.025, n - 1)))


def unpaired_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """The difference of two means over different items, with Welch's interval."""
    value, n = float(first.mean() - second.mean()), len(first) + len(second)
    if min(len(first), len(second)) < 2 or max(np.ptp(first), np.ptp(second)) < NO_SPREAD:
        return Estimate(value, n=n, reason="no interval: too few items, or no variance")
    low, high = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    return Estimate(value, float(low), float(high), n)


def from_resamples(values: np.ndarray, n: int) -> Estimate:
    """`values[0]` is the estimate and the rest are its bootstrap copies, whose spread gives a t interval."""
    value, error = float(values[0]), values[1:].std(ddof=1)
    if n < 2 or error < 1e-9:
        return Estimate(value, n=n, reason="no interval: too few items, or no variance")
    return Estimate(value, value - _t_reach(error, n), value + _t_reach(error, n), n)
