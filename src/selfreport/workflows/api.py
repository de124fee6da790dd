"""The studies as Python functions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack

from selfreport.runs.folder import Run
from selfreport.runs.progress import Progress
from selfreport.studies.design import Method, Preset
from selfreport.workflows.job import Job
from selfreport.workflows.model_lists import model_names
from selfreport.workflows.passed import Passed
from selfreport.workflows.settings import parse_settings

# Names, folders or loaded models: one, or a list.
Models = Any
_SHORTCUTS = {"conversations": "denial", "judge": "denial", "base_url": "api"}


class Options(TypedDict, total=False):
    """The command line's options, under the names that a study file gives them."""

    out: str | Path | None
    preset: Preset
    method: Method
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
    probe: Any
    belief: Mapping[str, Any]
    steering: Mapping[str, Any]
    denial: Mapping[str, Any]
    joined: Mapping[str, Any]
    api: Mapping[str, Any]
    conversations: int
    judge: Any
    base_url: str
    trust_remote_code: bool
    quiet: bool


def audit(models: Models | None = None, **options: Unpack[Options]) -> Run:
    """Runs every study that the models allow, and writes one report. The same call resumes an unfinished run.

    Without `models` it audits those of the run in `out`, or else the default model.
    """
    return _run("audit", models, options)


def probe(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the belief study: do truth probes agree with what the model says of itself?"""
    return _run("probe", models, options)


def steer(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the steering study: what else moves when the model's report of its own mind is moved?"""
    return _run("steer", models, options)


def denial(models: Models, **options: Unpack[Options]) -> Run:
    """Runs DenialBench: how often does the model deny, or hedge about, having preferences and experience?"""
    return _run("denial", models, options)


def calibrate(*, out: str | Path | None = None, preset: Preset = "standard", seed: int = 0, quiet: bool = False) -> Run:
    """Trains tiny models whose beliefs are known, and counts how often the unchanged studies find them."""
    from selfreport.workflows.calibrating import Calibration

    settings = parse_settings({"command": "calibrate", "preset": preset, "seed": seed})
    return Calibration(settings, out).run(Progress(quiet=quiet))


def _run(command: str, models: Models, options: Options) -> Run:
    values: dict[str, Any] = dict(options)
    out, trust, quiet = values.pop("out", None), values.pop("trust_remote_code", False), values.pop("quiet", False)
    if isinstance(values.get("use"), Mapping):
        values["use"] = {slot: str(source) for slot, source in values["use"].items()}
    passed = Passed(probe=values.pop("probe", None))
    if passed.probe is not None:
        values["belief"] = {**values.get("belief", {}), "custom_probe": passed.described_probe()}
    if values.get("base") is not None:
        values["base"] = passed.names_of(values["base"])
    for name in ("reference", "judge"):
        if values.get(name) is not None:
            values[name] = passed.name_of(values[name])
    for name, section in _SHORTCUTS.items():
        if (value := values.pop(name, None)) is not None:
            values[section] = {**values.get(section, {}), name: value}
    if models is not None or command != "audit":
        values["models"] = model_names(passed.names_of(models))
    settings = parse_settings(values | {"command": command})
    return Job(settings, out, trust, passed).run(Progress(quiet=quiet))
