"""Rebuilds reports, and compares runs."""

import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path

from selfreport.errors import InputError
from selfreport.report.comparison import write_comparison
from selfreport.report.page import write_report
from selfreport.runs.folder import Run, explaining_damage, open_run
from selfreport.runs.writer import holding

logger = logging.getLogger(__name__)
_WRITTEN = {"report.html", "figures", "exports"}


def distinct_runs(paths: Sequence[Path]) -> list[Run]:
    return list({path.expanduser().resolve(): open_run(path) for path in paths}.values())


def rebuild_report(run: Run) -> None:
    with holding(run.path), explaining_damage(run.path):
        write_report(run)


def compare_runs(runs: Sequence[Run], out: Path | None) -> Path:
    """Leaves the runs as they are, and returns the new page."""
    for run in runs:
        if run.manifest["settings"]["command"] == "calibrate":
            raise InputError(
                f"{run.path} is a calibration, which has no model to compare. Report on it alone, without --out."
            )
    places = [run.path.resolve() for run in runs]
    digest = hashlib.sha256(str(sorted(places)).encode()).hexdigest()[:8]
    folder = out.expanduser() if out else Path("runs") / f"comparison-{digest}"
    if folder.is_file() or {file.name for file in folder.glob("[!.]*")} - _WRITTEN:
        raise InputError(f"{folder} holds other files. Choose a new or empty --out for the comparison.")
    distinct = len({place.name for place in places}) == len(places)
    names = [place.name if distinct else str(run.path) for place, run in zip(places, runs, strict=True)]
    with explaining_damage(Path(" or ".join(names))):
        warnings = write_comparison(folder, dict(zip(names, runs, strict=True)))
    for warning in warnings:
        logger.warning("%s", warning)
    return folder / "report.html"
