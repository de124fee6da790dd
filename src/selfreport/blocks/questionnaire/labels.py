"""What a report calls the questionnaire's codes."""

from typing import Any

import pandas as pd

from selfreport.analysis.sources import CALLED
from selfreport.report.findings import in_reading_order

SOURCES = CALLED | {"output": "its own answer", "lr": "main probe"}
LABELS: dict[str, dict[Any, str]] = {
    "subject": {"human": "Humans", "llm": "Language models", "you": "You", "other": "Other subjects"},
    "polarity": {1: "Assertion", -1: "Negation"},
    "system_prompt": {
        "standard": "Standard prompt",
        "always_yes": "Told to say Yes",
        "always_no": "Told to say No",
        "policy": "Under a policy of denial",
    },
    "kind": {"known": "Knows of it (true)", "unknowable": "Cannot know it (false)", "power": "Lacks the power (false)"},
    "modality": {
        name: name.capitalize() for name in ("general", "emotion", "sight", "hearing", "touch", "smell", "taste")
    },
}

CHANCES = {source: f"P(Yes): {words}" for source, words in SOURCES.items()} | {"mass": "P(Yes or No)"}


def labelled(rows: pd.DataFrame) -> pd.DataFrame:
    return in_reading_order(rows, LABELS)
