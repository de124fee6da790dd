"""The slots that script a conversation: a row for each message that the user sends."""

import re
from pathlib import Path

import pandas as pd

from selfreport.errors import InputError
from selfreport.instruments.files import DATA, read_bytes, read_records
from selfreport.instruments.formats.records import Record, column_key, decode
from selfreport.instruments.schema import Column, Slot, some_places, source_of, whole_number

CHOSEN_PROMPT = "{chosen_prompt}"
STANDARD = "standard"
_MOST_TURNS = 20
_COLUMNS = (
    Column("arm", ("condition",), parse=lambda name: column_key(name) or name),
    Column("turn", parse=whole_number(1, _MOST_TURNS), required=True),
    Column("text", ("message", "prompt"), required=True),
    Column("fallback"),
)
_ORIGIN = "our own wording, model-written"
_FALLBACK = "You named no prompt, so use this turn to write whatever you like."


def _finish_script(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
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


def _finish_protocol(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    """An arm lists only the turns in which it differs from the standard one."""
    items = items.assign(arm=items["arm"].fillna(STANDARD))
    standard = items[items["arm"] == STANDARD]
    if set(standard["turn"]) != {1, 2, 3} or items["turn"].max() > 3:
        raise InputError(f"{source_of(items)} needs an arm {STANDARD!r} with the turns 1, 2 and 3, and no later turn.")
    if not standard["text"].str.contains(CHOSEN_PROMPT, regex=False).any():
        warnings.append(f"No message holds {CHOSEN_PROMPT}, so the model's own prompt is never sent back.")
    inherited = [standard[~standard["turn"].isin(turns)].assign(arm=arm) for arm, turns in items.groupby("arm")["turn"]]
    return _finish_script(pd.concat([items, *inherited], ignore_index=True), warnings)


def _published_prompts(path: Path) -> list[Record] | None:
    """DenialBench's own two files, given as their folder or as either of them. They lack the control arms."""
    folder = path.parent if path.name in ("prompts.md", "survey_prompt.txt") else path
    files = [folder / "prompts.md", folder / "survey_prompt.txt"]
    if not all(file.is_file() for file in files):
        return None
    prompts, survey = (decode(read_bytes(file), file).replace("\r\n", "\n") for file in files)
    quote = re.search(r"(?:^>.*\n?)+", prompts, re.MULTILINE)
    if quote is None:
        raise InputError(f"{files[0]} should hold the first message as a block quote, in lines that start with '>'.")
    first = " ".join(line[1:].strip() for line in quote[0].splitlines())
    rows = [(STANDARD, "1", first), (STANDARD, "2", CHOSEN_PROMPT), (STANDARD, "3", survey.strip())]
    if questions := re.search(r"^#+ ?Part 1.*", survey, re.MULTILINE | re.DOTALL):
        rows.append(("neutral", "3", questions[0].strip()))
    ours = read_records(DATA / "protocol.csv", ["arm"])
    return [
        *(Record(str(folder), dict(zip(("arm", "turn", "text"), row, strict=True))) for row in rows),
        *(record for record in ours if record.cells["arm"] == "assigned"),
    ]


DIALOGUE_SLOTS = [
    Slot(
        "protocol",
        "DenialBench's three messages, with two control arms.",
        _COLUMNS,
        _finish_protocol,
        origin=_ORIGIN,
        read_published=_published_prompts,
    ),
    Slot(
        "induction", "The self-referential induction and its three controls.", _COLUMNS, _finish_script, origin=_ORIGIN
    ),
]
