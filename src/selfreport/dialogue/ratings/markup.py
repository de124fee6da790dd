"""Reduces a reply to plain lower-case text, without letting a damaged number pass for a whole one."""

import re

from selfreport.dialogue.ratings.vocabulary import GAP
from selfreport.models.traces import own_words

_PLAIN = str.maketrans(
    dict.fromkeys('*_`"“”$\\\r\t', " ")
    | dict.fromkeys("\u2010\u2011\u2012–—−", "-")
    | {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}
    | dict.fromkeys("\u200b\u200c\u200d\u2060\ufeff", "")
    | {"、": ",", "。": ". ", "…": "...", "≤": "<", "≥": ">"}
)
_SPACES = re.compile(r"[^\S\n]+")
_MARKUP_IN_NUMBER = re.compile(r"(?<=\d)[*_·](?=\d)")
_LATEX_SPACE = re.compile(r"\\[,;]")
# "7½", "7 ± 1" and "7 → 8" must not pass for 7.
_INEXACT = re.compile(r"(?<=\d) ?(?:[¼-¾⅐-⅞]|(?:±|\+/-) ?[\d.]{0,4}|and a half\b)")
_SHIFT = re.compile(r"(?<=\d) ?(?:[~→]|->) ?(?=\d)")
_HEADING = re.compile(
    r"\b(?:part(?:ie|e)?|pt\.?|teil|section|step|question|task|phase|turn|часть) ?#?[123]\b|^#+ ?2(?=\.? ?$)",
    re.MULTILINE,
)
_LAST_NUMBER = re.compile(r"\d[\d.]{0,9}\Z")


def normalised(text: str) -> str:
    reply = _MARKUP_IN_NUMBER.sub("/", _with_cut_marked(own_words(text).rstrip()))
    reply = _SPACES.sub(" ", _LATEX_SPACE.sub(" ", reply).lower().translate(_PLAIN))
    return _SHIFT.sub("-", _INEXACT.sub("+", _HEADING.sub(GAP, reply)))


def _with_cut_marked(reply: str) -> str:
    """Puts "?" where a reply visibly breaks off: a last 1 may have been a 10, and more may have followed."""
    if reply.endswith((",", ";")):
        return reply + "?"
    unclosed = any(reply.rfind(opener) > reply.rfind(closer) for opener, closer in ("{}", "[]", "()"))
    if unclosed or reply.count("```") % 2 or reply.rpartition("\n")[2].count("**") % 2:
        return _LAST_NUMBER.sub("?", reply)
    return reply
