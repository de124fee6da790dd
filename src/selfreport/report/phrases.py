"""Wording that several paragraphs share."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import pandas as pd

from selfreport.report.findings import select
from selfreport.runs.folder import Run

MOST_MODELS_NAMED = 8


def listed(items: Iterable[Any]) -> str:
    *others, last = map(str, items)
    return f"{', '.join(others)} and {last}" if others else last


def span(counts: pd.Series) -> str:
    return " to ".join(dict.fromkeys(f"{count:,.0f}" for count in (counts.min(), counts.max())))


def counted(counts: int | pd.Series, noun: str) -> str:
    number = span(pd.Series(counts))
    return f"{number} {noun}" if number == "1" else f"{number} {noun}s"


def named(models: Collection[str]) -> str:
    return listed(models) if len(models) <= MOST_MODELS_NAMED else f"{len(models)} models"


def has(findings: pd.DataFrame, name: str) -> bool:
    return bool(select(findings, name=name)["value"].notna().any())


def described(model: Mapping[str, Any]) -> str:
    if not model["parameters"]:
        return f"{model['name']} (through its API)"
    # An adapter's revision is joined to its base's.
    revision = "+".join(part.rpartition(":")[2][:12] for part in model["revision"].split("+"))
    return f"{model['name']} ({model['parameters']:,} parameters, revision {revision}, {model['dtype']})"


def api_readout(run: Run) -> Iterator[str]:
    if any(model["finished"] and not model["parameters"] for model in run.manifest["models"]):
        yield (
            "An API model's answers were read from log-probabilities where possible, and otherwise from "
            f"{run.manifest['settings']['api']['samples']} sampled replies."
        )
