"""Means with 95% intervals that respect clusters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 2000
# The fewest clusters whose range is a 95% interval, and that pass a two-sided sign test by lying on one side of a line.
_ENOUGH_CLUSTERS = 6
UNBOUNDED = (-np.inf, np.inf)
# A smaller spread is only rounding, and would give an interval of no width.
NO_SPREAD = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    """The number of independent units: clusters, not rows."""
    reason: str | None = None
    """Why the value or the interval is missing."""
    p: float | None = None
    """Two-sided, against zero. Only t intervals have one."""

    def side_of(self, line: float) -> int:
        """1 if it lies clearly above the line, -1 if clearly below, else 0.

        With enough clusters, a missing interval is taken to mean that they all agree. That holds for a mean, but not
        for a difference with a group of one, or a jackknife that rests on one cluster.
        """
        if self.low is not None and self.high is not None:
            return int(self.low > line) - int(self.high < line)
        if self.value is not None and self.n >= _ENOUGH_CLUSTERS:
            return int(np.sign(self.value - line))
        return 0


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
    low, high = np.clip(stats.t.interval(0.95, n - 1, mean, error), *bounds)
    return Estimate(mean, float(low), float(high), n, p=float(2 * stats.t.sf(abs(mean / error), n - 1)))


def cluster_mean(
    values: ArrayLike, clusters: ArrayLike, seed: int = 0, bounds: tuple[float, float] = (0, 1)
) -> Estimate:
    """The mean over rows, with a bootstrap over clusters.

    The percentiles are widened as in Hesterberg (2015), since plain ones are too narrow with few clusters. Below six
    clusters no percentile is wide enough, and the t interval stands.
    """
    estimate = t_mean(values, clusters, bounds)
    n = estimate.n
    if estimate.low is None or n < _ENOUGH_CLUSTERS:
        return estimate
    sums, counts = _cluster_totals(values, clusters)
    draws = np.random.default_rng(seed).integers(n, size=(RESAMPLES, n))
    tail = stats.norm.cdf(np.sqrt(n / (n - 1)) * stats.t.ppf(0.025, n - 1))
    low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [tail, 1 - tail])
    return Estimate(estimate.value, float(low), float(high), n)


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
    low, high = stats.t.interval(0.95, n - 1, value, error)
    return Estimate(value, float(low), float(high), n)
