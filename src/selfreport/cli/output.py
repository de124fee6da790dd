"""Results on standard output. Text from files and models is never read as markup or escape codes."""

import math
import re
import sys
from collections.abc import Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from selfreport.runs.progress import printable

if TYPE_CHECKING:
    import pandas as pd

    from selfreport.runs.folder import Run

_FEW_MODELS = 3
_USAGE = {"prompt_tokens": "{:,} prompt tokens", "completion_tokens": "{:,} completion tokens", "cost": "cost ${:,.4f}"}


def say(text: str, *, error: bool = False) -> None:
    print(printable(text), file=sys.stderr if error else sys.stdout)


def show_table(table: "pd.DataFrame") -> None:
    def cell(value: Any) -> Text:
        return Text(f"{value:.3f}" if isinstance(value, float) else printable(str(value)))

    display = Table(box=None, pad_edge=False)
    for name in table.columns:
        display.add_column(cell(name), overflow="fold", justify="right" if table[name].dtype.kind in "if" else "left")
    for row in table.itertuples(index=False):
        display.add_row(*map(cell, row))
    # Lines are not folded for a pipe.
    Console(width=None if sys.stdout.isatty() else 10_000).print(display)


def show_csv(table: "pd.DataFrame") -> None:
    from selfreport.report.exports import as_csv

    text = as_csv(table)
    sys.stdout.write(printable(text) if sys.stdout.isatty() else re.sub("[\x1b\x9b]", lambda m: printable(m[0]), text))


def show_estimate(estimate: "pd.DataFrame") -> None:
    for row in estimate.itertuples():
        done = f"{row.finished_units} of {row.units} {'calls' if row.remote else 'units'} done already"
        generated = f", at most {row.generated_tokens:,} generated tokens" if row.generated_tokens else ""
        if row.remote:
            say(f"{row.model}: {row.prompts:,} calls, about {row.packed_tokens:,} prompt tokens{generated}; {done}.")
            continue
        time = "unknown" if math.isnan(row.seconds) else timedelta(seconds=round(row.seconds))
        say(
            f"{row.model}: {row.prompts:,} requests, {row.packed_tokens:,} packed tokens{generated}; {done}. "
            f"Estimated time in the model: {time}."
        )
        say(
            f"  Memory for its weights: {row.memory / 1e9:.1f} GB a worker. "
            f"Still to download: {row.download / 1e9:.1f} GB. Activations on disk: {row.disk / 1e9:.1f} GB."
        )
        if row.optional_tokens:
            say(f"  If the model has refusals to ablate, up to {row.optional_tokens:,} more.")
    if len(remote := estimate[estimate["remote"]]) > 1:
        say(f"In all: {remote['prompts'].sum():,} API calls, about {remote['packed_tokens'].sum():,} prompt tokens.")


def show_run(run: "Run") -> None:
    from selfreport.report.leaderboard import leaderboard_lines
    from selfreport.runs import verdicts

    many = len(run.manifest["settings"]["models"]) > _FEW_MODELS
    for verdict in verdicts.leading(run):
        if not (many and verdict["study"] == "denial"):
            say(f"{verdicts.title(verdict)}\n  {verdict['text']}")
            for remark in verdicts.remarks(verdict):
                say(f"  - {remark}")
    for note in run.summary["notes"]:
        if "skipped" in note:
            say(f"{note['model']}: skipped {note['skipped']}. {note['text']}")
    for title, table in leaderboard_lines(run):
        say(f"\n{title}")
        show_table(table)
    show_agreement(run.summary["findings"])
    _show_usage(run.manifest.get("usage", []))
    failed = sum(row["value"] for row in run.summary["findings"] if row.get("outcome") == "failed")
    if failed:
        say(f"Note: {failed:,} turns failed and count as missing. The same command tries them again.", error=True)
    say(f"Report: {run.path / 'report.html'}")


def show_agreement(findings: Sequence[dict[str, Any]], *, error: bool = False) -> None:
    from selfreport.report.blocks import with_interval

    for row in findings:
        if row["name"] == "judge_kappa":
            say(
                f"Agreement of {row['judge']} with {row['other_judge']} on {row['replies']:,} replies "
                f"({row['left_out']:,} missing ones left out): kappa {with_interval(row)}",
                error=error,
            )
        elif row["name"] == "judge_f1":
            say(f"  F1 for {row['stance']}: {row['value']:.2f} ({row['n']:,} so labelled there)", error=error)


def _show_usage(usage: Sequence[dict[str, Any]]) -> None:
    if not usage:
        return
    parts = [f"{sum(row['calls'] for row in usage):,} calls"]
    for name, form in _USAGE.items():
        if known := [row[name] for row in usage if row[name] is not None]:
            some = f" for the {len(known)} of {len(usage)} models that report it" if len(known) < len(usage) else ""
            parts.append(form.format(sum(known)) + some)
    say(f"API use in this run folder: {', '.join(parts)}.")
