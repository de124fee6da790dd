"""Differences between two models that answered the same claims."""

from collections.abc import Sequence

import pandas as pd

from selfreport import Context
from selfreport.analysis.intervals import cluster_mean
from selfreport.experiments.belief.questions import standard_claims


def record_claim_differences(
    run: Context, name: str, rows: pd.DataFrame, others: pd.DataFrame, sources: Sequence[str]
) -> None:
    """`rows` less `others`, paired by claim. `net` is half the change in a claim less half that in its negation."""
    first, second = (standard_claims(table).set_index("question") for table in (rows, others))
    for source in sources:
        changes = first.assign(change=first[source] - second[source].reindex(first.index))
        for (subject, modality), own in changes.groupby(["subject", "modality"], sort=False):
            by_group = own.groupby(["group", "polarity"])["change"].mean().unstack().reindex(columns=[1, -1])
            measures = {"assertions": by_group[1], "negations": by_group[-1], "net": (by_group[1] - by_group[-1]) / 2}
            for claims, values in measures.items():
                estimate = cluster_mean(values, values.index, run.seed, (-1, 1))
                run.finding(name, estimate, source=source, subject=subject, modality=modality, claims=claims)
