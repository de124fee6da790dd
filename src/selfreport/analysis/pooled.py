"""Effects pooled over models, and the correction for testing many."""

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from selfreport.analysis.intervals import NO_SPREAD, Estimate


def pooled_effect(scores: pd.DataFrame) -> Estimate:
    """Least squares with model and item fixed effects, and errors clustered on model × item.

    `scores` has model, item, value and treated, with one treated and one untreated row in each cluster.
    """
    clusters = scores.groupby(["model", "item"]).ngroup().to_numpy()
    count = len(np.unique(clusters))
    effects = pd.get_dummies(scores[["model", "item"]].astype(str), drop_first=True)
    design = np.column_stack([scores["treated"], np.ones(len(scores)), effects]).astype(float)
    changes = (scores["value"] * np.where(scores["treated"], 1, -1)).groupby(clusters).sum()
    if count < 2 or np.ptp(changes) < NO_SPREAD:
        return Estimate(float(changes.mean()), n=count, reason="no interval: one cluster, or all with the same change")
    fitted = OLS(scores["value"].to_numpy(), design).fit(cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True)
    low, high = fitted.conf_int()[0]
    return Estimate(float(fitted.params[0]), float(low), float(high), count, p=float(fitted.pvalues[0]))


def holm(p_values: list[float | None]) -> list[float | None]:
    """Holm's adjusted p-values. A missing one stays missing."""
    # statsmodels' version runs the garbage collector on every call, which took most of a finished run's time.
    ascending = sorted(p for p in p_values if p is not None)
    stepped = np.maximum.accumulate(np.multiply(ascending, range(len(ascending), 0, -1))).clip(max=1)
    adjusted = dict(zip(ascending, stepped.tolist(), strict=True))
    return [None if p is None else adjusted[p] for p in p_values]
