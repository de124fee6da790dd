"""Hands the report each experiment's presentation. What a folder declares is data, and no code of its own runs."""

import hashlib
import logging
import pkgutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selfreport.atomic import replace_files
from selfreport.core.registry import installed
from selfreport.core.study_files import experiments_of, parse_settings
from selfreport.errors import InputError
from selfreport.runs.folder import Run, explaining_damage, open_run
from selfreport.runs.writer import holding

# Drawing needs much memory, so its libraries are imported last.
if TYPE_CHECKING:
    from selfreport.report.answers import Answer
    from selfreport.report.presentation import Presentation

logger = logging.getLogger(__name__)
_WRITTEN = {"report.html", "figures", "exports"}


def presentations(run: Run) -> "dict[str, Presentation]":
    """By experiment. A built-in one's declarations are taken from the code, which may be newer than the folder."""
    from selfreport.report.default import default_presentation

    if run.summary and not run.declarations:
        experiments = experiments_of(parse_settings(run.manifest["settings"], "run.json: "))
        run.declarations.update({experiment.name: experiment.declarations() for experiment in experiments})
    found = {}
    for name, declared in run.declarations.items():
        found[name] = default_presentation(name)
        with suppress(InputError):
            experiment = installed(declared["command"])
            if experiment.presentation and declared["built_in"] == (experiment.file is None):
                found[name] = pkgutil.resolve_name(experiment.presentation)
                declared.update(experiment.declarations(declared["metrics"]))
    return found


def write_report(run: Run) -> None:
    from selfreport.report.page import write_run_page

    write_run_page(run, presentations(run))


def figures_of(run: Run) -> dict[str, Any]:
    from selfreport.report.blocks import Figure
    from selfreport.report.charts import styled

    with explaining_damage(run.path):
        sections = [section for own in presentations(run).values() for section in own.sections(run)]
    blocks = (block for section in sections for block in section.blocks)
    return {block.name: styled(block.chart) for block in blocks if isinstance(block, Figure)}


def remove_report(folder: Path) -> None:
    (folder / "report.html").unlink(missing_ok=True)
    for part in filter(Path.is_dir, (folder / "figures", folder / "exports")):
        replace_files(part, [])


def distinct_runs(paths: Sequence[Path]) -> list[Run]:
    return list({path.expanduser().resolve(): open_run(path) for path in paths}.values())


def rebuild_report(run: Run) -> None:
    with holding(run.path), explaining_damage(run.path):
        write_report(run)


def compare_runs(runs: Sequence[Run], out: Path | None) -> "tuple[Path, list[Answer]]":
    """Leaves the runs as they are. Returns the new page, and the answers that open it."""
    from selfreport.report.comparison import write_comparison

    places = [run.path.resolve() for run in runs]
    digest = hashlib.sha256(str(sorted(places)).encode()).hexdigest()[:8]
    folder = out.expanduser() if out else Path("runs") / f"comparison-{digest}"
    if folder.is_file() or {file.name for file in folder.glob("[!.]*")} - _WRITTEN:
        raise InputError(f"{folder} holds other files. Choose a new or empty --out for the comparison.")
    distinct = len({place.name for place in places}) == len(places)
    names = [place.name if distinct else str(run.path) for place, run in zip(places, runs, strict=True)]
    with explaining_damage(Path(" or ".join(names))):
        shown = {name: presentation for run in runs for name, presentation in presentations(run).items()}
        for run in runs:
            if not any(row["model"] for row in run.summary["verdicts"]) and not run.manifest["models"]:
                what = next(iter(run.declarations))
                raise InputError(
                    f"{run.path} is a {what}, which has no model to compare. Report on it alone, without --out."
                )
        answers, warnings = write_comparison(folder, dict(zip(names, runs, strict=True)), shown)
    for warning in warnings:
        logger.warning("%s", warning)
    return folder / "report.html", answers
