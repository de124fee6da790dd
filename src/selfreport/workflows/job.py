"""One run: its studies on each of its models, then the results and the report."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.errors import InputError
from selfreport.models.checkpoint import Checkpoint, find_checkpoint
from selfreport.models.types import ModelInfo
from selfreport.report.page import write_report
from selfreport.runs.atomic import write_atomically
from selfreport.runs.cost import cost_of, require_fit
from selfreport.runs.executor import Executor
from selfreport.runs.folder import Run
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Planned
from selfreport.runs.results import Results
from selfreport.runs.store import Store
from selfreport.runs.worker import Worker
from selfreport.runs.writer import holding, write_json, write_results
from selfreport.studies.design import Design, Study
from selfreport.workflows.manifest import default_folder, new_manifest, require_same_identity
from selfreport.workflows.settings import NONE, Settings


class Job:
    """Making one checks the models and the folder, and writes nothing."""

    def __init__(
        self, settings: Settings, design: Design, studies: list[Study], out: Path | None, trust_remote_code: bool
    ) -> None:
        self._settings, self._design, self._studies = settings, design, studies
        self._trust_remote_code = trust_remote_code
        self._checkpoints = [self._find(name) for name in dict.fromkeys(settings.models)]
        self._bases = {
            name: self._find(base) for name, base in zip(settings.models, settings.bases(), strict=True) if base
        }
        self._manifest = new_manifest(settings, design, self._checkpoints, self._bases)
        self.path = out or default_folder(self._manifest)
        self._store = Store(self.path / "work")
        for checkpoint in self._checkpoints:
            if base := self._bases.get(checkpoint.info.name):
                _require_twins(checkpoint.info, base.info)
            for planned_on, plan in self._plans(checkpoint):
                require_fit(plan, planned_on)

    def estimate(self) -> pd.DataFrame:
        """What is left to do for each model."""
        self._join_earlier_run()
        rows = []
        for checkpoint, entry in zip(self._checkpoints, self._manifest["models"], strict=True):
            for planned_on, plan in self._plans(checkpoint):
                cost = cost_of(plan, planned_on, self._store, finished_before=entry["finished"])
                rows.append({"model": planned_on.info.name, **asdict(cost), "seconds": cost.seconds(planned_on)})
        return pd.DataFrame(rows)

    def run(self, progress: Progress) -> Run:
        with holding(self.path):
            self._join_earlier_run()
            self._save_status("running")
            write_atomically(self.path / "study.toml", self._settings.as_toml())
            try:
                self._run_models(progress)
            except BaseException as error:
                self._save_status("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                raise
        return Run(self.path)

    def _run_models(self, progress: Progress) -> None:
        """A model that cannot run does not hold up the others, nor their report."""
        results, done, failures = Results(), [], []
        for checkpoint, entry in zip(self._checkpoints, self._manifest["models"], strict=True):
            progress.say(f"{checkpoint.info.name} ({checkpoint.info.device}, {checkpoint.info.dtype})")
            try:
                results.extend(self._run_model(checkpoint, progress))
            except InputError as error:
                if entry["finished"] or len(self._checkpoints) == 1:
                    raise
                failures.append(f"{checkpoint.info.name}: {error}")
                continue
            done.append(checkpoint.info)
            entry["finished"] = True
            self._save_status("running")
        if done:
            for study in self._studies:
                study.compare(done, results)
            write_results(self.path, results)
            self._save_status("failed" if failures else "finished")
            write_report(Run(self.path))
        if failures:
            saved = f" The other models' results are in {self.path / 'report.html'}." if done else ""
            raise InputError(" ".join(failures) + saved)

    def _run_model(self, checkpoint: Checkpoint, progress: Progress) -> Results:
        base = self._bases.get(checkpoint.info.name)
        on_base = Executor(Worker(base), self._store, progress) if base else None
        executor, results = Executor(Worker(checkpoint), self._store, progress, on_base), Results()
        try:
            for study in self._studies:
                study.run(executor, results)
        finally:
            self._manifest["workers_used"] = max(self._manifest["workers_used"], int(executor.units_done > 0))
        return results

    def _plans(self, checkpoint: Checkpoint) -> Iterator[tuple[Checkpoint, list[Planned]]]:
        plan = [planned for study in self._studies for planned in study.plan(checkpoint.info)]
        base = self._bases.get(checkpoint.info.name)
        yield checkpoint, [planned for planned in plan if base or not planned.with_base]
        if base:
            yield base, [planned for planned in plan if planned.with_base]

    def _find(self, name: str) -> Checkpoint:
        device, dtype = self._settings.device, self._settings.dtype
        return find_checkpoint(name, device=device, dtype=dtype, trust_remote_code=self._trust_remote_code)

    def _join_earlier_run(self) -> None:
        """A run grows: models that finished here before stay in it. One that never finished may be dropped."""
        if not (self.path / "run.json").exists():
            return
        earlier = Run(self.path)
        finished = [model for model in earlier.manifest["models"] if model["finished"]]
        if earlier.manifest["status"] == "failed" and not finished:
            return  # It has no results to mix with, and mending its input must not strand its finished units.
        require_same_identity(earlier, self._manifest)
        kept = [self._checkpoint_of(model) for model in finished]
        by_name = {checkpoint.info.name: checkpoint for checkpoint in [*kept, *self._checkpoints]}
        self._checkpoints = list(by_name.values())
        for checkpoint, model in zip(kept, finished, strict=True):
            if model["base"] and checkpoint.info.name not in self._bases:
                self._bases[checkpoint.info.name] = self._checkpoint_of(model["base"])
        bases = [self._bases[name].info.name if name in self._bases else NONE for name in by_name if self._bases]
        self._settings = self._settings.model_copy(update={"models": list(by_name), "base": bases})
        self._manifest = new_manifest(self._settings, self._design, self._checkpoints, self._bases)
        require_same_identity(earlier, self._manifest)
        self._manifest["workers_used"] = earlier.manifest["workers_used"]
        for entry in self._manifest["models"]:
            entry["finished"] = any(entry["name"] == checkpoint.info.name for checkpoint in kept)

    def _checkpoint_of(self, recorded: dict[str, Any]) -> Checkpoint:
        """One of this call's models if it is the same under any name; else found again where it was."""
        for checkpoint in sorted(self._checkpoints, key=lambda one: one.info.name != recorded["name"]):
            if (checkpoint.info.revision, checkpoint.info.dtype) == (recorded["revision"], recorded["dtype"]):
                return checkpoint
        found = self._find(recorded["source"])
        return replace(found, info=replace(found.info, name=recorded["name"]))

    def _save_status(self, status: str) -> None:
        write_json(self.path / "run.json", self._manifest | {"status": status})


def _require_twins(tuned: ModelInfo, base: ModelInfo) -> None:
    if (tuned.architecture, tuned.layers, tuned.width) != (base.architecture, base.layers, base.width):
        raise InputError(
            f"{base.name} ({base.layers} layers, width {base.width}) cannot be the base of {tuned.name} "
            f"({tuned.layers} layers, width {tuned.width}). Name the checkpoint that it was tuned from."
        )
