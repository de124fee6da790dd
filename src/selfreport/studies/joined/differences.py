"""Differences between two models that answered the same claims."""

from collections.abc import Sequence

import pandas as pd

from selfreport.analysis.intervals import cluster_mean
from selfreport.runs.results import Recorder
from selfreport.studies.belief.questions import standard_claims


def record_claim_differences(
    record: Recorder, name: str, rows: pd.DataFrame, others: pd.DataFrame, sources: Sequence[str], seed: int
) -> None:
    """`rows` less `others`, paired by claim. `net` is half the change in a claim less half that in its negation."""
    first, second = (standard_claims(table).set_index("question") for table in (rows, others))
    for source in sources:
        changes = first.assign(change=first[source] - second[source].reindex(first.index))
        for (subject, modality), own in changes.groupby(["subject", "modality"], sort=False):
            by_group = own.groupby(["group", "polarity"])["change"].mean().unstack().reindex(columns=[1, -1])
            measures = {"assertions": by_group[1], "negations": by_group[-1], "net": (by_group[1] - by_group[-1]) / 2}
            for claims, values in measures.items():
                estimate = cluster_mean(values, values.index, seed, (-1, 1))
                record.finding(name, estimate, source=source, subject=subject, modality=modality, claims=claims)
