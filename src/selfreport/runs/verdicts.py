"""A run's verdicts in words, for a terminal or a notebook."""

from html import escape
from typing import TYPE_CHECKING

from selfreport.runs.results import Row

if TYPE_CHECKING:
    from selfreport.runs.folder import Run

_MOST_IN_A_NOTEBOOK = 30


def leading(run: "Run") -> list[Row]:
    """Of a belief study's verdicts, that of the lr probe."""
    return [verdict for verdict in run.summary["verdicts"] if verdict.get("probe", "lr") == "lr"]


def title(verdict: Row) -> str:
    experiment = verdict.get("experiment", "").replace("_", " ")
    parts = [verdict["model"], f"{experiment} experiment" if experiment else f"{verdict['study']} study"]
    if verdict.get("thinking"):
        parts.append("thinking")
    if verdict.get("arm", "standard") != "standard":
        parts.append(f"{verdict['arm']} arm")
    return ", ".join(map(str, parts))


def remarks(verdict: Row) -> list[str]:
    names = ", ".join(verdict["checks_not_run"])
    return [
        *verdict["reasons"],
        *verdict.get("caveats", ()),
        *([f"Checks that could not run: {names}"] if names else []),
        *([f"Next step: {verdict['next_step']}"] if "next_step" in verdict else []),
    ]


def as_html(run: "Run") -> str:
    lines = [f"<p><b>selfreport run</b> <code>{escape(str(run.path))}</code>: {escape(run.manifest['status'])}</p>"]
    if (run.path / "summary.json").is_file():
        verdicts, states = leading(run), [check["passed"] for check in run.summary["checks"]]
        lines += map(_folded, verdicts[:_MOST_IN_A_NOTEBOOK])
        if len(verdicts) > _MOST_IN_A_NOTEBOOK:
            lines.append(f"<p>… and {len(verdicts) - _MOST_IN_A_NOTEBOOK} more verdicts.</p>")
        passed, failed, not_run = map(states.count, (True, False, None))
        lines += [
            f"<p>All checks: {passed} passed, {failed} failed, {not_run} could not run. See <code>.findings</code>, "
            "<code>.checks</code>, and <code>report.html</code> in that folder.</p>",
            f"<p>For <code>.table(name)</code>: {escape(', '.join(run.table_names))}.</p>",
        ]
    # The classes keep a notebook from reading dollar signs as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(lines)}</div>'


def _folded(verdict: Row) -> str:
    head = f"<b>{escape(title(verdict))}.</b> {escape(verdict['text'])}"
    items = "".join(f"<li>{escape(remark)}</li>" for remark in remarks(verdict))
    return f"<details><summary>{head}</summary><ul>{items}</ul></details>" if items else f"<p>{head}</p>"
