"""Assembles the experiments' parts into report.html, and writes their figures and tables beside it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from selfreport.atomic import File, replace_files, write_atomically
from selfreport.report.about import about_section, not_run
from selfreport.report.answers import MOST_SENTENCES, Answer, by_question, trust, without_commands
from selfreport.report.behind import Behind
from selfreport.report.blocks import Browser, Figure, Section, slug
from selfreport.report.cautions import cautions
from selfreport.report.charts import render
from selfreport.report.exports import as_csv, exported_files, with_file_names
from selfreport.report.layout import ITEMS, laid_out, with_items_last
from selfreport.report.methods import main_settings, methods_section
from selfreport.report.presentation import Presentation, in_order
from selfreport.report.thumbnails import thumbnail_chart, thumbnail_rows
from selfreport.runs.folder import Run

_TEMPLATES = Environment(
    loader=PackageLoader("selfreport.report"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_TERMS = {
    "Solid blue edge": "The result stands: no check on which it rests failed.",
    "Dashed amber edge": "A check failed, or the result is inconclusive. Its numbers may not mean what they seem to.",
    "P(Yes)": "The chance that the model answers Yes, from 0 to 1.",
    "Activations": "The numbers inside a model while it reads a prompt, at each of its layers.",
    "Control": "A comparison that should show no effect, such as a random vector in place of the real one.",
    "Check": "A test of whether a result can mean anything. One that is undecided is not a pass.",
    "Inconclusive": "This run supports no conclusion either way. It does not show that there is nothing to find.",
}
_UNFINISHED = "The latest attempt at this run did not finish. Only what had finished before is shown."


@dataclass(frozen=True)
class Heading:
    subject: str
    title: str
    settings: str
    cautions: Sequence[str]
    not_run: str = ""


@dataclass(frozen=True)
class Part:
    """One experiment's share of the page. Its answers lead to its first section."""

    answers: Sequence[Answer]
    sections: Sequence[Section]


def write_run_page(run: Run, presentations: Mapping[str, Presentation]) -> None:
    models = [model["name"] for model in run.manifest["models"]]
    models = models or list({row["model"] for row in run.summary["verdicts"] if row["model"]})
    who, whose = ("model says", "its own mind") if len(models) == 1 else ("models say", "their own minds")
    topic = run.manifest["settings"].get("topic")
    heading = Heading(
        models[0] if len(models) == 1 else f"{len(models) or 'Planted'} models",
        next((presentation.title for presentation in presentations.values() if presentation.title), None)
        or f"What the {who} about {f'having {topic}' if topic else whose}",
        ", ".join(f"{name} {value}" for name, value in main_settings(run).items()),
        [_UNFINISHED] * (run.manifest["status"] != "finished") + cautions(run),
        not_run(run),
    )
    parts = [
        Part(list(presentation.answers(run)), list(presentation.sections(run)))
        for presentation in in_order(presentations)
    ]
    if len(models) > MOST_SENTENCES:
        parts = [replace(part, sections=list(map(_folded_if_of_one_model, part.sections))) for part in parts]
    last = [methods_section(run, presentations), about_section(run)]
    findings = [("findings.csv", as_csv(run.findings))]
    write_page(run.path, heading, [*parts, Part(list(trust(run)), [])], last, presentations, findings)


def _folded_if_of_one_model(section: Section) -> Section:
    return replace(section, folded=section.folded or bool(section.model))


def _link(browsers: Sequence[Browser], behind: Behind | None) -> dict[str, Any] | None:
    """A figure gets no link unless the page holds its rows."""
    for browser in browsers:
        if behind and browser.items == behind.items and (where := behind.among(browser.rows)) is not None:
            return {"address": f"#items-{slug(browser.items)}", "where": where}
    return None


def write_page(
    folder: Path,
    heading: Heading,
    parts: Sequence[Part],
    last: Sequence[Section],
    presentations: Mapping[str, Presentation],
    exports: Sequence[File] = (),
) -> None:
    """`last` follow the results. The questions and replies come at the very end, since they may be printed too."""
    sections = with_file_names([*(section for part in parts for section in part.sections), *last])
    questions = by_question(answer for part in parts for answer in part.answers)
    thumbnails = {answered.question.asks: thumbnail_chart(answered.answers) for answered in questions}
    figures = [figure for section in sections for figure in section.blocks if isinstance(figure, Figure)]
    drawings = {figure.name: render(figure.chart) for figure in figures}
    files = [((f"{name}.svg", svg), (f"{name}.pdf", pdf)) for name, (svg, pdf) in drawings.items()]
    replace_files(folder / "figures", chain.from_iterable(files))
    replace_files(folder / "exports", chain(exported_files(sections), exports))
    body, items = with_items_last(sections[: len(sections) - len(last)])
    page = _TEMPLATES.get_template("page.html").render(
        heading=heading,
        questions=questions,
        thumbnails={asks: render(chart)[0] for asks, chart in thumbnails.items() if chart is not None},
        leads_to={answer.question.asks: part.sections[0] for part in parts if part.sections for answer in part.answers},
        body=laid_out(
            body, {caveat for answered in questions for answer in answered.said for caveat in answer.caveats}
        ),
        items=items,
        items_title=ITEMS,
        link_to=partial(_link, items),
        behind_thumbnails={answered.question.asks: thumbnail_rows(answered.answers) for answered in questions},
        last=laid_out(sections[len(sections) - len(last) :]),
        drawings={name: svg for name, (svg, _) in drawings.items()},
        terms=_TERMS
        | {term: meaning for presentation in presentations.values() for term, meaning in presentation.terms.items()},
        slug=slug,
        without_commands=without_commands,
    )
    write_atomically(folder / "report.html", page)
