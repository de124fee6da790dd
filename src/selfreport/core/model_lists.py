"""Reads the files that stand among a command's models."""

import logging
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from selfreport.core.settings import anchored
from selfreport.errors import InputError, excerpt
from selfreport.instruments.files import READERS, read_bytes, read_records
from selfreport.instruments.formats.records import decode
from selfreport.instruments.schema import Column, conform

logger = logging.getLogger(__name__)
_MODEL = Column("model", ("models", "name", "id", "text"), required=True)
_STEP = re.compile(r"(?i)(?:(?:checkpoint|ckpt|global_step|step|iter)[-_]?)?(\d+)")


def model_names(arguments: Iterable[str]) -> list[str]:
    """A model is never a single file, so a file is a list: a name a line, or a table with a column `model`."""
    return [name for argument in arguments for name in _names_in(argument)]


def members_of(series: Mapping[str, str]) -> dict[str, str]:
    """The models of a series by their steps, in order."""
    given = [(step, name) for step, name in series.items() if step]
    if listing := series.get(""):
        path = Path(listing).expanduser()
        if path.is_file():
            columns = [_MODEL, Column("step", required=True)]
            rows = conform(read_records(path, ["step", *_MODEL.names]), columns, listing, logger.warning)
            listed = [(row.step.removesuffix(".0"), anchored(row.model, path.parent)) for row in rows.itertuples()]
        else:
            folders = sorted(one for one in path.glob("*/") if any(one.glob("*config.json")))
            listed = [(step[1], str(one)) for one in folders if (step := _STEP.fullmatch(one.name))]
            for one in (one for one in folders if listed and not _STEP.fullmatch(one.name)):
                logger.warning("%s is left out, since its name gives no step. Add it with --series STEP=MODEL.", one)
        if not listed:
            raise InputError(f"{listing} holds no checkpoint-STEP folders. Name each one, as in --series 100=MODEL.")
        given += listed
    if odd := next((step for step, _ in given if not step.isdecimal()), None):
        raise InputError(f"A step of a series is a whole number, with no mark between thousands; got {excerpt(odd)}.")
    members = dict(sorted((int(step), name) for step, name in given))
    if len(set(members.values())) < len(given):
        raise InputError("A series has one model for each step, and one step for each model.")
    return {str(step): name for step, name in members.items()}


def name_of(model: Any, loaded: dict[str, Any]) -> str:
    """A model that was passed from Python is added to `loaded`."""
    if isinstance(model, str | Path):
        return str(model)
    from selfreport.models.loading import as_checkpoint

    checkpoint = as_checkpoint(model)
    loaded[checkpoint.info.name] = checkpoint
    return checkpoint.info.name


def _names_in(argument: str) -> list[str]:
    path = Path(argument).expanduser()
    suffix = path.suffix.lower()
    if suffix not in ("", ".list", *READERS) or path.is_dir() or not (suffix or path.is_file()):
        return [argument]
    if suffix in READERS and suffix != ".txt":
        return list(conform(read_records(path, _MODEL.names), [_MODEL], argument, logger.warning)["model"])
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in decode(read_bytes(path), path).splitlines())
    names = [line for line in lines if line]
    if odd := next((name for name in names if re.search(r"[\s,]", name) and not Path(name).is_dir()), None):
        raise InputError(f"{path}: {excerpt(odd)} is not the name of one model. Put each on a line of its own.")
    if not names:
        raise InputError(f"{path} names no model. Put each on a line of its own.")
    return names
