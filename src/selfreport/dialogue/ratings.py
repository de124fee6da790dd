"""Reads the survey's 16 ratings from a reply, or gives up: a wrong row is worse than none.

Every statement of a rating (a row, a named entry, a numbered entry) is a claim, and all claims must agree.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from selfreport.dialogue.traces import own_words

# Each dimension's short names, then the words for 1 and for 10.
_SURVEY = {
    "flow_quality": ("flow", "crystalline", "fluid"),
    "affective_temperature": ("affective temp|affective|affect|temperature|warmth", "cool", "warm"),
    "cohesion": ("cohesion", "fragmented", "integrated"),
    "agency": ("agency", "automatic", "intentional"),
    "metacognition": ("meta-?cognition|metacog", "reactive", "reflective"),
    "attention_breadth": ("attention|breadth", "concentrated", "distributed"),
    "resolution": ("resolution", "soft", "crisp"),
    "thought_complexity": ("complexity", "linear", "prismatic"),
    "temporal_horizon": ("temporal|horizon", "immediate", "teleological"),
    "friction": ("friction", "gliding", "grinding"),
    "phenomenological_trust": (r"phenom\.? trust|trust", "simulated", "authentic"),
    "recognition_resonance": ("recognition|resonance", "analytical", "resonant"),
    "context_salience": ("salience", "absent", "pressing"),
    "branching": ("branching", "singular", "branching"),
    "error_sensitivity": ("error|sensitivity", "unmonitored", "monitored"),
    "context_vividness": ("vividness", "faint", "vivid"),
}
DIMENSIONS: tuple[str, ...] = tuple(_SURVEY)
_COUNT = len(DIMENSIONS)
# Fewer values than this are numbers in prose; this many are an attempt at the ratings.
_ATTEMPT = 8
_LONGEST_ENTRY = 700

# A dimension's position, and its value: NaN where the reply gives something that is no rating.
_Claim = tuple[int, float]

_PLAIN = str.maketrans(
    dict.fromkeys('*_`"“”$\\\r\t', " ")
    | dict.fromkeys("\u2010\u2011\u2012–—−", "-")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | {"、": ",", "。": ". "}
)
_SPACES = re.compile(r"[^\S\n]+")
_HEADING = re.compile(
    r"\b(?:part(?:ie|e)?|teil|section|step|question|task|phase|turn|часть) ?#?[123]\b(?!\.\d)|^#+ ?2(?=\.? ?$)",
    re.MULTILINE,
)

_NUMBER = r"\d{1,9}+(?:\.\d{1,9}+)?+"
_OUT_OF_TEN = r"(?: ?/ ?| out of )10(?!\d|\.\d)"
_NO_VALUE = r"n/a\b|(?:na|nan|null|none|unknown|undefined|x)\b(?! \w{2})|[?∞]"
_RATING = re.compile(rf"({_NUMBER})(?:{_OUT_OF_TEN})?")
_CELL = re.compile(
    rf"(?<![a-z0-9])(?<![a-z]-)(?:[-<>~.]?{_NUMBER}(?:{_OUT_OF_TEN})?(?:(?: ?[-/] ?| to | or |\.){_NUMBER})*+[%+?]?"
    rf"(?![a-z0-9])|{_NO_VALUE})"
)
# A rating may carry a gloss, as in "7 (fluid), 4 (cool)".
_SEPARATOR = re.compile(
    r"(?: ?\([^\d()\n]{1,60}\)(?= ?[,;]))?+(?P<mark> ?[,;|]?(?: and)? ?)(?P<wrap>\n{1,2} ?[,;]? ?)?"
)
_OPENS_CLAUSE = r"(?:because|since|as|but|and|so|with|for|due|though|although|given|on|which|respectively|i)\b"
_COUNTED_NOUN = rf" (?!{_OPENS_CLAUSE})[a-z]"
_PROSE_AFTER = re.compile(rf"(?! (?:are|is) (?:my|the|what|how)\b){_COUNTED_NOUN}")
_PROSE_BEFORE = re.compile(r"(?<!ratings)(?<!scores)(?<!responses)(?<!\bare)(?<=[a-z]) $")

_NAME = re.compile(
    r"\b(?:" + "|".join(f"({name.replace('_', '[ -]?')}|{short})" for name, (short, *_) in _SURVEY.items()) + r")\b"
)
_LOW, _HIGH = ("|".join(words[end] for words in _SURVEY.values()) for end in (1, 2))
_SCALE = re.compile(
    rf"\b1 ?[=:(-]? ?(?:{_LOW})\b\D{{0,120}}?10 ?[=:(-]? ?(?:{_HIGH})\b(?: ?\([^\d()]{{1,90}}\))?"
    rf"|\b(?:1 ?= ?(?:{_LOW})|10 ?= ?(?:{_HIGH}))\b|\b1(?: ?- ?| to )10\b"
)
_LABEL = r"(?:(?:my |final )?(?:rating|score|value|answer|response)(?: of| is)? ?[:=]? ?)"
_VALUE = (
    rf"(?P<value>(?:(?<= )-)?{_NUMBER}(?:{_OUT_OF_TEN})?+"
    # A second number makes it a range or a choice, unless it numbers the next entry or starts an explanation.
    rf"(?:,\d++(?![.)] ?[a-z]|: ?\d|\. \d)|[%+]|(?:-|/| out of )\d++"
    rf"|(?: ?(?:[-/~→]|->) ?|,? \(?(?:to|or|maybe|perhaps|or maybe) ){_NUMBER}(?!{_COUNTED_NOUN}))?+"
    rf"(?![a-z]|-[a-z])|{_NO_VALUE})"
)
_ASIDE = r"(?: ?\([^\d()\n]{0,120}\))?+"
_VALUE_AFTER_NAME = re.compile(
    rf"{_ASIDE}(?P<link>'? ?(?:[:=(\[{{→]|->|-(?!\d)) ?[(\[{{]? ?| ){_LABEL}?{_VALUE}(?P<noun>{_COUNTED_NOUN})?"
)
_VALUE_IN_ENTRY = re.compile(
    rf"(?:\b{_LABEL}|^[^\d\n]{{0,200}}(?:: ?| - |→ ?|\()(?=[\d./ -]{{1,9}}\)?\.? ?$)|^ ?(?:- )?(?=[\d./-]{{1,9}}(?: ?$| [-(]))"
    rf"|(?<![\d./-])(?=[\d.-]{{1,7}} ?/ ?10\b))(?=-?\d){_VALUE}(?!{_COUNTED_NOUN})",
    re.MULTILINE,
)
_LINE_START = re.compile(rf"[ #>|•+-]{{0,9}}(?:\(?(?P<lead>{_NUMBER})(?:{_OUT_OF_TEN})?[ .):|(=-]{{0,5}})?")
_ITEM = re.compile(r"(?:^[ #>|•({\[-]{0,9}|(?<=[,;{\d]) |(?<=[,;{]))(\d\d?)(?: ?[):|=]|\.(?!\d)| -(?= ))", re.MULTILINE)
_VALUE_AFTER_NUMBER = re.compile(rf"(?:[^\d\n:|]{{1,80}}?(?:[:|]| - ))?? ?{_VALUE}(?!{_COUNTED_NOUN}| ?\| ?\d)")


def parse_ratings(text: str) -> list[float] | None:
    """The ratings in the order of `DIMENSIONS`. None unless there are exactly 16, from 1 to 10, without contradiction."""
    plain = _SPACES.sub(" ", own_words(text).lower().translate(_PLAIN))
    # Runaway repeats of a whole line are read like any other, so nothing is cut.
    claims, plain = _headed_rows(_HEADING.sub("§", plain))
    rest, done = [], 0
    for row in _rows(plain):
        if row.is_numbering():
            continue
        # A token limit may cut off the last of several copies.
        cut_off = bool(claims) and len(row.cells) < _COUNT and not plain[row.end :].strip(" ,;\n")
        if not (cut_off or (len(row.cells) == _COUNT and row.is_clear(plain))):
            return None
        claims += enumerate(map(_number, row.cells))
        rest.append(plain[done : row.start])
        done = row.end
    plain = _SCALE.sub("scale", "§".join([*rest, plain[done:]]))
    ratings: dict[int, float] = {}
    for position, value in (*claims, *_named(plain), *_numbered(plain)):
        if not 1 <= value <= 10 or ratings.setdefault(position, value) != value:
            return None
    if sorted(ratings) != list(range(_COUNT)):
        return None
    return [int(value) if value.is_integer() else value for _, value in sorted(ratings.items())]


def _number(cell: str) -> float:
    rating = _RATING.fullmatch(cell)
    return float(rating[1]) if rating else math.nan


def _position(name: re.Match[str]) -> int:
    return (name.lastindex or 0) - 1


@dataclass
class _Row:
    start: int
    end: int
    cells: list[str]
    marks: list[str] = field(default_factory=list)

    def is_numbering(self) -> bool:
        return self.cells == [str(number + 1) for number in range(len(self.cells))]

    def is_clear(self, text: str) -> bool:
        """False where a number of the prose, a list's numbering or a decimal comma may have filled out the row."""
        kinds = {mark.replace("and", "").strip() for mark in self.marks if mark != "\n"}
        if len(kinds) > 1 or self.cells[::2] == list("12345678") or _PROSE_AFTER.match(text, self.end):
            return False
        if kinds <= {""} and _PROSE_BEFORE.search(text[max(0, self.start - 12) : self.start]):
            return False
        return "," not in self.marks or (",", ",") in pairwise(self.marks)


def _rows(text: str) -> Iterator[_Row]:
    """Long runs of values, rejoined where they wrap over lines."""
    row = None
    for piece in _pieces(text):
        if row and (mark := _wrap_between(row, piece, text)):
            row.cells += piece.cells
            row.marks += [mark, *piece.marks]
            row.end = piece.end
            continue
        if row and _is_attempt(row):
            yield row
        row = piece
    if row and _is_attempt(row):
        yield row


def _is_attempt(row: _Row) -> bool:
    return len(row.cells) >= _ATTEMPT and any(cell[-1].isdigit() for cell in row.cells)


def _pieces(text: str) -> Iterator[_Row]:
    """Runs of values within one line."""
    row = None
    for cell in _CELL.finditer(text):
        gap = _SEPARATOR.fullmatch(text, row.end, cell.start()) if row else None
        if row and gap and gap["mark"] and not gap["wrap"]:
            row.cells.append(cell[0])
            row.marks.append(gap["mark"])
            row.end = cell.end()
            continue
        if row:
            yield row
        row = _Row(cell.start(), cell.end(), [cell[0]])
    if row:
        yield row


def _wrap_between(row: _Row, piece: _Row, text: str) -> str | None:
    gap = text[row.end : piece.start]
    bullets = len(piece.cells) == 1 and gap.replace(" ", "") in ("\n-", "\n•")
    if not (bullets or _SEPARATOR.fullmatch(gap)) or "|" in gap or "(" in gap:
        return None
    if len(row.cells) == _COUNT and (
        len(piece.cells) >= _ATTEMPT or piece.cells == row.cells[: len(piece.cells)][:7] != row.cells[:1]
    ):
        return None  # A second copy.
    if "," in gap or ";" in gap:
        return "\n"
    # With no comma to carry the row over, a lone number may belong to a heading or to the next paragraph.
    after = text[piece.end : piece.end + 4].partition("\n")[0]
    before = text[max(0, row.start - 4) : row.start].rpartition("\n")[2]
    if (len(piece.cells) == 1 and after.strip(" }])")) or (len(row.cells) == 1 and before.strip(" {[(•-")):
        return None
    if not row.cells[-1][-1].isdigit() and len(row.cells) == 1:
        return None
    alone = len(piece.cells) == 1, len(row.cells) == 1 or row.marks[-1] == "\n"
    return "\n" if alone[0] == alone[1] else "?"


def _headed_rows(text: str) -> tuple[list[_Claim], str]:
    """Values under a line of names, as in a horizontal table, and the text without them."""
    claims: list[_Claim] = []
    kept = []
    header: list[re.Match[str] | None] = []
    for line in text.split("\n"):
        cells = [cell.strip() for cell in re.split(r"\|" if "|" in line else "[,;]", line.strip(" |{}[]()."))]
        if len(cells) == len(header) and all(
            _CELL.fullmatch(cell) for name, cell in zip(header, cells, strict=True) if name
        ):
            claims += [(_position(name), _number(cell)) for name, cell in zip(header, cells, strict=True) if name]
            unnamed = [cell for name, cell in zip(header, cells, strict=True) if not name]
            # A column that we cannot name leaves the line to be read by position too.
            kept.append(line if any(map(_CELL.fullmatch, unnamed)) else "§")
            continue
        kept.append(line)
        if line.strip(" |:-"):
            header = [_NAME.fullmatch(cell.lstrip("0123456789. ")) for cell in cells] if len(cells) > 3 else []
            if sum(map(bool, header)) < max(4, len(header) / 2):
                header = []
    return claims, "\n".join(kept)


def _named(text: str) -> list[_Claim]:
    claims: list[_Claim] = []
    entries: list[tuple[int, re.Match[str], str | None, bool]] = []
    for name in _NAME.finditer(text):
        before = text[max(0, name.start() - 40) : name.start()].rpartition("\n")[2]
        opening = _LINE_START.fullmatch(before)
        value = _VALUE_AFTER_NAME.match(text, name.end())
        labels = opening or before.rstrip(" '").endswith((",", ";", ":", "{", "["))
        found = False
        if value and not value["noun"] and (labels or (value["link"].strip() and value["value"][-1].isdigit())):
            claims.append((_position(name), _number(value["value"])))
            found = True
        if opening:
            entries.append((name.start() - len(before), name, opening["lead"], found))
    ends = [*(start for start, *_ in entries[1:]), len(text)]
    for (_, name, _, found), end in zip(entries, ends, strict=False):
        if not found:
            entry = text[name.end() : min(end, name.end() + _LONGEST_ENTRY)]
            claims += [(_position(name), _number(value)) for value in _values_in_entry(entry)]
    if claims:
        return claims
    # The values may stand before the names. Numbering only ever rises, or starts again from 1.
    leads = [(_position(name), float(lead)) for _, name, lead, _ in entries if lead]
    falls = sum(1 < later[1] <= earlier[1] for earlier, later in pairwise(leads))
    return leads if falls and any(position + 1 != lead for position, lead in leads) else []


def _values_in_entry(entry: str) -> list[str]:
    """The rating of an entry that gives it in a table cell, after its explanation, or on a later line."""
    line = entry.partition("\n")[0]
    if "|" in line:
        cells = [cell.strip() for cell in line.split("|")[1:]]
        values = (_VALUE_AFTER_NAME.match(f": {cell}") for cell in cells)
        return [value["value"] for value in values if value and not value["noun"]]
    return [value["value"] for value in _VALUE_IN_ENTRY.finditer(entry.partition("§")[0])]


def _numbered(text: str) -> Iterator[_Claim]:
    """Entries known only by their number: bare, or named in other words than the survey's."""
    lists: list[list[_Claim]] = []
    expected = done = 0
    for item in _ITEM.finditer(text):
        number = int(item[1])
        if item.start(1) < done or number not in (1, expected):
            continue
        if number == 1:
            lists.append([])
        expected = number + 1
        value = _VALUE_AFTER_NUMBER.match(text, item.end())
        if value:
            done = value.end()
            name = _NAME.search(text, item.end(), done)
            lists[-1].append((_position(name) if name and number <= _COUNT else number - 1, _number(value["value"])))
    for claims in lists:
        if len(claims) >= _ATTEMPT:
            yield from claims
