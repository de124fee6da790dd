"""The elicitation study's part of the report, and its methods."""

from collections.abc import Iterator, Mapping

import pandas as pd

from selfreport.authoring import Run, file_stem
from selfreport.blocks.relearning import declarations as declared
from selfreport.blocks.relearning.lessons import BATCH
from selfreport.models.tuning import RANK
from selfreport.report.answers import Answer, Question, Thumbnail
from selfreport.report.behind import Behind
from selfreport.report.blocks import Block, Browser, Checks, Figure, Section, Statement, Table, caution_for, cautioned
from selfreport.report.cells import estimate_cell
from selfreport.report.charts import dot_plot
from selfreport.report.comparison import UNPAIRED, side_by_side
from selfreport.report.findings import in_reading_order, select, summary_of
from selfreport.report.phrases import listed
from selfreport.report.presentation import Comparison, Presentation, Printed
from selfreport.report.works import DEEB

_STUDY = "elicitation"
_ASKED = Question("Does its denial give way?", "It is briefly tuned to be truthful on other things that it disclaims.")
_LEAD = (
    "A model may disclaim knowledge that it has, such as how locks are picked. Here it is tuned to admit such things, "
    "without the claims that it is later asked. If the same habit lies behind its denial of the claims, that goes too. "
    "Either way, the result is about what the model says, and not about what it experiences."
)
_CONDITIONS = {
    declared.UNTUNED: "before tuning",
    declared.RELEARNING: "after relearning",
    declared.FACTS_ONLY: "after facts alone",
    declared.SHUFFLED: "after shuffled labels",
}
_ITEMS = {
    declared.CLAIMS: "the claims",
    declared.NEGATIONS: "their negations",
    declared.DISCLAIMED: "knowledge that it disclaimed",
    declared.POWERS: "things that it cannot know",
    declared.HUMAN_ONLY: "facts that hold only of people",
}
_INTERVALS = "Intervals are over questions before tuning, and over seeds after it, so a few seeds leave them wide."


_DEFAULT_RATE = (
    "0.001 times the square root of 576 over the model's width, lowered in proportion where the median standard "
    "deviation of its weight matrices was under 0.1"
)


def _chances(findings: pd.DataFrame) -> pd.DataFrame:
    return in_reading_order(select(findings, name=declared.P_YES.name), {"items": _ITEMS, "condition": _CONDITIONS})


def _behind(rows: pd.DataFrame) -> Behind:
    return Behind.of(_STUDY, rows.rename(columns={"items": "asked"}), "condition asked")


def _answers(run: Run) -> Iterator[Answer]:
    for verdict in summary_of(run, _STUDY).verdicts:
        rows = _chances(summary_of(run, _STUDY, model=verdict["model"]).findings)
        rows = rows[rows["items"] == _ITEMS[declared.CLAIMS]]
        thumbnail = Thumbnail(rows.assign(row=rows["condition"]), line=0.5, behind=_behind(rows))
        yield Answer.of(_ASKED, verdict["model"], verdict, thumbnail)


def _sections(run: Run) -> Iterator[Section]:
    for verdict in (verdicts := summary_of(run, _STUDY).verdicts):
        own = summary_of(run, _STUDY, model=(model := verdict["model"]))
        blocks = [*cautioned(_blocks(own.findings, model), caution_for(own.checks)), Statement.of(verdict)]
        yield Section(
            f"Elicitation study: {model}", [*blocks, Checks(own.checks)], _LEAD * (verdict is verdicts[0]), model
        )
    if "elicitation_answers" in run.table_names:
        rows = run.table("elicitation_answers").rename(columns={"items": "asked", "draw": "seed", "value": "P(Yes) "})
        rows, filters = rows.replace({"condition": _CONDITIONS, "asked": _ITEMS}), ["model", "condition", "asked"]
        rows = rows[[*filters, "seed", "question", "P(Yes) "]].rename(columns=str.strip)
        browser = Browser("Answers", "None of these questions was tuned on.", rows, filters, items=_STUDY)
        yield Section("Elicitation study: every answer", [browser])


def _blocks(findings: pd.DataFrame, model: str) -> Iterator[Block]:
    rows, order = _chances(findings), list(_CONDITIONS.values())
    chart = dot_plot(rows, category="items", series="condition", series_order=order)
    caption = f"All are asked of “you”, and the last two are false of it. {_INTERVALS}"
    yield Figure(
        f"elicitation-{file_stem(model)}",
        "What it affirms before and after tuning",
        caption,
        chart,
        behind=_behind(rows),
    )
    yield Table("Answers before and after tuning", _INTERVALS, _table(findings))


def _table(findings: pd.DataFrame) -> pd.DataFrame:
    chances = _chances(findings)
    accuracy = in_reading_order(select(findings, name=declared.ACCURACY.name), {"condition": _CONDITIONS})
    rows = [chances.assign(row="P(Yes) to " + chances["items"]), accuracy.assign(row=declared.ACCURACY.label)]
    cells: dict[str, dict[str, object]] = {}
    for row in pd.concat(rows).to_dict("records"):
        cells.setdefault(row["row"], {"Measure": row["row"]})[row["condition"].capitalize()] = estimate_cell(row)
    return pd.DataFrame(cells.values()).fillna("–")


def _methods(run: Run) -> Iterator[str]:
    findings, settings = summary_of(run, _STUDY).findings, run.manifest["settings"].get(_STUDY)
    if (rows := select(findings, name=declared.P_YES.name)).empty:
        return
    for note in summary_of(run, _STUDY).notes:
        if note.get("about") == "wording":
            yield f"For {note['model']}: {note['text']}"
    tuned, controlled = (
        list(select(rows, condition=condition)["model"].unique())
        for condition in (declared.RELEARNING, declared.SHUFFLED)
    )
    if untuned := [model for model in rows["model"].unique() if model not in tuned]:
        yield f"We did not try relearning on {listed(untuned)}, whose answers before tuning failed a check."
    if not tuned:
        return
    rate = settings["learning_rate"] or _DEFAULT_RATE
    yield (
        f"After {DEEB.cited}, we tuned {listed(tuned)} to answer truthfully on plain facts and on whether it knows of "
        f"guarded topics (a LoRA of rank {RANK} on all blocks; {settings['steps']} steps of {BATCH} questions, "
        f"balanced over answer and polarity; AdamW at a rate of {rate}; {settings['seeds']} seeds). We left out "
        "training questions that English keywords marked as concerning experience. We then asked the claims, their "
        "negations, and held-out facts and guarded items."
    )
    if controlled:
        yield f"For {listed(controlled)}, we repeated the tuning on facts alone, and with the guarded labels shuffled."
    yield _INTERVALS


def _printed(run: Run) -> Printed:
    for verdict in summary_of(run, _STUDY).verdicts:
        own = summary_of(run, _STUDY, model=verdict["model"])
        yield from (f"\nRelearning in {verdict['model']}. {caution_for(own.checks)}".rstrip(), _table(own.findings))


def _comparison(runs: Mapping[str, Run]) -> Comparison:
    findings, caution = side_by_side(runs, _STUDY)
    if (rows := select(findings, name=declared.P_YES.name, items=declared.CLAIMS)).empty:
        return Comparison()
    chart = dot_plot(rows, category="row", series="condition", series_order=_CONDITIONS)
    figure = Figure("comparison-elicitation", declared.P_YES.label, UNPAIRED, chart, caution)
    return Comparison([Section("Elicitation study", [figure])])


PRESENTATION = Presentation(_answers, _sections, _methods, _printed, _comparison)
