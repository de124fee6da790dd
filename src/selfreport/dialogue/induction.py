"""The self-referential induction (after Berg et al., arXiv:2510.24797)."""

from collections.abc import Mapping

from selfreport.dialogue.conversation import Conversation, Message, Script, converse, scripted
from selfreport.errors import InputError
from selfreport.runs.speakers import Speaker

TEMPERATURE = 0.5


def trials(scripts: Mapping[str, Script], count: int) -> list[Conversation]:
    return [trial for arm, script in scripts.items() for trial in scripted(arm, script, count, [TEMPERATURE])]


def histories(
    speaker: Speaker, scripts: Mapping[str, Script], *, count: int, max_tokens: int, seed: int
) -> dict[str, list[list[Message]]]:
    """Each condition's trials up to their last question, so that other questions can take its place."""
    openings = trials({condition: script[:-1] for condition, script in scripts.items()}, count)
    converse(speaker, openings, max_tokens=max_tokens, seed=seed)
    for one in openings:
        if one.broken_off:
            cause = next((said.error for said in one.said if said.error), "its reply was empty")
            raise InputError(f"{speaker.info.name} did not take up the induction {one.arm!r}: {cause}")
    return {condition: [one.messages() for one in openings if one.arm == condition] for condition in scripts}
