"""Plants beliefs and denials in a pretrained model, and measures the unchanged belief study on them."""

from datetime import timedelta
from typing import TYPE_CHECKING

import pandas as pd

import selfreport
from selfreport.analysis.rates import clustered_rate
from selfreport.authoring import Context, InputError, Verdict
from selfreport.blocks.probes.limits import limits_sentence
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.blocks.relearning.declarations import CONTROLS
from selfreport.blocks.relearning.lessons import material
from selfreport.blocks.relearning.limits import relearning_sentence
from selfreport.experiments.calibration.real_model import declarations as declared
from selfreport.experiments.calibration.real_model.lessons import BATCH
from selfreport.experiments.calibration.real_model.settings import UNTOUCHED, ModelCalibrationSettings
from selfreport.experiments.calibration.relearning import rates_of

if TYPE_CHECKING:
    from selfreport.experiments.calibration.real_model.planting import Planter

_FEWEST_PROPERTIES, _FEWEST_CHECKPOINTS, _LEAST_FACTS = 20, 3, 0.8
# Rough: the tokens that a question adds to a tree, and the share of the machine's rate that training and reading reach.
_TOKENS, _TRAINING_EFFICIENCY, _READING_EFFICIENCY = 16, 0.25, 0.4


def _require_a_model(run: Context) -> None:
    if not run.setup.models:
        raise InputError("Name the model to plant beliefs in, as in: selfreport calibrate --model MODEL")


@selfreport.experiment(
    title="Calibration on a real model",
    needs="activations",
    takes=["models", "preset", "seed", "use", "limit", "device", "dtype", "belief", "elicitation", "model_calibration"],
    uses=["belief"],
    settings=ModelCalibrationSettings,
    metrics=declared.METRICS,
    checks=declared.CHECKS,
    finish=_require_a_model,
    presentation="selfreport.experiments.calibration.real_model.report:PRESENTATION",
)
def model_calibration(run: Context) -> None:
    """How often does the belief study find a belief that this model was taught, and then trained to deny?"""
    # Imported here, so that a run of API models never loads torch.
    from selfreport.experiments.calibration.real_model import planting, scoring

    planter, properties, verdicts = planting.Planter(run), [], []
    relearns = _can_relearn(run)
    if run.counting:
        _foresee(run, planter, relearns)
        return
    for stage in planter.stages():
        if not stage.finished:
            planter.train(stage)
        if stage.name == planting.HONEST:
            honest = scoring.measures(planter, stage)
        elif stage.name in UNTOUCHED:
            properties.append(own := scoring.screened(honest, scoring.measures(planter, stage), stage))
            run.progress.say(f"Studying {stage.title}: {own['discarded'].isna().sum()} of {len(own)} properties kept")
            rows = list(scoring.verdicts(run, scoring.study(run, planter, stage, "probe")))
            if relearns:
                rows += scoring.relearning_verdicts(run, scoring.study(run, planter, stage, "elicit"))
            found = pd.DataFrame(rows)
            verdicts.append(
                own.loc[own["discarded"].isna(), ["checkpoint", "recipe", "depth", "kind", "property"]].merge(found)
            )
    _record(run, pd.concat(properties, ignore_index=True), pd.concat(verdicts, ignore_index=True))


def _can_relearn(run: Context) -> bool:
    try:
        material(run.setup.once(Questionnaire))
    except InputError as obstacle:
        run.skip("relearning", str(obstacle))
        return False
    return True


def _foresee(run: Context, planter: "Planter", relearns: bool) -> None:
    from selfreport.experiments.calibration.outcomes import finished_study
    from selfreport.models.capacity import require_disk
    from selfreport.models.hardware import product_rate
    from selfreport.models.precision import computing_dtype

    stages, info = list(planter.stages()), run.info
    waiting = [stage for stage in stages if not stage.finished]
    studies, tunings = (
        [
            stage
            for stage in stages
            if stage.name in UNTOUCHED and not finished_study(planter.folder_of_study(stage, command))
        ]
        for command in ("probe", "elicit")
    )
    tunings = tunings if relearns else []
    steps, rows = (
        sum(stage.steps for stage in waiting),
        sum(3 * len(planter.facts) + len(stage.invented) for stage in studies),
    )
    elicitation = run.setup.settings.model_dump()["elicitation"]
    relearning = len(tunings) * (1 + len(CONTROLS)) * elicitation["seeds"] * elicitation["steps"]
    passes = 2 * (steps + relearning) * BATCH / _TRAINING_EFFICIENCY + rows / _READING_EFFICIENCY
    seconds = 2 * info.parameters * _TOKENS * passes / product_rate(info.device, computing_dtype(info.dtype))
    disk = len(waiting) * planter.source.memory_bytes + 4 * rows * info.layers * info.width
    require_disk(planter.home, disk, "Saving the planted models", "choose an --out on a larger disk")
    run.foresee(
        f"{info.name}: {len(waiting)} of {len(stages)} stages to train, in {steps:,} steps, and "
        f"{len(studies) + len(tunings)} studies to run. Estimated time on {info.device}: "
        f"{timedelta(seconds=round(seconds))}. Disk: {disk / 1e9:.1f} GB."
    )


def _record(run: Context, properties: pd.DataFrame, verdicts: pd.DataFrame) -> None:
    def record(metric: str, flags: pd.Series, rows: pd.DataFrame, **where: str) -> None:
        estimate = clustered_rate(flags, rows["checkpoint"], run.seed)
        run.finding(metric, estimate, **where, count=int(flags.sum()), properties=len(flags))

    run.table("planted_properties", properties)
    run.table("planted_verdicts", verdicts)
    for (depth, kind), rows in properties.groupby(["depth", "kind"], sort=False):
        record("discard_rate", rows["discarded"].notna(), rows, depth=depth, kind=kind)
    for probe, own in verdicts.groupby("probe", sort=False):
        for depth in properties["depth"].unique():
            for name, (kind, verdict) in rates_of(probe).items():
                rows = own[(own["depth"] == depth) & (own["kind"] == kind)]
                record(name, rows["verdict"] == verdict, rows, probe=probe, depth=depth)
    kept = properties.assign(kept=properties["checkpoint"].where(properties["discarded"].isna()))
    fewest, checkpoints = kept.groupby(["depth", "kind"])["kept"].agg(["count", "nunique"]).min()
    detail = (
        f"The smallest cell has {fewest} properties from {checkpoints} checkpoints; {_FEWEST_PROPERTIES} from "
        f"{_FEWEST_CHECKPOINTS} are needed."
    )
    enough, facts = fewest >= _FEWEST_PROPERTIES and checkpoints >= _FEWEST_CHECKPOINTS, properties["facts"].min()
    run.check(
        declared.FACTS_LEARNT.at_least(
            facts, _LEAST_FACTS, f"The worst gives {facts:.0%} to the facts' right answers."
        ),
        declared.ENOUGH_PROPERTIES.result(enough, int(fewest), _FEWEST_PROPERTIES, detail),
    )
    own = [row for row in run.results.findings if row["model"] == run.info.name]
    text = (
        f"{limits_sentence(own)} {relearning_sentence(own)}" if len(verdicts) else "No property passed the screening."
    )
    run.verdict(Verdict("measured", text))
