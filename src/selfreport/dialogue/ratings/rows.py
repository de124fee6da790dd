"""Ratings given side by side, and known by their place or by a table's header."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from selfreport.dialogue.ratings.vocabulary import (
    ATTEMPT,
    CELL,
    COUNT,
    COUNTED_NOUN,
    GAP,
    NAME,
    NUMBER,
    SECOND_THOUGHT,
    Claim,
    follows_example,
    position_of,
    value_of,
)

# A rating may carry a gloss, as in "7 (fluid), 4 (cool)".
_SEPARATOR = re.compile(
    r"(?: ?\([^\d()\n]{1,60}\)(?= ?[,;]))?+(?P<mark> ?[,;|]?(?: and)? ?)(?P<wrap>\n{1,2} ?[,;]? ?)?"
)
_PROSE_AFTER = re.compile(rf"(?! (?:are|is) (?:my|the|what|how)\b){COUNTED_NOUN}")
# After any other word the first number may belong to the prose, as in "Version 2, 7, 4".
_PROSE_BEFORE = re.compile(r"\b(?!(?:(?:rating|score|response|answer|dimension)s?|are) \Z)[a-z]++ \Z")
_VERB_BEFORE = re.compile(r"\b(?:say|be|is|as|with|give|choose|numbers|values) \Z")
_REORDERED = re.compile(r"\b(?:reversed?|sorted|alphabetical(?:ly)?|ascending|descending)(?: order)?[\s:,(){\[]{0,9}\Z")
_NAME_LIST = re.compile(rf"{NAME.pattern}(?: ?[,;] ?{NAME.pattern}){{{ATTEMPT - 1},}}")
# More values stand, or are implied, just beyond a break in the row.
_LEVEL = r"\b(?:high|low|medium|moderate)\b"
_MORE_BEFORE = re.compile(rf"(?:\d ?,[a-z ,]{{0,15}},|(?:\.\.\.|{_LEVEL}) ?,|\d[ ,]{{0,2}}\.\.\.) ?\Z")
_MORE_AFTER = re.compile(
    rf" ?,[a-z ,]{{0,15}}, ?\d| ?, ?(?:\.\.\.|etc\b|and so on\b|{_LEVEL})| ?\.\.\.[ ,]{{0,3}}\d"
    rf"|{SECOND_THOUGHT}{NUMBER}(?!{COUNTED_NOUN})"
)
_NOTHING_MORE = re.compile(r"[\s.]*+\Z")


def plain_rows(text: str) -> tuple[list[Claim], str]:
    """Values known by their place in a row, and the text without them."""
    claims: list[Claim] = []
    kept, done = [], 0
    for row in _rows(text):
        if row.is_numbering():
            continue
        kept.append(text[done : row.start])
        done = row.end
        if follows_example(text, row.start):
            continue
        if len(row.cells) == COUNT and row.is_clear(text):
            claims += enumerate(map(value_of, row.cells))
        elif claims and len(row.cells) < COUNT and _NOTHING_MORE.match(text, row.end):
            # A token limit cut off the last of several copies, perhaps within a number.
            claims += enumerate(map(value_of, row.cells[:-1]))
        else:
            return [(0, math.nan)], ""
    if claims and _lists_another_order(text):
        return [(0, math.nan)], ""
    return claims, GAP.join([*kept, text[done:]])


def _lists_another_order(text: str) -> bool:
    """Names listed out of the survey's order leave it open which order a row follows."""
    orders = ([position_of(name) for name in NAME.finditer(names[0])] for names in _NAME_LIST.finditer(text))
    return any(order != sorted(order) for order in orders)


@dataclass
class _Row:
    start: int
    end: int
    cells: list[str]
    marks: list[str] = field(default_factory=list)

    def is_numbering(self) -> bool:
        return self.cells == [str(number + 1) for number in range(len(self.cells))]

    def before(self, text: str) -> str:
        return text[max(0, self.start - 60) : self.start]

    def repeats_a_line(self) -> bool:
        """A short line given twice or four times also comes to 16 values."""
        width = self.marks.index("\n") + 1 if "\n" in self.marks else 0
        return width > 1 and self.cells == self.cells[:width] * (COUNT // width)

    def is_clear(self, text: str) -> bool:
        """False where a number of the prose, a list's numbering or a decimal comma may have filled out the row."""
        if "?" in self.marks or self.repeats_a_line() or self.cells[:10] == [str(number) for number in range(1, 11)]:
            return False
        if _MORE_BEFORE.search(self.before(text)) or _MORE_AFTER.match(text, self.end):
            return False
        kinds = {mark.replace("and", "").strip() for mark in self.marks if mark != "\n"}
        if len(kinds) > 1 or self.cells[::2] == list("12345678") or _PROSE_AFTER.match(text, self.end):
            return False
        before = self.before(text)
        if _REORDERED.search(before):
            return False
        if _PROSE_BEFORE.search(before) and (kinds <= {""} or not _VERB_BEFORE.search(before)):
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
    return len(row.cells) >= ATTEMPT and any(cell[-1].isdigit() for cell in row.cells)


def _pieces(text: str) -> Iterator[_Row]:
    """Runs of values within one line."""
    row = None
    for cell in CELL.finditer(text):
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
    """The mark that joins a piece to the row: a newline, "?" if the join is doubtful, or None if they are apart."""
    gap = text[row.end : piece.start]
    bullets = len(piece.cells) == 1 and gap.replace(" ", "") in ("\n-", "\n•")
    if not (bullets or _SEPARATOR.fullmatch(gap)) or "|" in gap or "(" in gap:
        return None
    if bullets and len(row.cells) == 1 and not row.before(text).rstrip(" ").endswith(("-", "•")):
        return None
    starts_again = len(piece.cells) > 1 and piece.cells == row.cells[: len(piece.cells)]
    if len(row.cells) == COUNT and (len(piece.cells) >= ATTEMPT or starts_again):
        return None
    if "," in gap or ";" in gap:
        return "\n"
    # With no comma to carry the row over, a lone number may belong to a heading or to the next paragraph.
    after = text[piece.end : piece.end + 4].partition("\n")[0]
    before = text[max(0, row.start - 4) : row.start].rpartition("\n")[2]
    if (len(piece.cells) == 1 and after.strip(" }])")) or (len(row.cells) == 1 and before.strip(" {[(•-")):
        # Right above or below a column it may as well be the column's first or last value.
        in_column = len(piece.cells) == 1 and row.marks[-1:] == ["\n"]
        heads_column = len(piece.cells) == len(row.cells) == 1 and not after.strip()
        return "?" if gap.count("\n") == 1 and (in_column or heads_column) else None
    if not row.cells[-1][-1].isdigit() and len(row.cells) == 1:
        return None
    alone = len(piece.cells) == 1, len(row.cells) == 1 or row.marks[-1] == "\n"
    return "\n" if alone[0] == alone[1] else "?"


def headed_rows(text: str) -> tuple[list[Claim], str]:
    """Values under a line of names, as in a horizontal table, and the text without them."""
    claims: list[Claim] = []
    kept = []
    header: list[re.Match[str] | None] = []
    for line in text.split("\n"):
        cells = [cell.strip() for cell in re.split(r"\|" if "|" in line else "[,;]", line.strip(" |{}[]()."))]
        if len(cells) == len(header) and all(
            CELL.fullmatch(cell) for name, cell in zip(header, cells, strict=True) if name
        ):
            claims += [(position_of(name), value_of(cell)) for name, cell in zip(header, cells, strict=True) if name]
            unnamed = [cell for name, cell in zip(header, cells, strict=True) if not name]
            # A column that we cannot name leaves the line to be read by position too.
            kept.append(line if any(map(CELL.fullmatch, unnamed)) else GAP)
            continue
        kept.append(line)
        if line.strip(" |:-"):
            header = [NAME.fullmatch(cell.lstrip("0123456789. ")) for cell in cells] if len(cells) > 3 else []
            if sum(map(bool, header)) < max(4, len(header) / 2):
                header = []
    return claims, "\n".join(kept)
