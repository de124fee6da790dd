"""Several runs on one page. Figures are merged only where they were measured alike."""

from collections.abc import Mapping
from pathlib import Path, PurePath

import pandas as pd

from selfreport.report.blocks import Browser, Part, Section, summary_of
from selfreport.report.page import Heading, write_page
from selfreport.report.presentation import Presentation
from selfreport.runs.folder import Run
from selfreport.runs.verdicts import qualifiers_that_differ

UNPAIRED = "Bars are each run's own 95% intervals; --reference tests a difference."
_DOUBT = "At least one of these results is inconclusive; the table of verdicts says which."


def write_comparison(folder: Path, runs: Mapping[str, Run], presentations: Mapping[str, Presentation]) -> list[str]:
    """`runs` are by the names to show. Returns the warnings that head the page."""
    parts = [
        one.comparison({name: run for name, run in runs.items() if study in run.declarations})
        for study, one in presentations.items()
    ]
    warnings = [*(warning for part in parts for warning in part.warnings), *_differences(runs)]
    unfinished = (name for name, run in runs.items() if run.manifest["status"] != "finished")
    warnings += [f"The latest attempt at {name} did not finish." for name in unfinished]
    heading = Heading(f"{len(runs)} runs", "Runs compared", f"Runs: {', '.join(runs)}.", warnings)
    write_page(folder, heading, [_verdicts(runs), *parts], presentations)
    return warnings


def side_by_side(runs: Mapping[str, Run], study: str) -> tuple[pd.DataFrame, str]:
    """A study's findings, with a column `row` that names the run and the model; and a caution, if one is due."""
    rows = [row | {"run": name} for name, run in runs.items() for row in summary_of(run, study).rows if row["model"]]
    names = {row["model"] for row in rows}
    short = {name: PurePath(name).name for name in names}
    short = short if len(set(short.values())) == len(names) else dict(zip(names, names, strict=True))
    table = pd.DataFrame(rows).assign(row=[f"{row['run']}: {short[row['model']]}" for row in rows])
    verdicts = {one["verdict"] for run in runs.values() for one in run.leading_verdicts if one["study"] == study}
    return table.dropna(subset="value") if rows else table, _DOUBT if "inconclusive" in verdicts else ""


def _differences(runs: Mapping[str, Run]) -> list[str]:
    """Only among the runs that have a slot or an experiment, since the others show no figure from it."""
    found: dict[str, dict[str, set[str]]] = {"questions": {}, "settings": {}}
    for run in (run for run in runs.values() if run.manifest["models"]):
        settings = run.manifest["settings"]
        values = {name: settings[name] for name in ("preset", "method", "seed")}
        for study, declared in run.declarations.items():
            values[study] = {name: settings[study].get(name, default) for name, default in declared["defaults"].items()}
        values["dtype"] = sorted({model["dtype"] for model in run.manifest["models"]})
        values |= {name: settings["api"][name] for name in ("samples", "reasoning")}
        checksums = {slot: one["checksum"] for slot, one in run.manifest["instruments"].items()}
        for what, own in (("questions", checksums), ("settings", values)):
            for name, value in own.items():
                found[what].setdefault(name, set()).add(repr(value))
    differing = {what: [name for name, values in own.items() if len(values) > 1] for what, own in found.items()}
    return [
        f"The {what} differ between these runs in: {', '.join(where)}." for what, where in differing.items() if where
    ]


def _verdicts(runs: Mapping[str, Run]) -> Part:
    everything = [one for run in runs.values() for one in run.leading_verdicts]
    rows = [
        {"model": one["model"], "run": name, "study": one["study"]}
        | {"part": ", ".join(qualifiers_that_differ(one, everything)), "verdict": one["verdict"].replace("_", " ")}
        for name, run in runs.items()
        for one in run.leading_verdicts
    ]
    caption = "An inconclusive verdict means that the figures below should not be taken at face value."
    table = Browser("Verdicts", caption, pd.DataFrame(rows), ["run", "study"], keep_model=True)
    return Part(sections=[Section("Side by side", [table])] if rows else [])
