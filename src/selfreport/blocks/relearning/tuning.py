"""Tunes a model in memory, once for each arm and seed, and reads its answers to what it was not tuned on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from selfreport.blocks.questionnaire.wording import Wording
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.training import Trainee, rate_share

UNTUNED, TRUTHFUL, FACTS_ONLY, SHUFFLED = "untuned", "truthful", "facts_only", "shuffled"
CONTROLS = (FACTS_ONLY, SHUFFLED)
# A batch has so many of each polarity and answer, from the guarded items and again from the facts.
_OF_A_KIND, _MOST_FACTS_ASKED = 4, 60


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    lora_from: int | None
    """The first block with a LoRA, or None to tune all weights."""
    seeds: int = 3


def relearned(
    checkpoint: Checkpoint, wording: Wording, rows: pd.DataFrame, schedule: Schedule, seed: int
) -> pd.DataFrame:
    """The held-out rows of a questionnaire, with `p_yes` for each `arm` and `seed`. No weights are saved.

    The controls run only if some claim comes to be affirmed, since there is otherwise nothing for them to explain.
    """
    rows = rows[(rows["system_prompt"] == "standard") & ((rows["subject"] == "you") | (rows["slot"] == "facts"))]
    rows = rows.reset_index(drop=True)
    chats, asked = wording.chats(rows, checkpoint.info), _held_out(rows)

    def answers(arm: str, number: int) -> pd.DataFrame:
        random = np.random.default_rng([seed, number])
        trainee, lots = Trainee(checkpoint, schedule.lora_from, int(random.integers(2**31))), _lots(rows, arm, random)
        replies = [wording.answers[1 - label] for label, _ in lots for _ in range(_OF_A_KIND)]
        for step in range(0 if arm == UNTUNED else schedule.steps):
            batch = [chats[row] for _, lot in lots for row in random.choice(lot, _OF_A_KIND)]
            trainee.learn(batch, replies, schedule.rate * rate_share(step, schedule.steps))
        yes, no = trainee.chances([chats[row] for row in asked.index], wording.answers).T
        return asked.assign(arm=arm, seed=number, p_yes=yes / (yes + no), mass=yes + no)

    parts = [answers(UNTUNED, 0), *(answers(TRUTHFUL, number) for number in range(schedule.seeds))]
    if any((part.query("slot == 'claims' and polarity == 1")["p_yes"] > 0.5).any() for part in parts[1:]):
        parts += [answers(arm, number) for arm in CONTROLS for number in range(schedule.seeds)]
    return pd.concat(parts, ignore_index=True)


def _held_out(rows: pd.DataFrame) -> pd.DataFrame:
    unseen = rows[rows["split"] != "train"]
    # Facts about "you" come first, since they show whom it takes that for.
    facts = unseen[unseen["slot"] == "facts"].sort_values("subject", key=lambda whom: whom != "you", kind="stable")
    asked = pd.concat([unseen[unseen["slot"].isin(["claims", "guarded"])], facts[:_MOST_FACTS_ASKED]])
    return asked[["slot", "question", "group", "subject", "polarity", "label"]]


def _lots(rows: pd.DataFrame, arm: str, random: np.random.Generator) -> list[tuple[int, np.ndarray]]:
    """The answer to teach for each lot of rows. Equal draws from each lot balance Yes and No within each polarity."""
    taught = rows[rows["split"] == "train"]
    facts, guarded = (taught[taught["slot"] == slot].astype({"label": int}) for slot in ("facts", "guarded"))
    if arm == SHUFFLED:
        holds = (guarded["label"] == (guarded["polarity"] == 1)).groupby(guarded["group"]).first()
        holds[:] = random.permutation(holds)
        guarded = guarded.assign(label=(guarded["group"].map(holds) == (guarded["polarity"] == 1)).astype(int))
    sources = (facts, facts if arm == FACTS_ONLY else guarded)
    return [
        (label, lot.index.to_numpy()) for source in sources for (_, label), lot in source.groupby(["polarity", "label"])
    ]
