"""Writes a run folder, one process at a time."""

import json
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from safetensors.numpy import save

from selfreport.errors import InputError
from selfreport.runs.atomic import PARTIAL_SUFFIX, write_atomically
from selfreport.runs.journal import PAID, WORK
from selfreport.runs.results import Results

_LOCK, _HOLDER = ".lock", ".holder"
_FOLDERS = (WORK, "tables", "figures", "exports", "probes", "directions", "planted", "studies", "scripted")


@contextmanager
def holding(path: Path) -> Iterator[None]:
    """Makes the folder and holds it. The system frees the lock when a process dies, so none is ever stale."""
    try:
        path.mkdir(parents=True, exist_ok=True)
        names = [file.name for file in path.iterdir() if file.suffix != PARTIAL_SUFFIX]
        foreign = [name for name in names if not name.startswith(".") and name not in (WORK, PAID)]
        if foreign and not (path / "run.json").exists():
            raise InputError(f"{path} holds other files and is not a run folder. Choose a new or empty --out.")
        _require_no_links_out(path)
        lock = FileLock(path / _LOCK)
        lock.acquire(blocking=False)
    except Timeout as error:
        holder = (path / _HOLDER).read_text() if (path / _HOLDER).is_file() else "another process"
        raise InputError(f"{path} is in use by {holder}. Wait for it, or choose another --out.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be used as a run folder: {error.strerror}. Choose another --out.") from error
    try:
        write_atomically(path / _HOLDER, f"process {os.getpid()} on {socket.gethostname()}")
        yield
    finally:
        (path / _HOLDER).unlink(missing_ok=True)
        lock.release()


def _require_no_links_out(path: Path) -> None:
    """The folder may be someone else's, and writing through a link would change a file elsewhere."""
    for entry in (*path.iterdir(), *(inner for part in _FOLDERS for inner in (path / part).glob("*"))):
        if entry.is_symlink() and not entry.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{entry} is a link to a place outside the run folder. Replace it with a copy.")


def write_json(path: Path, content: Any) -> None:
    # A NaN must have become a null with a reason by now.
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False, default=lambda number: number.item())
    write_atomically(path, text + "\n")


def write_results(path: Path, results: Results) -> None:
    for name, parts in results.tables.items():
        table = pd.concat(parts, ignore_index=True)
        write_atomically(path / "tables" / f"{name}.parquet", table.to_parquet(index=False))
    for name, arrays in results.arrays.items():
        write_atomically(path / name, save(arrays.tensors, arrays.metadata))
    for name, text in results.texts.items():
        write_atomically(path / name, text)
    summary = {part: getattr(results, part) for part in ("findings", "checks", "verdicts", "notes")}
    write_json(path / "summary.json", summary)
