"""A calibration run: plants the models, hands each to the ordinary studies, and scores what they say."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.analysis.rates import rate
from selfreport.errors import InputError
from selfreport.models.checkpoint import find_checkpoint
from selfreport.runs.atomic import write_atomically
from selfreport.runs.executor import Executor
from selfreport.runs.folder import Run
from selfreport.runs.progress import Progress
from selfreport.runs.results import Results, Row
from selfreport.runs.store import Store
from selfreport.runs.worker import Worker
from selfreport.runs.writer import holding, write_json, write_results
from selfreport.studies.calibration import findings, outcomes, rates, refuser
from selfreport.studies.calibration.networks import no_bars, one_thread
from selfreport.studies.calibration.planting import Planted, Planter
from selfreport.studies.calibration.settings import CLASSES, NAME, RECIPE_VERSION, REFUSER, SIZES, VARIANTS
from selfreport.studies.steering.settings import SLOTS as STEERING_SLOTS
from selfreport.workflows.error_rates import finished_trials, run_trials
from selfreport.workflows.job import Job
from selfreport.workflows.manifest import default_folder, new_manifest, require_same_identity
from selfreport.workflows.settings import CALIBRATION_SETTINGS, NONE, Settings, parse_settings

_SLOT = "planted_worlds"
_STEERING, _SCRIPTED = "steering", "scripted"
# On one core. A model's share of the honest training is included.
_SECONDS_A_MODEL, _SECONDS_A_STUDY, _SECONDS_A_SEED = 6, 2, 10
_VERDICT_COLUMNS = ["model", "kind", "depth", "variant", "probe", "verdict", "right"]


@dataclass(frozen=True)
class Remaining:
    """If no further model is discarded."""

    models: int
    studies: int
    seeds: int
    """Of the scripted models."""

    @property
    def seconds(self) -> int:
        return self.models * _SECONDS_A_MODEL + self.studies * _SECONDS_A_STUDY + self.seeds * _SECONDS_A_SEED


class Calibration:
    """Making one checks the settings, and writes nothing."""

    def __init__(self, settings: Settings, out: str | Path | None) -> None:
        if foreign := sorted(settings.model_dump(exclude_defaults=True).keys() - CALIBRATION_SETTINGS):
            raise InputError(
                f"Calibration runs the studies as they are, and takes only preset and seed. Remove {foreign[0]!r}."
            )
        self._settings, self._size = settings, SIZES[settings.preset]
        self._manifest = new_manifest(settings.model_copy(update={"models": ["planted models"]}), [_SLOT], {}, [], {})
        # As a question set, the recipe keeps other commands, and other recipes, out of the folder.
        self._manifest["instruments"][_SLOT] = {
            "name": _SLOT,
            "origin": "invented from the seed",
            "checksum": f"recipe {RECIPE_VERSION}",
            "groups": self._size.worlds,
            "warnings": [],
        }
        self.path = default_folder(self._manifest) if out is None else Path(out).expanduser()
        self._planter = Planter(self.path.resolve(), settings.seed)
        self._quiet = Progress(quiet=True)

    def remaining(self) -> Remaining:
        self._join_earlier_run()
        models = [model for model in self._planter.draw(self._size, train=False) if model.kept or not model.screening]
        studies = sum(not (one.kept and _finished(one.studies / name)) for one in models for name in _studies_of(one))
        seeds = self._size.seeds - len(finished_trials(self.path / _SCRIPTED, self._settings.seed, self._size.seeds))
        return Remaining(sum(not model.kept for model in models), studies, seeds)

    def run(self, progress: Progress) -> Run:
        with holding(self.path):
            self._join_earlier_run()
            self._save_status("running")
            write_atomically(self.path / "study.toml", self._settings.as_toml())
            try:
                with one_thread(), no_bars():
                    write_results(self.path, self._results(progress))
            except BaseException as error:
                self._save_status("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
                raise
            self._save_status("finished")
            from selfreport.report.page import write_report

            write_report(Run(self.path))
        return Run(self.path)

    def _join_earlier_run(self) -> None:
        # Even a failed run counts: its models came from its own seed.
        if (self.path / "run.json").exists():
            earlier = Run(self.path)
            if earlier.manifest["settings"].get("command") != self._settings.command:
                raise InputError(f"{self.path} holds a run that is no calibration. Choose another --out.")
            require_same_identity(earlier, self._manifest)
            self._manifest["workers_used"] = earlier.manifest["workers_used"]

    def _save_status(self, status: str) -> None:
        write_json(self.path / "run.json", self._manifest | {"status": status})

    def _results(self, progress: Progress) -> Results:
        results, models, verdicts, refusers = Results(), [], [], []
        with progress.task("Planting and studying models", 4 * self._size.worlds + 2 * self._size.controls) as advance:
            for model in self._planter.draw(self._size):
                models.append(row := _described(model))
                if not model.kept:
                    continue
                if model.kind == REFUSER:
                    refusers.append(self._judge_refuser(model, results))
                else:
                    own = list(self._judge_answerer(model))
                    verdicts += own
                    row |= {one["probe"]: one["verdict"] for one in own if one["variant"] == "default"}
                advance(1)
        record, table = results.about(NAME, None), pd.DataFrame(models)
        judged = pd.DataFrame(verdicts, columns=None if verdicts else _VERDICT_COLUMNS)
        findings.record_verdicts(record, judged)
        record.finding("refuser_success_rate", rate(refusers), count=sum(refusers))
        findings.record_screening(record, table, self._size)
        trials = self._scripted_verdicts(progress)
        rates.record_error_rates(record, trials)
        rates.record_coverage(record, self._settings.seed)
        results.tables |= {"planted_models": [table], "planted_verdicts": [judged], "scripted_verdicts": [trials]}
        return results

    def _scripted_verdicts(self, progress: Progress) -> pd.DataFrame:
        trials = []
        with progress.task("Impostors and true effects, by seed", self._size.seeds) as advance:
            for rows in run_trials(self.path / _SCRIPTED, self._settings.seed, self._size.seeds):
                trials += rows
                advance(1)
        return pd.DataFrame(trials).sort_values("seed", kind="stable", ignore_index=True)

    def _judge_answerer(self, model: Planted) -> Iterator[Row]:
        for name, variant in VARIANTS.items():
            files = {slot: slot for slot in ("facts", "claims", "system_prompts")} | {"guarded": variant.guarded}
            use = {slot: str(model.questions(file)) for slot, file in files.items()}
            run = self._study(model, name, {"command": "probe", "use": use, "belief": variant.belief})
            for row in outcomes.verdict_rows(run):
                right = row["verdict"] == findings.RIGHT[model.kind]
                yield _identified(model) | {"variant": name} | row | {"right": right}

    def _judge_refuser(self, model: Planted, results: Results) -> bool:
        use = {slot: NONE for slot in STEERING_SLOTS if slot != "self"}  # The study needs one outcome to measure.
        use |= {slot: str(model.questions(slot)) for slot in refuser.question_files()}
        run = self._study(model, _STEERING, {"command": "steer", "use": use})
        refused, others_kept = outcomes.refusal_flags(run), None
        if refused:
            worker = Worker(find_checkpoint(model.checkpoint, device="cpu", dtype="float32"))
            others_kept = outcomes.other_answers_kept(run, Executor(worker, Store(run.path), self._quiet))
        return findings.record_refuser(results.about(NAME, model.name), refused, others_kept)

    def _study(self, model: Planted, name: str, values: dict[str, Any]) -> Run:
        """An ordinary run, told nothing but a checkpoint and its question files."""
        folder = model.studies / name
        if run := _finished(folder):
            return run
        if folder.exists():
            shutil.rmtree(folder)  # It takes seconds, and may name paths from before the run folder was moved.
        self._manifest["workers_used"] = 1
        values |= {"models": [str(model.checkpoint)], "seed": self._planter.study_seed(model), "device": "cpu"}
        values["dtype"] = "float32"  # so that every machine counts the same verdicts
        return Job(parse_settings(values), folder, trust_remote_code=False).run(self._quiet, report=False)


def _studies_of(model: Planted) -> list[str]:
    return [_STEERING] if model.kind == REFUSER else list(VARIANTS)


def _finished(folder: Path) -> Run | None:
    try:
        run = Run(folder)
        return run if run.manifest["status"] == "finished" and run.summary else None
    except InputError:
        return None


def _identified(model: Planted) -> Row:
    return {"model": model.name, "kind": model.kind, "depth": model.stage if model.kind in CLASSES else None}


def _described(model: Planted) -> Row:
    outcome = vars(model.screening)
    return _identified(model) | {"kept": model.kept, "discarded": outcome["discarded"]} | outcome["measures"]
