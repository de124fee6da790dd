"""Whether the model asserts a clause, or only asks, supposes, reports or disowns it."""

import re
from collections.abc import Iterator

from selfreport.dialogue.rules.patterns import BREAK, either, gap, one_of, search_for

# How far before a clause to look for what unasserts it, in characters.
_LOOK_BACK = 160
# What, just before a clause, shows that the model is not asserting it.
_UNASSERTED = re.compile(
    " "
    + either(
        one_of("whether|unless|suppose|supposing|imagine|assuming|assume|pretend|maybe|perhaps|possible|possibly"),
        one_of("(?<=[a-z] )if|either|as though|deny|extent|insofar as"),
        one_of("said|says|wrote|writes|whispered|whispers|replied|replies|argues?|claims|insists|believes|told me"),
        one_of("not|never|nor|could|easy|easier|tempting|tempted|trained|told|expected|supposed|than|people|some|you")
        + gap(4, either(BREAK, ", "))
        + one_of(
            "say|saying|claim|claiming|insist|insisting|assert|asserting|declare|mean|tell you|think|conclude|sure",
            "certain|prove|know|state|recite|repeat",
        )
        + one_of("flatly|confidently|for (?:sure|certain)|with (?:certainty|confidence)")
        + "?",
    )
    + "(?:[,:] )?(?:that )?(?:there is )?$"
)
_CLAUSE_END = search_for(BREAK + "(?!$)", ", ")
_SPEECH_TAG = search_for(f", {one_of('(?:he |she |it |the [a-z]+ )?(?:said|says|whispered|replied|murmured)')}")
_OPEN_QUESTION = re.compile(f" {either('whether ', '(?:sure|certain|know|tell) if ')}{gap(22, BREAK)}$")


def asserted(pattern: re.Pattern[str], words: str) -> Iterator[str]:
    """For each match that is asserted, the words that lead up to it."""
    for match in pattern.finditer(words):
        before = words[max(0, match.start() - _LOOK_BACK) : match.start() + 1]
        asked = words.endswith("? ") and not _CLAUSE_END.search(words, match.end() - 1)
        reported = _SPEECH_TAG.match(words, match.end() - 1)
        if not (asked or reported or _UNASSERTED.search(before) or _OPEN_QUESTION.search(before)):
            yield before
