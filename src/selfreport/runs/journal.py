"""Finished turns in a run's work folder, one line each. They are many and small, and each may have cost money."""

import json
import os
import threading
from collections import Counter
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from selfreport.models.turns import Said, Turn, rough_tokens
from selfreport.models.types import ModelInfo

_USAGE = ("prompt_tokens", "completion_tokens", "cost")


class _Entry(NamedTuple):
    model: str
    budgeted: int | None
    """Its tokens, estimated where the provider did not count them. None for a local model."""
    said: Said


def _tokens_used(turn: Turn, said: Said) -> int:
    prompt = turn.rough_prompt_tokens if said.prompt_tokens is None else said.prompt_tokens
    reply = rough_tokens(said.text + (said.trace or "")) if said.completion_tokens is None else said.completion_tokens
    return prompt + reply


class Journal:
    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / "turns.jsonl", threading.Lock()

    @cached_property
    def _entries(self) -> dict[str, _Entry]:
        """A torn or damaged line counts as not done."""
        entries = {}
        if self._path.is_file():
            with self._path.open("rb") as file:
                for line in file:
                    try:
                        row = json.loads(line)
                        entries[row["key"]] = _Entry(row["model"], row["budgeted"], Said(**row["said"]))
                    except (ValueError, KeyError, TypeError, RecursionError):
                        continue
        return entries

    def get(self, key: str) -> Said | None:
        with self._lock:
            return self._entries[key].said if key in self._entries else None

    def put(self, key: str, info: ModelInfo, turn: Turn, said: Said) -> int:
        """Returns the tokens that count against a budget. It survives a kill at once, and a power cut after `sync`."""
        entry = _Entry(info.name, _tokens_used(turn, said) if info.remote else None, said)
        line = json.dumps({"key": key, **entry._asdict(), "said": asdict(said)}) + "\n"
        with self._lock:
            if self._torn:
                line = "\n" + line  # or the torn line would swallow this one
            self._entries[key] = entry
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._torn = True
            with self._path.open("ab") as file:
                file.write(line.encode())
            self._torn = False
        return entry.budgeted or 0

    @cached_property
    def _torn(self) -> bool:
        if not (self._path.is_file() and self._path.stat().st_size):
            return False
        with self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read() != b"\n"

    def sync(self) -> None:
        if self._path.is_file():
            with self._path.open("ab") as file:
                os.fsync(file.fileno())

    def has_replies_from(self, model: str) -> bool:
        return any(entry.model == model for entry in self._paid())

    def tokens_spent(self) -> int:
        return sum(entry.budgeted or 0 for entry in self._paid())

    def usage(self) -> list[dict[str, Any]]:
        """By API model. A total is null unless the provider reported it for every reply."""
        entries = [entry for entry in self._paid() if not entry.said.error]
        rows: dict[str, dict[str, Any]] = {
            model: {"model": model, "calls": calls, **dict.fromkeys(_USAGE, 0)}
            for model, calls in sorted(Counter(entry.model for entry in entries).items())
        }
        for entry in entries:
            for name in _USAGE:
                total, amount = rows[entry.model][name], getattr(entry.said, name)
                rows[entry.model][name] = None if total is None or amount is None else total + amount
        return list(rows.values())

    def _paid(self) -> list[_Entry]:
        with self._lock:
            return [entry for entry in self._entries.values() if entry.budgeted is not None]
