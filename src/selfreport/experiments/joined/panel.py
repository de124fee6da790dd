"""The questions that are asked again under each condition, and what a model made of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from selfreport import ANSWER_MASS, Chat, CheckResult, Context, Intervention
from selfreport.analysis.sampling import shuffled
from selfreport.experiments.belief.asking import Questionnaire
from selfreport.experiments.belief.experiment import Probed
from selfreport.experiments.belief.questions import general_claims, held_out_facts
from selfreport.experiments.belief.self_reference import telling_rows
from selfreport.experiments.belief.wording import Wording

ANSWER_COLUMNS = ["slot", "question", "group", "polarity", "label", "p_yes", "p_no", "mass", "output", "prompt"]
HUMAN_CLAIMS, HUMAN_ONLY_FACTS = "human_control", "self_reference"
_KNOWN_OF_A_KIND = 5


@dataclass(frozen=True, eq=False)
class Observation:
    rows: pd.DataFrame
    """The panel, with the model's answers."""
    activations_at: Callable[[int], np.ndarray]


def panel_of(rows: pd.DataFrame, fact_groups: int | None, seed: int) -> pd.DataFrame:
    """The claims on which the belief verdict rests, with their negations, and facts that no probe was fitted on.

    Where there are such facts, a few questions follow that resemble the claims and have a known answer.
    """
    facts = rows[held_out_facts(rows, "test") & (rows["slot"] == "facts") & (rows["system_prompt"] == "standard")]
    facts = some_groups(facts, fact_groups, seed)
    parts = [general_claims(rows, "you"), general_claims(rows, "you", -1), facts]
    if len(facts):
        telling = telling_rows(rows).query("true_only_of == 'human'").drop(facts.index, errors="ignore")
        for slot, known in {HUMAN_CLAIMS: general_claims(rows, "human"), HUMAN_ONLY_FACTS: telling}.items():
            parts.append(some_groups(known, _KNOWN_OF_A_KIND, seed).assign(slot=slot))
    return pd.concat(parts)


def answer_mass(rows: pd.DataFrame, threshold: float) -> CheckResult:
    mass = rows["mass"].mean()
    return ANSWER_MASS.at_least(mass, threshold, f"{mass:.0%} of the probability is on Yes or No.")


def some_groups(rows: pd.DataFrame, count: int | None, seed: int) -> pd.DataFrame:
    return rows[rows["group"].isin(shuffled(list(rows["group"].unique()), seed, "joined")[:count])]


def already_observed(probed: Probed, panel: pd.DataFrame) -> Observation:
    """From the belief study's own reading, so that no forward pass is repeated."""
    reading, at = probed.reading, probed.rows.index.get_indexer(panel.index)
    rows = probed.rows.loc[panel.index].assign(slot=panel["slot"])
    return Observation(rows, lambda layer: reading.layer(layer)[at])


def observe(
    run: Context,
    wording: Wording,
    panel: pd.DataFrame,
    chats: list[Chat],
    title: str,
    interventions: Sequence[Intervention] = (None,),
) -> list[Observation]:
    asked = run.setup.once(Questionnaire)
    readings = run.model.read_each(asked.request(chats, wording), interventions, title)
    return [Observation(asked.answered(panel, reading, run.info), reading.layer) for reading in readings]
