"""The commands that make or rebuild a run."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from selfreport.cli import options as o
from selfreport.cli.output import say, show_estimate, show_run
from selfreport.errors import InputError
from selfreport.runs.progress import Progress

if TYPE_CHECKING:
    from selfreport.workflows.settings import Settings


def study_command(command: str) -> Callable[..., None]:
    def run_study(
        models: Annotated[list[str] | None, Argument(metavar="MODEL...", help="Hub ids or local folders.")] = None,
        out: o.Out = None,
        preset: o.Preset = "standard",
        method: o.Method = "default",
        seed: o.Seed = 0,
        use: o.Use = None,
        limit: o.Limit = None,
        base: o.Base = None,
        thinking: o.Thinking = None,
        drop_experience_facts: o.DropExperience = False,
        assignments: o.Set = None,
        dry_run: o.DryRun = False,
        device: o.Device = "auto",
        dtype: o.Dtype = "auto",
        trust_remote_code: o.Trust = False,
    ) -> None:
        from selfreport.workflows.settings import DEFAULT_MODEL, parse_settings

        if not models and command != "audit":
            raise InputError(f"Name a model, as in: selfreport {command} {DEFAULT_MODEL}")
        values: dict[str, Any] = {"command": command, "models": models or [DEFAULT_MODEL], "preset": preset}
        values |= {"base": base, "method": method, "seed": seed, "device": device, "dtype": dtype}
        values |= {"use": o.pairs("--use", use), "limit": o.pairs("--limit", limit)}
        shortcuts = {"belief.thinking": thinking, "belief.drop_experience_facts": drop_experience_facts}
        given = {name: o.typed(text) for name, text in o.pairs("--set", assignments).items()}
        for name, value in ({name: value for name, value in shortcuts.items() if value} | given).items():
            o.assign(values, name, value)
        _start(parse_settings(values), out, dry_run, trust_remote_code)

    return run_study


def run(
    study_file: Annotated[Path, Argument(metavar="STUDY.toml")],
    out: o.Out = None,
    dry_run: o.DryRun = False,
    trust_remote_code: o.Trust = False,
) -> None:
    """Run the study that a file describes. Every run saves such a file."""
    from selfreport.workflows.settings import read_study_file

    settings, named_out = read_study_file(study_file)
    _start(settings, out or named_out, dry_run, trust_remote_code)


def report(runs: Annotated[list[Path], Argument(metavar="RUN...", help="Run folders.")]) -> None:
    """Rebuild each run's report, without loading a model."""
    from selfreport.report.page import write_report
    from selfreport.runs.folder import open_run
    from selfreport.runs.writer import holding

    for opened in [open_run(path) for path in runs]:
        with holding(opened.path):
            write_report(opened)
        show_run(opened)


def _start(settings: "Settings", out: Path | None, dry_run: bool, trust_remote_code: bool) -> None:
    from selfreport.workflows.api import prepare

    job = prepare(settings, out, trust_remote_code)
    if dry_run:
        show_estimate(job.estimate())
        return
    say(f"Run folder: {job.path}", error=True)
    show_run(job.run(Progress()))
