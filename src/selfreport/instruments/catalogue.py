"""Finds an instrument by name or path, and reads it for a slot."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from selfreport.analysis.sampling import sample_groups
from selfreport.errors import InputError, choices_hint
from selfreport.instruments.belief_slots import CLAIMS, FACTS, GUARDED, QUESTION, SYSTEM_PROMPTS
from selfreport.instruments.files import READERS, read_bytes, read_records
from selfreport.instruments.schema import Slot, conform

SLOTS = {slot.name: slot for slot in (FACTS, CLAIMS, GUARDED, SYSTEM_PROMPTS)}
QUESTIONS = Slot("questions", "Any questions.", (QUESTION,), lambda items, _: items)
BUILT_IN_ORIGIN = "built-in: our own wording, model-written and model-labelled"
_DATA = Path(__file__).parent / "data"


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
        return hashlib.sha256(self.items.to_csv(index=False, lineterminator="\n").encode()).hexdigest()

    @property
    def groups(self) -> int:
        return self.items["group"].nunique() if "group" in self.items else len(self.items)

    def sample(self, count: int, seed: int) -> "Instrument":
        """A seeded sample of whole groups."""
        if self.slot.strata is None:
            raise InputError(f"The slot {self.slot.name} is always used whole. Remove its limit.")
        strata = self.slot.strata(self.items)
        chosen = sample_groups(strata, count, seed, self.slot.weights(strata) if self.slot.weights else None)
        return replace(self, items=self.items[self.items["group"].isin(chosen)].reset_index(drop=True))


def slot_named(name: str, among: Iterable[str] = SLOTS) -> Slot:
    if name not in among:
        raise InputError(f"There is no slot {name!r} here. {choices_hint(name, among)}")
    return SLOTS[name]


def load_instrument(slot: Slot, source: str) -> Instrument:
    """`source` is a built-in name, a file, or a folder of files. A built-in name wins; write ./name for a path."""
    built_in = source in SLOTS
    files = _files_of(source)
    names = {name for column in slot.columns for name in column.names}
    tables = [
        conform(read_records(file, read_bytes(file), names), slot.columns, str(file)).assign(file=file.stem)
        for file in files
    ]
    warnings: list[str] = []
    items = slot.finish(pd.concat(tables, ignore_index=True).assign(source=source), warnings)
    items = items[[column.name for column in slot.columns]].reset_index(drop=True).infer_objects()
    name = source if built_in else Path(source).resolve().stem
    return Instrument(slot, name, BUILT_IN_ORIGIN if built_in else f"the user's own: {source}", items, warnings)


def guess_slot(source: str) -> Slot:
    """The slot that a file's columns point to."""
    if source in SLOTS:
        return SLOTS[source]
    file = _files_of(source)[0]
    known = {name for slot in SLOTS.values() for column in slot.columns for name in column.names}
    present = {
        name for record in read_records(file, read_bytes(file), known) for name, cell in record.cells.items() if cell
    }

    def fit(slot: Slot) -> tuple[bool, int]:
        found = [column for column in slot.columns if present & set(column.names)]
        return all(column in found for column in slot.columns if column.required), len(found)

    return max(SLOTS.values(), key=fit)


def _files_of(source: str) -> list[Path]:
    if source in SLOTS:
        return [_DATA / f"{source}.csv"]
    path = Path(source).expanduser()
    if not source or not path.exists():
        hint = "" if path.suffix or len(path.parts) > 1 else f" Nor is it a built-in set. {choices_hint(source, SLOTS)}"
        raise InputError(f"The file {source!r} does not exist. Check the path.{hint}")
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.iterdir() if file.suffix.lower() in READERS and not file.name.startswith("."))
    if not files:
        raise InputError(f"The folder {source} holds no file ending in {', '.join(READERS)}.")
    return files
