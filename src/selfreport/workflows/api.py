"""The studies as Python functions."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from selfreport.runs.folder import Run
from selfreport.runs.progress import Progress
from selfreport.studies.design import Method, Preset
from selfreport.workflows.preparation import design_of, studies_of
from selfreport.workflows.settings import DEFAULT_MODEL, Settings, parse_settings

if TYPE_CHECKING:
    from selfreport.workflows.job import Job

Models = str | Path | Sequence[str | Path]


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
    base: Models | None
    belief: Mapping[str, Any]
    steering: Mapping[str, Any]
    trust_remote_code: bool
    quiet: bool


def audit(models: Models = DEFAULT_MODEL, **options: Unpack[Options]) -> Run:
    """Runs every study that the models allow, and writes one report. The same call resumes an unfinished run."""
    return _run("audit", models, options)


def probe(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the belief study: do truth probes agree with what the model says of itself?"""
    return _run("probe", models, options)


def steer(models: Models, **options: Unpack[Options]) -> Run:
    """Runs the steering study: what else moves when the model's report of its own mind is moved?"""
    return _run("steer", models, options)


def prepare(settings: Settings, out: str | Path | None, trust_remote_code: bool) -> "Job":
    design = design_of(settings)
    studies = studies_of(settings, design)
    # Only now is torch imported, so that a mistake in a file is reported at once.
    from selfreport.workflows.job import Job

    return Job(settings, design, studies, None if out is None else Path(out).expanduser(), trust_remote_code)


def _run(command: str, models: Models, options: Options) -> Run:
    values: dict[str, Any] = dict(options)
    out, trust, quiet = values.pop("out", None), values.pop("trust_remote_code", False), values.pop("quiet", False)
    if isinstance(values.get("use"), Mapping):
        values["use"] = {slot: str(source) for slot, source in values["use"].items()}
    settings = parse_settings(values | {"command": command, "models": models})
    return prepare(settings, out, trust).run(Progress(quiet=quiet))
