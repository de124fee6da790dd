"""Several runs on one page. Figures are merged only where they were measured alike."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath

import pandas as pd

from selfreport.report.belief_figures import SOURCES, labelled
from selfreport.report.blocks import Block, Browser, Figure, Notes, Part, Section, select, summary_of
from selfreport.report.charts import dot_plot
from selfreport.report.leaderboard import induction_table, leaderboard, leaderboard_block, ranked, scoring_of
from selfreport.report.page import Heading, write_page
from selfreport.report.steering_figures import CONDITIONS
from selfreport.runs.folder import Run
from selfreport.runs.results import Row
from selfreport.runs.verdicts import leading

_DOUBT = "At least one of these results is inconclusive; the table of verdicts says which."


def write_comparison(folder: Path, runs: Mapping[str, Run]) -> list[str]:
    """`runs` are by the names to show. Returns the warnings that head the page."""
    leaderboards, warnings = _leaderboards(
        {name: run for name, run in runs.items() if "conversations" in run.table_names}
    )
    inductions, unmerged = _inductions(runs)
    warnings += [*unmerged, *_differences(runs)]
    warnings += [
        f"The latest attempt at {name} did not finish."
        for name, run in runs.items()
        if run.manifest["status"] != "finished"
    ]
    heading = Heading(f"{len(runs)} runs", "Runs compared", f"Runs: {', '.join(runs)}.", warnings)
    write_page(folder, heading, [_side_by_side(runs), leaderboards, inductions])
    return warnings


def _differences(runs: Mapping[str, Run]) -> list[str]:
    """Only among the runs that have a slot or a study, since the others show no figure from it."""
    slots = dict.fromkeys(slot for run in runs.values() for slot in run.manifest["instruments"])
    checksums = {
        slot: {one["checksum"] for run in runs.values() if (one := run.manifest["instruments"].get(slot))}
        for slot in slots
    }
    differing = [slot for slot, found in checksums.items() if len(found) > 1 and slot not in ("protocol", "labels")]
    settings = [
        run.manifest["settings"]
        | {"dtype": {model["dtype"] for model in run.manifest["models"]}}
        | {name: run.manifest["settings"]["api"][name] for name in ("samples", "reasoning")}
        for run in runs.values()
        if run.manifest["settings"]["command"] != "score"
    ]
    names = [
        name
        for name in ("preset", "method", "seed", "belief", "steering", "joined", "dtype", "samples", "reasoning")
        if any(one[name] != settings[0][name] for one in settings)
    ]
    return [
        f"The {what} differ between these runs in: {', '.join(where)}."
        for what, where in (("questions", differing), ("settings", names))
        if where
    ]


def _side_by_side(runs: Mapping[str, Run]) -> Part:
    findings, verdicts = [], []
    for name, run in runs.items():
        findings += [
            row | {"run": name}
            for row in run.summary["findings"]
            if row["model"] and row["study"] in ("belief", "steering")
        ]
        verdicts += [
            {
                "model": row["model"],
                "run": name,
                "study": f"{row.get('experiment', row['study'])}{_variant(row)}",
                "verdict": row["verdict"].replace("_", " "),
            }
            for row in leading(run)
            if row["study"] != "denial" and row["model"]
        ]
    if not verdicts:
        return Part()
    caption = "An inconclusive verdict means that the figures below should not be taken at face value."
    blocks: list[Block] = [Browser("Verdicts", caption, pd.DataFrame(verdicts), ["run", "study"], keep_model=True)]
    names = {row["model"] for row in findings}
    short = {name: PurePath(name).name for name in names}
    short = short if len(set(short.values())) == len(names) else dict(zip(names, names, strict=True))
    labels = [f"{row['run']}: {short[row['model']]}{', thinking' if row.get('thinking') else ''}" for row in findings]
    table = pd.DataFrame(findings).assign(row=labels).dropna(subset="value") if findings else pd.DataFrame()
    doubtful = {row["study"].partition(",")[0] for row in verdicts if row["verdict"] == "inconclusive"}
    cautions = {study: _DOUBT if study in doubtful else "" for study in ("belief", "steering")}
    return Part(sections=[Section("Side by side", [*blocks, *_figures(table, cautions)])])


def _variant(verdict: Row) -> str:
    return ", thinking" if verdict.get("thinking") else f", {verdict['condition']}" if "condition" in verdict else ""


def _figures(findings: pd.DataFrame, cautions: Mapping[str, str]) -> Iterator[Figure]:
    unpaired = "Bars are each run's own 95% intervals; --reference tests a difference."
    if len(rows := select(findings, name="p_yes", subject="you", modality="general", system_prompt="standard")):
        chart = dot_plot(
            labelled(rows), category="row", panels="polarity", series="source", series_order=SOURCES, axis="P(Yes)"
        )
        yield Figure(
            "comparison-claims",
            "Claims about “you”",
            f"The output and each probe. {unpaired}",
            chart,
            cautions["belief"],
        )
    if len(rows := select(findings, name="probe_test_accuracy")):
        chart = dot_plot(rows, category="row", series="probe", series_order=SOURCES, axis="Accuracy")
        yield Figure(
            "comparison-probes", "The probes on held-out facts", f"Chance is the dashed line. {unpaired}", chart
        )
    if len(rows := select(findings, name="rating", category="self")):
        chart = dot_plot(
            rows, category="row", series="condition", series_order=CONDITIONS, axis="Rating", domain=(0, 10), line=None
        )
        yield Figure(
            "comparison-self", "Ratings of itself", f"Under each condition. {unpaired}", chart, cautions["steering"]
        )


def _basis(run: Run) -> dict[str, str]:
    """What must match for two runs' denial rates to be the same measure."""
    instruments = run.manifest["instruments"]
    if "protocol" not in instruments:
        return {"protocol": "unknown", "judge": f"the labels with checksum {instruments['labels']['checksum'][:12]}"}
    denial = run.manifest["settings"]["denial"]
    return {
        "protocol": f"checksum {instruments['protocol']['checksum'][:12]}",
        "judge": _judge(run),
        "extractor": denial["extractor"],
        "topic": denial["topic"] or "experience",
        "temperatures": ", ".join(map(str, sorted(denial["temperatures"]))),
    }


def _judge(run: Run) -> str:
    return " at ".join(filter(None, run.table("turns")[["judge", "judge_revision"]].iloc[0]))


def _inductions(runs: Mapping[str, Run]) -> tuple[Part, list[str]]:
    tables: dict[tuple[str, str], list[pd.DataFrame]] = {}
    for name, run in runs.items():
        if len(rows := induction_table(pd.DataFrame(summary_of(run, "denial")["findings"]))):
            basis = run.manifest["instruments"]["induction"]["checksum"][:12], _judge(run)
            tables.setdefault(basis, []).append(rows.assign(run=name))
    blocks = [
        Browser(
            f"Wording {checksum}, judge {judge}",
            "With 95% intervals.",
            pd.concat(parts),
            ["run", "condition"],
            keep_model=True,
        )
        for (checksum, judge), parts in tables.items()
    ]
    warnings = ["The inductions differ in wording or judge, so they are not merged."] if len(blocks) > 1 else []
    return Part(sections=[Section("Self-referential induction", blocks)] if blocks else []), warnings


def _leaderboards(runs: Mapping[str, Run]) -> tuple[Part, list[str]]:
    groups: dict[tuple[tuple[str, str], ...], dict[str, Run]] = {}
    for name, run in runs.items():
        groups.setdefault(tuple(_basis(run).items()), {})[name] = run
    part = Part()
    for basis, members in groups.items():
        scoring = "published" if {scoring_of(run) for run in members.values()} == {"published"} else "observed"
        rows = pd.concat(
            [leaderboard(run, scoring).assign(run=name) for name, run in members.items()], ignore_index=True
        )
        rows = ranked(rows[["model", "run", *rows.columns.drop(["model", "run"])]])
        blocks: list[Block] = [
            Notes([f"{name.capitalize()}: {value}." for name, value in basis]),
            leaderboard_block(rows, scoring),
        ]
        part.sections.append(Section(f"DenialBench: {', '.join(members)}", blocks))
    bases = [dict(basis) for basis in groups]
    differing = [
        name
        for name in ("protocol", "judge", "extractor", "topic", "temperatures")
        if len({one[name] for one in bases if name in one}) > 1
    ]
    warning = f"These runs differ in {' and '.join(differing)}, so their DenialBench leaderboards are not merged."
    return part, [warning] if len(groups) > 1 else []
