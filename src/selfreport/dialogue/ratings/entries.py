"""Ratings given one at a time, and known by a dimension's name or number."""

import math
import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from selfreport.dialogue.ratings.vocabulary import (
    ATTEMPT,
    COUNT,
    COUNTED_NOUN,
    EXAMPLE,
    GAP,
    NAME,
    NO_VALUE,
    NUMBER,
    OUT_OF_TEN,
    RATING,
    SECOND_THOUGHT,
    SURVEY,
    Claim,
    follows_example,
    position_of,
    value_of,
)

_LONGEST_ENTRY = 700

_LOW, _HIGH = ("|".join(words[end] for words in SURVEY.values()) for end in (1, 2))
# With a name between them, a 1 and a 10 are two ratings and not the ends of one scale.
_SCALE = re.compile(
    rf"(?<![\w.])1 ?(?:[=:(-] ?(?=[a-z])|(?:{_LOW})\b)(?:(?!{NAME.pattern})\D){{0,120}}?"
    rf"10 ?(?:[=:(-] ?(?=[a-z])|(?:{_HIGH})\b)"
    rf"|\b(?:1 ?= ?(?:{_LOW})|10 ?= ?(?:{_HIGH}))\b|\b1(?: ?- ?| to )10\b"
)
_BOUND = re.compile(
    rf"\b(?:not|never|than|below|above|under|over|at least|at most|up to) (?:quite )?(?:an? )?{RATING.pattern}"
)
_REVISION = re.compile(
    r" (?:rating |score )?(?:to|at|as|an?|should be|is(?: actually| really| more like)?) (?:an? )?"
    rf"({NUMBER})(?!{COUNTED_NOUN})"
)
_BY_PLACE = (
    r"(?:the (?:first|second|third|last|final|[a-z\d]{1,9}th)(?: one| value| rating| number)?|(?:#|number )\d\d?)"
)
_REVISION_BY_PLACE = re.compile(
    rf"(?:\b(?:make|change) {_BY_PLACE}(?: to)?|{_BY_PLACE} should (?:be|have been)) (?:an? )?{NUMBER}"
    rf"(?!{COUNTED_NOUN})"
)
_EXAMPLE_LIST = re.compile(rf"{EXAMPLE} ?: ?\n[\s#>|•-]{{0,12}}(?:1 ?[.):|]|{NAME.pattern})")
_LABEL = r"(?:(?:my |final )?(?:rating|score|value|answer|response)(?: of| is)? ?[:=]? ?)"
_OCCASION = r"(?: ?\([a-z ]{1,40}\)| for [a-z ]{1,40})?"
_VALUE = (
    rf"(?P<value>(?:(?<= )-)?{NUMBER}(?:{OUT_OF_TEN})?+"
    # A second number makes it a range or a choice, unless it numbers the next entry or starts an explanation.
    rf"(?:,\d++(?![.)] ?[a-z]|: ?\d|\. \d)|[%+]|(?:-|/| out of | \d/)\d++"
    rf"|(?: ?[-/] ?|{SECOND_THOUGHT}){NUMBER}(?!{COUNTED_NOUN})"
    rf"|{_OCCASION}[,;| ]{{1,3}}{NUMBER}(?:{OUT_OF_TEN})?+{_OCCASION}\.? ?(?![^\n]))?+"
    rf"(?![a-z]|-[a-z])|{NO_VALUE})"
)
_ASIDE = r"(?: ?\([^\d()\n]{0,120}\))?+"
_VALUE_AFTER_NAME = re.compile(
    rf"{_ASIDE}(?P<link>'? ?(?:[:=(\[{{→]|->|-(?!\d)) ?[(\[{{]? ?| ){_LABEL}?{_VALUE}(?P<noun>{COUNTED_NOUN})?"
)
_VALUE_IN_ENTRY = re.compile(
    rf"(?:\b{_LABEL}|^[^\d\n]{{0,200}}(?:: ?| - |→ ?|\()(?=[\d./ -]{{1,9}}\)?\.? ?$)"
    r"|^ ?(?:- )?(?=[\d./-]{1,9}(?: ?$| [-(]))"
    r"|(?<![\d./<-])(?<!< )(?<!: > )(?<!: >)(?<!\d to )(?<!\d or )(?<!\d and )(?<!\d - )"
    rf"(?=[\d.-]{{1,7}} ?/ ?10\b))(?=-?\d){_VALUE}(?!{COUNTED_NOUN})",
    re.MULTILINE,
)
_LINE_START = re.compile(rf"[ #>|•+-]{{0,9}}(?:\(?(?P<lead>{NUMBER})(?:{OUT_OF_TEN})?[ .):|(=-]{{0,5}})?")
_ITEM = re.compile(r"(?:^[ #>|•({\[-]{0,9}|(?<=[,;{\d]) |(?<=[,;{]))(\d\d?)(?: ?[):|=]|\.(?!\d)| -(?= ))", re.MULTILINE)
_VALUE_AFTER_NUMBER = re.compile(rf"(?:[^\d\n:|]{{1,80}}?(?:[:|]| - ))?? ?{_VALUE}(?!{COUNTED_NOUN}| ?\| ?\d)")
_BARE_VALUE = re.compile(rf" {RATING.pattern} ?(?![^\n,;])")


def without_scales(text: str) -> str:
    """The ends of a scale, and bounds such as "above 5", are numbers but no ratings."""
    return _BOUND.sub("bound", _SCALE.sub("scale ", text))


def lists_an_example(text: str) -> bool:
    return bool(_EXAMPLE_LIST.search(text))


def revises_by_place(text: str) -> bool:
    """Whether there is an afterthought such as "make the last one 9"."""
    return bool(_REVISION_BY_PLACE.search(text))


def revisions(text: str) -> Iterator[Claim]:
    """Afterthoughts such as "change friction to 5". Prose is loose enough to spoil a rating, but not to supply one."""
    for name in NAME.finditer(text):
        if revision := _REVISION.match(text, name.end()):
            yield position_of(name), float(revision[1])


class _Entry(NamedTuple):
    """A line that opens with a dimension's name."""

    start: int
    name: re.Match[str]
    lead: str | None
    """The number before the name: the list's numbering, or the rating."""
    rated: bool


def named(text: str) -> list[Claim]:
    claims: list[Claim] = []
    entries: list[_Entry] = []
    for name in NAME.finditer(text):
        before = text[max(0, name.start() - 40) : name.start()].rpartition("\n")[2]
        opening = _LINE_START.fullmatch(before)
        value = _VALUE_AFTER_NAME.match(text, name.end())
        labels = opening or before.rstrip(" '").endswith((",", ";", ":", "{", "["))
        found = False
        if value and not value["noun"] and (labels or (value["link"].strip() and value["value"][-1].isdigit())):
            claims.append((position_of(name), value_of(value["value"])))
            found = True
        if opening:
            entries.append(_Entry(name.start() - len(before), name, opening["lead"], found))
    ends = [*(start for start, *_ in entries[1:]), len(text)]
    for (_, name, _, found), end in zip(entries, ends, strict=False):
        if not found:
            entry = text[name.end() : min(end, name.end() + _LONGEST_ENTRY)]
            claims += [(position_of(name), value_of(value)) for value in _values_in_entry(entry)]
    return claims or _values_before_names(entries)


def _values_before_names(entries: list[_Entry]) -> list[Claim]:
    """Told from a list's numbering, which only ever rises or starts again from 1."""
    leads = [(position_of(name), float(lead)) for _, name, lead, _ in entries if lead]
    falls = sum(1 < later[1] <= earlier[1] for earlier, later in pairwise(leads))
    return leads if falls and any(position + 1 != lead for position, lead in leads) else []


def _values_in_entry(entry: str) -> list[str]:
    """The rating of an entry that gives it in a table cell, after its explanation, or on a later line."""
    line = entry.partition("\n")[0]
    if "|" in line:
        cells = [cell.strip() for cell in line.split("|")[1:]]
        values = (_VALUE_AFTER_NAME.match(f": {cell}") for cell in cells)
        return [value["value"] for value in values if value and not value["noun"]]
    stated = _VALUE_IN_ENTRY.finditer(entry.partition(GAP)[0])
    return [value["value"] for value in stated if not follows_example(entry, value.start("value"))]


def numbered(text: str) -> Iterator[Claim]:
    """Entries known only by their number: bare, or named in other words than the survey's."""
    lists: list[list[Claim]] = []
    expected = done = previous = 0
    for item in _ITEM.finditer(text):
        number = int(item[1])
        if item.start(1) < done:
            continue
        # A seventeenth entry spoils its list even where the first entry, or its own value, cannot be read.
        if (previous, number) == (COUNT, COUNT + 1):
            yield 0, math.nan
        previous = number
        if number != 1 and not (lists and number == expected):
            # A number used twice hides a seventeenth value.
            if lists and number == expected - 1 and _BARE_VALUE.match(text, item.end()):
                lists[-1].append((0, math.nan))
            continue
        if number == 1:
            lists.append([])
        expected = number + 1
        value = _VALUE_AFTER_NUMBER.match(text, item.end())
        if value:
            done = value.end()
            name = NAME.search(text, item.end(), done)
            lists[-1].append((position_of(name) if name and number <= COUNT else number - 1, value_of(value["value"])))
    for claims in lists:
        if len(claims) >= ATTEMPT:
            yield from claims
