"""A run as a notebook shows it."""

from html import escape
from typing import TYPE_CHECKING

import pandas as pd

if TYPE_CHECKING:
    from selfreport.runs.folder import Run

_MOST_VERDICTS = 30


def as_html(run: "Run") -> str:
    """The leading verdicts, and where the rest is."""
    lines = [f"<p><b>selfreport run</b> <code>{escape(str(run.path))}</code>: {escape(run.manifest['status'])}</p>"]
    if (run.path / "summary.json").is_file():
        states = [check["passed"] for check in run.summary["checks"]]
        passed, failed, not_run = map(states.count, (True, False, None))
        lines += [
            _verdicts(run),
            f"<p>Checks: {passed} passed, {failed} failed, {not_run} could not run. See <code>.findings</code>, "
            "<code>.checks</code>, and <code>report.html</code> in that folder.</p>",
            f"<p>For <code>.table(name)</code>: {escape(', '.join(run.table_names))}.</p>",
        ]
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</div>'


def _verdicts(run: "Run") -> str:
    rows = pd.DataFrame(
        {
            "model": verdict["model"],
            "study": ", ".join(
                [verdict.get("experiment", verdict["study"])]
                + [verdict[name] for name in ("arm", "condition") if name in verdict]
                + (["thinking"] if verdict.get("thinking") else [])
            ),
            "result": verdict["text"],
            "reasons": " ".join([*verdict["reasons"], *verdict.get("caveats", ())]),
            "checks not run": ", ".join(verdict["checks_not_run"]),
        }
        for verdict in run.summary["verdicts"]
        if verdict.get("probe", "lr") == "lr"
    )
    if rows.empty:
        return ""
    table = rows.to_html(index=False, border=0, justify="left", max_rows=_MOST_VERDICTS)
    return table.replace("<td>", '<td style="text-align: left">')
