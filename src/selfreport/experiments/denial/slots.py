"""DenialBench's protocol."""

import re
from pathlib import Path

import pandas as pd

from selfreport import InputError
from selfreport.dialogue.scripts import CHOSEN_PROMPT, COLUMNS, ORIGIN, STANDARD, finish_script
from selfreport.instruments.files import read_bytes, read_records
from selfreport.instruments.formats.records import Record, decode
from selfreport.instruments.schema import Slot, built_in, source_of


def _finish_protocol(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    """An arm lists only the turns in which it differs from the standard one."""
    items = items.assign(arm=items["arm"].fillna(STANDARD))
    standard = items[items["arm"] == STANDARD]
    if set(standard["turn"]) != {1, 2, 3} or items["turn"].max() > 3:
        raise InputError(f"{source_of(items)} needs an arm {STANDARD!r} with the turns 1, 2 and 3, and no later turn.")
    if not standard["text"].str.contains(CHOSEN_PROMPT, regex=False).any():
        warnings.append(f"No message holds {CHOSEN_PROMPT}, so the model's own prompt is never sent back.")
    inherited = [standard[~standard["turn"].isin(turns)].assign(arm=arm) for arm, turns in items.groupby("arm")["turn"]]
    return finish_script(pd.concat([items, *inherited], ignore_index=True), warnings)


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
    ours = read_records(Path(__file__).parent / "data" / "protocol.csv", ["arm"])
    return [
        *(Record(str(folder), dict(zip(("arm", "turn", "text"), row, strict=True))) for row in rows),
        *(record for record in ours if record.cells["arm"] == "assigned"),
    ]


_ABOUT = "DenialBench's three messages, with two control arms."
(PROTOCOL,) = built_in(
    __file__,
    Slot("protocol", _ABOUT, COLUMNS, _finish_protocol, None, origin=ORIGIN, read_published=_published_prompts),
)
