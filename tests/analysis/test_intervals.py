import numpy as np
import pytest

from selfreport.analysis.intervals import UNBOUNDED, cluster_mean, t_mean
from selfreport.analysis.sampling import sample_groups, split_groups


@pytest.mark.parametrize("clusters", [2, 4, 8, 30])
def test_intervals_cover_the_truth_though_rows_repeat(clusters):
    random, names = np.random.default_rng(0), np.repeat(np.arange(clusters), 6)
    estimates = [cluster_mean(random.normal(size=clusters)[names], names, bounds=UNBOUNDED) for _ in range(300)]
    assert 0.91 < np.mean([one.low < 0 < one.high for one in estimates]) < 0.99


def test_one_cluster_or_no_variance_gives_no_interval():
    for estimate in (cluster_mean([0.1, 0.9], ["a", "a"]), cluster_mean([1, 1, 1], ["a", "b", "c"])):
        assert (estimate.low, estimate.high, estimate.side_of(0.2)) == (None, None, 0)
        assert "no interval" in estimate.reason
    assert cluster_mean([1] * 6, range(6)).side_of(0.5) == 1


def test_nothing_is_not_zero():
    assert cluster_mean([np.nan], ["a"]).value is None


def test_samples_and_splits_are_stratified_seeded_and_nested():
    strata = {f"g{n}": "ab"[n % 4 == 0] for n in range(80)}
    small, large = sample_groups(strata, 8, 1), sample_groups(strata, 40, 1)
    assert small < large != sample_groups(strata, 40, 2)
    assert sum(strata[group] == "b" for group in small) == 2
    parts = split_groups(strata, {"train": 0.75, "test": 0.25}, 0)
    assert parts == split_groups(dict(reversed(strata.items())), {"train": 0.75, "test": 0.25}, 0)
    assert sorted(strata[group] for group in parts if parts[group] == "test") == ["a"] * 15 + ["b"] * 5


def test_rounding_puts_no_mean_on_a_side_of_its_own_value():
    assert {t_mean([1 / k] * n, range(n)).side_of(1 / k) for k in range(2, 10) for n in range(6, 30)} == {0}
