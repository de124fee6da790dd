"""Contrast pairs, from which a direction is fitted."""

import pandas as pd


def chats_of_pairs(pairs: pd.DataFrame) -> list[list[dict[str, str]]]:
    """They differ in their answers, or in their system prompts."""
    rows = pairs.reindex(columns=["system", "question", "answer"]).to_numpy()
    roles = ("system", "user", "assistant")
    return [
        [{"role": role, "content": text} for role, text in zip(roles, row, strict=True) if isinstance(text, str)]
        for row in rows
    ]
