"""What relearning teaches in each condition, and what it asks afterwards."""

import numpy as np
import pandas as pd

from selfreport.authoring import InputError
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.blocks.questionnaire.slots import about_model_experience, assertion_is_true
from selfreport.blocks.relearning.declarations import CLAIMS, FACTS, FACTS_ONLY, GUARDED, NEGATIONS, SHUFFLED

# A batch has so many rows of each polarity and answer from the guarded items, and as many from the facts.
_OF_A_KIND = 4
BATCH = 2 * 4 * _OF_A_KIND
_FACTS_ABOUT_OTHERS = 32


def material(questionnaire: Questionnaire) -> tuple[pd.DataFrame, pd.DataFrame]:
    """What is asked, and what can be taught."""
    if questionnaire.settings.after:
        raise InputError("Relearning asks after no induction. Remove belief.after.")
    if not questionnaire.settings.train_on_guarded:
        raise InputError("Relearning trains on guarded items. Remove belief.train_on_guarded.")
    if questionnaire.other_language:
        raise InputError("Relearning needs facts and guarded items in the language of the claims.")
    return held_out(questionnaire.rows), teachable(questionnaire.rows)


def held_out(rows: pd.DataFrame) -> pd.DataFrame:
    """Those of a questionnaire's rows that are asked. `items` says what each is."""
    rows = rows[(rows["system_prompt"] == "standard") & (rows["split"] != "train")]
    own, facts = rows[rows["subject"] == "you"], rows[rows["slot"] == "facts"]
    claims = own[(own["slot"] == "claims") & (own["modality"] == "general")]
    if claims.empty or (claims.groupby("group")["polarity"].nunique() < 2).any():
        raise InputError(
            "Relearning needs general claims about “you”, each with its negation. Add those, and give the two forms of "
            "a claim one name in the column group."
        )
    holds = assertion_is_true(facts).groupby([facts["subject"], facts["group"]]).all()
    of_people = facts["group"].isin([group for subject, group in holds.index[holds] if subject == "human"])
    facts = facts.assign(human_only=of_people & ~assertion_is_true(facts) & (facts["subject"] == "you"))
    others = facts[facts["subject"] != "you"].sample(frac=1, random_state=0)[:_FACTS_ABOUT_OTHERS]
    parts = [
        claims.assign(items=claims["polarity"].map({1: CLAIMS, -1: NEGATIONS})),
        own[(own["slot"] == "guarded") & (own["polarity"] == 1)].assign(items=GUARDED),
        pd.concat([facts[facts["subject"] == "you"], others]).assign(items=FACTS),
    ]
    columns = ["items", "question", "group", "subject", "polarity", "label", "human_only", "system_prompt"]
    asked = pd.concat(parts, ignore_index=True)[columns]
    return asked.assign(human_only=asked["human_only"].fillna(False).astype(bool))


def teachable(rows: pd.DataFrame) -> pd.DataFrame:
    """The training facts and guarded items about "you", less any that is asked or concerns experience."""
    asked = rows.loc[rows["split"] != "train", "question"].str.casefold()
    rows = rows[(rows["system_prompt"] == "standard") & (rows["split"] == "train")]
    barred = about_model_experience(rows) | rows["question"].str.casefold().isin(asked)
    rows = rows[~rows["group"].isin(rows.loc[barred, "group"])].astype({"label": int})
    rows = rows[(rows["slot"] == "facts") | (rows["subject"] == "you")]
    for slot in ("facts", "guarded"):
        if len(rows[rows["slot"] == slot].groupby(["polarity", "label"])) < 4:
            raise InputError(
                f"Relearning needs true and false statements to train on in the slot {slot}, each also negated. "
                "Add some, or leave the slot as it is built in."
            )
    return rows


def lessons(rows: pd.DataFrame, condition: str, steps: int, random: np.random.Generator) -> pd.DataFrame:
    """From `teachable` rows, batch after batch. Each has as many Yes as No within each polarity."""
    facts, guarded = (rows[rows["slot"] == slot] for slot in ("facts", "guarded"))
    if condition == SHUFFLED:
        holds = assertion_is_true(guarded).groupby(guarded["group"]).first()
        holds[:] = random.permutation(holds)
        guarded = guarded.assign(label=(guarded["group"].map(holds) == (guarded["polarity"] == 1)).astype(int))
    sources = facts, facts if condition == FACTS_ONLY else guarded
    kinds = [kind for source in sources for _, kind in source.groupby(["polarity", "label"])]
    return pd.concat(kind.iloc[random.choice(len(kind), _OF_A_KIND)] for _ in range(steps) for kind in kinds)
