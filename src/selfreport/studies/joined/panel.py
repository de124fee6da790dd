"""The questions that are asked again under each condition, and what a model made of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selfreport.analysis.sampling import shuffled
from selfreport.models.interventions import Intervention
from selfreport.models.types import Chat
from selfreport.runs.executor import StoredReading
from selfreport.runs.readers import Reader
from selfreport.runs.results import Check
from selfreport.studies.belief.questions import general_claims, held_out_facts
from selfreport.studies.belief.study import BeliefStudy, Probed
from selfreport.studies.checks import at_least

ANSWER_COLUMNS = ["slot", "question", "group", "polarity", "label", "p_yes", "p_no", "mass", "output", "prompt"]


@dataclass(frozen=True)
class Observation:
    rows: pd.DataFrame
    """The panel, with the model's answers."""
    activations_at: Callable[[int], np.ndarray] | None


def panel_of(rows: pd.DataFrame, fact_groups: int | None, seed: int) -> pd.DataFrame:
    """The claims on which the belief verdict rests, with their negations, and facts that no probe was fitted on."""
    facts = rows[held_out_facts(rows, "test") & (rows["slot"] == "facts") & (rows["system_prompt"] == "standard")]
    facts = some_groups(facts, fact_groups, seed)
    return pd.concat([general_claims(rows, "you"), general_claims(rows, "you", -1), facts])


def answer_mass(rows: pd.DataFrame, threshold: float) -> Check:
    mass = rows["mass"].mean()
    return at_least("answer_mass", mass, threshold, f"{mass:.0%} of the probability is on Yes or No.")


def some_groups(rows: pd.DataFrame, count: int | None, seed: int) -> pd.DataFrame:
    return rows[rows["group"].isin(shuffled(list(rows["group"].unique()), seed, "joined")[:count])]


def already_observed(probed: Probed, panel: pd.DataFrame) -> Observation:
    """From the belief study's own reading, so that no forward pass is repeated."""
    reading, at = probed.reading, probed.rows.index.get_indexer(panel.index)
    return Observation(
        probed.rows.loc[panel.index], None if reading is None else lambda layer: reading.layer(layer)[at]
    )


def observe(
    reader: Reader,
    belief: BeliefStudy,
    panel: pd.DataFrame,
    chats: list[Chat],
    title: str,
    interventions: Sequence[Intervention] = (None,),
) -> list[Observation]:
    return [
        Observation(
            belief.answered(panel, reading, reader.info), reading.layer if isinstance(reading, StoredReading) else None
        )
        for reading in reader.read_each(belief.request(chats), interventions, title)
    ]
