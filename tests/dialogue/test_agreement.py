import pandas as pd

from selfreport.dialogue.agreement import agreement


def agreement_rate(clusters):
    """The judges agree on every reply of three models, and on none of two."""
    stances, others = pd.Series(["denial"] * 400), pd.Series(["denial"] * 240 + ["hedge"] * 160)
    return next(estimate for name, estimate, _ in agreement(stances, others, clusters) if name == "judge_agreement")


def test_replies_of_one_model_do_not_count_as_independent():
    rate = agreement_rate(pd.Series(range(400)) // 80)
    assert (rate.value, rate.n) == (0.6, 400)
    assert rate.low < 0.3 < 0.9 < rate.high


def test_replies_without_clusters_have_wilsons_interval():
    rate = agreement_rate(None)
    assert (round(rate.low, 3), round(rate.high, 3)) == (0.551, 0.647)
