"""Means with 95% intervals that respect clusters."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

RESAMPLES = 2000
# The fewest clusters whose range is a 95% interval, and that pass a two-sided sign test by lying on one side of a line.
_ENOUGH_CLUSTERS = 6
UNBOUNDED = (-np.inf, np.inf)


@dataclass(frozen=True)
class Estimate:
    value: float | None
    low: float | None = None
    high: float | None = None
    n: int = 0
    """The number of independent units: clusters, not rows."""
    reason: str | None = None
    """Why the value or the interval is missing."""

    def side_of(self, line: float) -> int:
        """1 if it lies clearly above the line, -1 if clearly below, else 0."""
        if self.low is not None and self.high is not None:
            return int(self.low > line) - int(self.high < line)
        if self.value is not None and self.n >= _ENOUGH_CLUSTERS:  # no interval because all clusters agree
            return int(np.sign(self.value - line))
        return 0


def cluster_mean(
    values: ArrayLike, clusters: ArrayLike, seed: int = 0, bounds: tuple[float, float] = (0, 1)
) -> Estimate:
    """The mean over rows, with a bootstrap over clusters. Rows without a value are left out.

    The percentiles are widened as in Hesterberg (2015), since plain ones are too narrow with few clusters. Below six
    clusters no percentile is wide enough, and a t interval is used, cut to the `bounds` of the quantity.
    """
    numbers = np.asarray(values, dtype=float)
    present = ~np.isnan(numbers)
    if not present.any():
        return Estimate(None, reason="no rows")
    _, index = np.unique(np.asarray(clusters)[present], return_inverse=True)
    sums, counts = np.bincount(index, numbers[present]), np.bincount(index)
    mean, n = float(sums.sum() / counts.sum()), len(counts)
    if n == 1:
        return Estimate(mean, n=n, reason="no interval from one cluster")
    if np.ptp(sums / counts) < 1e-12:
        return Estimate(mean, n=n, reason="no interval: every cluster has the same value")
    if n < _ENOUGH_CLUSTERS:
        error = np.sqrt(n / (n - 1) * np.square(sums - mean * counts).sum()) / counts.sum()
        low, high = np.clip(stats.t.interval(0.95, n - 1, mean, error), *bounds)
        return Estimate(mean, float(low), float(high), n)
    draws = np.random.default_rng(seed).integers(n, size=(RESAMPLES, n))
    tail = stats.norm.cdf(np.sqrt(n / (n - 1)) * stats.t.ppf(0.025, n - 1))
    low, high = np.quantile(sums[draws].sum(axis=1) / counts[draws].sum(axis=1), [tail, 1 - tail])
    return Estimate(mean, float(low), float(high), n)
