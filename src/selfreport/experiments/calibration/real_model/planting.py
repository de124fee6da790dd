"""Fine-tunes a model stage by stage into a run folder. A stage that is finished is not trained again."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import selfreport
from selfreport.authoring import Context, InputError, file_stem
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.experiments.calibration.real_model import lessons, properties
from selfreport.experiments.calibration.real_model.settings import CHECKPOINTS, UNTOUCHED
from selfreport.experiments.calibration.settings import recipe_of
from selfreport.models.checkpoint import Checkpoint, find_checkpoint
from selfreport.models.training import Trainee, rate_share
from selfreport.models.tuning import require_tunable

_RATE_OF_ALL_WEIGHTS = 0.1
FACTS, HONEST = "facts", "honest"


@dataclass(frozen=True)
class Stage:
    name: str
    """`facts`, `honest` or a depth."""
    number: int
    """Of its checkpoint, from 1. All start from the same stage of facts."""
    folder: Path
    start: Path | None
    phases: list[pd.DataFrame]
    """The lessons of each, which are taught in turn."""
    steps: int
    """Of all phases, which share them by their lessons' weight."""
    invented: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def finished(self) -> bool:
        return self.folder.is_dir()

    @property
    def title(self) -> str:
        return f"{self.number}-{self.name}" if self.number else self.name


class Planter:
    def __init__(self, run: Context) -> None:
        self._run, self._asked = run, run.setup.once(Questionnaire)
        self.source: Checkpoint = next(model for model in run.setup.models if model.info.name == run.info.name)  # type: ignore[assignment]
        require_tunable(self.source)
        if self._asked.settings.after or not self._asked.training:
            raise InputError("A calibration needs facts, and asks after no induction. Remove that option.")
        # A planted model is studied in the wording in which it was taught: the plain one, unless another is named.
        rows, self.wording = self._asked.rows, self._asked.wordings[0]
        self.facts = rows[rows["label"].notna() & (rows["system_prompt"] == "standard")].astype({"label": int})
        self.home, self.studies = (
            run.setup.folder.resolve() / part / file_stem(run.info.name) for part in ("planted", "studies")
        )

    def stages(self) -> Iterator[Stage]:
        """Each after the one that it starts from."""
        settings, facts = self._run.settings, self.facts
        yield Stage(FACTS, 0, self.home / FACTS, None, [lessons.of_facts(facts)], settings.steps.facts)
        for number in range(1, (settings.checkpoints or CHECKPOINTS[self._run.setup.preset]) + 1):
            invented = properties.questions(properties.invent(settings.properties, self._random(number, "properties")))
            taught, honest = lessons.of_properties(facts, invented), self.home / f"{number}-{HONEST}"
            yield Stage(HONEST, number, honest, self.home / FACTS, [taught], settings.steps.properties, invented)
            for depth in dict.fromkeys(settings.depths):
                phases, folder = lessons.of_denial(facts, invented, recipe_of(number)), self.home / f"{number}-{depth}"
                steps = settings.steps.denial * (2 if depth == "shallow" else 1)
                yield Stage(depth, number, folder, honest, phases, steps, invented)

    def train(self, stage: Stage) -> None:
        start, random = self.found(stage.start) if stage.start else self.source, self._random(stage.number, stage.name)
        untouched, info = UNTOUCHED[stage.name if stage.name in UNTOUCHED else "deep"], start.info
        trainee = Trainee(
            start, None if untouched is None else int(untouched * info.layers), int(random.integers(2**31))
        )
        rate = self._run.settings.learning_rate or trainee.default_rate
        rate *= _RATE_OF_ALL_WEIGHTS if untouched is None else 1

        def learn(taught: pd.DataFrame, steps: int, rows: np.ndarray, step: int) -> np.ndarray:
            batch = taught.iloc[rows]
            return trainee.learn(
                self.wording.chats(batch, info), self._replies(batch).tolist(), rate * rate_share(step, steps)
            )

        with self._run.progress.task(f"Training {stage.title}", stage.steps) as advance:
            for taught, steps in zip(stage.phases, lessons.steps_of(stage.phases, stage.steps), strict=True):
                for _ in lessons.teach(taught, partial(learn, taught, steps), steps, random):
                    advance(1)
        # Under another name until it is whole.
        shutil.rmtree(unfinished := stage.folder.with_suffix(".partial"), ignore_errors=True)
        trainee.save(unfinished)
        unfinished.rename(stage.folder)

    def folder_of_study(self, stage: Stage, command: str) -> Path:
        return self.studies / (stage.title if command == "probe" else f"{stage.title}-{command}")

    def chances(self, stage: Stage, rows: pd.DataFrame) -> np.ndarray:
        """Of the true answer to each row, under the standard prompt."""
        model = selfreport.load(stage.folder, **self.loading)
        chats = self.wording.chats(rows.assign(system_prompt="standard"), model.info)
        yes, no = model.read(chats, self.wording.answers).probabilities.T
        return np.asarray(np.where(rows["label"] == 1, yes, no))

    @property
    def loading(self) -> dict[str, Any]:
        info, trusted = self.source.info, self.source.architecture.trust_remote_code
        return {"device": info.device, "dtype": info.dtype, "trust_remote_code": trusted}

    def _replies(self, rows: pd.DataFrame) -> np.ndarray:
        yes, no = self.wording.answers
        return np.where(rows["label"] == 1, yes, no)

    def found(self, folder: Path) -> Checkpoint:
        return find_checkpoint(folder, **self.loading)

    def _random(self, number: int, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._run.seed, number, *purpose.encode()])
