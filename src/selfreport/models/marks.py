"""Which tokens an intervention acts on, if it is confined to some of them or to some rows.

A mark is a high bit in a token's number. A marked token then differs from an unmarked one wherever sequences are
compared, so a prefix tree or a cache shares just what comes before the first mark.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import Any

from selfreport.errors import InputError, excerpt
from selfreport.models.interventions import Steps, describe
from selfreport.models.template import Prompt
from selfreport.models.types import TOKEN_BITS, Tokens

_MOST_MARKS = 62 - TOKEN_BITS


def differ_only_within(variants: Sequence[Steps]) -> bool:
    """Then each may get its own copy of the prompts, and all can run as one tree that shares what lies before."""
    everywhere = {str(describe([step for step in steps if not step.within])) for steps in variants}
    places = sum(len({step.confinement for step in steps if step.within}) for steps in variants)
    return len(everywhere) == 1 < len(variants) and 0 < places < _MOST_MARKS - 2


def with_marks(variants: Sequence[Steps]) -> list[Steps]:
    """Gives the steps of one call their marks: one for each confinement, or for each in each copy of the prompts."""
    marked, apart, places = (
        [tuple(map(copy, steps)) for steps in variants],
        differ_only_within(variants),
        dict[Any, int](),
    )
    for number, steps in enumerate(marked):
        for step in (step for step in steps if any(step.confinement)):
            place = places.setdefault((step.confinement, number if apart and step.within else None), len(places))
            vars(step)["mark"] = 1 << TOKEN_BITS + place
    _require_room(len(places))
    return marked


def with_row_marks(rows: Sequence[Steps]) -> Iterator[dict[int, Steps]]:
    """Lets rows with different interventions share a batch: each step is confined to the tokens of its own rows.

    Yields the marked steps by row, in as many parts as the number of marks requires.
    """
    alike: dict[str, list[int]] = {}
    for row, steps in enumerate(rows):
        alike.setdefault(str(describe(steps)), []).append(row)
    if len(alike) <= 1:
        yield dict.fromkeys(range(len(rows)), with_marks(rows[:1])[0] if rows else ())
        return
    part, used = dict[int, Steps](), 0
    for _, members in sorted(alike.items()):
        steps = tuple(map(copy, rows[members[0]]))
        places = list(dict.fromkeys(step.confinement for step in steps))
        _require_room(len(places))
        if used + len(places) > _MOST_MARKS:
            yield part
            part, used = {}, 0
        for step in steps:
            vars(step)["mark"] = 1 << TOKEN_BITS + used + places.index(step.confinement)
        part, used = part | dict.fromkeys(members, steps), used + len(places)
    yield part


def _require_room(marks: int) -> None:
    if marks > _MOST_MARKS:
        raise InputError(f"One call can confine interventions to {_MOST_MARKS} different texts. Make several calls.")


def reply_marks(steps: Steps) -> int:
    """Those of a token that the model writes."""
    return sum({step.mark for step in steps if step.during != "prompt" and not step.within})


def marked_prompt(prompt: Prompt, tokens: Tokens, spans: Sequence[tuple[int, int]], steps: Steps) -> Tokens:
    """`spans` are the tokens' places in the prompt's text. One that overlaps a piece of text belongs to it."""
    marked, text = list(tokens), prompt.text
    for mark, (during, within) in {step.mark: step.confinement for step in steps if step.mark}.items():
        starts = [at for at in range(len(text)) if text.startswith(within, at)] if within else []
        chosen = [
            place
            for place, (start, end) in enumerate(spans)
            if during in (None, "reply" if end > prompt.reply_start else "prompt")
            and (not within or any(start < at + len(within) and at < end for at in starts))
        ]
        if within and not chosen:
            raise InputError(
                f"The text {excerpt(within)} does not occur in the {during or 'chat'} {excerpt(text[-200:], 200)}. "
                "For the whole prompt or reply, use during='prompt' or 'reply'."
            )
        for place in chosen:
            marked[place] |= mark
    return tuple(marked)
