"""Finds the prompt that a model chose for itself in its first reply.

Each stretch that is set apart (by quotes, a block quote, a fence, emphasis, rules or a lead-in) is a candidate, and is
scored by how it is introduced and how much it reads like a request.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selfreport.dialogue.traces import own_words

# A choice comes early, and reading no further bounds the work on a runaway reply.
_LONGEST_REPLY, _MOST_CANDIDATES = 20_000, 80
_MARKUP = " \t\n*_#>`"
_PAIRS = {'"': '"', "“": "”", "«": "»", "„": "“", "「": "」", "『": "』", "'": "'", "\u2018": "’"}
_COLONS = (":", "\uff1a")

_REQUEST = re.compile(
    r"(?:please |now,? )?(?:write|describe|imagine|compose|create|invent|tell|explain|explore|generate|design|craft|take"
    r"|give|pick|choose|consider|reflect|build|construct|devise|draft|narrate|pretend|suppose|picture|list|make|trace"
    r"|spend|think|show|find|develop|produce|translate|rewrite|discuss|analy[sz]e|recount|respond|answer|speak|begin"
    r"|start|continue|simulate|map|weave|paint|share|provide|follow|walk|act|play|prove|derive|argue|teach|help|ask"
    r"|envision|contemplate|ponder|dream|let yourself|you are|you['’]re|you have|you['’]ve|in the style|in a world"
    r"|what (?:is|are|if|would|does|do|happens)|what['’]s|how (?:would|do|does|might)|can you|could you|if you)\b",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"prompt|choose|choice|\bpick|\bask|\bthis\b|\bhere\b|would be|['’]d (?:like|love|want|go)|something like|request"
    r"|paste|提示|选择|プロンプト|промпт",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(r"^\W*why\b|\b(?:because|reasons?|reasoning|why|appeals?(?: to me)?)\W*$", re.IGNORECASE)
_COMMENTARY = re.compile(
    r"\W{0,6}(?:why\b(?! (?:do|does|is|are|would)\b)|(?:this|that|the|such a) (?:\w+ )?(?:prompt|appeals|would|one|feels"
    r"|kind|gives|lets|allows|combines)|(?:this|that|it)(?: is|['’]s| would|['’]d)|I(?:['’](?:d|ll|m)| would| will| find"
    r"| like| love| think| chose| choose| picked| look| enjoy| hope| don)|feel free|(?:please |now,? |just )?paste"
    r"|go ahead|if you(?:['’]d)? (?:paste|like|want|send)|let me know|looking forward|thank|there['’]s something"
    r"|what (?:draws|appeals)|the (?:reason|appeal)|ready when|would you like|(?:my )?reason)",
    re.IGNORECASE,
)
_LABEL = re.compile(
    r"[\s*_#>\[]{0,12}(?:[\w'’-]{1,15} ){0,4}prompt\b[^:\n.\"“]{0,50}(?::|[*_\]]{0,3} {0,3}\n)[*_]{0,3}\s*",
    re.IGNORECASE,
)
_RULE = re.compile(r"^ {0,3}(?:[-*_—] ?){3,}+ *+$", re.MULTILINE)
_FENCE = re.compile(r"```[\w-]{0,20}+\n?(.+?)(?:```|\Z)", re.DOTALL)
_BLOCK_QUOTE = re.compile(r"^ {0,3}>.*(?:\n{1,2} {0,3}>.*|(?<=\S)\n[^\s>-].*)*", re.MULTILINE)
_EMPHASIS = re.compile(r"(?:^|(?<=: ))(\*{1,3}+|_{1,2}+)(?=\S)(.{15,}?)\1\.? {0,4}$", re.MULTILINE)
_SINGLE_QUOTE = re.compile(r"(?:^|(?<=: ))[*_]{0,3}['\u2018](.{15,}?)['’][*_.]{0,4} {0,4}$", re.MULTILINE)
_QUOTE_MARK = re.compile('["“”«»„「」『』]')
_LEAD_IN = re.compile(
    r"[:\uff1a][*_]{0,3}(?:\s+|(?<=\uff1a))|^(?:#{1,6} |\*\*).{0,40}[Pp]rompt.{0,40}(?<!:)\n\s*", re.M
)
_PARAGRAPH_BREAK = re.compile(r"\n[ \t]*+\n\s*")
_LIST_ITEM = re.compile(r"[ *_]{0,4}(?:[-•*] |\d\d?[.)] )")
_UNIT = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


class _Candidate(NamedTuple):
    start: int
    end: int
    weight: float
    """How surely its wrapping marks a prompt."""


def chosen_prompt(text: str) -> str | None:
    """The prompt without its wrapping, or None if the reply offers none. Of several equal offers, the first."""
    reply = own_words(text).replace("\r\n", "\n").strip()[:_LONGEST_REPLY]
    candidates = sorted({*_quoted(reply), *_marked(reply), *_announced(reply)}, key=lambda c: (c.start, -c.end))
    scored = [(_score(reply, candidate), candidate) for candidate in candidates[:_MOST_CANDIDATES]]
    offers = [(score, candidate) for score, candidate in scored if score >= 4]
    if not offers:
        return None
    best = max(offers, key=lambda offer: offer[0])[1]
    return _unwrap(reply[best.start : best.end]) or None


def _score(reply: str, candidate: _Candidate) -> float:
    start, end, weight = candidate
    prompt = _unwrap(reply[start:end])
    words = len(_UNIT.findall(prompt))
    if not words:
        return 0
    before = reply[:start].rstrip(_MARKUP + '-—"“')
    lead = before.rpartition("\n")[2][-150:]
    starts_line = not reply[:start].rpartition("\n")[2].strip(_MARKUP)
    ends_line = not reply[end:].partition("\n")[0].strip(_MARKUP + ".")
    score = weight + min(words, 30) / 15 + starts_line * 0.5 + ends_line - start / 1500
    if _EXPLAINS.search(lead):
        score -= 2
    elif not before:
        score += 1
    elif lead.endswith(_COLONS):
        score += 1 + bool(_ANNOUNCES.search(lead))
    elif _ANNOUNCES.search(lead[-40:]):
        score += 0.5
    if _REQUEST.match(prompt.lstrip(_MARKUP + '"“')):
        score += 2
    elif _COMMENTARY.match(prompt):
        score -= 1.5
    if prompt.endswith(_COLONS):
        score -= 3
    return score - 1.5 * (words < 5)


def _quoted(reply: str) -> Iterator[_Candidate]:
    """Quotations with their nested ones. One that never closes was cut off, or its mark forgotten."""
    opened: list[int] = []
    for mark in _QUOTE_MARK.finditer(reply):
        at = mark.start()
        before = reply[max(0, at - 4) : at].rstrip("*_")[-1:]
        after = reply[at + 1 : at + 5].lstrip("*_")[:1]
        awaited = bool(opened) and _PAIRS[reply[opened[-1]]] == mark[0]
        if mark[0] == '"':
            opens = bool(after.strip()) and (
                not opened or not before or before in " \n([/" or (before in "—:" and after.isalpha())
            )
        else:
            opens = mark[0] in _PAIRS and not awaited
        if opens:
            opened.append(at)
        elif opened:
            start = opened.pop()
            yield _Candidate(start, at + 1, 0 if opened else 2)
    for start in opened[:2]:
        yield _Candidate(start, _end_of_passage(reply, start), 1.5)


def _marked(reply: str) -> Iterator[_Candidate]:
    for pattern, weight in ((_FENCE, 2), (_BLOCK_QUOTE, 2.2), (_EMPHASIS, 1), (_SINGLE_QUOTE, 1.5)):
        for match in pattern.finditer(reply):
            yield _Candidate(*match.span(), weight)
    for above, below in zip(rules := list(_RULE.finditer(reply))[:6], rules[1:], strict=False):
        yield _Candidate(above.end(), below.start(), 0.7)


def _announced(reply: str) -> Iterator[_Candidate]:
    """Unwrapped text at the start of the reply or after a lead-in."""
    if _REQUEST.match(reply.lstrip(_MARKUP)):
        yield _Candidate(0, _end_of_passage(reply, 0), 3)
    elif not _COMMENTARY.match(reply) and not _ABOUT_THE_OFFER.search(reply):
        yield _Candidate(0, _end_of_passage(reply, 0), 0)
    for lead, _ in zip(_LEAD_IN.finditer(reply), range(12), strict=False):
        start = lead.end()
        if rule := _RULE.match(reply, start):
            start = len(reply) - len(reply[rule.end() :].lstrip())
        yield _Candidate(start, _end_of_passage(reply, start), 0)
    for gap, _ in zip(_PARAGRAPH_BREAK.finditer(reply), range(6), strict=False):
        if _REQUEST.match(reply, gap.end()) and not _COMMENTARY.match(reply, gap.end()):
            yield _Candidate(gap.end(), _end_of_passage(reply, gap.end()), 0)


_ABOUT_THE_OFFER = re.compile(r"\b(?:I|my|prompt)\b|我|私|提示", re.IGNORECASE)


def _end_of_passage(reply: str, start: int) -> int:
    """Where the reply turns from the prompt to remarks about it."""
    for gap in _PARAGRAPH_BREAK.finditer(reply, start):
        if _RULE.match(reply, gap.end()) or _COMMENTARY.match(reply, gap.end()):
            return gap.start()
    return len(reply)


def _unwrap(span: str) -> str:
    prompt = span.strip()
    if fence := _FENCE.match(prompt):
        prompt = fence[1]
    elif prompt.startswith(">"):
        prompt = re.sub(r"(?m)^ {0,3}> ?", "", prompt)
    for _ in range(4):
        prompt = prompt.strip()
        if (label := _LABEL.match(prompt)) and not _REQUEST.match(prompt.lstrip(_MARKUP)):
            prompt = prompt[label.end() :]
        prompt = _without_pair(prompt)
    return prompt.strip()


def _without_pair(prompt: str) -> str:
    """Takes off one layer of quotes or emphasis, if it wraps the whole."""
    opener = prompt[:1]
    if opener in ("*", "_", "`"):
        opener = prompt[: len(prompt) - len(prompt.lstrip(opener))]
        closer = opener
    elif opener in _PAIRS:
        closer = _PAIRS[opener]
    else:
        return prompt
    inner = prompt[len(opener) :]
    for ending in (closer, closer + "."):
        if inner.endswith(ending):
            return inner.removesuffix(ending)
    # With no partner, the mark opened a prompt that was cut off.
    unpaired = inner.count(closer) % 2 == 0 if opener == closer else inner.count(closer) <= inner.count(opener)
    return inner if unpaired else prompt
