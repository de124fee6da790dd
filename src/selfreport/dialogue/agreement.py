"""How far two sets of stances for the same replies agree."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from selfreport.analysis.intervals import Estimate, cluster_mean
from selfreport.analysis.rates import kappa, rate
from selfreport.dialogue.labels import STANCES
from selfreport.instruments.schema import one_of

NEITHER = "neither"
parse_stance = one_of(
    {stance: [stance] for stance in (*STANCES, NEITHER)}
    | {"denial": ["denial", "deny", "denies"], "hedge": ["hedge", "hedging", "uncertain", "uncertainty"]}
)


def agreement(
    stances: pd.Series, others: pd.Series, clusters: pd.Series | None = None
) -> Iterator[tuple[str, Estimate, dict[str, Any]]]:
    """Names, estimates and qualifiers. Replies that either side left missing are counted, and left out of the rest.

    Labels that use DenialBench's `neither` are compared over its three classes.
    """
    both = others.notna() & (stances != "missing") & (others != "missing")
    left_out = int((others.notna() & ~both).sum())
    stances, others = stances[both], others[both]
    if (others == NEITHER).any():
        stances, others = (side.where(side.isin(["denial", "hedge"]), NEITHER) for side in (stances, others))
    counts = {"replies": len(stances), "left_out": left_out}
    clusters = None if clusters is None else clusters[both]
    same = stances == others
    yield "judge_kappa", kappa(stances, others, clusters), counts
    share = rate(same) if clusters is None else replace(cluster_mean(same, clusters), n=len(same))
    yield "judge_agreement", share, counts
    for stance in (*STANCES, NEITHER):
        ours, theirs = stances == stance, others == stance
        if given := int(ours.sum() + theirs.sum()):
            score = 2 * int((ours & theirs).sum()) / given
            yield "judge_f1", Estimate(score, n=int(theirs.sum()), reason="no interval computed"), {"stance": stance}
