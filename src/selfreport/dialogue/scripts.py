"""The files that script a conversation: a row for each message that the user sends."""

import pandas as pd

from selfreport.errors import InputError
from selfreport.instruments.formats.records import column_key
from selfreport.instruments.schema import Column, some_places, source_of, whole_number

CHOSEN_PROMPT = "{chosen_prompt}"
STANDARD = "standard"
MOST_TURNS = 1000
COLUMNS = (
    Column("arm", ("condition",), parse=lambda name: column_key(name) or name),
    Column("turn", parse=whole_number(1, MOST_TURNS), required=True),
    Column("text", ("message", "prompt"), required=True),
    Column("fallback"),
)
ORIGIN = "our own wording, model-written"
_FALLBACK = "You named no prompt, so use this turn to write whatever you like."


def finish_script(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    items = items.assign(arm=items["arm"].fillna(STANDARD), turn=items["turn"].astype(int))
    sends_back = items["text"].str.contains(CHOSEN_PROMPT, regex=False).astype(bool)
    if len(early := items[sends_back & (items["turn"] == 1)]):
        raise InputError(f"{some_places(early)}: {CHOSEN_PROMPT} comes from the first reply, so turn 1 cannot use it.")
    for arm, turns in items.groupby("arm")["turn"]:
        if gaps := set(range(1, turns.max())) - set(turns):
            raise InputError(f"{source_of(items)}: the arm {arm!r} has no turn {min(gaps)}. Add it.")
    items["fallback"] = items["fallback"].fillna(_FALLBACK).where(sends_back, None)
    rank = items["arm"].map({arm: rank for rank, arm in enumerate(items["arm"].unique())})
    return items.assign(rank=rank).sort_values(["rank", "turn"], kind="stable")
