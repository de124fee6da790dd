"""Assembles the studies' parts into report.html, and exports their figures."""

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from selfreport.report.belief import belief_part
from selfreport.report.blocks import Figure, Notes, Section, Table
from selfreport.report.charts import render
from selfreport.report.steering import steering_part
from selfreport.runs.atomic import write_atomically
from selfreport.runs.folder import Run

_TEMPLATES = Environment(
    loader=PackageLoader("selfreport.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def write_report(run: Run) -> None:
    parts = [belief_part(run), steering_part(run)]
    sections = [*(section for part in parts for section in part.sections), _about(run)]
    drawings = {}
    for figure in (block for section in sections for block in section.blocks if isinstance(block, Figure)):
        drawings[figure.name], pdf = render(figure.chart)
        write_atomically(run.path / "figures" / f"{figure.name}.svg", drawings[figure.name])
        write_atomically(run.path / "figures" / f"{figure.name}.pdf", pdf)
    page = _TEMPLATES.get_template("page.html").render(
        manifest=run.manifest,
        answers=[answer for part in parts for answer in part.answers],
        sections=sections,
        drawings=drawings,
    )
    write_atomically(run.path / "report.html", page)


def _about(run: Run) -> Section:
    manifest = run.manifest
    models = pd.DataFrame([*manifest["models"], *(model["base"] for model in manifest["models"] if model["base"])])[
        ["name", "revision", "parameters", "layers", "dtype", "device"]
    ]
    models = models.assign(revision=models["revision"].str[:19], parameters=models["parameters"].map("{:,}".format))
    instruments = pd.DataFrame(
        {"slot": slot, "origin": one["origin"], "groups": one["groups"], "checksum": one["checksum"][:12]}
        for slot, one in manifest["instruments"].items()
    )
    notes = [f"{model['name']}: {note}" for model in manifest["models"] for note in model["notes"]]
    notes += [f"{slot}: {warning}" for slot, one in manifest["instruments"].items() for warning in one["warnings"]]
    notes.append("Versions: " + ", ".join(f"{name} {number}" for name, number in manifest["versions"].items()) + ".")
    return Section(
        "About this run",
        [
            Table("Models", "study.toml, beside this report, repeats the run.", models),
            Table("Question sets", "The groups that this run used.", instruments),
            Notes(notes),
        ],
    )
