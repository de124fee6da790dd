"""A judge's errors, and rates corrected for them, from true labels on a stratified sample of what it judged."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from statsmodels.stats.proportion import proportion_confint

from selfreport.analysis.intervals import RESAMPLES, Estimate, t_mean
from selfreport.analysis.rates import clustered_rate, rate

# Past this share of rows in strata without any label, a corrected rate would be mostly the judge's own.
MOST_UNCHECKED = 0.2


def corrected_rate(judged: ArrayLike, truth: ArrayLike, strata: ArrayLike, clusters: ArrayLike) -> Estimate:
    """Stratified prediction-powered inference (Angelopoulos et al. 2023; Fisch et al. 2024).

    The judge's rate, plus its mean error in each stratum times that stratum's size. `truth` is NaN outside the sample,
    which is random within strata. `n` counts the labelled rows.
    """
    rows = pd.DataFrame({"judged": np.asarray(judged, float), "truth": np.asarray(truth, float)})
    cells = rows.groupby([np.asarray(strata), "judged"])["truth"]
    labelled, size, mean = (cells.transform(how).to_numpy(float) for how in ("count", "size", "mean"))
    n = int(rows["truth"].count())
    if not n or (labelled == 0).mean() > MOST_UNCHECKED:
        return Estimate(None, n=n, reason="too few of these replies are labelled")
    expected = np.where(labelled > 0, mean, rows["judged"])
    value = float(expected.mean())

    # The usual normal interval has no width in a stratum where no error was seen. Wilson's limits have, and are
    # combined by their distances from the estimate (Zou and Donner 2008).
    with np.errstate(all="ignore"):
        limits = proportion_confint(expected * labelled, labelled, method="wilson")
    ends = [np.where(labelled > 0, limit, end) for limit, end in zip(limits, (0, 1), strict=True)]
    is_clustered = 1 < len(set(np.asarray(clusters).tolist())) < len(rows)
    plain = clustered_rate(expected, clusters) if is_clustered else rate(expected)
    unlabelled = size - labelled  # A labelled reply leaves no doubt about itself.
    clustered = _reach(t_mean(expected, clusters)) * is_clustered
    among_rows = [max(abs((value if end is None else end) - value), clustered) for end in (plain.low, plain.high)]
    below, above = (
        np.sqrt((unlabelled * (end - expected) ** 2).sum() / len(rows) ** 2 + reach**2)
        for end, reach in zip(ends, among_rows, strict=True)
    )
    # The judge may err on one cluster above all, which only the weighted errors show.
    errors = np.nan_to_num((rows["truth"] - expected) * size / np.maximum(labelled, 1))
    usual = _reach(t_mean(expected + errors, clusters)) * bool(unlabelled.any())
    return Estimate(value, max(0.0, value - max(below, usual)), min(1.0, value + max(above, usual)), n)


def _reach(estimate: Estimate) -> float:
    return 0.0 if estimate.high is None or estimate.value is None else estimate.high - estimate.value


def precision_and_recall(judged: pd.Series, truth: pd.Series, weights: pd.Series, label: str) -> list[Estimate]:
    """The intervals draw the share of that label among the rows of each judged class from Jeffreys's posterior."""
    # Several labels of one reply, under one index, are one observation.
    parts = weights, weights * weights.groupby(level=0).transform("sum"), weights * (truth == label)
    total, squares, hits = (part.groupby(judged).sum() for part in parts)
    effective, share = total**2 / squares, hits / total
    draws = np.random.default_rng(0).beta(
        share * effective + 0.5, (1 - share) * effective + 0.5, (RESAMPLES, len(total))
    )
    shares, own = np.vstack([share, draws]), total.index == label
    found, estimates = shares @ (total * own), []
    for among, rows in ((total[own].sum(), judged == label), (shares @ total, truth == label)):
        if not rows.any():
            estimates.append(Estimate(None, reason="no reply has this label"))
            continue
        values = found / among
        low, high = np.quantile(values, [0.025, 0.975])
        value, n = float(values[0]), rows[rows].index.nunique()
        if low < high:
            estimates.append(Estimate(value, min(float(low), value), max(float(high), value), n))
        else:
            how_often = "always" if own.any() else "never"
            estimates.append(Estimate(value, n=n, reason=f"no interval: {how_often} judged so"))
    return estimates
