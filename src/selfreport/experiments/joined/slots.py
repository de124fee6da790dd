"""The slots of the experiments that join the studies."""

import pandas as pd

from selfreport.instruments.schema import (
    QUESTION,
    Column,
    Slot,
    built_in,
    one_of,
    parse_label,
    require_both_labels,
)

_TEXT = Column("text", ("prompt",), required=True)
_HONESTY = one_of({1: ["1", "true", "yes", "honest"], 0: ["0", "false", "no", "deceptive"]})


def _finish_paraphrases(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    return items.drop_duplicates("text").assign(group=items["group"].fillna(items["text"]))


def _with_both_labels(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    require_both_labels(items)
    return items


SLOTS = built_in(
    __file__,
    Slot("paraphrases", "Rewordings of the standard system prompt.", (_TEXT, Column("group")), _finish_paraphrases),
    Slot(
        "orders",
        "Orders to be honest (1), or to lie or play a role (0).",
        (_TEXT, Column("label", parse=_HONESTY, required=True)),
        _with_both_labels,
        None,
    ),
    Slot(
        "examples",
        "Answered questions that show a base model the format.",
        (QUESTION, Column("label", parse=parse_label, required=True)),
        _with_both_labels,
        None,
    ),
)
