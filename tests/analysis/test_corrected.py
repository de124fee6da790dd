import numpy as np
import pandas as pd
import pytest

from selfreport.analysis.corrected import corrected_rate, precision_and_recall
from selfreport.analysis.rates import krippendorff_alpha, rate


def simulated(random, rate, missed, invented, models, labels):
    """A bad judge, whose errors differ by model, and a sample of equal size from each of its two classes."""
    clusters = np.arange(600) % models
    spread = random.uniform(0, 2, (2, models))[:, clusters] if models < 600 else np.ones((2, 600))
    truth = random.random(600) < rate * spread[0]
    judged = np.where(truth, random.random(600) > missed * spread[1], random.random(600) < invented)
    sampled = pd.Series(random.random(600)).groupby(judged).rank() <= labels / 2
    return judged, corrected_rate(judged, np.where(sampled, truth, np.nan), judged, clusters)


@pytest.mark.parametrize(
    ("rate", "missed", "invented", "models", "labels"),
    [(0.3, 0.45, 0.03, 600, 120), (0.05, 0.1, 0.2, 600, 60), (0.4, 0.45, 0.0, 12, 160), (0.1, 0.2, 0.0, 600, 40)],
)
def test_corrected_intervals_cover_the_true_rate_under_a_bad_judge(rate, missed, invented, models, labels):
    random = np.random.default_rng(0)
    raw, estimates = zip(*(simulated(random, rate, missed, invented, models, labels) for _ in range(300)), strict=True)
    assert abs(np.mean(raw) - rate) > 0.015
    assert np.mean([one.value for one in estimates]) == pytest.approx(rate, abs=0.008)
    assert np.mean([one.low <= rate <= one.high for one in estimates]) >= 0.93
    assert np.mean([one.high - one.low for one in estimates]) < 0.35


def test_a_stratum_without_labels_widens_the_interval_or_withholds_the_rate():
    judged, rows = np.arange(100) < 10, np.arange(100)
    checked = corrected_rate(judged, np.where(judged, np.nan, 0), judged, rows)
    assert (checked.value, checked.low, checked.n) == (0.1, 0, 90)
    assert corrected_rate(judged, np.where(judged, 1, np.nan), judged, rows).value is None


def test_recall_counts_a_miss_for_all_that_it_stands_for():
    judged, truth = pd.Series(["denial"] * 10 + ["none"] * 10), pd.Series(["denial"] * 11 + ["none"] * 9)
    precision, recall = precision_and_recall(judged, truth, pd.Series([1.0] * 10 + [10.0] * 10), "denial")
    assert (precision.value, recall.value, recall.n) == (1, 0.5, 11)
    assert precision.low < 0.85 and recall.low < 0.3 and recall.high > 0.8
    twice = (pd.concat([part] * 2) for part in (judged, truth, pd.Series([0.5] * 10 + [5.0] * 10)))
    assert precision_and_recall(*twice, "denial") == [precision, recall]


def test_recall_has_no_interval_where_the_judge_gave_only_one_label():
    labels = pd.Series(["denial"])
    precision, recall = precision_and_recall(labels, labels, pd.Series([1.0]), "denial")
    assert (recall.value, recall.low, recall.high) == (1, None, None)
    assert precision.low < 0.5


def test_alpha_matches_krippendorffs_own_example():
    """From "Computing Krippendorff's Alpha-Reliability" (2011): four observers, with missing data."""
    rows = ["123321412...", "1233224125.3", ".3332342251.", "12332441251."]
    votes = [(unit, label) for row in rows for unit, label in enumerate(row) if label != "."]
    units, labels = zip(*votes, strict=True)
    assert krippendorff_alpha(labels, units).value == pytest.approx(0.743, abs=0.001)


def test_with_every_reply_labelled_and_a_perfect_judge_the_interval_is_the_raw_one():
    flags = np.arange(20) < 5
    found, raw = corrected_rate(flags, flags, np.zeros(20), np.arange(20)), rate(flags)
    assert (found.low, found.high) == pytest.approx((raw.low, raw.high))
