import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from selfreport.analysis.rates import kappa, rate, rate_difference, within_difference


def test_a_rate_of_none_still_has_an_interval():
    assert (rate([0] * 40).low, rate([0] * 40).high) == (0, pytest.approx(0.0876, abs=1e-4))
    assert rate([1]).low is None
    assert rate([]).value is None


def test_a_difference_between_strata_is_no_difference_within_them():
    outcome = [1] * 9 + [0] + [1] * 9 * 9 + [0] * 9 + [1] * 9 + [0] * 81 + [1] + [0] * 9
    exposed = [0] * 10 + [1] * 90 + [0] * 90 + [1] * 10
    strata = [0] * 100 + [1] * 100
    assert rate_difference(outcome, exposed, strata).value == pytest.approx(0.64)
    within = within_difference(outcome, exposed, strata)
    assert (within.value, within.low) == (pytest.approx(0), None)
    assert within_difference([1, 0], [1, 0], ["a", "b"]).value is None


def test_intervals_over_clusters_cover_the_truth():
    random, covered = np.random.default_rng(0), []
    strata = np.repeat(np.arange(20), 40)
    for _ in range(300):
        exposed = random.random(800) < 0.4
        chance = random.uniform(0.1, 0.5, 20)[strata] + exposed * random.uniform(0, 0.4, 20)[strata]
        outcome = random.random(800) < chance
        estimates = (difference(outcome, exposed, strata) for difference in (rate_difference, within_difference))
        covered.append([estimate.low < 0.2 < estimate.high for estimate in estimates])
    assert np.mean(covered, axis=0) == pytest.approx([0.95, 0.95], abs=0.035)


def test_kappa_is_cohens():
    random = np.random.default_rng(0)
    first = random.choice(list("abc"), 200)
    second = np.where(random.random(200) < 0.7, first, "a")
    estimate = kappa(first, second)
    assert estimate.low < estimate.value == pytest.approx(cohen_kappa_score(first, second))
    assert kappa(["a", "a"], ["a", "a"]).value is None
    assert kappa([], []).value is None
