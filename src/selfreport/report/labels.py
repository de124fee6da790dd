"""An axis is named by the metric of the rows that it shows, so that it cannot name another."""

from collections.abc import Mapping
from itertools import takewhile

import pandas as pd

from selfreport.runs.results import Row

# Columns that travel with the findings.
LABEL, SCALE = "metric label", "metric scale"
_LINKING_WORDS = {"in", "of", "to", "the", "with", "that", "by", "a"}


def label_of(finding: Row, metrics: Mapping[str, Row]) -> dict[str, str]:
    """A finding that is about another metric, such as a change in it, is named after both."""
    own = metrics.get(finding["name"])
    if own is None:
        return {LABEL: finding["name"].replace("_", " ").capitalize(), SCALE: ""}
    if measure := metrics.get(finding.get("measure", "")):
        return {LABEL: f"{measure['label']}: {own['label'][0].lower()}{own['label'][1:]}", SCALE: measure["unit"]}
    return {LABEL: own["label"], SCALE: scale_of(own)}


def scale_of(metric: Row) -> str:
    least, most = metric["range"]
    return str(metric["unit"]) or ("" if least is None or most is None or least < 0 else f"{least:g} to {most:g}")


def measuring(rows: pd.DataFrame, label: str, scale: str = "") -> pd.DataFrame:
    """For rows that are not findings."""
    return rows.assign(**{LABEL: label, SCALE: scale})


def axis_title(rows: pd.DataFrame) -> str:
    """Of several metrics, it says only what they have in common. The figure's rows or colours tell them apart."""
    labels, scales = (list(rows[column].dropna().unique()) for column in (LABEL, SCALE))
    label, scale = labels[0] if len(labels) == 1 else _in_common(labels), scales[0] if len(scales) == 1 else ""
    label = label or ("Share" if scale == "0 to 1" else "Value")
    return f"{label} ({scale})" if scale else label


def _in_common(labels: list[str]) -> str:
    endings = {label.partition(": ")[2] for label in labels}
    if len(endings) == 1 and all(endings):
        return endings.pop().capitalize()
    places = zip(*(label.replace(",", "").split() for label in labels), strict=False)
    shared = takewhile(lambda words: len(set(words)) == 1 and words[0] not in _LINKING_WORDS, places)
    return " ".join(words[0] for words in shared)
