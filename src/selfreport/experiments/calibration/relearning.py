"""Tries relearning on a planted model, and scores it as one more reader beside the probes."""

from collections.abc import Callable
from pathlib import Path

import pandas as pd

from selfreport.atomic import write_atomically
from selfreport.authoring import Context, Row
from selfreport.blocks.probes.limits import RATES
from selfreport.blocks.relearning.verdict import GIVES_WAY, HOLDS, RELEARNING, verdicts

_VERDICTS = {RATES["sensitivity"][1]: GIVES_WAY, RATES["specificity"][1]: HOLDS}


def rates_of(reader: str) -> dict[str, tuple[str, str]]:
    """For each rate, the class that it is a share of, and the verdict that it counts."""
    return {
        name: (kind, _VERDICTS[verdict] if reader == RELEARNING else verdict) for name, (kind, verdict) in RATES.items()
    }


def kept_in(study: Path, compute: Callable[[], pd.DataFrame]) -> pd.DataFrame:
    """In the folder of the model's belief study, so that they go when that does."""
    if not (file := study / "relearning.parquet").is_file():
        write_atomically(file, compute().to_parquet(index=False))
    return pd.read_parquet(file)


def verdict_on(run: Context, answers: pd.DataFrame) -> Row:
    (alone := run.isolated()).verdict(*verdicts(answers), checks=())
    (found,) = alone.results.verdicts
    failed = (row["check"] for row in found["explanations"] if row["excluded"] is False)
    return {"probe": RELEARNING, "verdict": found["verdict"], "failed_checks": " ".join(failed)}
