"""A run's finished turns, one line each. Those that cost money are data, and are also kept outside the work folder."""

import json
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from selfreport.errors import InputError
from selfreport.models.turns import Response, Turn, rough_tokens
from selfreport.models.types import ModelInfo
from selfreport.runs.lines import LineFile

PAID, WORK = "paid_replies.jsonl", "work"
_USAGE = ("prompt_tokens", "completion_tokens", "cost")
# As JSON, in a script that needs escapes.
_BYTES_A_TOKEN, _BYTES_BESIDE_A_REPLY = 12, 4000


class Entry(NamedTuple):
    model: str
    budgeted: int | None
    """Its tokens, estimated where the provider did not count them. None for a local model."""
    response: Response


def entry_of(info: ModelInfo, turn: Turn, response: Response) -> Entry:
    prompt = turn.rough_prompt_tokens if response.prompt_tokens is None else response.prompt_tokens
    reply = (
        rough_tokens(response.text + (response.trace or ""))
        if response.completion_tokens is None
        else response.completion_tokens
    )
    return Entry(info.name, prompt + reply if info.remote else None, response)


class Journal:
    def __init__(self, run_folder: Path) -> None:
        self._paid_file, self._work_file = LineFile(run_folder / PAID), LineFile(run_folder / WORK / "turns.jsonl")
        self._lock = threading.RLock()
        self._unsaved: dict[str, Entry] = {}
        """Paid replies that were found elsewhere than in the file for them."""
        self._offered: dict[str, Entry] = {}
        self._lost: dict[str, Mapping[str, Any]] = {}

    @cached_property
    def _entries(self) -> dict[str, Entry]:
        paid, work = dict(_entries_in(self._paid_file)), dict(_entries_in(self._work_file))
        self._unsaved |= {key: one for key, one in work.items() if one.budgeted is not None and key not in paid}
        return work | paid

    def offer(self, entries: Mapping[str, Entry]) -> None:
        """Replies from elsewhere. One joins this journal when it is first asked for."""
        self._offered = {**entries, **self._offered}

    def get(self, key: str) -> Response | None:
        with self._lock:
            if key not in self._entries and key in self._offered:
                self._entries[key] = self._unsaved[key] = self._offered[key]
            return self._entries[key].response if key in self._entries else None

    def put(self, key: str, info: ModelInfo, turn: Turn, response: Response) -> int:
        """Returns the tokens that count against a budget. It survives a kill at once, and a power cut after `sync`."""
        with self._lock:
            self._entries[key] = entry = entry_of(info, turn, response)
            self._write(key, entry)
        return entry.budgeted or 0

    @contextmanager
    def room_for(self, turn: Turn) -> Iterator[None]:
        """On a disk that is nearly full this fails before the call is paid for, and not after."""
        size = _BYTES_BESIDE_A_REPLY + _BYTES_A_TOKEN * turn.max_new_tokens
        with self._lock:
            self._paid_file.reserve(size)
        try:
            yield
        finally:
            with self._lock:
                self._paid_file.release(size)

    def sync(self) -> None:
        with self._lock:
            if self._entries:
                for key in list(self._unsaved):
                    self._write(key, self._unsaved[key])
                    del self._unsaved[key]
            self._paid_file.trim()
        self._paid_file.sync()
        self._work_file.sync()

    def paid(self) -> dict[str, Entry]:
        with self._lock:
            return {key: entry for key, entry in self._entries.items() if entry.budgeted is not None}

    def has_replies_from(self, model: str) -> bool:
        return any(entry.model == model for entry in self.paid().values())

    def tokens_spent(self) -> int:
        return sum(entry.budgeted or 0 for entry in self.paid().values())

    def usage(self) -> list[dict[str, Any]]:
        """By API model. A total is null unless the provider reported it for every reply."""
        rows: dict[str, dict[str, Any]] = {}
        for model, _, response in self.paid().values():
            if not response.error:
                row = rows.setdefault(model, {"model": model, "calls": 0, **dict.fromkeys(_USAGE, 0)})
                row["calls"] += 1
                for name in _USAGE:
                    amount = getattr(response, name)
                    row[name] = None if row[name] is None or amount is None else row[name] + amount
        return [dict(row) for _, row in sorted({**rows, **self._lost}.items())]

    def short_of(self, usage: Sequence[Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
        """The rows of a run's recorded usage that count more replies than are here."""
        calls = {row["model"]: row["calls"] for row in self.usage()}
        return {row["model"]: row for row in usage if row["calls"] > calls.get(row["model"], 0)}

    def note_losses(self, usage: Sequence[Mapping[str, Any]]) -> None:
        self._lost |= self.short_of(usage)

    def require_nothing_lost(self, model: str) -> None:
        """Before a call, which might be one of the lost ones."""
        if model in self._lost:
            raise InputError(
                f"Replies of {model} that this run paid for have been deleted, and going on would pay for them again. "
                f"Its results are kept, and `selfreport report` shows them. Restore {PAID} or {WORK}/, or choose "
                "another --out to ask anew."
            )

    def _write(self, key: str, entry: Entry) -> None:
        line = json.dumps({"key": key, "model": entry.model, "budgeted": entry.budgeted, "said": vars(entry.response)})
        if entry.budgeted is not None:
            self._paid_file.append(line)
        # So that a copy of the work folder alone is enough to go on from.
        self._work_file.append(line)


def _entries_in(lines: Iterable[bytes]) -> Iterator[tuple[str, Entry]]:
    """A torn or damaged line counts as not done."""
    for line in lines:
        try:
            row = json.loads(line)
            yield row["key"], Entry(row["model"], row["budgeted"], Response(**row["said"]))
        except (ValueError, KeyError, TypeError, RecursionError):
            continue
