"""Assembles the studies' parts into report.html, and exports their figures."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from selfreport.report.about import about_part
from selfreport.report.belief import belief_part
from selfreport.report.blocks import Answer, Browser, Cell, Checks, Figure, Part, Section, Subheading, Table
from selfreport.report.calibration import calibration_part
from selfreport.report.charts import render
from selfreport.report.denial import denial_part
from selfreport.report.exports import as_csv, as_latex
from selfreport.report.five_answers import five_answers
from selfreport.report.joined import joined_part
from selfreport.report.steering import steering_part
from selfreport.runs.atomic import write_atomically
from selfreport.runs.folder import Run

_TEMPLATES = Environment(
    loader=PackageLoader("selfreport.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_MOST_MODELS_ANSWERED = 4
_MOST_LATEX_ROWS = 500
_UNFINISHED = "The latest attempt at this run did not finish. Only the models that have finished are shown."


@dataclass(frozen=True)
class Heading:
    subject: str
    title: str
    settings: str
    cautions: Sequence[str]


def write_report(run: Run) -> None:
    settings = run.manifest["settings"]
    models = settings["models"]
    sizes = f"Preset {settings['preset']}, method {settings['method']}, seed {settings['seed']}."
    heading = Heading(
        models[0] if len(models) == 1 else f"{len(models)} models",
        "What the model says about its own mind" if len(models) == 1 else "What the models say about their own minds",
        "Scored from existing labels." if settings["command"] == "score" else sizes,
        [_UNFINISHED] * (run.manifest["status"] != "finished"),
    )
    if settings["command"] == "calibrate":
        heading = replace(heading, title="How often the methods find what was planted")
        write_page(run.path, heading, [calibration_part(run), about_part(run)])
        return
    write_page(
        run.path,
        heading,
        _as_audit(run, [belief_part(run), steering_part(run), denial_part(run), joined_part(run), about_part(run)]),
    )


def _as_audit(run: Run, parts: Sequence[Part]) -> list[Part]:
    """With few models the five answers lead, and each study's own answer moves to its section."""
    models = dict.fromkeys(row["model"] for row in run.summary["verdicts"] if row["study"] == "belief")
    if run.manifest["settings"]["command"] != "audit" or not 0 < len(models) <= _MOST_MODELS_ANSWERED:
        return list(parts)
    opening = Part()
    for model in models:
        opening.answers += [Subheading(model), *five_answers(run, model)]
    for part in parts:
        for answer in reversed(part.answers):
            titles = [section.title for section in part.sections]
            at = titles.index(answer.about) if isinstance(answer, Answer) and answer.about in titles else 0
            part.sections[at] = Section(titles[at], [answer, *part.sections[at].blocks])
    return [opening, *(Part(sections=part.sections) for part in parts)]


def write_page(folder: Path, heading: Heading, parts: Sequence[Part]) -> None:
    sections = [section for part in parts for section in part.sections]
    drawings = {}
    for figure in (block for section in sections for block in section.blocks if isinstance(block, Figure)):
        drawings[figure.name], pdf = render(figure.chart)
        write_atomically(folder / "figures" / f"{figure.name}.svg", drawings[figure.name])
        write_atomically(folder / "figures" / f"{figure.name}.pdf", pdf)
    _export_tables(folder / "exports", sections)
    answers = [answer for part in parts for answer in part.answers]
    page = _TEMPLATES.get_template("page.html").render(
        heading=heading, answers=answers, sections=sections, drawings=drawings
    )
    write_atomically(folder / "report.html", page)


def _export_tables(folder: Path, sections: Sequence[Section]) -> None:
    """Named after their section and title. Old files go, since a name may now stand for another table."""
    for stale in (*folder.glob("*.csv"), *folder.glob("*.tex")):
        stale.unlink()
    seen: Counter[str] = Counter()
    for section in sections:
        for block in section.blocks:
            if isinstance(block, Checks):
                block = Table("Checks", "", pd.DataFrame([*block.rows, *block.further]))
            if isinstance(block, Table | Browser) and len(block.rows):
                rows = block.rows.map(lambda cell: cell.text if isinstance(cell, Cell) else cell)
                name = re.sub(r"[^a-z0-9]+", "-", f"{section.title[:90]} {block.title[:60]}".lower()).strip("-")
                seen[name] += 1
                name += f"-{seen[name]}" * (seen[name] > 1)
                write_atomically(folder / f"{name}.csv", as_csv(rows))
                if len(rows) <= _MOST_LATEX_ROWS:
                    write_atomically(folder / f"{name}.tex", as_latex(rows, block.title, block.caption))
