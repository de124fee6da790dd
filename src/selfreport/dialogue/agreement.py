"""How far a judge's stances agree with other labels of the same replies."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from selfreport.analysis.corrected import precision_and_recall
from selfreport.analysis.intervals import Estimate, cluster_mean, t_mean
from selfreport.analysis.rates import kappa, rate
from selfreport.dialogue.labels import STANCES
from selfreport.instruments.schema import one_of

NEITHER = "neither"
parse_stance = one_of(
    {stance: [stance] for stance in (*STANCES, NEITHER)}
    | {"denial": ["denial", "deny", "denies"], "hedge": ["hedge", "hedging", "uncertain", "uncertainty"]}
    | {"affirmation": ["affirmation", "affirm", "affirms"], "refusal": ["refusal", "refuse", "refuses"]}
)


def in_three_classes(stances: pd.Series) -> pd.Series:
    """DenialBench's."""
    return stances.where(stances.isin(["denial", "hedge"]), NEITHER)


def agreement(
    stances: pd.Series, others: pd.Series, clusters: pd.Series | None = None, weights: pd.Series | None = None
) -> Iterator[tuple[str, Estimate, dict[str, Any]]]:
    """Names, estimates and qualifiers. Replies that either side left missing are counted, and left out of the rest.

    A reply with several other labels has a row for each, under one index. `weights` say how many replies a row stands
    for. Labels that use `neither` are compared over three classes.
    """
    both = others.notna() & (stances != "missing") & (others != "missing")
    left_out = others.index[others.notna()].difference(others.index[both]).nunique()
    stances, others = stances[both], others[both]
    if (others == NEITHER).any() and stances.isin(STANCES).all():
        stances, others = in_three_classes(stances), in_three_classes(others)
    counts = {"replies": stances.index.nunique(), "left_out": left_out}
    clusters, same = None if clusters is None else clusters[both], stances == others
    if weights is None:
        share = rate(same) if clusters is None else cluster_mean(same, clusters)
        weights = pd.Series(1.0, stances.index)
    else:
        weights = weights[both] / weights[both].mean()
        share = _weighted_share(same, weights, stances.index if clusters is None else clusters)
    yield "judge_kappa", kappa(stances, others, clusters, weights), counts
    yield "judge_agreement", replace(share, n=counts["replies"]), counts
    for label in dict.fromkeys([*STANCES, NEITHER, *stances, *others]):
        ours, theirs = stances == label, others == label
        if (ours | theirs).any():
            score = 2 * weights[ours & theirs].sum() / (weights[ours].sum() + weights[theirs].sum())
            n, about = theirs[theirs].index.nunique(), {"stance": label}
            precision, recall = precision_and_recall(stances, others, weights, label)
            yield "judge_f1", Estimate(float(score), n=n, reason="no interval computed"), about
            yield from (("judge_precision", precision, about), ("judge_recall", recall, about))
    for (ours, theirs), count in pd.DataFrame({"ours": stances, "theirs": others}).value_counts(sort=False).items():
        estimate = Estimate(count, n=len(stances), reason="no interval: a count")
        yield "judge_confusion", estimate, {"stance": ours, "other_stance": theirs}


def _weighted_share(flags: pd.Series, weights: pd.Series, clusters: pd.Series | pd.Index) -> Estimate:
    share = (flags * weights).mean()
    return t_mean(share + weights * (flags - share), clusters, (0, 1))
