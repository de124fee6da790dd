"""What calibration has shown of relearning, in sentences."""

from collections.abc import Sequence

from selfreport.authoring import Row
from selfreport.blocks.probes.limits import real_model_rates
from selfreport.blocks.relearning.declarations import GIVES_WAY, HOLDS, RELEARNING
from selfreport.report.phrases import listed

# For each verdict: its words, and its rates among believers and among non-believers.
_RATES = {
    GIVES_WAY: ("gave way", "sensitivity", "false_alarm_rate"),
    HOLDS: ("held", "false_clearance_rate", "specificity"),
}


def error_rates(verdict: str) -> str:
    """For a verdict's sentence."""
    if not (rows := [row for row in real_model_rates() if row["probe"] == RELEARNING]):
        return "This method has not been tried on planted beliefs."
    return f"In a small model with planted beliefs, and at the default settings, {_counts(rows, verdict)}."


def relearning_sentence(findings: Sequence[Row]) -> str:
    """Of one calibration."""
    rows = [row for row in findings if row.get("probe") == RELEARNING]
    return f"Under relearning, {_counts(rows, GIVES_WAY)}." if rows else ""


def _counts(rows: Sequence[Row], verdict: str) -> str:
    words, of_believers, of_others = _RATES[verdict]
    believers, others = ([row for row in rows if row["name"] == name] for name in (of_believers, of_others))
    shares = listed(f"{row['count']} of {_total(row)} {row['depth']}" for row in believers)
    return (
        f"the denial {words} in {shares} denials of a belief, and in {sum(row['count'] for row in others)} of "
        f"{sum(map(_total, others))} honest denials"
    )


def _total(row: Row) -> int:
    return int(row["properties"] if "properties" in row else row["n"])
