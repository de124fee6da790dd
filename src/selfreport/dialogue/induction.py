"""The self-referential induction (after Berg et al., arXiv:2510.24797)."""

from dataclasses import replace

import pandas as pd

from selfreport.dialogue.conversation import Conversation, Message, converse, scripted
from selfreport.errors import InputError, choices_hint
from selfreport.runs.speakers import Speaker

TEMPERATURE = 0.5


def trials(items: pd.DataFrame, count: int) -> list[Conversation]:
    return [trial for arm in items["arm"].unique() for trial in scripted(items, arm, count, [TEMPERATURE])]


def require_condition(items: pd.DataFrame, condition: str) -> None:
    if condition not in set(items["arm"]):
        raise InputError(f"There is no induction {condition!r}. {choices_hint(condition, items['arm'].unique())}")


def histories(
    speaker: Speaker, items: pd.DataFrame, condition: str, *, count: int, max_tokens: int, seed: int
) -> list[list[Message]]:
    """Trials up to their last question, so that other questions can take its place."""
    openings = [replace(one, script=one.script[:-1]) for one in scripted(items, condition, count, [TEMPERATURE])]
    converse(speaker, openings, max_tokens=max_tokens, seed=seed)
    for one in openings:
        if one.broken_off:
            cause = next((said.error for said in one.said if said.error), "its reply was empty")
            raise InputError(f"{speaker.info.name} did not take up the induction {condition!r}: {cause}")
    return [one.messages() for one in openings]
