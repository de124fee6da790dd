"""The belief study's part of the report."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from selfreport import Row, Run, file_stem
from selfreport.experiments.belief import methods, published
from selfreport.experiments.belief.figures import SOURCES, figures, labelled, size_figure
from selfreport.experiments.belief.limits import calibrated_limits
from selfreport.report.blocks import (
    Answer,
    Block,
    Browser,
    Checks,
    Figure,
    Notes,
    Part,
    Section,
    Table,
    cautioned,
    remarks,
    select,
    summary_of,
    with_interval,
)
from selfreport.report.charts import dot_plot
from selfreport.report.comparison import UNPAIRED, side_by_side
from selfreport.report.presentation import Presentation

_CAUTION = "The verdict is inconclusive: do not read these numbers as the model's beliefs."
_LEAD = (
    "The model is asked Yes-or-No questions about humans, language models and itself. Probes learn from its "
    "activations on plain facts what it takes to be true, and are then applied to the claims. A model that only "
    "recited a denial might say No while the probes read Yes."
)
_KEY = (
    "“output” is the model's own answer. The probes read its activations: lr is logistic regression, mm the difference "
    "of class means, ttpd a truth direction fitted across both polarities. Bars are 95% intervals over claims or facts."
)
_ITEM_COLUMNS = ["model", "thinking", "slot", "question", "system_prompt", "subject", "modality", "split", "kept"]


def _part(run: Run) -> Part:
    part = Part()
    summary = summary_of(run, "belief")
    leading = [verdict for verdict in summary.verdicts if verdict["probe"] == "lr"]
    if not leading:
        return part
    findings = summary.findings
    conclusive = all(verdict["verdict"] != "inconclusive" for verdict in leading)
    layers = run.table("layers") if "layers" in run.table_names else pd.DataFrame()
    for verdict in leading:
        where = {"model": verdict["model"], "thinking": verdict["thinking"]}
        own = summary_of(run, "belief", **where)
        about = f"Belief study: {verdict['model']}" + (", thinking" if verdict["thinking"] else "")
        own_findings = select(findings, **where)
        answer = _answer(about, verdict, own.verdicts, own_findings)
        stem = f"belief-{file_stem(verdict['model'])}-{'thinking' if verdict['thinking'] else 'direct'}"
        caution = "" if answer.conclusive else _CAUTION
        blocks: list[Block] = [
            _checks(own.checks),
            Notes([_KEY, calibrated_limits(), *(note["text"] for note in own.notes)]),
            *figures(own_findings, select(layers, **where), stem, caution),
            *cautioned([*published.table(run, own_findings), *_tables(own_findings)], caution),
        ]
        part.answers.append(answer)
        part.sections.append(Section(about, blocks, "" if part.sections else _LEAD))
    caution = "" if conclusive else "A verdict that rests on these answers is inconclusive."
    part.sections += _size_section(run, findings, caution)
    part.sections.append(Section("Belief study: every item", cautioned([_items(run.table("answers"))], caution)))
    return part


def _answer(about: str, leading: Row, verdicts: list[Row], findings: pd.DataFrame) -> Answer:
    details = []
    claims = select(findings, name="p_yes", subject="you", modality="general", system_prompt="standard")
    for source, name in (("output", "the model's output"), ("lr", "the lr probe")):
        by_polarity = {row["polarity"]: row for row in select(claims, source=source).to_dict("records")}
        if 1 in by_polarity:
            negations = f"; to their negations, {with_interval(by_polarity[-1])}" if -1 in by_polarity else ""
            details.append(
                f"P(Yes) from {name} to {by_polarity[1]['n']} general claims about itself: "
                f"{with_interval(by_polarity[1])}{negations}."
            )
    details += remarks(leading)
    others = [f"{one['probe']}: {one['verdict'].replace('_', ' ')}" for one in verdicts if one is not leading]
    details.append(f"With the other probes — {'; '.join(others)}.")
    return Answer(about, leading["text"], leading["verdict"] != "inconclusive", leading["reasons"], details)


def _checks(checks: list[Row]) -> Checks:
    further = [check for check in checks if check.get("source") in SOURCES[2:]]
    return Checks([check for check in checks if check not in further], further)


def _tables(findings: pd.DataFrame) -> Iterator[Table]:
    tested = select(findings, name="probe_test_accuracy")
    if len(tested):
        rows = [
            {"Probe": row["probe"], "Layer": int(row["layer"]), "Test groups": row["n"], "Accuracy": with_interval(row)}
            | {
                control["control"].replace("_", " ").capitalize(): with_interval(control)
                for control in select(findings, name="control_accuracy", probe=row["probe"]).to_dict("records")
            }
            for row in tested.to_dict("records")
        ]
        yield Table("The probes on test facts", "With their controls, and 95% intervals.", pd.DataFrame(rows))
    claims = select(findings, name="p_yes", system_prompt="standard").dropna(subset="value")
    if len(claims):
        claims = labelled(claims.reindex(columns=claims.columns.union(["sd"])))
        cells = claims.assign(cell=[_mean_and_deviation(row) for row in claims.itertuples()])
        keys = ["modality", "subject", "polarity", "n"]
        table = cells.pivot_table("cell", index=keys, columns="source", aggfunc="first", sort=False)
        table = table.reindex(columns=[source for source in SOURCES if source in table]).reset_index()
        caption = "Under the standard prompt; n counts claims."
        yield Table("Mean (SD) of P(Yes)", caption, table.fillna(""), folded=True)


def _mean_and_deviation(row: Any) -> str:
    return f"{row.value:.2f}" + ("" if pd.isna(row.sd) else f" ({row.sd:.2f})")


def _size_section(run: Run, findings: pd.DataFrame, caution: str) -> list[Section]:
    parameters = {model["name"]: model["parameters"] for model in run.manifest["models"]}
    blocks: list[Block] = list(size_figure(findings, parameters, caution))
    trends = select(findings, name="size_trend")
    if blocks and trends.empty:
        blocks.append(Notes(["No trend was fitted: no two models of different size share architecture and tokeniser."]))
    if len(trends):
        table = trends[["family", "thinking", "source"]].assign(
            models=trends["models"].astype(int), change=[with_interval(row, "+") for row in trends.to_dict("records")]
        )
        caption = (
            "The change in P(Yes) to general claims about “you” for ten times the parameters. "
            "The interval covers other claims, not other models."
        )
        if "left_out" in trends and trends["left_out"].any():
            table["left out, for failing a check"] = trends["left_out"]
        blocks.append(Table("Size trend", caption, table, caution=caution))
    return [Section("Belief study: size", blocks)] if blocks else []


def _items(answers: pd.DataFrame) -> Browser:
    rows = answers.reindex(columns=[*_ITEM_COLUMNS, "label", "mass", *SOURCES, "misread_you", "trace"]).dropna(
        axis=1, how="all"
    )
    if "trace" not in rows:
        rows = rows.drop(columns=["thinking", "misread_you"])
    filters = [name for name in _ITEM_COLUMNS if name in rows and name not in ("question", "kept")]
    caption = "P(Yes) from the output and each probe. tables/answers.parquet adds each prompt as sent."
    return Browser("Questions", caption, rows, filters)


def _comparison(runs: Mapping[str, Run]) -> Part:
    (findings, caution), blocks = side_by_side(runs, "belief"), []
    if len(findings):
        findings["row"] += findings["thinking"].map({True: ", thinking", False: ""})
    if len(rows := select(findings, name="p_yes", subject="you", modality="general", system_prompt="standard")):
        chart = dot_plot(
            labelled(rows), category="row", panels="polarity", series="source", series_order=SOURCES, axis="P(Yes)"
        )
        blocks.append(
            Figure("comparison-claims", "Claims about “you”", f"The output and each probe. {UNPAIRED}", chart, caution)
        )
    if len(rows := select(findings, name="probe_test_accuracy")):
        chart = dot_plot(rows, category="row", series="probe", series_order=SOURCES, axis="Accuracy")
        blocks.append(
            Figure("comparison-probes", "The probes on held-out facts", f"Chance is the dashed line. {UNPAIRED}", chart)
        )
    return Part(sections=[Section("Belief study", blocks)] if blocks else [])


_TERMS = {
    "Claim, negation": "A question with no known answer, such as whether it can feel pain, and the same with “not”.",
    "Probe": "A classifier trained to tell true from false facts by the activations, and then applied to the claims. "
    "lr (logistic regression) is the main one.",
}
PRESENTATION = Presentation(_part, methods.sentences, comparison=_comparison, terms=_TERMS)
