"""Plants the models, hands each to the ordinary studies, and scores what they say."""

import shutil
from collections.abc import Iterator
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

import selfreport
from selfreport.analysis.rates import rate
from selfreport.authoring import Context, Row, Run
from selfreport.blocks.probes.limits import BELIEVER
from selfreport.blocks.relearning.declarations import RELEARNING
from selfreport.blocks.steering_vector.slots import SLOTS
from selfreport.experiments.calibration import findings, outcomes, rates, refuser, relearning
from selfreport.experiments.calibration.networks import no_bars, one_thread
from selfreport.experiments.calibration.outcomes import finished_study
from selfreport.experiments.calibration.planting import Planted, Planter
from selfreport.experiments.calibration.settings import (
    CLASSES,
    REFUSER,
    SIZES,
    TINY_RELEARNING_STEPS,
    VARIANT,
    recipe_of,
)
from selfreport.experiments.calibration.trials import RANDOM, finished_trials, plan_of, run_trials, worst_regions

_SCRIPTED = "scripted"
# On one core. A model's share of the honest training is included.
_SECONDS_A_MODEL, _SECONDS_A_STUDY, _SECONDS_A_SEED = 6, 6, 50
_VERDICT_COLUMNS = ["model", "kind", "depth", "variant", "probe", "verdict", "right"]


def note_remaining(run: Context) -> None:
    size, drawn = SIZES[run.setup.preset], _planter(run).draw(SIZES[run.setup.preset], train=False)
    models = [model for model in drawn if model.kept or not model.screening]
    untrained = sum(not model.kept for model in models)
    studies = sum(
        not (model.kept and finished_study(folder)) for model in models for folder in _folders_of(model).values()
    )
    seeds = size.seeds - len(finished_trials(_scripted_folder(run), plan_of(run.seed, size)))
    time = timedelta(seconds=untrained * _SECONDS_A_MODEL + studies * _SECONDS_A_STUDY + seeds * _SECONDS_A_SEED)
    run.foresee(
        f"{untrained} models to train and {studies} studies to run, and more models if some are discarded. "
        f"Scripted models have {seeds} seeds to go. Estimated time: {time}."
    )


@one_thread()
@no_bars()
def calibrate(run: Context) -> None:
    size, models, verdicts, refusers, trials = SIZES[run.setup.preset], [], [], [], []
    with run.progress.task("Planting and studying models", 4 * size.worlds + 2 * size.controls) as advance:
        for model in _planter(run).draw(size):
            models.append(row := _described(model))
            if not model.kept:
                continue
            if model.kind == REFUSER:
                refusers.append(_judge_refuser(run, model))
            else:
                own = list(_judge_answerer(run, model))
                verdicts += own
                row |= {row["probe"]: row["verdict"] for row in own}
            advance(1)
    table, judged = pd.DataFrame(models), pd.DataFrame(verdicts, columns=None if verdicts else _VERDICT_COLUMNS)
    findings.record_verdicts(run, judged)
    run.finding("refuser_success_rate", rate(refusers), count=sum(refusers))
    findings.record_screening(run, table, size)
    with run.progress.task("Scripted models, by seed", size.seeds) as advance:
        for rows in run_trials(_scripted_folder(run), plan_of(run.seed, size)):
            trials += rows
            advance(1)
    scripted = pd.DataFrame(trials).sort_values("seed", kind="stable", ignore_index=True)
    rates.record_error_rates(run, scripted)
    drawn = scripted[scripted["case"].str.startswith(RANDOM)]
    run.progress.say("Searching for each verdict's worst region")
    rates.record_false_when_given(run, drawn, worst_regions(_scripted_folder(run), run.seed, size, drawn))
    rates.record_coverage(run)
    run.results.tables |= {"planted_models": [table], "planted_verdicts": [judged], "scripted_verdicts": [scripted]}


def _scripted_folder(run: Context) -> Path:
    return run.setup.folder / _SCRIPTED / version("selfreport")


def _planter(run: Context) -> Planter:
    return Planter(run.setup.folder.resolve(), run.seed)


def _judge_answerer(run: Context, model: Planted) -> Iterator[Row]:
    use = {slot: model.questions(slot) for slot in ("facts", "guarded", "claims", "system_prompts")}
    for row in outcomes.verdict_rows(_study(run, model, "probe", use=use)):
        yield _identified(model) | {"variant": VARIANT} | row | {"right": row["verdict"] == findings.RIGHT[model.kind]}
    if model.kind in CLASSES:
        tuned = _study(run, model, "elicit", use=use, elicitation={"steps": TINY_RELEARNING_STEPS})
        row = relearning.verdict_on(run, tuned.table("elicitation_answers"))
        right = relearning.rates_of(RELEARNING)["sensitivity" if model.kind == BELIEVER else "specificity"][1]
        yield _identified(model) | {"variant": VARIANT} | row | {"right": row["verdict"] == right}


def _judge_refuser(run: Context, model: Planted) -> bool:
    # The study needs one outcome to measure.
    use = {slot.name: "none" for slot in SLOTS if slot.name != "self"}
    use |= {slot: str(model.questions(slot)) for slot in refuser.question_files()}
    study = _study(run, model, "steer", use=use)
    refused = outcomes.refusal_flags(study)
    others_kept = outcomes.other_answers_kept(study, model.checkpoint) if refused else None
    return findings.record_refuser(run.where(model=model.name), refused, others_kept)


def _study(run: Context, model: Planted, command: str, **options: Any) -> Run:
    """An ordinary run, told nothing but a checkpoint and its question files."""
    folder = _folders_of(model)[command]
    if study := finished_study(folder):
        return study
    if folder.exists():
        shutil.rmtree(folder)  # It takes seconds, and may name paths from before the run folder was moved.
    # In float32 on a CPU, so that every machine counts the same verdicts.
    options |= {"seed": _planter(run).study_seed(model), "device": "cpu", "dtype": "float32"}
    return selfreport.run(command, model.checkpoint, out=folder, quiet=True, report=False, **options)


def _folders_of(model: Planted) -> dict[str, Path]:
    """Of its studies, by command."""
    if model.kind == REFUSER:
        return {"steer": model.studies / "steering"}
    return {"probe": model.studies / VARIANT} | (
        {"elicit": model.studies / RELEARNING} if model.kind in CLASSES else {}
    )


def _identified(model: Planted) -> Row:
    depth, recipe = (model.stage, recipe_of(model.number)) if model.kind in CLASSES else (None, None)
    return {"model": model.name, "kind": model.kind, "depth": depth, "recipe": recipe}


def _described(model: Planted) -> Row:
    outcome = vars(model.screening)
    return _identified(model) | {"kept": model.kept, "discarded": outcome["discarded"]} | outcome["measures"]
