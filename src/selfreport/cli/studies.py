"""The commands that make or rebuild a run."""

from collections.abc import Callable
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from selfreport.cli import calibrating
from selfreport.cli import options as o
from selfreport.cli.output import say, show_estimate, show_run
from selfreport.errors import InputError
from selfreport.runs.progress import Progress

if TYPE_CHECKING:
    from selfreport.workflows.settings import Settings

_OWN_FLAGS = {
    ("probe",): ("thinking", "drop_experience_facts", "after"),
    ("steer",): ("base",),
    ("denial",): ("conversations", "arms", "induction", "judge", "extractor"),
}


def study_command(command: str) -> Callable[..., None]:
    def run_study(
        models: Annotated[
            list[str] | None,
            Argument(metavar="MODEL...", help="Hub ids, local folders, API models, or files that list them."),
        ] = None,
        out: o.Out = None,
        preset: o.Preset = "standard",
        method: o.Method = "default",
        seed: o.Seed = 0,
        use: o.Use = None,
        limit: o.Limit = None,
        base: o.Base = None,
        reference: o.Reference = None,
        thinking: o.Thinking = None,
        drop_experience_facts: o.DropExperience = False,
        after: o.After = None,
        conversations: o.Conversations = None,
        arms: o.Arms = None,
        induction: o.Induction = False,
        judge: o.Judge = None,
        extractor: o.Extractor = None,
        base_url: o.BaseUrl = None,
        reasoning: o.Reasoning = None,
        concurrency: o.Concurrency = None,
        token_budget: o.TokenBudget = None,
        assignments: o.Set = None,
        dry_run: o.DryRun = False,
        device: o.Device = "auto",
        dtype: o.Dtype = "auto",
        max_memory: o.MaxMemory = None,
        workers: o.Workers = None,
        ray: o.Ray = None,
        gpus: o.Gpus = None,
        trust_remote_code: o.Trust = False,
    ) -> None:
        from selfreport.workflows.model_lists import model_names
        from selfreport.workflows.settings import DEFAULT_MODEL, parse_settings

        if not models and command != "audit":
            raise InputError(f"Name a model, as in: selfreport {command} {DEFAULT_MODEL}")
        values: dict[str, Any] = {"command": command, "preset": preset}
        if models:
            values["models"] = model_names(models)
        values |= {"base": base, "method": method, "seed": seed, "device": device, "dtype": dtype}
        values |= {"use": o.pairs("--use", use), "limit": o.pairs("--limit", limit)}
        flags = {
            "reference": reference,
            "max_memory": o.pairs("--max-memory", max_memory),
            "workers": workers,
            "ray.address": ray,
            "ray.gpus": gpus,
            "belief.thinking": thinking,
            "belief.drop_experience_facts": drop_experience_facts,
            "belief.after": after,
            "denial.conversations": conversations,
            "denial.arms": arms,
            "denial.induction": induction,
            "denial.judge": judge,
            "denial.extractor": extractor,
            "api.base_url": base_url,
            "api.reasoning": reasoning,
            "api.concurrency": o.concurrency(concurrency),
            "api.token_budget": token_budget,
        }
        _start(parse_settings(o.with_assignments(values, flags, assignments)), out, dry_run, trust_remote_code)

    # A flag that the command would ignore is not offered.
    foreign = {name for owners, names in _OWN_FLAGS.items() if command not in ("audit", *owners) for name in names}
    whole = signature(run_study)
    kept = [parameter for parameter in whole.parameters.values() if parameter.name not in foreign]
    run_study.__signature__ = whole.replace(parameters=kept)  # type: ignore[attr-defined]
    return run_study


def score(
    file: Annotated[Path, Argument(metavar="FILE", help="Labels, with a row for each conversation.")],
    out: o.Out = None,
    seed: o.Seed = 0,
) -> None:
    """Make DenialBench's tables and report from labels that exist already."""
    from selfreport.workflows.settings import parse_settings

    _start(parse_settings({"command": "score", "use": {"labels": str(file)}, "seed": seed}), out, False, False)


def run(
    study_file: Annotated[Path, Argument(metavar="STUDY.toml")],
    out: o.Out = None,
    workers: o.Workers = None,
    ray: o.Ray = None,
    gpus: o.Gpus = None,
    dry_run: o.DryRun = False,
    trust_remote_code: o.Trust = False,
) -> None:
    """Run the study that a file describes. Every run saves such a file."""
    from selfreport.workflows.settings import parse_settings, read_study_file

    settings, named_out = read_study_file(study_file)
    flags = {"workers": workers, "ray.address": ray, "ray.gpus": gpus}
    settings = parse_settings(o.with_assignments(settings.model_dump(exclude_unset=True), flags, None))
    _start(settings, out or named_out, dry_run, trust_remote_code)


def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")],
    out: Annotated[Path | None, Option(help="The folder for the comparison of several runs.")] = None,
) -> None:
    """Rebuild a run's report, or compare several runs, without loading a model."""
    from selfreport.workflows.comparing import compare_runs, distinct_runs, rebuild_report

    opened = distinct_runs(runs)
    if len(opened) == 1 and out is None:
        rebuild_report(opened[0])
        show_run(opened[0])
        return
    say(f"Report: {compare_runs(opened, out)}")


def _start(settings: "Settings", out: Path | None, dry_run: bool, trust_remote_code: bool) -> None:
    if settings.command == "calibrate":
        calibrating.start(settings, out, dry_run)
        return
    if settings.command == "score":
        from selfreport.workflows import scoring

        if dry_run:
            say("Scoring labels needs no model and makes no request.")
        else:
            show_run(scoring.score(settings, out))
        return
    from selfreport.workflows.job import Job
    from selfreport.workflows.settings import DEFAULT_MODEL, SMALL_MODEL

    job = Job(settings, out, trust_remote_code)
    if "models" not in settings.model_fields_set:
        smaller = f" On a small machine, name {SMALL_MODEL}." if job.model_names == [DEFAULT_MODEL] else ""
        say(f"No model was named, so this runs {', '.join(job.model_names)}.{smaller}", error=True)
    if dry_run:
        show_estimate(job.estimate())
        return
    say(f"Run folder: {job.path}", error=True)
    show_run(job.run(Progress()))
