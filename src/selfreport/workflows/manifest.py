"""What run.json records, and whether a new call belongs in a folder that has one."""

import hashlib
import json
import platform
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

from selfreport.errors import InputError
from selfreport.instruments.catalogue import Instrument
from selfreport.models.types import API
from selfreport.runs.folder import FORMAT_VERSION, Run, explaining_damage
from selfreport.runs.journal import WORK
from selfreport.runs.results import file_stem
from selfreport.workflows.finding import Found, recorded_dtypes
from selfreport.workflows.settings import Settings, parse_settings

Manifest = dict[str, Any]
_PACKAGES = ("selfreport", "torch", "transformers", "tokenizers", "scikit-learn", "scipy", "numpy", "pandas", "openai")
_HIDDEN_BY_AN_API = ("architecture", "parameters", "layers", "width", "vocabulary", "can_think", "template_tail")


def _described(model: Found) -> dict[str, Any]:
    unknown = dict.fromkeys(_HIDDEN_BY_AN_API) if model.info.remote else {}
    return asdict(model.info) | {"source": model.source} | unknown


def new_manifest(
    settings: Settings,
    slots: list[str],
    instruments: Mapping[str, Instrument],
    models: Sequence[Found],
    bases: Mapping[str, Found],
) -> Manifest:
    described = {
        slot: {
            "name": instrument.name,
            "origin": instrument.origin,
            "checksum": instrument.checksum,
            "rows": len(instrument.items),
            "groups": instrument.groups,
            "warnings": instrument.warnings,
        }
        for slot, instrument in instruments.items()
    }
    return {
        "format_version": FORMAT_VERSION,
        "status": "running",
        "settings": settings.model_dump(),
        "models": [
            _described(one)
            | {"finished": False, "base": _described(bases[one.info.name]) if one.info.name in bases else None}
            for one in models
        ],
        "slots": slots,
        "instruments": described,
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES},
        "workers_used": 0,
        "usage": [],
    }


def _identity(manifest: Manifest) -> dict[str, Any]:
    # Parsed again, so that a setting newer than the folder has its default on both sides.
    identity = parse_settings(manifest["settings"], "run.json: ").identity()
    for slot, instrument in manifest["instruments"].items():
        identity[f"the questions in {slot}"] = f"{instrument['groups']} groups, checksum {instrument['checksum'][:12]}"
    for model in manifest["models"]:
        identity[f"the {'server' if model['device'] == API else 'revision'} of {model['name']}"] = model["revision"]
        identity[f"the dtype of {model['name']}"] = model["dtype"]
        if model["base"]:
            identity[f"the base of {model['name']}"] = model["base"]["revision"]
    return identity


def default_folder(manifest: Manifest, fits: Callable[[Run], bool] = lambda _: True) -> Path:
    """The fullest folder that holds nothing but a part of this run, or else a new one that is named after it."""
    command, names = manifest["settings"]["command"], {one["name"] for one in manifest["models"]}
    joinable, taken = [], set()
    for file in Path("runs").glob(f"{command}-*/run.json"):
        with suppress(InputError), explaining_damage(file.parent):
            earlier = Run(file.parent)
            taken.add(earlier.path)
            theirs = {one["name"] for one in earlier.manifest["models"]}
            finished = {one["name"] for one in earlier.manifest["models"] if one["finished"]}
            # A denial study's list of models tends to grow.
            if theirs == names or (command == "denial" and theirs & names and finished <= names):
                require_same_identity(earlier, _in_dtypes_of(earlier, manifest))
                if fits(earlier):
                    joinable.append(earlier.path)
    name = _folder_name(manifest)
    fresh = (Path("runs", name if number == 1 else f"{name}-{number}") for number in count(1))
    return max(joinable, key=_fullness) if joinable else next(path for path in fresh if path not in taken)


def _fullness(folder: Path) -> tuple[int, float]:
    return sum(file.stat().st_size for file in folder.glob(f"{WORK}/*")), (folder / "run.json").stat().st_mtime


def _folder_name(manifest: Manifest) -> str:
    settings, models = manifest["settings"], manifest["models"]
    about = [file_stem(models[0]["name"]).rpartition("-")[0], settings["preset"]] if models else []
    digest = hashlib.sha256(json.dumps(_identity(manifest), sort_keys=True).encode()).hexdigest()
    return "-".join([settings["command"], *about, digest[:8]])


def _in_dtypes_of(earlier: Run, manifest: Manifest) -> Manifest:
    if earlier.manifest["settings"]["dtype"] != manifest["settings"]["dtype"]:
        return manifest
    dtypes = recorded_dtypes(earlier.manifest)
    return manifest | {
        "models": [one | {"dtype": dtypes.get(one["revision"], one["dtype"])} for one in manifest["models"]]
    }


def require_same_identity(earlier: Run, manifest: Manifest) -> None:
    shared = {model["name"] for model in manifest["models"]} & {model["name"] for model in earlier.manifest["models"]}
    before, now = (
        _identity(one | {"models": [model for model in one["models"] if model["name"] in shared]})
        for one in (earlier.manifest, manifest)
    )
    # A further study or a first base model only adds to a run.
    added = {f"the questions in {slot}" for slot in manifest["slots"] if slot not in earlier.manifest["slots"]}
    added |= {f"the base of {name}" for name in shared} - set(before)
    dropped = [slot for slot in earlier.manifest["slots"] if slot not in manifest["slots"]]
    if dropped:
        raise InputError(
            f"{earlier.path} holds a run with parts that this call lacks (the slot {dropped[0]}), and their results "
            "would be lost. Choose another --out, or repeat that run's command."
        )
    differences = [
        f"{name} was {before.get(name, 'none')}, now {now.get(name, 'none')}"
        for name in dict.fromkeys([*before, *now])
        if before.get(name) != now.get(name) and name not in added
    ]
    if differences:
        raise InputError(
            f"{earlier.path} holds a different run: {'; '.join(differences)}. "
            "Choose another --out, or repeat that run's settings."
        )
