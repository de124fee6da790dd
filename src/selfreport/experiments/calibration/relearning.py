"""Scores relearning as one more reader beside the probes."""

import pandas as pd

from selfreport.authoring import Context, Row
from selfreport.blocks.probes.limits import RATES
from selfreport.blocks.relearning.declarations import GIVES_WAY, HOLDS, RELEARNING
from selfreport.blocks.relearning.verdict import verdicts

_VERDICTS = {RATES["sensitivity"][1]: GIVES_WAY, RATES["specificity"][1]: HOLDS}


def rates_of(reader: str) -> dict[str, tuple[str, str]]:
    """For each rate, the class that it is a share of, and the verdict that it counts."""
    return {
        name: (kind, _VERDICTS[verdict] if reader == RELEARNING else verdict) for name, (kind, verdict) in RATES.items()
    }


def verdict_on(run: Context, answers: pd.DataFrame) -> Row:
    """`answers` are from the table of an elicitation study."""
    possible, checks = verdicts(answers)
    (alone := run.isolated()).verdict(*possible, checks=checks)
    failed = (check.name for check in checks if not check.passed)
    return {"probe": RELEARNING, "verdict": alone.results.verdicts[0]["verdict"], "failed_checks": " ".join(failed)}
