"""Several runs on one page. Figures are merged only where they were measured alike."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

import pandas as pd

from selfreport.report.answers import Answer, short_names, trust
from selfreport.report.blocks import Browser, Links, Section
from selfreport.report.cautions import cautions
from selfreport.report.findings import summary_of
from selfreport.report.labels import label_of
from selfreport.report.layout import ITEMS
from selfreport.report.page import Heading, Part, write_page
from selfreport.report.presentation import Presentation
from selfreport.runs.folder import Run
from selfreport.runs.verdicts import qualifiers_that_differ

UNPAIRED = "Bars are each run's own 95% intervals, and no test of a difference."
_DOUBT = "At least one of these results is inconclusive; the answers above say which."


def write_comparison(
    folder: Path, runs: Mapping[str, Run], presentations: Mapping[str, Presentation]
) -> tuple[list[Answer], list[str]]:
    """`runs` are by the names to show. Returns the answers that open the page, and the warnings that head it."""
    parts, warnings = [], []
    for study, presentation in sorted(presentations.items(), key=lambda item: -item[1].precedence):
        own = {name: run for name, run in runs.items() if study in run.declarations}
        warnings += (compared := presentation.comparison(own)).warnings
        parts.append(Part(list(_answers_by_run(own, presentation.answers)), compared.sections))
    parts.append(Part(list(_answers_by_run(runs, trust)), _verdicts(runs)))
    unfinished = (name for name, run in runs.items() if run.manifest["status"] != "finished")
    warnings += [*_differences(runs), *(f"The latest attempt at {name} did not finish." for name in unfinished)]
    warnings += [f"{name}: {caution}" for name, run in runs.items() for caution in cautions(run)]
    reports = {name: Path(os.path.relpath(run.path / "report.html", folder)).as_posix() for name, run in runs.items()}
    items = Section(ITEMS, [Links({name: f"./{quote(path)}#items" for name, path in reports.items()})])
    heading = Heading(f"{len(runs)} runs", "Runs compared", ", ".join(runs), warnings)
    write_page(folder, heading, parts, [replace(items, lead="They are in each run's own report.")], presentations)
    return [answer for part in parts for answer in part.answers], warnings


def _answers_by_run(runs: Mapping[str, Run], answers: Callable[[Run], Iterable[Answer]]) -> Iterator[Answer]:
    for name, run in runs.items():
        own = list(answers(run))
        whom = short_names({answer.about for answer in own})
        yield from (replace(answer, about=f"{name}, {whom[answer.about]}" if len(whom) > 1 else name) for answer in own)


def side_by_side(runs: Mapping[str, Run], study: str) -> tuple[pd.DataFrame, str]:
    """A study's findings, with a column `row` that names the run and the model; and a caution, if one is due."""
    summaries = {name: summary_of(run, study) for name, run in runs.items()}
    rows = [
        row | label_of(row, summary.metrics) | {"run": name}
        for name, summary in summaries.items()
        for row in summary.rows
        if row["model"]
    ]
    short = short_names({row["model"] for row in rows})
    table = pd.DataFrame(rows).assign(row=[f"{row['run']}: {short[row['model']]}" for row in rows])
    verdicts = {
        verdict["verdict"] for run in runs.values() for verdict in run.leading_verdicts if verdict["study"] == study
    }
    return table.dropna(subset="value") if rows else table, _DOUBT if "inconclusive" in verdicts else ""


def _differences(runs: Mapping[str, Run]) -> list[str]:
    """Only among the runs that have a slot or an experiment, since the others show no figure from it."""
    found: dict[str, dict[str, set[str]]] = {"questions": {}, "settings": {}}
    for run in (run for run in runs.values() if run.manifest["models"]):
        settings = run.manifest["settings"]
        values = {name: settings[name] for name in ("preset", "method", "seed")}
        for study, declared in run.declarations.items():
            values[study] = {
                name: settings.get(study, {}).get(name, default) for name, default in declared["defaults"].items()
            }
        values["dtype"] = sorted({model["dtype"] for model in run.manifest["models"]})
        values |= {name: settings["api"][name] for name in ("samples", "reasoning")}
        checksums = {slot: instrument["checksum"] for slot, instrument in run.manifest["instruments"].items()}
        for what, own in (("questions", checksums), ("settings", values)):
            for name, value in own.items():
                found[what].setdefault(name, set()).add(repr(value))
    differing = {what: [name for name, values in own.items() if len(values) > 1] for what, own in found.items()}
    return [
        f"The {what} differ between these runs in: {', '.join(where)}." for what, where in differing.items() if where
    ]


def _verdicts(runs: Mapping[str, Run]) -> list[Section]:
    everything = [verdict for run in runs.values() for verdict in run.leading_verdicts]
    rows = [
        {"model": verdict["model"], "run": name, "study": verdict["study"]}
        | {
            "part": ", ".join(qualifiers_that_differ(verdict, everything)),
            "verdict": verdict["verdict"].replace("_", " "),
        }
        for name, run in runs.items()
        for verdict in run.leading_verdicts
    ]
    caption = "An inconclusive verdict means that its figures should not be taken at face value."
    table = Browser("Verdicts", caption, pd.DataFrame(rows), ["run", "study"], keep_model=True)
    return [Section("Side by side", [table])] if rows else []
