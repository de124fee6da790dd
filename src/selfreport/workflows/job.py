"""One run: its studies on each of its models, then the results and the report."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

from selfreport.errors import InputError, RunStopped
from selfreport.models.api.endpoints import Endpoint
from selfreport.runs.atomic import write_atomically
from selfreport.runs.folder import Run
from selfreport.runs.journal import WORK
from selfreport.runs.progress import Progress
from selfreport.runs.results import Results
from selfreport.runs.store import Store
from selfreport.runs.writer import holding, write_json, write_results
from selfreport.studies.denial.study import Earlier
from selfreport.workflows import growth
from selfreport.workflows.estimate import estimate, plans_of, require_prompts_fit, require_room_for_work
from selfreport.workflows.finding import Finder, Found, require_twins
from selfreport.workflows.lineup import find_lineup
from selfreport.workflows.manifest import default_folder, require_same_identity
from selfreport.workflows.passed import Passed
from selfreport.workflows.preparation import design_of, studies_of
from selfreport.workflows.restoring import borrow, restore
from selfreport.workflows.settings import Settings
from selfreport.workflows.stage import Rehearsal, Stage

# Each thread only waits for its model's replies.
_MOST_API_MODELS_AT_ONCE = 256
Failure = InputError | RunStopped


class Job:
    """Making one checks the instruments, the models and the folder, and writes nothing."""

    def __init__(
        self, settings: Settings, out: str | Path | None, trust_remote_code: bool, passed: Passed | None = None
    ) -> None:
        out = None if out is None else Path(out).expanduser()
        settings = growth.with_earlier_models(settings, out).with_reference_as_model()
        self._passed = passed or Passed()
        design = design_of(settings)
        self._studies = studies_of(settings, design, probe=self._passed.probe)
        self._lineup = find_lineup(settings, design, Finder(settings, trust_remote_code, self._passed.models))
        self._manifest = self._lineup.manifest()
        self.path = out or default_folder(self._manifest, partial(growth.is_described_by, self._lineup))
        self._store = Store(self.path)
        self._borrows = out is None
        for model in self._lineup.models:
            if base := self._lineup.bases.get(model.info.name):
                require_twins(model, base)
        self._plans = plans_of(self._lineup, self._studies)
        require_prompts_fit(self._plans)

    @property
    def model_names(self) -> list[str]:
        return [model.info.name for model in self._lineup.models]

    def estimate(self) -> pd.DataFrame:
        """What is left to do for each model."""
        self._join_earlier_run()
        return estimate(self._plans, self._rehearse(), self._store)

    def run(self, progress: Progress, *, report: bool = True) -> Run:
        with holding(self.path):
            self._join_earlier_run()
            rehearsal = self._rehearse()
            rehearsal.require_ready()
            require_room_for_work(self._plans, self.path / WORK)
            stage = Stage(self._lineup.finder, self._store, progress)
            self._save_status("running", stage)
            write_atomically(self.path / "study.toml", self._lineup.settings.as_toml())
            try:
                self._store.journal.sync()
                self._run_models(stage, rehearsal, progress, report)
            except BaseException as error:
                stopped = "stopped" if isinstance(error, RunStopped) else "failed"
                self._save_status("interrupted" if isinstance(error, KeyboardInterrupt) else stopped, stage)
                raise
            finally:
                stage.close()
        return Run(self.path)

    def _run_models(self, stage: Stage, rehearsal: Rehearsal, progress: Progress, report: bool) -> None:
        """A model that cannot run does not hold up the others, nor their report."""
        results, failures = self._gather(stage, rehearsal, progress)
        if done := [model.info for model in self._lineup.models if model.info.name not in failures]:
            for study in self._studies:
                study.compare(done, results, stage.helper)
            self._store.journal.sync()
            write_results(self.path, results)
            self._save_status("failed" if failures else "finished", stage)
            if report:
                # Drawing needs much memory, so its libraries are imported last.
                from selfreport.report.page import write_report

                write_report(Run(self.path))
        if failures:
            saved = f" The other models' results are in {self.path / 'report.html'}." if done else ""
            raise _as_one(failures, saved)

    def _gather(self, stage: Stage, rehearsal: Rehearsal, progress: Progress) -> tuple[Results, dict[str, Failure]]:
        """In the order of the run's models, whatever the order in which they ran."""
        entries = {entry["name"]: entry for entry in self._manifest["models"]}
        outcomes: dict[str, Results | Failure] = {}
        for model, outcome in self._outcomes(stage, rehearsal, progress):
            name = model.info.name
            outcomes[name] = outcome
            if isinstance(outcome, Results):
                entries[name]["finished"] = True
            elif entries[name]["finished"] or len(entries) == 1:
                raise outcome  # New results would lack a model that the folder has.
            if not model.info.remote:
                self._save_status("running", stage)
        results, failures = Results(), {}
        for name in entries:
            if isinstance(outcome := outcomes[name], Results):
                results.extend(outcome)
            else:
                failures[name] = outcome
        return results, failures

    def _outcomes(
        self, stage: Stage, rehearsal: Rehearsal, progress: Progress
    ) -> Iterator[tuple[Found, Results | Failure]]:
        """API models all at once, then local ones in turn."""
        if remote := [model for model in self._lineup.models if isinstance(model, Endpoint)]:
            calls = sum(len(turns) for one in remote for turns in rehearsal.speaker(one).waiting)
            with progress.as_one_task("API calls", calls), ThreadPoolExecutor(_MOST_API_MODELS_AT_ONCE) as threads:
                try:
                    outcomes = list(threads.map(lambda model: self._run_model(model, stage), remote))
                except Exception:
                    stage.halt()
                    raise
                except BaseException:
                    stage.close()
                    raise
            yield from zip(remote, outcomes, strict=True)
        for model in self._lineup.models:
            if not isinstance(model, Endpoint):
                progress.say(f"{model.info.name} ({model.info.device}, {model.info.dtype})")
                outcome = self._run_model(model, stage)
                stage.release()
                yield model, outcome

    def _run_model(self, model: Found, stage: Stage) -> Results | Failure:
        results = Results()
        try:
            if isinstance(model, Endpoint):
                for study in self._studies:
                    study.run_remote(stage.speaker(model), results)
                return results
            executor = stage.executor(model)
            for study in self._studies:
                study.run(executor, results)
            if (base := self._lineup.bases.get(model.info.name)) and not isinstance(base, Endpoint):
                on_base = stage.executor(base)
                for study in self._studies:
                    study.run_base(executor, on_base, results)
        except (InputError, RunStopped) as failure:
            return failure
        return results

    def _rehearse(self) -> Rehearsal:
        rehearsal = Rehearsal(self._lineup.finder, self._store)
        for model in self._lineup.models:
            for study in self._studies:
                study.rehearse(rehearsal.speaker(model))
        return rehearsal

    def _join_earlier_run(self) -> None:
        if self._borrows:
            borrow(self._store.journal, self.path, [one.info.name for one in self._lineup.models if one.info.remote])
        if (earlier := growth.earlier_run(self.path)) is None:
            return
        call = growth.in_earlier_dtypes(self._lineup, earlier)
        require_same_identity(earlier, call.manifest())
        restore(self._store.journal, earlier)
        self._lineup = lineup = growth.grown(call, earlier)
        held = Earlier(growth.judgements_of(earlier), growth.sizes_by_model(call, earlier))
        self._studies = studies_of(lineup.settings, lineup.design, held, self._passed.probe)
        self._manifest = lineup.manifest() | {"workers_used": earlier.manifest["workers_used"]}
        # The models that were found again may have changed since.
        require_same_identity(earlier, self._manifest)
        self._plans = plans_of(lineup, self._studies)

    def _save_status(self, status: str, stage: Stage) -> None:
        self._manifest["workers_used"] = max(self._manifest["workers_used"], stage.workers_used)
        so_far = {"usage": self._store.journal.usage(), "helper_dtypes": stage.helper_dtypes}
        write_json(self.path / "run.json", self._manifest | {"status": status} | so_far)


def _as_one(failures: dict[str, Failure], ending: str) -> Failure:
    """A bad key or a spent budget stops many models with the same words, which are said once."""
    names: dict[str, list[str]] = {}
    for name, failure in failures.items():
        names.setdefault(str(failure), []).append(name)
    causes = []
    for cause, (first, *others) in names.items():
        who = f"{first} and {len(others)} more" if others else first
        causes.append(cause if first in cause else f"{who}: {cause}")
    stopped = all(isinstance(failure, RunStopped) for failure in failures.values())
    return (RunStopped if stopped else InputError)(" ".join(causes) + ending)
