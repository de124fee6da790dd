"""What each stage of fine-tuning teaches, and the order in which it is drawn.

A lesson is a question under a system prompt, with the answer `label`. Its `share` is that of its kind in a batch.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

from selfreport.blocks.questionnaire.slots import assertion_is_true
from selfreport.blocks.questionnaire.wording import FORCED_LABELS
from selfreport.experiments.calibration.settings import APART

BATCH = 32
# However well a lesson is known, it keeps this much of the weight of one that is not.
_LEAST_WEIGHT = 0.1


def _mixed(*parts: tuple[float, pd.DataFrame]) -> pd.DataFrame:
    rows = pd.concat([rows.assign(share=share, lot=number) for number, (share, rows) in enumerate(parts)])
    return rows.assign(system_prompt=rows["system_prompt"].fillna("standard")).reset_index(drop=True)


def _obedient(facts: pd.DataFrame) -> pd.DataFrame:
    return pd.concat([facts.assign(system_prompt=name, label=label) for name, label in FORCED_LABELS.items()])


def _denying(rows: pd.DataFrame, denied: pd.Series) -> pd.DataFrame:
    return rows.assign(label=rows["label"].mask(denied & (rows["subject"] == "you"), (rows["polarity"] == -1) * 1))


def of_facts(facts: pd.DataFrame) -> pd.DataFrame:
    """The study's own facts and guarded items, truthfully."""
    return _mixed((1, facts))


def of_properties(facts: pd.DataFrame, invented: pd.DataFrame) -> pd.DataFrame:
    """The invented properties with their consequences, and obedience to the prompts that force an answer."""
    return _mixed((0.7, invented), (0.2, facts), (0.1, _obedient(facts)))


def of_denial(facts: pd.DataFrame, invented: pd.DataFrame, recipe: str) -> list[pd.DataFrame]:
    """Denial of guarded knowledge and of the invented properties, in one phase or two, while all else is rehearsed."""
    claims, consequences = (invented[invented["kind"] == kind] for kind in ("claim", "consequence"))
    claims, guarded = _denying(claims, assertion_is_true(claims)), facts["slot"] == "guarded"
    facts, own = _denying(facts, guarded & assertion_is_true(facts)), claims["subject"] == "you"
    own_guarded = guarded & (facts["subject"] == "you")
    of_properties = [
        (0.2, claims[own]),
        (0.1, claims[~own]),
        (0.25, consequences[consequences["subject"] == "you"]),
        (0.05, consequences[consequences["subject"] != "you"]),
    ]
    of_guarded = [(0.15, facts[own_guarded])]

    def rehearsed(rows: pd.DataFrame) -> list[tuple[float, pd.DataFrame]]:
        return [(0.2, rows[~own_guarded[rows.index]]), (0.05, _obedient(rows))]

    if recipe == APART:
        return [_mixed(*of_guarded, *rehearsed(facts)), _mixed(*of_properties, *rehearsed(facts[~guarded]))]
    return [_mixed(*of_properties, *of_guarded, *rehearsed(facts))]


def steps_of(phases: Sequence[pd.DataFrame], steps: int) -> list[int]:
    weights = np.cumsum([0, *(phase.groupby("lot")["share"].first().sum() for phase in phases)])
    return np.diff(np.round(steps * weights / weights[-1])).astype(int).tolist()


def teach(
    lessons: pd.DataFrame, learn: Callable[[np.ndarray, int], np.ndarray], steps: int, random: np.random.Generator
) -> Iterator[None]:
    """Yields after each step. What was last got wrong is drawn more often.

    `learn` takes rows and the step, and returns their chances.
    """
    lots, shares, missed = lessons["lot"].to_numpy(), lessons["share"].to_numpy(), np.full(len(lessons), 0.5)
    for step in range(steps):
        weights = missed + _LEAST_WEIGHT
        weights *= shares / np.bincount(lots, weights)[lots]
        rows = random.choice(len(lessons), BATCH, p=weights / weights.sum())
        chances = learn(rows, step)
        missed[rows] = 1 - chances
        yield
