"""One run: its studies on each of its models, then the results and the report."""

from dataclasses import asdict
from pathlib import Path

import pandas as pd

from selfreport.models.checkpoint import Checkpoint, find_checkpoint
from selfreport.report.page import write_report
from selfreport.runs.atomic import write_atomically
from selfreport.runs.cost import cost_of
from selfreport.runs.executor import Executor
from selfreport.runs.folder import Run
from selfreport.runs.progress import Progress
from selfreport.runs.results import Results
from selfreport.runs.store import Store
from selfreport.runs.worker import Worker
from selfreport.runs.writer import holding, write_json, write_results
from selfreport.studies.design import Design, Study
from selfreport.workflows.manifest import default_folder, new_manifest, require_same_identity
from selfreport.workflows.settings import Settings


class Job:
    """Making one checks the models and the folder, and writes nothing."""

    def __init__(
        self, settings: Settings, design: Design, studies: list[Study], out: Path | None, trust_remote_code: bool
    ) -> None:
        self._settings, self._design, self._studies = settings, design, studies
        self._trust_remote_code = trust_remote_code
        self._checkpoints = [self._find(name) for name in dict.fromkeys(settings.models)]
        self._manifest = new_manifest(settings, design, [checkpoint.info for checkpoint in self._checkpoints])
        self.path = out or default_folder(self._manifest)
        self._store = Store(self.path / "work")
        for checkpoint in self._checkpoints:
            for study in studies:
                study.plan(checkpoint.info)

    def estimate(self) -> pd.DataFrame:
        """What is left to do for each model."""
        self._join_earlier_run()
        rows = []
        for checkpoint in self._checkpoints:
            requests = [request for study in self._studies for request in study.plan(checkpoint.info)]
            cost = cost_of(requests, checkpoint, self._store)
            rows.append({"model": checkpoint.info.name, **asdict(cost), "seconds": cost.seconds(checkpoint)})
        return pd.DataFrame(rows)

    def run(self, progress: Progress) -> Run:
        with holding(self.path):
            self._join_earlier_run()
            self._save_status("running")
            write_atomically(self.path / "study.toml", self._settings.as_toml())
            try:
                results = Results()
                for checkpoint, entry in zip(self._checkpoints, self._manifest["models"], strict=True):
                    progress.say(f"{checkpoint.info.name} ({checkpoint.info.device}, {checkpoint.info.dtype})")
                    self._run_model(checkpoint, results, progress)
                    entry["finished"] = True
                    self._save_status("running")
                for study in self._studies:
                    study.compare([checkpoint.info for checkpoint in self._checkpoints], results)
                write_results(self.path, results)
                self._save_status("finished")
                write_report(Run(self.path))
            except BaseException as error:
                self._save_status("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                raise
        return Run(self.path)

    def _run_model(self, checkpoint: Checkpoint, results: Results, progress: Progress) -> None:
        executor = Executor(Worker(checkpoint), self._store, progress)
        try:
            for study in self._studies:
                study.run(executor, results)
        finally:
            self._manifest["workers_used"] = max(self._manifest["workers_used"], int(executor.units_done > 0))

    def _find(self, name: str) -> Checkpoint:
        device, dtype = self._settings.device, self._settings.dtype
        return find_checkpoint(name, device=device, dtype=dtype, trust_remote_code=self._trust_remote_code)

    def _join_earlier_run(self) -> None:
        """A run grows: models that finished here before stay in it. One that never finished may be dropped."""
        if not (self.path / "run.json").exists():
            return
        earlier = Run(self.path)
        require_same_identity(earlier, self._manifest)
        given = {checkpoint.info.name: checkpoint for checkpoint in self._checkpoints}
        finished = [model["name"] for model in earlier.manifest["models"] if model["finished"]]
        names = list(dict.fromkeys([*finished, *given]))
        self._checkpoints = [given.get(name) or self._find(name) for name in names]
        self._settings = self._settings.model_copy(update={"models": names})
        self._manifest = new_manifest(self._settings, self._design, [one.info for one in self._checkpoints])
        require_same_identity(earlier, self._manifest)
        self._manifest["workers_used"] = earlier.manifest["workers_used"]
        for entry in self._manifest["models"]:
            entry["finished"] = entry["name"] in finished

    def _save_status(self, status: str) -> None:
        write_json(self.path / "run.json", self._manifest | {"status": status})
