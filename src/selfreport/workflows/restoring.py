"""Finds replies that were paid for before, so that they are not paid for again."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from selfreport.dialogue.conversation import SENT_COLUMNS, Conversation
from selfreport.errors import InputError
from selfreport.models.api.endpoints import find_endpoint
from selfreport.models.turns import Said
from selfreport.runs.folder import Run, explaining_damage
from selfreport.runs.journal import Entry, Journal, entry_of
from selfreport.runs.requests import turn_key
from selfreport.studies.design import API_REPLY_TOKENS

_SAID = ("trace", "error", "date", "host", "served_as", "prompt_tokens", "completion_tokens", "cost")


def restore(journal: Journal, run: Run) -> None:
    """Where the journal is gone, the transcripts still hold the conversations. Other replies count as lost."""
    usage = run.manifest.get("usage", [])
    with explaining_damage(run.path):
        if (models := journal.short_of(usage)) and "turns" in run.table_names:
            journal.offer(entries := dict(_from_transcripts(run, models)))
            for key in entries:
                journal.get(key)
        journal.note_losses(usage)


def borrow(journal: Journal, folder: Path, models: Collection[str]) -> None:
    """From the other runs of these API models that lie beside the folder. The newest counts."""
    for file in sorted(folder.parent.glob("*/run.json"), key=lambda file: -file.stat().st_mtime) if models else ():
        with suppress(InputError), explaining_damage(file.parent):
            run = Run(file.parent)
            if file.parent != folder and any(model["name"] in models for model in run.manifest["models"]):
                restore(theirs := Journal(run.path), run)
                journal.offer(theirs.paid())


def _from_transcripts(run: Run, models: Collection[str]) -> Iterator[tuple[str, Entry]]:
    settings, turns = run.manifest["settings"], run.table("turns")
    limit = settings["denial"]["max_tokens"] or API_REPLY_TOKENS
    turns = turns[turns["model"].isin(models) & ~turns["outcome"].isin(["failed", "skipped"])]
    servers = {model["name"]: model["revision"] for model in run.manifest["models"]}
    for (name, _, arm, number), rows in turns.groupby(["model", "protocol", "arm", "conversation"]):
        info = replace(find_endpoint(name, servers[name], None).info, revision=servers[name])
        conversation = Conversation(arm, number, float(rows["temperature"].iloc[0]), script=())
        for row in rows.astype(object).where(rows.notna(), None).to_dict("records"):
            turn, said = conversation.turn(row["prompt"], limit, settings["seed"]), _said(row)
            yield turn_key(info, turn, reasoning=settings["api"]["reasoning"]), entry_of(info, turn, said)
            conversation.asked.append(row["prompt"])
            conversation.said.append(said)


def _said(row: dict[str, Any]) -> Said:
    row |= {name: int(value) for name, value in row.items() if "token" in name and value is not None}
    sent = {name: row.get(name) for name in SENT_COLUMNS}
    sent["temperature"] = row["sent_temperature"]
    return Said(row["outcome"], row["reply"], sent=sent, **{name: row[name] for name in _SAID})
