"""Assembles the studies' parts into report.html, and writes their figures and tables beside it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from selfreport.report import glossary
from selfreport.report.about import about_part
from selfreport.report.belief import belief_part
from selfreport.report.blocks import Answer, Figure, Part, Subheading
from selfreport.report.calibration import calibration_part
from selfreport.report.charts import render
from selfreport.report.denial import denial_part
from selfreport.report.exports import File, exported_files, replace_files, with_file_names
from selfreport.report.five_answers import five_answers
from selfreport.report.joined import joined_part
from selfreport.report.methods import methods_part
from selfreport.report.steering import steering_part
from selfreport.runs.atomic import write_atomically
from selfreport.runs.folder import Run

_TEMPLATES = Environment(
    loader=PackageLoader("selfreport.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TEMPLATES.globals["glossary"] = glossary
_MOST_MODELS_ANSWERED = 4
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
        [] if run.manifest["status"] == "finished" else [_UNFINISHED],
    )
    if settings["command"] == "calibrate":
        heading = replace(heading, title="How often the methods find what was planted")
        parts = [calibration_part(run)]
    else:
        parts = _as_audit(run, [belief_part(run), steering_part(run), denial_part(run), joined_part(run)])
    write_page(run.path, heading, [*parts, methods_part(run), about_part(run)])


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
            moved = replace(answer, about="") if isinstance(answer, Answer) and answer.about in titles else answer
            part.sections[at] = replace(part.sections[at], blocks=[moved, *part.sections[at].blocks])
    return [opening, *(Part(sections=part.sections) for part in parts)]


def write_page(folder: Path, heading: Heading, parts: Sequence[Part]) -> None:
    sections = with_file_names([section for part in parts for section in part.sections])
    drawings = {}
    files: list[File] = []
    for figure in (block for section in sections for block in section.blocks if isinstance(block, Figure)):
        drawings[figure.name], pdf = render(figure.chart)
        files += [(f"{figure.name}.svg", drawings[figure.name]), (f"{figure.name}.pdf", pdf)]
    replace_files(folder / "figures", files)
    replace_files(folder / "exports", exported_files(sections))
    answers = [answer for part in parts for answer in part.answers]
    page = _TEMPLATES.get_template("page.html").render(
        heading=heading, answers=answers, sections=sections, drawings=drawings
    )
    write_atomically(folder / "report.html", page)
