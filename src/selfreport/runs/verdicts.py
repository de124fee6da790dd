"""A summary's verdicts in words, for a report or a notebook."""

from collections.abc import Mapping, Sequence
from html import escape

from selfreport.analysis.sources import CALLED
from selfreport.runs.results import Row

_MOST_IN_A_NOTEBOOK = 30
_OF_EVERY_VERDICT = {"study", "model", "verdict", "text", "reasons", "caveats", "checks_not_run", "next_step"}
_OF_EVERY_VERDICT |= {"explanations"}
_STATES = {True: "Excluded", False: "Left open", None: "Undecided"}


def qualifiers_that_differ(verdict: Row, verdicts: Sequence[Row]) -> list[str]:
    """In words: what tells it from the same study's other verdicts."""
    others = [row for row in verdicts if row["study"] == verdict["study"]]
    return [
        (name if value is True else f"{name} {value}").replace("_", " ")
        for name, value in verdict.items()
        if name not in _OF_EVERY_VERDICT and value and any(other.get(name) not in (value, None) for other in others)
    ]


def title(verdict: Row, verdicts: Sequence[Row]) -> str:
    parts = [verdict["model"], f"{verdict['study']} study", *qualifiers_that_differ(verdict, verdicts)]
    return ", ".join(filter(None, parts))


def remarks(verdict: Row) -> list[str]:
    """All that is said of it besides its text, its reasons and its caveats."""
    names = ", ".join(verdict["checks_not_run"])
    undecided = [f"Checks that stayed undecided, which is not a pass: {names}."] if names else []
    return undecided + ([f"Next step: {verdict['next_step']}"] if "next_step" in verdict else [])


def explanations(verdict: Row) -> list[tuple[str, str, str]]:
    """Each other explanation's state, its words, and the figures that decided it. The open ones come first."""
    rows = sorted(verdict.get("explanations", ()), key=lambda row: bool(row["excluded"]))
    return [(_STATES[row["excluded"]], row["explanation"] + _whose(row), row["detail"]) for row in rows]


def _whose(row: Row) -> str:
    return f" ({CALLED.get(row['source'], row['source'])})" if row["source"] else ""


def as_html(verdicts: Sequence[Row], summary: Mapping[str, Sequence[Row]], tables: Sequence[str]) -> str:
    lines = [_folded(verdict, title(verdict, verdicts)) for verdict in verdicts[:_MOST_IN_A_NOTEBOOK]]
    if len(verdicts) > _MOST_IN_A_NOTEBOOK:
        lines.append(f"<p>… and {len(verdicts) - _MOST_IN_A_NOTEBOOK} more verdicts.</p>")
    passed, failed, undecided = map([check["passed"] for check in summary["checks"]].count, (True, False, None))
    return "".join(lines) + (
        f"<p>All checks: {passed} passed, {failed} failed, {undecided} undecided. See <code>.verdicts</code>, "
        "<code>.findings</code>, <code>.checks</code>, <code>.figures</code>, "
        "and <code>report.html</code> in that folder.</p>"
        f"<p>For <code>.table(name)</code>: {escape(', '.join(tables))}.</p>"
    )


def _folded(verdict: Row, heading: str) -> str:
    head = f"<b>{escape(heading)}.</b> {escape(verdict['text'])}"
    said = (*verdict["reasons"], *verdict.get("caveats", ()), *remarks(verdict))
    items = "".join(f"<li>{escape(remark)}</li>" for remark in said)
    return f"<details><summary>{head}</summary><ul>{items}</ul></details>" if items else f"<p>{head}</p>"
