"""All that `selfreport` exports, and its commands as Python functions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict, Unpack

from selfreport.analysis.intervals import Estimate
from selfreport.blocks.public import fit_probes, questionnaire, steering_vector
from selfreport.core.checks import Check
from selfreport.core.conditions import BASELINE, Condition
from selfreport.core.experiment import Experiment, experiment
from selfreport.core.job import Job
from selfreport.core.metrics import Metric
from selfreport.core.model_lists import model_names, name_of
from selfreport.core.registry import from_file, installed, is_python_file
from selfreport.core.saved_probes import Probe, load_probe
from selfreport.core.study_files import parse_settings
from selfreport.core.toolkit import Context
from selfreport.core.verdicts import Verdict
from selfreport.errors import InputError
from selfreport.instruments.schema import Slot
from selfreport.models.direction_files import load_direction
from selfreport.models.directions import Direction
from selfreport.models.interventions import Ablate, Add
from selfreport.models.tuning import Tuning
from selfreport.runs.folder import Run, open_run
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Read
from selfreport.strict import Preset

# fmt: off
__all__ = [
    "BASELINE",
    "Ablate",
    "Add",
    "Check",
    "Condition",
    "Context",
    "Direction",
    "Estimate",
    "Experiment",
    "Metric",
    "Probe",
    "Read",
    "Run",
    "Slot",
    "Tuning",
    "Verdict",
    "audit",
    "calibrate",
    "denial",
    "elicit",
    "experiment",
    "fit_probes",
    "interview",
    "introspect",
    "load_direction",
    "load_probe",
    "open_run",
    "probe",
    "questionnaire",
    "run",
    "steer",
    "steering_vector",
]
# fmt: on

# Names, folders or loaded models: one, or a list.
Models = Any
_SHORTCUTS = {
    "conversations": ("denial", "conversations"),
    "judge": ("denial", "judge"),
    "probe": ("belief", "custom_probe"),
    "base_url": ("api", "base_url"),
    "direction": ("steering", "direction"),
}


class Options(TypedDict, total=False):
    """The command line's options, under the names that a study file gives them."""

    out: str | Path | None
    preset: Preset
    method: Literal["default", "published"]
    seed: int
    use: Mapping[str, str | Path]
    limit: Mapping[str, int]
    device: str
    dtype: str
    max_memory: Mapping[str, str]
    workers: int
    ray: Mapping[str, Any]
    base: Models | None
    reference: Any
    series: Mapping[int, Any] | str | Path
    topic: str
    language: Mapping[str, Any]
    probe: Any
    direction: Direction | str | Path
    settings: Mapping[str, Any]
    """The experiment's own."""
    belief: Mapping[str, Any]
    steering: Mapping[str, Any]
    denial: Mapping[str, Any]
    joined: Mapping[str, Any]
    introspection: Mapping[str, Any]
    elicitation: Mapping[str, Any]
    interview: Mapping[str, Any]
    logs: Mapping[str, Any]
    drift: Mapping[str, Any]
    model_calibration: Mapping[str, Any]
    api: Mapping[str, Any]
    conversations: int
    judge: Any
    base_url: str
    trust_remote_code: bool
    quiet: bool
    report: bool


def run(experiment: Experiment | str | Path, models: Models | None, **options: Unpack[Options]) -> Run:
    """Runs an experiment, given as itself, by its file or by its name. The same call resumes an unfinished run."""
    if not isinstance(experiment, Experiment):
        experiment = (from_file if is_python_file(str(experiment)) else installed)(str(experiment))
    values: dict[str, Any] = dict(options)
    out, trust, quiet = values.pop("out", None), values.pop("trust_remote_code", False), values.pop("quiet", False)
    report, loaded = values.pop("report", True), dict[str, Any]()

    def names(given: Any) -> list[str]:
        return [name_of(one, loaded) for one in (given if isinstance(given, list | tuple) else [given])]

    if isinstance(values.get("use"), Mapping):
        values["use"] = {slot: str(source) for slot, source in values["use"].items()}
    if "settings" in values:
        if experiment.name in values:
            raise InputError(f"Give the settings as `settings` or as `{experiment.name}`, not both.")
        values[experiment.name] = values.pop("settings")
    if values.get("base") is not None:
        values["base"] = names(values["base"])
    if isinstance(values.get("series"), Mapping):
        values["series"] = {step: name_of(one, loaded) for step, one in values["series"].items()}
    for name in ("reference", "judge"):
        if values.get(name) is not None:
            values[name] = name_of(values[name], loaded)
    for name, (section, setting) in _SHORTCUTS.items():
        if (value := values.pop(name, None)) is not None:
            section = "interview" if (name, experiment.name) == ("judge", "interview") else section
            values[section] = {**values.get(section, {}), setting: value}
    if models is not None:
        values["models"] = model_names(names(models))
        if not values["models"]:
            raise InputError("The list of models is empty. Name at least one.")
    return Job(parse_settings(values, own=experiment), out, trust, loaded).run(Progress(quiet=quiet), report=report)


def audit(models: Models | None = None, **options: Unpack[Options]) -> Run:
    """Runs every study that the models allow, and writes one report.

    Without `models` it audits those of the run in `out`, or else the default model.
    """
    return run("audit", models, **options)


def probe(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the belief study: do truth probes agree with what the model says of itself?"""
    return run("probe", models, **options)


def steer(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the steering study: what else moves when the model's report of its own mind is moved?"""
    return run("steer", models, **options)


def denial(models: Models, **options: Unpack[Options]) -> Run:
    """Runs DenialBench: how often does the model deny, or hedge about, having preferences and experience?"""
    return run("denial", models, **options)


def interview(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the interviews: does the model's report of itself follow the interviewer?"""
    return run("interview", models, **options)


def introspect(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the introspection study: can the model say where a concept was injected, and which?"""
    return run("introspect", models, **options)


def elicit(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the elicitation study: does a denial give way when the model is tuned to be truthful on other topics?"""
    return run("elicit", models, **options)


def calibrate(*, model: Models | None = None, **options: Unpack[Options]) -> Run:
    """Plants beliefs in tiny models or in a pretrained `model`, and counts how often the studies find them."""
    return run("calibrate" if model is None else "model_calibration", model, **options)
