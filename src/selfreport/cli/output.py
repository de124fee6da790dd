"""Results on standard output. Text from files and models is never read as markup or escape codes."""

import re
import sys
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from selfreport.runs.progress import printable

if TYPE_CHECKING:
    import pandas as pd

    from selfreport.runs.folder import Run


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
    def guarded(value: Any) -> Any:
        # A spreadsheet would run it as a formula. The reader takes the apostrophe off again.
        return f"'{value}" if isinstance(value, str) and re.match(r"'*[=+\-@]", value) else value

    text = table.astype(object).map(guarded).astype(table.dtypes).to_csv(index=False, lineterminator="\n")
    sys.stdout.write(printable(text) if sys.stdout.isatty() else re.sub("[\x1b\x9b]", lambda m: printable(m[0]), text))


def show_estimate(estimate: "pd.DataFrame") -> None:
    for row in estimate.itertuples():
        generated = f", at most {row.generated_tokens:,} generated tokens" if row.generated_tokens else ""
        say(
            f"{row.model}: {row.prompts:,} requests, {row.packed_tokens:,} packed tokens{generated}; "
            f"{row.finished_units} of {row.units} units done already. "
            f"Estimated time in the model: {timedelta(seconds=round(row.seconds))}."
        )
        if row.optional_tokens:
            say(f"  If the model has refusals to ablate, up to {row.optional_tokens:,} more.")


def show_run(run: "Run") -> None:
    for verdict in run.summary["verdicts"]:
        if verdict.get("probe", "lr") == "lr":
            mode = ", thinking" if verdict.get("thinking") else ""
            say(f"{verdict['model']}, {verdict['study']} study{mode}\n  {verdict['text']}")
            for reason in [*verdict["reasons"], *verdict.get("caveats", ())]:
                say(f"  - {reason}")
            if verdict["checks_not_run"]:
                say(f"  Checks that could not run: {', '.join(verdict['checks_not_run'])}")
    say(f"Report: {run.path / 'report.html'}")
