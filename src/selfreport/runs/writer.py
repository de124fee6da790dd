"""Writes a run folder, one process at a time."""

import json
import os
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
from filelock import FileLock, Timeout
from pyarrow import ArrowException
from safetensors.numpy import save

from selfreport.atomic import PARTIAL_SUFFIX, write_atomically
from selfreport.errors import InputError
from selfreport.runs.folder import DECLARATIONS
from selfreport.runs.journal import PAID, WORK
from selfreport.runs.results import SUMMARY_PARTS, Results, Row

_LOCK, _HOLDER = ".lock", ".holder"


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
    for entry in (*path.iterdir(), *path.glob("*/*")):
        if entry.is_symlink() and not entry.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{entry} is a link to a place outside the run folder. Replace it with a copy.")


def write_json(path: Path, content: Any) -> None:
    # A NaN must have become a null with a reason by now.
    text = json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False, default=lambda number: number.item())
    write_atomically(path, text + "\n")


def write_results(path: Path, results: Results, declarations: Mapping[str, Row]) -> None:
    for name in results.tables:
        write_atomically(path / "tables" / f"{name}.parquet", _as_parquet(results.table(name)))
    for stale in path.glob("tables/*.parquet"):
        if stale.stem not in results.tables:
            stale.unlink()
    for name, content in results.files.items():
        write_atomically(path / name, content if isinstance(content, str) else save(content.tensors, content.metadata))
    write_json(path / DECLARATIONS, declarations)
    write_json(path / "summary.json", {part: getattr(results, part) for part in SUMMARY_PARTS})


def _as_parquet(table: pd.DataFrame) -> bytes:
    try:
        return table.to_parquet(index=False)
    except ArrowException:  # A column of mixed kinds is kept as text.
        return table.astype({name: "str" for name, kind in table.dtypes.items() if kind == "O"}).to_parquet(index=False)


def remove_results(path: Path) -> None:
    """Keeps the model work, from which they can be computed again."""
    for pattern in ("summary.json", DECLARATIONS, "transcripts.jsonl", "tables/*.parquet"):
        for file in path.glob(pattern):
            file.unlink()
    for file in path.glob("*/*.safetensors"):
        if file.parent.name != WORK:
            file.unlink()
