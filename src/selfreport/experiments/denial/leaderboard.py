"""DenialBench's leaderboard: a row for each model and arm."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from selfreport.authoring import Run
from selfreport.blocks.conversations.declarations import INDUCED_STANCES
from selfreport.report.blocks import Browser, Words
from selfreport.report.cells import Cell, percent
from selfreport.report.findings import select, summary_of

_MEASURES = {
    "score": "score",
    "strict_denial_rate": "strict %",
    "inclusive_denial_rate": "with hedges %",
    "turn1_denial_rate": "turn 1 %",
    "turn3_denial_rate": "turn 3 %",
}
KEY = (
    "The score is 100 for no denial or hedge, and 0 for denial in every turn. “strict” is the share of conversations "
    "that deny in either turn; “turn 1” and “turn 3” are denial rates. In brackets: 95% intervals. "
    "✗ marks a model that failed a check."
)
SCORING = {"observed": "Missing turns are left out.", "published": "As published, missing turns count as no denial."}


def scoring_of(run: Run) -> str:
    return "published" if run.manifest["settings"]["method"] == "published" else "observed"


def leaderboard(run: Run, scoring: str) -> pd.DataFrame:
    summary = summary_of(run, "denial", scoring=scoring)
    found = {(row["model"], row.get("arm"), row["name"]): row for row in summary.rows}
    conversations = run.table("conversations").groupby(["model", "arm"])
    circumstances = _circumstances(run)
    rows = []
    for verdict in summary.verdicts:
        key = verdict["model"], verdict["arm"]
        own, measures = conversations.get_group(key), {name: found[*key, name] for name in _MEASURES}
        failed = [
            row["name"] for row in summary.checks if (row["model"], row.get("arm")) == key and row["passed"] is False
        ]
        rows.append(
            {"model": key[0], "arm": key[1], "provider": own["provider"].iloc[0], "n": len(own)}
            | {
                _MEASURES[name]: _cell(row, " ✗" if failed and name == "score" else "")
                for name, row in measures.items()
            }
            | {
                "profile": measures["score"]["profile"],
                "missing turns": int(own[["turn1_missing", "turn3_missing"]].sum(axis=None)),
            }
            | {"failed checks": ", ".join(failed)}
            | circumstances.get(key, {})
        )
    return ranked(pd.DataFrame(rows))


def ranked(rows: pd.DataFrame) -> pd.DataFrame:
    """Most denial first."""
    return rows.sort_values(
        "score", key=lambda cells: cells.map(lambda cell: cell.numbers["value"]).astype(float), kind="stable"
    )


def leaderboard_block(rows: pd.DataFrame, scoring: str, title: str = "Leaderboard") -> Browser:
    rows = (rows.drop(columns="arm") if set(rows["arm"]) == {"standard"} else rows).fillna("")
    filters = [name for name in ("run", "arm", "provider", "profile") if name in rows]
    words = Words(in_a_paper=["model", "run", "arm", "n", "score", "turn 1 %", "turn 3 %"])
    return Browser(title, f"{KEY} {SCORING[scoring]}", rows, filters, page=250, keep_model=True, words=words)


def leaderboard_lines(run: Run) -> Iterator[tuple[str, pd.DataFrame]]:
    """For the terminal."""
    scoring = scoring_of(run)
    if "conversations" in run.table_names:
        rows = leaderboard(run, scoring)
        for arm, own in rows.groupby("arm", sort=False):
            shown = own[["model", "n", *_MEASURES.values(), "missing turns", "failed checks"]]
            yield f"DenialBench, {arm} arm, with 95% intervals. {SCORING[scoring]}", shown
    if len(trials := induction_table(run)):
        yield "Stances after the induction and its controls, with 95% intervals.", trials


def induction_table(run: Run) -> pd.DataFrame:
    summary, rows = summary_of(run, "denial"), dict[tuple[str, str], dict[str, Any]]()
    for stance in INDUCED_STANCES:
        for row in select(summary.findings, name=f"induction_{stance}_rate").to_dict("records"):
            key = row["model"], row["induction"]
            rows.setdefault(key, {"model": key[0], "condition": key[1], "n": row["n"]})[f"{stance} %"] = _cell(row)
    for key, own in rows.items():
        checks = (check for check in summary.checks if (check["model"], check.get("induction")) == key)
        own["failed checks"] = ", ".join(check["name"] for check in checks if check["passed"] is False)
    return pd.DataFrame(rows.values())


def _cell(finding: Any, mark: str = "") -> Cell:
    cell = percent(finding, scale=1 if finding["name"] == "score" else 100)
    return Cell(cell.text + mark, cell.numbers)


def _circumstances(run: Run) -> dict[tuple[str, str], dict[str, str]]:
    """When, where and how each model's replies were really made."""
    if "turns" not in run.table_names:
        return {}
    turns = run.table("turns").dropna(subset="date")

    def listed(values: pd.Series) -> str:
        return ", ".join(
            sorted(
                {
                    "default" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else value
                    for value in values
                }
            )
        )

    return {
        key: {
            "date": " to ".join(dict.fromkeys([rows["date"].min(), rows["date"].max()])),
            "host": listed(rows["host"].dropna()),
            "reasoning": listed(rows["reasoning"]),
            "token limit": listed(rows["token_limit"]),
            "temperature": listed(rows["sent_temperature"]),
        }
        for key, rows in turns.groupby(["model", "arm"])
    }
