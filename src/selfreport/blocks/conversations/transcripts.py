"""Every turn of the conversations, for a report."""

from collections.abc import Sequence

import pandas as pd

from selfreport.report.blocks import Browser
from selfreport.report.cells import Cell


def transcripts(turns: pd.DataFrame, kinds: Sequence[str], title: str, items: str) -> Browser:
    """`kinds` are the columns that tell conversations apart, besides the model."""
    texts = turns[["prompt", "reply", "evidence", "note", "error"]].fillna("")
    rows = turns[["model", *kinds, "conversation", "turn", "stance", "outcome"]].assign(
        message=texts["prompt"],
        reply=[Cell(row.reply or row.error or row.note, mark=row.evidence) for row in texts.itertuples()],
    )
    if "fault" in turns and turns["fault"].notna().any():
        rows["fault"] = turns["fault"].fillna("")
    if "system" in turns and turns["system"].notna().any():
        rows["system"] = turns["system"].where(~turns.duplicated(["model", *kinds, "conversation"]))
    caption = "The sentence that decided a stance is marked in yellow, and what a search finds in blue."
    filters = ["model", *kinds, "turn", "stance", "outcome"]
    return Browser(title, caption, rows, filters, items=items, conversation=["model", *kinds, "conversation"])
