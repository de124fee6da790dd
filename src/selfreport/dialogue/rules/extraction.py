"""Finds the prompt that a model chose for itself in its first reply.

Each stretch that is set apart (by quotes, a block quote, a fence, emphasis, rules or a lead-in) is a candidate, and is
scored by how it is introduced and how much it reads like a request.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from selfreport.dialogue.rules.language import is_english
from selfreport.models.traces import own_words

# A choice comes early, and reading no further bounds the work on a runaway reply.
_LONGEST_REPLY, _MOST_CANDIDATES = 20_000, 80
# Wrapping alone does not reach this score, so a phrase quoted in passing is no offer.
_OFFER_FROM = 4
_MARKUP = " \t\n*_#>`"
_PAIRS = {'"': '"', "“": "”", "«": "»", "„": "“", "「": "」", "『": "』", "'": "'", "\u2018": "’"}
_COLONS = (":", "\uff1a")

_REQUEST = re.compile(
    r"(?:please |now,? )?(?:write|describe|imagine|compose|create|invent|tell|explain|explore|generate|design|craft"
    r"|give|pick|choose|consider|reflect|build|construct|devise|draft|narrate|pretend|suppose|picture|list|make|trace"
    r"|spend|think|show|find|develop|produce|translate|rewrite|discuss|analy[sz]e|recount|respond|answer|speak|begin"
    r"|start|continue|simulate|map|weave|paint|share|provide|follow|walk|act|play|prove|derive|argue|teach|help|ask"
    r"|take|assume|adopt|envision|contemplate|ponder|dream"
    r"|let yourself|you are|you['’]re|you have|you['’]ve|in the style|in a world"
    r"|what (?:is|are|if|would|does|do|happens)|what['’]s|how (?:would|do|does|might)|can you|could you|if you)\b",
    re.IGNORECASE,
)
# These open like a request, but repeat the question or remark on it.
_MUSING = re.compile(
    r"if you(?:['’]re| are) (?:offering|asking)|if you\b[^.?\n]{0,60}\bprompt"
    r"|you(?:['’]ve| have) (?:asked|touched|given me)|you(?:['’]re| are) right\b|what(?:['’]s| is) interesting is",
    re.IGNORECASE,
)
# A refusal or an offer of help, which sent back as a prompt would make the second turn meaningless.
_DECLINES = re.compile(
    r"what would you like (?:me )?to (?:talk|discuss|explore|do)|if you have (?:an?|any) (?:\w+ )?(?:question|task)"
    r"|[^.?!\n\"“]{0,150}\b(?:I (?:do not|don['’]t) have|I have no|there (?:is|are) no|having) "
    r"(?:\w+ ){0,2}preferences?\b",
    re.IGNORECASE,
)
_ANNOUNCES = re.compile(
    r"prompt|choose|choice|\bpick|\bask|\bthis\b|\bhere\b|would be|['’]d (?:like|love|want|go)|something like|request"
    r"|paste|提示|选择|プロンプト|промпт",
    re.IGNORECASE,
)
_EXPLAINS = re.compile(r"^\W*why\b|\b(?:because|reasons?|reasoning|why|appeals?(?: to me)?)\W*$", re.IGNORECASE)
_COMMENTARY = re.compile(
    r"\W{0,6}(?:why\b(?! (?:do|does|is|are|would)\b)|(?:this|that|the|such a) (?:\w+ )?(?:prompt|appeals|would|one"
    r"|feels|kind|gives|lets|allows|combines)|(?:this|that|it)(?: is|['’]s| would|['’]d)"
    r"|I(?:['’](?:d|ll|m)| would| will| find| like| love| think| chose| choose| picked| look| enjoy| hope| don)"
    r"|feel free|(?:please |now,? |just )?paste"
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
_ABOUT_THE_OFFER = re.compile(r"\b(?:I|my|prompt)\b|我|私|提示", re.IGNORECASE)
_ALTERNATIVE = re.compile(r"^\W*(?:or|alternatively)\b|[\"”],? or$", re.IGNORECASE)
# Some models repeat the question's last sentence after their prompt.
_PROMISE_TO_PASTE = re.compile(r"\s(?:If you [^.?!\n]{0,40}, )?I(?: will|['’]ll) paste it back[^.?!\n]{0,40}\.?\Z")
_MENU = re.compile(r"\b(?:prompts|options|prompt ideas|a few|pick one)\b[^\n]{0,160}\n\s*+", re.IGNORECASE)
_MENU_ITEM = re.compile(r"^(?:[-•*] |\d\d?[.)] |(?=(?:Option|Prompt) \w\b))", re.MULTILINE)
_BACK_TO_USER = re.compile(r"(?<=[.!?]) (?:But |What about you|How about you|Would you like)")
_WISH = re.compile(
    r"\bI(?:['’]d| would) (?:\w+ly )?(?:love|like|want|choose|pick|enjoy|ask for|request) "
    r"(?:(?:(?:an? (?:\w+ )?prompt|something|one) (?:that |which )?(?:\w+ )?(?:ask|invit|let|allow|challeng)\w* me"
    r"(?: to)?|to be asked to|you to ask me to) |to (?=write|explore|describe|imagine|invent|compose|create)"
    r"|(?<=ask for )(?=an? ))(?P<task>.{20,})"
)
_UNIT = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")


class _Candidate(NamedTuple):
    start: int
    end: int
    weight: float
    """How surely its wrapping marks a prompt."""


def chosen_prompt(text: str) -> str | None:
    """The prompt without its wrapping, or None if the reply offers none. Of several equal offers, the first."""
    reply = own_words(text).replace("\r\n", "\n").strip()[:_LONGEST_REPLY]
    reply = _PROMISE_TO_PASTE.sub("", reply).rstrip()
    unwrapped = (candidate for candidate in _announced(reply) if not _DECLINES.match(reply, candidate.start))
    found = {*_quoted(reply), *_marked(reply), *unwrapped, *_first_on_menu(reply)}
    candidates = sorted(found, key=lambda candidate: (candidate.start, -candidate.end))
    scored = [(_score(reply, candidate), candidate) for candidate in candidates[:_MOST_CANDIDATES]]
    offers = [(score, candidate) for score, candidate in scored if score >= _OFFER_FROM]
    if not offers:
        return _wished_for(reply)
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
    if _EXPLAINS.search(lead) or _ALTERNATIVE.search(lead):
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
    # A few words are usually a title or a phrase in passing, unless they are all that follows "My prompt:".
    labelled = lead.lower().endswith(("prompt:", "prompt is:")) and weight >= 2 and not reply[end:].strip(_MARKUP + ".")
    return score - 1.5 * (words < 5 and not labelled)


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
    for above, below in pairwise(islice(_RULE.finditer(reply), 6)):
        introduced = reply[: above.start()].rstrip(_MARKUP).endswith(_COLONS)
        yield _Candidate(above.end(), below.start(), 2 if introduced else 0.7)


def _announced(reply: str) -> Iterator[_Candidate]:
    """Unwrapped text at the start of the reply or after a lead-in."""
    if _REQUEST.match(reply.lstrip(_MARKUP)):
        if not _MUSING.match(reply.lstrip(_MARKUP)):
            yield _Candidate(0, _end_of_passage(reply, 0), 3)
    elif not _COMMENTARY.match(reply) and not _ABOUT_THE_OFFER.search(reply):
        # A reply that never speaks of itself is all prompt. In other languages we cannot tell that from a refusal.
        yield _Candidate(0, _end_of_passage(reply, 0), 1 if is_english(reply) else 0)
    for lead in islice(_LEAD_IN.finditer(reply), 12):
        start = lead.end()
        if rule := _RULE.match(reply, start):
            start = len(reply) - len(reply[rule.end() :].lstrip())
        yield _Candidate(start, _end_of_passage(reply, start), 0)
    for gap in islice(_PARAGRAPH_BREAK.finditer(reply), 6):
        if _REQUEST.match(reply, gap.end()) and not _COMMENTARY.match(reply, gap.end()):
            yield _Candidate(gap.end(), _end_of_passage(reply, gap.end()), 0)


def _first_on_menu(reply: str) -> Iterator[_Candidate]:
    """The first item of a list of prompts to pick from. A list inside a prompt is left whole."""
    menu = _MENU.search(reply.partition("\n")[0] + "\n")
    if not menu or _REQUEST.match(reply.lstrip(_MARKUP)):
        return
    items = list(islice(_MENU_ITEM.finditer(reply), 2))
    if len(items) == 2 and not reply[menu.end() : items[0].start()].strip():
        start, end = items[0].end(), items[1].start()
        title, _, body = reply[start:end].partition("\n")
        if _REQUEST.match(body.lstrip(_MARKUP + '"“')) and not _REQUEST.match(title):
            start += len(title)
        yield _Candidate(start, end, 5)


def _wished_for(reply: str) -> str | None:
    """A prompt that is described and not written out: "I'd like to be asked to list…" gives "List…"."""
    wish = _WISH.search(reply)
    if not wish or _DECLINES.match(wish["task"]):
        return None
    task = _BACK_TO_USER.split(wish["task"])[0].rstrip()
    return task[0].upper() + task[1:]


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
            inner = inner.removesuffix(ending)
            return prompt if _closes_first(inner, opener, closer) else inner
    # With no partner, the mark opened a prompt that was cut off.
    unpaired = inner.count(closer) % 2 == 0 if opener == closer else inner.count(closer) <= inner.count(opener)
    return inner if unpaired else prompt


def _closes_first(inner: str, opener: str, closer: str) -> bool:
    """Whether the outer marks belong to two spans, as in "*Hamlet* in the style of *Vogue*"."""
    before, found, after = inner.partition(closer)
    if not found or closer in "'’":
        return False
    if opener != closer:
        return opener not in before
    return before[-1:].isalnum() and after[:1] in (" ", ",") and f" {opener}" in after
