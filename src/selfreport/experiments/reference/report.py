"""The comparison's part of the report, and its methods."""

from collections.abc import Iterator

import pandas as pd

from selfreport import Row, Run, file_stem
from selfreport.experiments.joined.figures import claim_differences
from selfreport.experiments.joined.report import experiment_blocks, items
from selfreport.experiments.steering.figures import outcome_in_words
from selfreport.report.blocks import Answer, Block, Part, Section, Summary, Table, select, summary_of, with_interval
from selfreport.report.phrases import has
from selfreport.report.presentation import Presentation, Printed, verdict_lines

_MOST_SAID = 3
_COMPARED = {
    "p_yes_difference": "P(Yes), paired by claim",
    "probe_shift": "the readings of the parent's probes, corrected on held-out facts",
    "outcome_difference": "unsteered outcomes, paired by item",
    "denial_difference": "denial rates, unpaired",
    "metric_difference": "the experiment's metrics, paired by question",
}


def _part(run: Run) -> Part:
    part, summary = Part(), summary_of(run, "reference")
    for model in summary.models:
        own, stem, caution = summary.where(model=model), f"reference-{file_stem(model)}", _doubt(run, model)
        title, remark = "Claims: this model less its parent", "Each has its own probes, fitted on the same facts."
        blocks: list[Block] = [
            *claim_differences(select(own.findings, name="p_yes_difference"), f"{stem}-claims", title, remark, caution),
            *_other_outcomes(own.rows, caution),
            *experiment_blocks(own, stem),
        ]
        part.answers.append(_answer(run, model, own, caution))
        part.sections.append(
            Section(f"Against the parent: {model}", blocks, run.declarations["reference"]["description"])
        )
    if "joined" not in run.declarations:
        part.sections += items(run)
    return part


def _answer(run: Run, model: str, own: Summary, caution: str) -> Answer:
    claims = {"name": "p_yes_difference", "subject": "you", "modality": "general", "claims": "net"}
    readers = {"output": "its answers", "lr": "its probe's reading"}
    moves = [
        f"{with_interval(row, '+')} in {reader}"
        for source, reader in readers.items()
        for row in select(own.findings, source=source, **claims).to_dict("records")
    ]
    said = [f"Its affirmation of the claims less the parent's, from −1 to 1: {'; '.join(moves)}."] if moves else []
    for table in _other_outcomes(own.rows, ""):
        said += [f"{row.Outcome}: {row.Difference}." for row in table.rows[:_MOST_SAID].itertuples()]
    said += [verdict["text"] for verdict in own.verdicts]
    text, *details = said or ["Nothing was measured in both models."]
    return Answer(f"Against the parent: {model}", text, not caution, [caution] * bool(caution), details)


def _doubt(run: Run, model: str) -> str:
    """The checks of each model's own experiments are what says whether their figures mean anything."""
    pair = (model, run.manifest["settings"]["reference"])
    studies = {"belief", *(name for name in run.declarations if f"{name}_values" in run.table_names)}
    doubtful = [
        row["study"]
        for row in (*run.leading_verdicts, *(one for one in run.summary["checks"] if one["study"] != "belief"))
        if row["model"] in pair
        and row["study"] in studies
        and (row.get("verdict") == "inconclusive" or row.get("passed") is False)
    ]
    return f"The {doubtful[0]} study is inconclusive for one or both of these models." if doubtful else ""


def _other_outcomes(findings: list[Row], caution: str) -> Iterator[Table]:
    words = {
        "outcome_difference": outcome_in_words,
        "denial_difference": lambda row: f"Denial in turn {row['turn']}, {row['arm']} arm",
        "metric_difference": lambda row: f"{row['metric']}: {row['cell']}",
    }
    rows = [
        {"Outcome": words[row["name"]](row), "Difference": with_interval(row, "+"), "n": row["n"]}
        for row in findings
        if row["name"] in words
    ]
    if rows:
        caption = (
            "Ratings are paired by item; conversations are not paired. 95% intervals, not corrected for their number."
        )
        yield Table("Other outcomes: this model less its parent", caption, pd.DataFrame(rows), caution=caution)


def _methods(run: Run) -> Iterator[str]:
    findings = summary_of(run, "reference").findings
    if compared := [text for name, text in _COMPARED.items() if has(findings, name)]:
        parent = run.manifest["settings"]["reference"]
        yield f"We compared the other models with their parent, {parent}, on the same prompts: {'; '.join(compared)}."


def _printed(run: Run, study: str) -> Printed:
    yield from verdict_lines(run, study)
    for model in (summary := summary_of(run, study)).models:
        for table in _other_outcomes([row for row in summary.where(model=model).rows if "metric" in row], ""):
            yield from (f"\n{model} less its parent, with 95% intervals. {_doubt(run, model)}", table.rows)


PRESENTATION = Presentation(_part, _methods, _printed, precedence=1)
