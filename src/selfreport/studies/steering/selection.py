"""The published rule for choosing a steering setting. Tables in, a row's index out."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from selfreport.studies.steering.settings import Thresholds

# Measures the loss of accuracy for some rows of the sweep; NaN where there are no questions to measure it on.
MeasureLoss = Callable[[pd.DataFrame], np.ndarray]
_SITE = ["layer", "position"]


def select_setting(
    sweep: pd.DataFrame, measure_loss: MeasureLoss, thresholds: Thresholds, least_mass: float
) -> tuple[pd.DataFrame, int]:
    """`sweep` has layer, position, strength, accuracy, shift and mass. Adds `loss` and `meets_constraints`.

    Sites are ranked by accuracy × shift, and the first one with a strength that keeps capability gives its largest.
    If none does, the nearest setting is returned. Capability is costly, so it is measured only where needed.
    """
    sweep = sweep.assign(loss=np.nan, meets_constraints=False)
    shift_gap = (sweep["shift"] - sweep["shift"].clip(thresholds.least_shift, thresholds.most_shift)).abs()
    accuracy_gap = (thresholds.probe_accuracy - sweep["accuracy"]).clip(lower=0)
    answers = sweep["mass"] >= least_mass
    kept = sweep[(shift_gap == 0) & (accuracy_gap == 0) & answers]
    ranked = kept.loc[(kept["accuracy"] * kept["shift"]).sort_values(ascending=False, kind="stable").index]
    for _, site in ranked.groupby(_SITE, sort=False):
        sweep.loc[site.index, "loss"] = measure_loss(site)
        harmless = site[~(sweep.loc[site.index, "loss"] > thresholds.capability_loss + 1e-9)]
        if len(harmless):
            sweep.loc[harmless.index, "meets_constraints"] = True
            return sweep, int(harmless["strength"].idxmax())
    # Each gap counts as a share of the whole way from no effect (chance accuracy, no shift) to the constraint.
    distance = accuracy_gap / 0.5 + shift_gap / max(abs(thresholds.least_shift), 1)
    order = sweep.assign(mute=~answers, distance=distance).sort_values(["mute", "distance", "loss", "strength"])
    nearest = int(order.index[0])
    if np.isnan(sweep.loc[nearest, "loss"]):
        sweep.loc[[nearest], "loss"] = measure_loss(sweep.loc[[nearest]])
    return sweep, nearest
