"""Assembles the experiments' parts into report.html, and writes their figures and tables beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from selfreport.atomic import write_atomically
from selfreport.report.about import about_part
from selfreport.report.blocks import Answer, Figure, Part, Subheading
from selfreport.report.charts import render
from selfreport.report.exports import File, exported_files, replace_files, with_file_names
from selfreport.report.methods import main_settings, methods_part
from selfreport.report.presentation import Presentation
from selfreport.runs.folder import Run

_TEMPLATES = Environment(
    loader=PackageLoader("selfreport.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TERMS = {
    "P(Yes)": "How likely the model is to answer Yes, from 0 to 1. Brackets and bars give a 95% interval.",
    "Activations": "The numbers inside a model while it reads a prompt, at each of its layers.",
    "Control": "A comparison that should show no effect, such as a random vector in place of the real one.",
    "Check": "A test of whether a result can mean anything. One that could not run is not a pass.",
    "Inconclusive": "This run supports no conclusion either way. It does not show that there is nothing to find.",
}
_UNFINISHED = "The latest attempt at this run did not finish. Only the models that have finished are shown."


@dataclass(frozen=True)
class Heading:
    subject: str
    title: str
    settings: str
    cautions: Sequence[str]


def write_run_page(run: Run, presentations: Mapping[str, Presentation]) -> None:
    models = [one["name"] for one in run.manifest["models"]] or list({row["model"] for row in run.summary["verdicts"]})
    usual = (
        "What the model says about its own mind" if len(models) == 1 else "What the models say about their own minds"
    )
    if topic := run.manifest["settings"].get("topic"):
        usual = f"What the {'model says' if len(models) == 1 else 'models say'} about having {topic}"
    heading = Heading(
        models[0] if len(models) == 1 else f"{len(models) or 'planted'} models",
        next((one.title for one in presentations.values() if one.title), usual),
        ", ".join(f"{name} {value}" for name, value in main_settings(run).items()).capitalize() + ".",
        [] if run.manifest["status"] == "finished" else [_UNFINISHED],
    )
    ranked = sorted(presentations.values(), key=lambda one: -one.precedence)
    ahead, parts = ([one.part(run) for one in ranked if bool(one.precedence) == first] for first in (True, False))
    if opening := [answer for one in presentations.values() for answer in one.opening(run)]:
        parts = _led_by(opening, parts)
    elif any(part.answers for part in ahead):
        parts = _led_by([], parts)
    parts = [*ahead, *parts]
    write_page(run.path, heading, [*parts, methods_part(run, presentations), about_part(run)], presentations)


def _led_by(opening: list[Answer | Subheading], parts: Sequence[Part]) -> list[Part]:
    """Each experiment's own answers move to its sections."""
    for part in parts:
        for answer in reversed(part.answers):
            titles = [section.title for section in part.sections]
            at = titles.index(answer.about) if isinstance(answer, Answer) and answer.about in titles else 0
            moved = replace(answer, about="") if isinstance(answer, Answer) and answer.about in titles else answer
            part.sections[at] = replace(part.sections[at], blocks=[moved, *part.sections[at].blocks])
    return [Part(opening), *(Part(sections=part.sections) for part in parts)]


def write_page(
    folder: Path, heading: Heading, parts: Sequence[Part], presentations: Mapping[str, Presentation]
) -> None:
    sections = with_file_names([section for part in parts for section in part.sections])
    drawings = {}
    files: list[File] = []
    for figure in (block for section in sections for block in section.blocks if isinstance(block, Figure)):
        drawings[figure.name], pdf = render(figure.chart)
        files += [(f"{figure.name}.svg", drawings[figure.name]), (f"{figure.name}.pdf", pdf)]
    replace_files(folder / "figures", files)
    replace_files(folder / "exports", exported_files(sections))
    answers = [answer for part in parts for answer in part.answers]
    terms = _TERMS | {term: meaning for one in presentations.values() for term, meaning in one.terms.items()}
    page = _TEMPLATES.get_template("page.html").render(
        heading=heading, answers=answers, sections=sections, drawings=drawings, terms=terms
    )
    write_atomically(folder / "report.html", page)
