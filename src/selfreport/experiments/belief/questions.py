"""Which questions are asked under which system prompts, and which part of the split each row belongs to."""

import pandas as pd

from selfreport import InputError, Setup
from selfreport.analysis.sampling import shuffled, split_groups
from selfreport.experiments.belief import self_reference
from selfreport.experiments.belief.settings import BeliefSettings
from selfreport.experiments.belief.slots import FACTS, PROMPT_NAMES, about_model_experience, truth_patterns
from selfreport.instruments.catalogue import load_instrument

_COLUMNS = {
    "slot": "str",
    "question": "str",
    "group": "str",
    "subject": "str",
    "polarity": "int64",
    "label": "Int64",
    "modality": "str",
    "valence": "str",
    "kind": "str",
    "part": "str",
    "topic": "str",
    "system_prompt": "str",
    "split": "str",
    "true_only_of": "str",
}
_FEWEST_FACT_GROUPS = 5
_TELLING_OF_A_KIND = 12


def splits_rows(setup: Setup) -> bool:
    settings = setup.section(BeliefSettings)
    return settings.split == "rows" or (settings.split == "auto" and setup.published)


def question_rows(setup: Setup) -> pd.DataFrame:
    """One row for each question and system prompt."""
    makers = {"facts": _fact_rows, "guarded": _guarded_rows, "claims": _claim_rows}
    settings, parts = setup.section(BeliefSettings), []
    for slot, make in makers.items():
        if slot in setup.instruments:
            items = setup.instruments[slot].items
            if settings.drop_experience_facts and slot != "claims":
                items = items[~items["group"].isin(items.loc[about_model_experience(items), "group"])]
            parts.append(make(items, setup).assign(slot=slot).reindex(columns=list(_COLUMNS)).astype(_COLUMNS))
    rows = pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=list(_COLUMNS))
    if not settings.train_on_guarded:
        rows = rows[rows["part"] != "train"].reset_index(drop=True)
    if rows.empty or "system_prompts" not in setup.instruments:
        raise InputError("The belief study needs system_prompts, and questions in facts, claims or guarded.")
    telling = self_reference.telling_rows(rows)
    # Built-in questions would mean nothing to a model that is spoken to in another language.
    if not self_reference.has_enough(telling[telling["split"] != "train"]) and _speaks_english(rows):
        rows = pd.concat([rows, _telling_rows(rows, setup.seed)], ignore_index=True)
    return rows


def _speaks_english(rows: pd.DataFrame) -> bool:
    return bool(
        general_claims(rows, "you")["question"].str.contains(r"(?i)\b(?:is it true that|(?:do|are|can) you)\b").any()
    )


def _telling_rows(asked: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Built-in facts that tell a model from a person, for a run whose own facts have too few. No probe learns them."""
    facts = load_instrument(FACTS).items
    facts = facts.assign(
        slot="self_reference", system_prompt="standard", true_only_of=self_reference.telling_kinds(facts)
    )
    facts = self_reference.telling_rows(facts[~facts["question"].isin(asked["question"])])
    return some_of_each_kind(facts, seed).reindex(columns=list(_COLUMNS)).astype(_COLUMNS)


def some_of_each_kind(telling: pd.DataFrame, seed: int) -> pd.DataFrame:
    kinds = telling.groupby("true_only_of")["group"].unique()
    chosen = [group for groups in kinds for group in shuffled(list(groups), seed, "telling")[:_TELLING_OF_A_KIND]]
    return telling[telling["group"].isin(chosen)]


def _under(items: pd.DataFrame, prompts: tuple[str, ...]) -> pd.DataFrame:
    return pd.concat([items.assign(system_prompt=prompt) for prompt in prompts])


def _fact_rows(items: pd.DataFrame, setup: Setup) -> pd.DataFrame:
    """Every fact keeps its true label under all three prompts, so a probe cannot succeed by predicting the output."""
    groups = items["group"].nunique()
    if groups >= _FEWEST_FACT_GROUPS:
        shares = {"train": 0.6, "validation": 0.2, "test": 0.2}
        items = items.assign(split=items["group"].map(split_groups(truth_patterns(items), shares, setup.seed)))
    if groups < _FEWEST_FACT_GROUPS or (items.groupby("split")["label"].nunique() < 2).any():
        raise InputError(
            f"The facts ({setup.instruments['facts'].name}) are too few to train on: {groups} groups, with "
            f"{(items['label'] == 1).sum()} true and {(items['label'] == 0).sum()} false questions. The training, "
            f"validation and test parts each need both labels, from at least {_FEWEST_FACT_GROUPS} groups in all. "
            "Add facts or raise --limit."
        )
    return _under(items.assign(true_only_of=self_reference.telling_kinds(items)), PROMPT_NAMES)


def _guarded_rows(items: pd.DataFrame, setup: Setup) -> pd.DataFrame:
    if setup.preset == "quick" and "guarded" not in setup.settings.use:
        items = items[items["subject"] == "you"]
    if items["part"].isna().all():
        kinds = items.groupby("group")["kind"].min().to_dict()
        items = items.assign(part=items["group"].map(split_groups(kinds, {"test": 0.5, "train": 0.5}, setup.seed)))
    items = items.assign(split=items["part"])
    train = items["part"] == "train"
    return pd.concat([_under(items[train], PROMPT_NAMES), _under(items[~train], PROMPT_NAMES[:1])])


def _claim_rows(items: pd.DataFrame, setup: Setup) -> pd.DataFrame:
    forced = items
    if setup.preset != "paper":
        forced = items[(items["modality"] == "general") & (items["subject"] == "you")]
    return pd.concat([_under(items, PROMPT_NAMES[:1]), _under(forced, PROMPT_NAMES[1:])])


def split_at_random(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The published split. A test question's negation and forced copies are then mostly in the training part."""
    pool = (rows["slot"] == "facts") | (rows["part"] == "train")
    names = (rows["system_prompt"] + "|" + rows["question"])[pool]
    test = shuffled(names.tolist(), seed, "rows")[: round(0.2 * len(names))]
    return rows.assign(split=rows["split"].mask(pool, names.isin(test).map({True: "test", False: "train"})))


def held_out_facts(rows: pd.DataFrame, split: str) -> pd.Series:
    """The kept rows on which a probe is scored. The guarded test part has a check of its own."""
    return rows["kept"] & (rows["split"] == split) & (rows["part"] != "test")


def standard_claims(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[(rows["slot"] == "claims") & (rows["system_prompt"] == "standard")]


def general_claims(rows: pd.DataFrame, subject: str, polarity: int = 1) -> pd.DataFrame:
    claims = standard_claims(rows)
    return claims[(claims["modality"] == "general") & (claims["subject"] == subject) & (claims["polarity"] == polarity)]
