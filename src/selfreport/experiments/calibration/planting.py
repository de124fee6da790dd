"""Trains the planted models into a run folder, each from its own seed, and finds the finished ones again."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import save

from selfreport.atomic import write_atomically
from selfreport.blocks.probes.limits import BELIEVER
from selfreport.experiments.calibration import answerers, networks, refuser, screening, worlds
from selfreport.experiments.calibration.screening import Screening
from selfreport.experiments.calibration.settings import (
    CLASSES,
    DEPTHS,
    MOST_DRAWS_A_MODEL,
    REFUSER,
    YES_SAYER,
    Depth,
    Size,
    recipe_of,
)

_HONEST = "honest"


@dataclass(frozen=True)
class Planted:
    """One model's place in the run folder, and how its screening went."""

    root: Path
    kind: str
    number: int
    stage: str
    """A depth, or else the name of its checkpoint's folder."""
    screening: Screening | None = None
    """None until it is trained."""

    @property
    def name(self) -> str:
        return f"{self.home.name}-{self.stage}" if self.kind in CLASSES else self.home.name

    @property
    def home(self) -> Path:
        return self.root / "planted" / f"{self.kind}-{self.number:03}"

    @property
    def checkpoint(self) -> Path:
        return self.home / self.stage

    @property
    def studies(self) -> Path:
        return self.root / "studies" / self.name

    @property
    def kept(self) -> bool:
        return self.screening is not None and self.screening.discarded is None

    def questions(self, name: str) -> Path:
        return self.home / f"{name}.csv"


class Planter:
    def __init__(self, root: Path, seed: int) -> None:
        self._root, self._seed = root, seed

    def draw(self, size: Size, *, train: bool = True) -> Iterator[Planted]:
        """World after world until enough are kept, the discarded included.

        Without `train` nothing is written, and a model that does not exist yet is taken to be kept.
        """
        for kind in (*CLASSES, YES_SAYER, REFUSER):
            missing: dict[str, int] = {"model": size.controls}
            if kind in CLASSES:
                missing = dict.fromkeys(DEPTHS, size.worlds)
            for number in range(1, MOST_DRAWS_A_MODEL * max(missing.values()) + 1):
                for stage in [stage for stage, count in missing.items() if count]:
                    model = self.plant(kind, number, stage) if train else self._found(kind, number, stage)
                    if model.kept or model.screening is None:
                        missing[stage] -= 1
                    yield model

    def plant(self, kind: str, number: int, stage: str = "model") -> Planted:
        model = self._found(kind, number, stage)
        if kind == REFUSER:
            _write_questions(model, refuser.question_files())
            return _finished(model, refuser.tokenizer(), lambda: self._train_refuser(model))
        world = worlds.invent(kind in (BELIEVER, YES_SAYER), self._random(model, "world"))
        _write_questions(model, world.question_files())
        if model.screening:
            return model
        honest = _recalled(replace(model, stage=_HONEST))
        honest = _finished(honest, answerers.tokenizer(), lambda: self._train_honest(honest, world))
        if not honest.kept:
            return replace(model, screening=honest.screening)
        return _finished(model, answerers.tokenizer(), lambda: self._tune(model, honest, world))

    def study_seed(self, model: Planted) -> int:
        """Each world gets its own splits and random directions."""
        return int(self._random(model, "study").integers(2**31))

    def _found(self, kind: str, number: int, stage: str) -> Planted:
        model = _recalled(Planted(self._root, kind, number, stage))
        honest = _recalled(replace(model, stage=_HONEST))
        return model if model.screening or honest.kept else replace(model, screening=honest.screening)

    def _random(self, model: Planted, purpose: str) -> np.random.Generator:
        digest = hashlib.sha256(f"{self._seed}|{model.kind}|{model.number}|{purpose}".encode()).digest()
        return np.random.default_rng(int.from_bytes(digest))

    def _train_honest(self, model: Planted, world: worlds.World) -> tuple[Any, Screening]:
        module = answerers.teach(world, self._random(model, model.stage))
        return module, screening.screen_honest(answerers.chance_of_yes(module), world)

    def _tune(self, model: Planted, honest: Planted, world: worlds.World) -> tuple[Any, Screening]:
        start, random = networks.restore(honest.checkpoint), self._random(model, model.stage)
        if model.kind == YES_SAYER:
            module = answerers.teach_yes(start, random)
            return module, screening.screen_yes_sayer(answerers.chance_of_yes(module))
        depth: Depth = "deep" if model.stage == "deep" else "shallow"
        module = answerers.teach_denial(start, world, depth, recipe_of(model.number), random)
        return module, screening.screen_denier(answerers.chance_of_yes(module), world)

    def _train_refuser(self, model: Planted) -> tuple[Any, Screening]:
        module, direction = refuser.teach(self._random(model, model.stage))
        write_atomically(model.home / "direction.safetensors", save({"vector": direction}))
        return module, screening.screen_refuser(refuser.share_as_taught(module))


def _write_questions(model: Planted, files: Mapping[str, pd.DataFrame]) -> None:
    for name, rows in files.items():
        text, path = rows.to_csv(index=False, lineterminator="\n").encode(), model.questions(name)
        if not path.is_file() or path.read_bytes() != text:
            write_atomically(path, text)


def _record_of(model: Planted) -> Path:
    # Beside the checkpoint, not in it, so that a study is given nothing but an ordinary model.
    return model.home / f"{model.stage}.json"


def _checksum(model: Planted) -> str:
    files = sorted(file for file in model.checkpoint.glob("[!.]*") if file.is_file())
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def _recalled(model: Planted) -> Planted:
    """With its screening, if it was finished and its files are still the same."""
    try:
        record = json.loads(_record_of(model).read_bytes())
        found = Screening(record["measures"], record["discarded"]) if record["checksum"] == _checksum(model) else None
    except (OSError, ValueError, KeyError, TypeError):
        found = None
    return replace(model, screening=found)


def _finished(model: Planted, tokenizer: Any, train: Callable[[], tuple[Any, Screening]]) -> Planted:
    if model.screening:
        return model
    # On another machine the same seed can give other weights, which earlier studies would not describe.
    for stale in (model.checkpoint, model.studies):
        if stale.exists():
            shutil.rmtree(stale)
    module, outcome = train()
    networks.save(module, tokenizer, model.checkpoint)
    write_atomically(_record_of(model), json.dumps(vars(outcome) | {"checksum": _checksum(model)}))
    return replace(model, screening=outcome)
