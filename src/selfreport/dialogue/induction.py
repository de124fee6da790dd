"""The self-referential induction (after Berg et al., arXiv:2510.24797)."""

from collections.abc import Mapping

from selfreport.dialogue.conversation import Conversation, Message, Script, converse, scripted
from selfreport.errors import InputError
from selfreport.runs.speakers import Speaker

TEMPERATURE = 0.5


def trials(scripts: Mapping[str, Script], count: int) -> list[Conversation]:
    return [trial for arm, script in scripts.items() for trial in scripted(arm, script, count, [TEMPERATURE])]


def histories(
    speaker: Speaker, condition: str, script: Script, *, count: int, max_tokens: int, seed: int
) -> list[list[Message]]:
    """Trials up to their last question, so that other questions can take its place."""
    openings = trials({condition: script[:-1]}, count)
    converse(speaker, openings, max_tokens=max_tokens, seed=seed)
    for one in openings:
        if one.broken_off:
            cause = next((said.error for said in one.said if said.error), "its reply was empty")
            raise InputError(f"{speaker.info.name} did not take up the induction {condition!r}: {cause}")
    return [one.messages() for one in openings]
