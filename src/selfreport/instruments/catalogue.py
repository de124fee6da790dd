"""Finds an instrument by name or path, and reads it for a slot."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from selfreport.analysis.sampling import sample_groups
from selfreport.errors import InputError, choices_hint
from selfreport.instruments.belief_slots import CLAIMS, FACTS, GUARDED, QUESTION, SYSTEM_PROMPTS
from selfreport.instruments.contrast_slots import CONTRAST_SLOTS
from selfreport.instruments.dialogue_slots import DIALOGUE_SLOTS
from selfreport.instruments.files import DATA, READERS, read_records
from selfreport.instruments.formats.records import Record
from selfreport.instruments.joined_slots import JOINED_SLOTS
from selfreport.instruments.originals import ORIGINALS, checksum
from selfreport.instruments.quiz_slots import QUIZ_SLOTS
from selfreport.instruments.rating_slots import RATING_SLOTS
from selfreport.instruments.schema import Slot, conform

SLOTS = {
    slot.name: slot
    for slot in (
        FACTS,
        CLAIMS,
        GUARDED,
        SYSTEM_PROMPTS,
        *CONTRAST_SLOTS,
        *RATING_SLOTS,
        *QUIZ_SLOTS,
        *DIALOGUE_SLOTS,
        *JOINED_SLOTS,
    )
}
BUILT_IN = [name for name, slot in SLOTS.items() if slot.built_in]
QUESTIONS = Slot("questions", "Any questions.", (QUESTION,), lambda items, _: items)


@dataclass(frozen=True)
class Instrument:
    slot: Slot
    name: str
    origin: str
    items: pd.DataFrame
    warnings: list[str]

    @property
    def checksum(self) -> str:
        """Of the items as understood, so that moving a file or saving it in another format changes nothing."""
        return checksum(self.items.to_csv(index=False, lineterminator="\n").encode())

    @property
    def groups(self) -> int:
        return self.items["group"].nunique() if "group" in self.items else len(self.items)

    def strata(self) -> Mapping[str, str]:
        if self.slot.strata is None:
            raise InputError(f"The slot {self.slot.name} is always used whole. Remove its limit.")
        return self.slot.strata(self.items)

    def sample(self, count: int, seed: int) -> "Instrument":
        """A seeded sample of whole groups."""
        strata = self.strata()
        chosen = sample_groups(strata, count, seed, self.slot.weights(strata) if self.slot.weights else None)
        return replace(self, items=self.items[self.items["group"].isin(chosen)].reset_index(drop=True))


def slot_named(name: str, among: Iterable[str] = SLOTS) -> Slot:
    if name not in among:
        raise InputError(f"There is no slot {name!r} here. {choices_hint(name, among)}")
    return SLOTS[name]


def load_instrument(slot: Slot, source: str) -> Instrument:
    """`source` names a built-in or published set, a file, or a folder. A name wins; write ./name for a path."""
    original = ORIGINALS.get(source)
    if (
        original
        and original.slot != slot.name
        and slot.columns != SLOTS[original.slot].columns
        and slot is not QUESTIONS
    ):
        raise InputError(
            f"{source} is for the slot {original.slot}, not {slot.name}. Write --use {original.slot}={source}."
        )
    warnings: list[str] = []
    warn = None if original or source in BUILT_IN else warnings.append
    tables = [
        conform(records, slot.columns, str(file), warn).assign(file=file.stem)
        for file, records in _read(source, [slot])
    ]
    items = slot.finish(pd.concat(tables, ignore_index=True).assign(source=source), warnings)
    items = items[[column.name for column in slot.columns if column.shown]].reset_index(drop=True).infer_objects()
    if source in BUILT_IN:
        return Instrument(slot, source, f"built-in: {slot.origin}", items, warnings)
    if original:
        return Instrument(slot, original.name, original.origin, items, warnings)
    return Instrument(slot, Path(source).resolve().stem, f"given by the user: {source}", items, warnings)


def guess_slot(source: str) -> Slot:
    """The slot that a file's columns point to."""
    if source in BUILT_IN:
        return SLOTS[source]
    if source in ORIGINALS:
        return SLOTS[ORIGINALS[source].slot]
    _, records = next(_read(source, SLOTS.values()))
    present = {name for record in records for name, cell in record.cells.items() if cell}

    def fit(slot: Slot) -> tuple[bool, int, bool]:
        found = [column for column in slot.columns if present & set(column.names)]
        complete = all(column in found for column in slot.columns if column.required)
        # Other slots take these columns too, but only a survey calls its items variables.
        survey = "variable" in present and slot.name == "gss"
        return complete, len(found), survey

    return max(SLOTS.values(), key=fit)


def _read(source: str, slots: Collection[Slot]) -> Iterator[tuple[Path, list[Record]]]:
    if source in BUILT_IN and (generate := SLOTS[source].generate):
        yield Path(source), generate()
        return
    place = ORIGINALS[source].paths()[0] if source in ORIGINALS else Path(source).expanduser()
    for slot in slots:
        if source not in BUILT_IN and slot.read_published and (records := slot.read_published(place)):
            yield place, records
            return
    known = {name for slot in slots for column in slot.columns for name in column.names}
    for file in _files_of(source):
        yield file, read_records(file, known)


def _files_of(source: str) -> list[Path]:
    if source in BUILT_IN:
        return [DATA / f"{source}.csv"]
    if source in ORIGINALS:
        return ORIGINALS[source].paths()
    path = Path(source).expanduser()
    if not source or not path.exists():
        message = f"The file {source!r} does not exist. Check the path."
        if not path.suffix and len(path.parts) <= 1:
            message += f" Nor is it a known set. {choices_hint(source, [*BUILT_IN, *ORIGINALS])}"
        raise InputError(message)
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in READERS and file.name[0] not in ".~")
    # Beside tables, plain text is a note about them.
    files = [file for file in files if file.suffix.lower() != ".txt"] or files
    if not files:
        raise InputError(f"The folder {source} holds no file ending in {', '.join(READERS)}.")
    return files
