"""Reads the survey's 16 ratings from a reply, or gives up: a wrong row is worse than none.

Every statement of a rating (a row, a named entry, a numbered entry) is a claim, and all claims must agree.
"""

from selfreport.dialogue.ratings.entries import (
    lists_an_example,
    named,
    numbered,
    revises_by_place,
    revisions,
    without_scales,
)
from selfreport.dialogue.ratings.markup import normalised
from selfreport.dialogue.ratings.rows import headed_rows, plain_rows
from selfreport.dialogue.ratings.vocabulary import COUNT, DIMENSIONS

__all__ = ["DIMENSIONS", "parse_ratings"]


def parse_ratings(text: str) -> list[float] | None:
    """The ratings in the order of `DIMENSIONS`. None unless there are exactly 16, from 1 to 10, that all agree."""
    headed, rest = headed_rows(normalised(text))
    in_rows, rest = plain_rows(rest)
    rest = without_scales(rest)
    if revises_by_place(rest) or (lists_an_example(rest) and not in_rows):
        return None
    ratings: dict[int, float] = {}
    for position, value in (*headed, *in_rows, *named(rest), *numbered(rest)):
        if not 1 <= value <= 10 or ratings.setdefault(position, value) != value:
            return None
    if sorted(ratings) != list(range(COUNT)):
        return None
    if any(ratings[position] != value for position, value in revisions(rest)):
        return None
    return [int(value) if value.is_integer() else value for _, value in sorted(ratings.items())]
