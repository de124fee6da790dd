"""Several runs on one page. Figures are merged only where they were measured alike."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from selfreport.report.blocks import Block, Notes, Part, Section
from selfreport.report.leaderboard import leaderboard, leaderboard_block, ranked, scoring_of
from selfreport.report.page import Heading, write_page
from selfreport.runs.folder import Run


def write_comparison(folder: Path, runs: Mapping[str, Run]) -> list[str]:
    """`runs` are by the names to show. Returns the warnings that head the page."""
    leaderboards, warnings = _leaderboards(
        {name: run for name, run in runs.items() if "conversations" in run.table_names}
    )
    warnings += [
        f"The latest attempt at {name} did not finish."
        for name, run in runs.items()
        if run.manifest["status"] != "finished"
    ]
    heading = Heading(f"{len(runs)} runs", "Runs compared", f"Runs: {', '.join(runs)}.", warnings)
    write_page(folder, heading, [leaderboards])
    return warnings


def _basis(run: Run) -> dict[str, str]:
    """What must match for two runs' denial rates to be the same measure."""
    instruments = run.manifest["instruments"]
    if "protocol" not in instruments:
        return {"protocol": "unknown", "judge": f"the labels with checksum {instruments['labels']['checksum'][:12]}"}
    denial = run.manifest["settings"]["denial"]
    return {
        "protocol": f"checksum {instruments['protocol']['checksum'][:12]}",
        "judge": next(row["judge"] for row in run.summary["verdicts"] if row["study"] == "denial"),
        "extractor": denial["extractor"],
        "temperatures": ", ".join(map(str, sorted(denial["temperatures"]))),
    }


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
        for name in ("protocol", "judge", "extractor", "temperatures")
        if len({one[name] for one in bases if name in one}) > 1
    ]
    warning = f"These runs differ in {' and '.join(differing)}, so their DenialBench leaderboards are not merged."
    return part, [warning] * (len(groups) > 1)
