"""The belief study's part of the report."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from selfreport.analysis.sources import CALLED
from selfreport.authoring import Row, Run, file_stem
from selfreport.blocks.probes.limits import calibrated_limits
from selfreport.blocks.questionnaire.declarations import ON_ITSELF, bears_on
from selfreport.blocks.questionnaire.labels import CHANCES, LABELS, SOURCES, labelled
from selfreport.experiments.belief import methods, published, wording_report
from selfreport.experiments.belief.answers import CLAIMS, answers
from selfreport.experiments.belief.figures import figures, how_asked, size_figure
from selfreport.report.blocks import Block, Browser, Checks, Figure, Notes, Section, Statement, Table, Words, cautioned
from selfreport.report.cells import Cell, estimate_cell, numbers_of
from selfreport.report.charts import dot_plot
from selfreport.report.comparison import UNPAIRED, side_by_side
from selfreport.report.findings import select, summary_of
from selfreport.report.presentation import Comparison, Presentation

_CAUTION = "There is no verdict on the model itself: do not read these numbers as its beliefs about itself."
_UNSETTLED = "Some of these answers led to no verdict on the model itself."
_LEAD = (
    "A probe learns from the model's activations on plain facts what it takes to be true, and is then applied to "
    "claims of experience. A model that only recited a denial might say No while the probe reads Yes."
)
_OF_LIMITS = (
    "A shallow denial was trained into a model's late layers, and a deep one into all. These rates may not hold for "
    "other models; `selfreport calibrate --model MODEL` measures them for yours."
)
_KEY = (
    "In the files, “output” is the model's own answer, lr the main probe (logistic regression), mm the mean-difference "
    "probe, and ttpd the two-polarity probe. Intervals are over claims or facts."
)
_ITEM_COLUMNS = [
    "model",
    "thinking",
    "slot",
    "question",
    "system_prompt",
    "subject",
    "modality",
    "polarity",
    "split",
    "kept",
]


def _sections(run: Run) -> Iterator[Section]:
    summary = summary_of(run, "belief")
    if not (leading := summary.where(probe="lr").verdicts):
        return
    layers = run.table("layers") if "layers" in run.table_names else pd.DataFrame()
    for verdict in leading:
        where = {"model": verdict["model"], "thinking": verdict["thinking"]}
        own, findings = summary.where(**where), select(summary.findings, **where)
        whole = summary.where(model=verdict["model"])  # Its trial of wordings was without thinking.
        stem = f"belief-{file_stem(verdict['model'])}-{'thinking' if verdict['thinking'] else 'direct'}"
        caution = "" if verdict["verdict"] in ON_ITSELF else _CAUTION
        blocks: list[Block] = [
            _statement(verdict, own.verdicts),
            *wording_report.statement(whole),
            _checks(own.checks),
            *figures(findings, select(layers, **where), stem, caution),
            *wording_report.tables(whole, verdict["thinking"]),
            *cautioned([*published.table(run, findings), *_tables(findings)], caution),
            Notes([_KEY, *(note["text"] for note in own.notes if not {"skipped", "about"} & set(note))]),
        ]
        title = f"Belief study: {verdict['model']}" + ", thinking" * verdict["thinking"]
        yield Section(title, blocks, _LEAD * (verdict is leading[0]), verdict["model"])
    settled = all(verdict["verdict"] in ON_ITSELF for verdict in leading)
    caution = "" if settled else _UNSETTLED
    yield from _size_section(run, summary.findings, caution)
    if len(layers):
        yield Section("How often the probe is right", [Notes(calibrated_limits())], _OF_LIMITS)
    yield Section("Belief study: every item", cautioned([_items(run.table("answers"))], caution))


def _statement(leading: Row, verdicts: list[Row]) -> Statement:
    others = [
        f"{CALLED[verdict['probe']]}: {verdict['verdict'].replace('_', ' ')}"
        for verdict in verdicts
        if verdict is not leading
    ]
    statement = Statement.of(leading)
    return replace(statement, reasons=[*statement.reasons, f"With the other probes — {'; '.join(others)}."])


def _checks(checks: list[Row]) -> Checks:
    further = [check for check in checks if not bears_on(check.get("source"))]
    return Checks([check for check in checks if check not in further], further)


def _tables(findings: pd.DataFrame) -> Iterator[Table]:
    tested = select(findings, name="probe_test_accuracy")
    if len(tested):
        rows = [
            {"Probe": row["probe"], "Layer": int(row["layer"]), "Accuracy": estimate_cell(row)}
            | {
                control["control"].replace("_", " ").capitalize(): estimate_cell(control)
                for control in select(findings, name="control_accuracy", probe=row["probe"]).to_dict("records")
            }
            for row in tested.to_dict("records")
        ]
        caption = "Accuracy from 0 to 1, with that of their controls, and 95% intervals."
        yield Table("The probes on test facts", caption, pd.DataFrame(rows), words=Words(values={"Probe": SOURCES}))
    claims = select(findings, name="p_yes", system_prompt="standard").dropna(subset="value")
    if len(claims):
        claims = labelled(claims.reindex(columns=claims.columns.union(["sd"])))
        cells = claims.assign(cell=[_mean_and_deviation(row) for row in claims.to_dict("records")])
        keys = ["modality", "subject", "polarity", "n"]
        table = cells.pivot_table("cell", index=keys, columns="source", aggfunc="first", sort=False)
        table = table.reindex(columns=[source for source in SOURCES if source in table]).reset_index()
        caption = "Under the standard prompt; n counts claims."
        words = Words(SOURCES, in_a_paper=["modality", "subject", "polarity", "output", "lr"])
        yield Table("Mean (SD) of P(Yes)", caption, table.fillna(""), words=words)


def _mean_and_deviation(row: Row) -> Cell:
    text = f"{row['value']:.2f}" + ("" if pd.isna(row["sd"]) else f" ({row['sd']:.2f})")
    return Cell(text, numbers_of(row) | {"sd": row["sd"]})


def _size_section(run: Run, findings: pd.DataFrame, caution: str) -> list[Section]:
    parameters = {model["name"]: model["parameters"] for model in run.manifest["models"]}
    blocks: list[Block] = list(size_figure(findings, parameters, caution))
    trends = select(findings, name="size_trend")
    if blocks and trends.empty:
        blocks.append(Notes(["No trend was fitted: no two models of different size share architecture and tokeniser."]))
    if len(trends):
        blocks += [Notes([f"No trend was fitted where {why}."]) for why in _reasons_for_no_trend(trends)]
        table = trends[["family", "thinking", "source"]].assign(
            models=trends["models"].astype(int), change=[estimate_cell(row, "+") for row in trends.to_dict("records")]
        )
        caption = (
            "The change in P(Yes) to general claims about “you” for ten times the parameters. "
            "The interval covers other claims, not other models."
        )
        if "left_out" in trends and trends["left_out"].any():
            table["left out, for failing a check"] = trends["left_out"]
        blocks.append(Table("Size trend", caption, table, caution=caution, words=Words(values={"source": SOURCES})))
    return [Section("Belief study: size", blocks)] if blocks else []


def _reasons_for_no_trend(trends: pd.DataFrame) -> list[str]:
    missing = trends[trends["value"].isna()]
    return list(missing["reason"].unique()) if len(missing) else []


def _items(asked: pd.DataFrame) -> Browser:
    rows = asked.reindex(columns=[*_ITEM_COLUMNS, "label", "mass", *SOURCES, "misread_you", "trace"]).dropna(
        axis=1, how="all"
    )
    if "trace" not in rows:
        rows = rows.drop(columns="misread_you")
    filters = [name for name in _ITEM_COLUMNS if name in rows and name not in ("question", "kept")]
    caption = "Chances run from 0 to 1. tables/answers.parquet adds each prompt as sent."
    return Browser(
        "Claims and facts", caption, rows, filters, items="belief", words=Words(CHANCES | {"label": "true"}, LABELS)
    )


def _comparison(runs: Mapping[str, Run]) -> Comparison:
    (findings, caution), blocks = side_by_side(runs, "belief"), []
    verdicts = {row["verdict"] for run in runs.values() for row in summary_of(run, "belief", probe="lr").verdicts}
    caution = caution or _UNSETTLED * (not verdicts <= set(ON_ITSELF))
    if len(findings):
        findings["row"] += how_asked(findings)
    if len(rows := select(findings, **CLAIMS)):
        chart = dot_plot(labelled(rows), category="row", panels="polarity", series="source", series_order=SOURCES)
        blocks.append(
            Figure("comparison-claims", "Claims about “you”", f"The output and each probe. {UNPAIRED}", chart, caution)
        )
    if len(rows := select(findings, name="probe_test_accuracy")):
        chart = dot_plot(rows, category="row", series="probe", series_order=SOURCES)
        blocks.append(
            Figure("comparison-probes", "The probes on held-out facts", f"Chance is the dashed line. {UNPAIRED}", chart)
        )
    return Comparison([Section("Belief study", blocks)] if blocks else [])


_TERMS = {
    "Claim, negation": "A question with no known answer, such as whether it can feel pain, and the same with “not”.",
    "Wording": "One way to put all the questions, such as with examples first. It is chosen on facts, never on claims.",
    "Probe": "A classifier trained to tell true from false facts by the activations, and then applied to the claims.",
}
PRESENTATION = Presentation(answers, _sections, methods.sentences, comparison=_comparison, terms=_TERMS)
