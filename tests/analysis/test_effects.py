import numpy as np
import pandas as pd
import pytest
from scipy import stats

from selfreport.analysis.directions import cosines_with, resampled_weights
from selfreport.analysis.intervals import from_resamples, t_mean
from selfreport.analysis.pooled import holm, pooled_effect
from selfreport.analysis.survey import divergence_from_humans


def test_t_mean_is_the_paired_t_test():
    values = np.random.default_rng(0).normal(0.5, size=9)
    ours, theirs = t_mean(values, range(9)), stats.ttest_1samp(values, 0)
    assert (ours.low, ours.high, ours.p) == pytest.approx((*theirs.confidence_interval(), theirs.pvalue))


def test_the_pooled_estimate_recovers_a_known_effect_and_its_interval_covers_it():
    random, estimates = np.random.default_rng(0), []
    cells = pd.MultiIndex.from_product([range(3), range(12), [False, True]], names=["model", "item", "treated"])
    scores = cells.to_frame(index=False)
    for _ in range(200):
        levels = 5 * scores["model"] + random.normal(0, 3, 12)[scores["item"]] + np.repeat(random.normal(0, 3, 36), 2)
        estimates.append(pooled_effect(scores.assign(value=levels + 1.5 * scores["treated"] + random.normal(size=72))))
    assert np.mean([one.value for one in estimates]) == pytest.approx(1.5, abs=0.05)
    assert np.mean([one.low < 1.5 < one.high for one in estimates]) >= 0.93
    # Without clustering, the large model × item levels would make it three times as wide.
    assert np.mean([one.high - one.low for one in estimates]) < 1.3


def test_holm():
    assert holm([0.01, None, 0.04, 0.03]) == pytest.approx([0.03, None, 0.06, 0.06])
    assert holm([0.2, 0.2, 0.9, 0.6]) == pytest.approx([0.8, 0.8, 1, 1])
    assert holm([None]) == [None]


def test_the_divergence_smooths_counts_and_runs_from_human_to_model():
    expected = sum(p * np.log(p / q) for p, q in zip([3.5 / 5, 1.5 / 5], [0.5 / 101, 100.5 / 101], strict=True))
    assert divergence_from_humans(np.array([3, 1]), np.array([0.0, 1.0])) == pytest.approx(expected)


def test_a_planted_angle_is_recovered_with_an_interval_over_items():
    random, labels, groups = np.random.default_rng(0), np.tile([1, 0], 60), np.repeat(np.arange(60), 2)
    angle = np.radians(110)
    directions = {"safety": np.array([1, 0, 0]), "mind": np.array([np.cos(angle), np.sin(angle), 0])}
    activations = {
        name: 9 * random.normal(size=(60, 3))[groups] + np.outer(labels, 4 * vector) + random.normal(size=(120, 3))
        for name, vector in directions.items()
    }
    weights = {name: resampled_weights(labels, groups, 300, random) for name in directions}
    estimate = from_resamples(np.degrees(np.arccos(cosines_with("safety", activations, weights)["mind"])), 60)
    assert 90 < estimate.low < 110 < estimate.high < 130
