"""The command that tests the methods on models whose beliefs are known."""

from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from selfreport.cli import options as o
from selfreport.cli.output import say, show_table
from selfreport.runs.progress import Progress

if TYPE_CHECKING:
    from selfreport.runs.folder import Run
    from selfreport.workflows.settings import Settings


def calibrate(
    out: o.Out = None,
    preset: Annotated[str, o.one_of("quick", "standard", "paper", help="3, 20 or 100 worlds a class.")] = "standard",
    seed: Annotated[int, Option(help="Fixes the worlds and their models.")] = 0,
    dry_run: Annotated[bool, Option("--dry-run", help="Count the work and estimate its time; train nothing.")] = False,
) -> None:
    """Train tiny models whose beliefs are known, and count how often the studies find them."""
    from selfreport.workflows.settings import parse_settings

    start(parse_settings({"command": "calibrate", "preset": preset, "seed": seed}), out, dry_run)


def start(settings: "Settings", out: Path | None, dry_run: bool) -> None:
    from selfreport.workflows.calibrating import Calibration

    calibration = Calibration(settings, out)
    if dry_run:
        left = calibration.remaining()
        say(
            f"{left.models} models to train and {left.studies} studies to run, and more models if some are discarded. "
            f"Scripted models have {left.seeds} seeds to go. Estimated time: {timedelta(seconds=left.seconds)}."
        )
        return
    say(f"Run folder: {calibration.path}", error=True)
    show_calibration(calibration.run(Progress()))


def show_calibration(run: "Run") -> None:
    from selfreport.report.calibration import answers, rate_table

    for answer in answers(run):
        say(answer.text)
        for line in (*answer.reasons, *answer.details):
            say(f"  - {line}")
    say("")
    show_table(rate_table(run))
    say(f"Report: {run.path / 'report.html'}")
