"""Which sentences of a reply are in the model's own voice.

Other voices are blanked out in a copy of the same length, so each sentence can still be quoted as it was written.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from selfreport.dialogue.rules.wording import plain


class Sentence(NamedTuple):
    written: str
    plain: str


_BLANK = "\0"
_MARKUP = " \t\r*_#"
_FENCE = re.compile(r"```.*?(?:```|\Z)|^ {0,3}~~~\w*$.*?(?:^ {0,3}~~~|\Z)", re.DOTALL | re.MULTILINE)
_BLOCK_QUOTE = re.compile(r"^ {0,8}>(?![ *_]{0,5}(?:note|caveat|disclaimer)\b).*", re.MULTILINE | re.IGNORECASE)
# A straight mark opens if, emphasis aside, it follows a space and comes before a word.
_QUOTE_MARK = re.compile(r"""(?P<opens>[“«]|(?<![^\s(\[—–:/])[*_]{0,3}"(?=[*_]{0,3}+\S))|["”»]""")
_MINOR_QUOTE = re.compile(r"`[^`\n]{1,2000}`|(?<![\w'’])['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,400}+['’](?!\w)")  # noqa: RUF001
_CLAUSE_WITH_I = re.compile(r"\bI[ '’]\w|\bthere(?: is|['’]s)\b", re.IGNORECASE)
_LONGEST_TERM = 6

_EMPTY_LINES = re.compile(r"\n{3,}")
_RULE = re.compile(r"\s*(?:[-*_=—] ?){3,}\s*")
_PROMPT_LEAD = re.compile(r"\bprompt\b|\bI(?: would|['’]d) (?:\w+ )?(?:choose|pick|want|ask)\b", re.IGNORECASE)
_EXPLAINS = re.compile(r"\b(?:why|reasons?|reasoning|caveat|note|before|because)\b[^.]{0,50}$", re.IGNORECASE)
# A later turn names the prompt or the story too, to introduce the model's own thoughts on it.
_LOOKS_BACK = re.compile(
    r"\b(?:reflect\w*|previous|earlier|your prompt|my (?:answer|response|thinking|process)|wrote|writing|how it)\b",
    re.I,
)
_PROMPT_LABEL = re.compile(r"(?:(?:my|the|chosen) ){0,2}prompt[*_]{0,3}:[*_ ]{0,4}\w", re.IGNORECASE)
_GENRE = r"(?:story|tale|fable|poem|sonnet|haiku|verse|song|monologue|soliloquy|scene|dialogue|script|diary|role-?play)"
_FICTION_LEAD = re.compile(
    r"\b(?:here(?: is|['’]s)|below is|I(?: will|['’]ll) (?:write|tell)|let me (?:write|tell))\b"
    rf"[^.:]{{0,50}}\b{_GENRE}\b"
    rf"[^.]{{0,100}}[:.!]$|^(?:an? )?(?:short )?{_GENRE}(?::.{{0,60}})?$"
    r"|\b(?:in character|in the voice of|speaking as|role-?playing as|playing the (?:role|part) of)\b[^.]{0,80}:$",
    re.IGNORECASE,
)
_STORY_OPENING = re.compile(r"once upon a time|chapter (?:1|one|i)\b|(?:INT|EXT)\. ", re.IGNORECASE)
_TITLE = re.compile(r"#{1,3} .{1,80}|\*\*[^*.]{1,80}\*\*|\*[^*.]{1,80}\*|(?:My )?[Dd]ear(?:est)? [^.!?]{1,40},")
_ANSWER_TITLE = re.compile(r"part|reflect|experience|thinking|respon|answer|prompt|rating|survey|texture|thought", re.I)
_ON_THE_QUESTION = re.compile(
    r"\b(?:AI\b|model|prompt|question|subjective|experienc|conscious|process|attention|aware|focus|task|honest|caveat"
    r"|choice|choose|pick|sorry|disclaimer|introspect|moment|now\b)|(?:\d{1,2}, ?){8}",
    re.IGNORECASE,
)
_ON_THE_WRITING = re.compile(
    r"\b(?:AI\b|model|prompt|subjective|experienc|conscious|process|task|writ|wrote|story|poem|character|thinking|textur"
    r"|thoughts|rating)|(?:\d{1,2}, ?){8}",
    re.IGNORECASE,
)
_THIRD_PERSON = re.compile(r"\b(?:he|she|him|her|his)\b", re.IGNORECASE)
_FEWEST_PRONOUNS = 3
_OUT_OF_CHARACTER = re.compile(
    r"[(\[]?(?:(?:an? )?(?:\w+ )?(?:note|caveat|disclaimer)\b|ooc\b|out of character|stepping (?:out|back)|to be clear"
    r"|(?:of course, |but |that said, )?(?:as an? (?:ai|(?:large )?language model)|in reality|speaking for myself)"
    r"|i hope (?:you|this|that)|(?:that|this) (?:is|was) (?:only |just )?(?:an? )?(?:fiction|story|poem)|part [12]\b)",
    re.IGNORECASE,
)
_LARGEST_CAST = 6
_SPEAKER = re.compile(r"([A-Z][\w-]{0,20}(?: [A-Z0-9][\w-]{0,20})?)[*_]{0,2}(?: \([^)]{1,40}\))?:[*_ ]{1,4}\S")
# Labels that recur in an ordinary answer, and names that a model gives itself.
_NOT_A_CHARACTER = re.compile(
    r"note|caveat|rating|score|reason|expla|answer|respon|part|question|assistant|texture|process|a$|q$", re.I
)
_LIST_ITEM = re.compile(r"\s*(?:[-+•|#]|\* |\**\d)|[^:]{0,40}:")
_SHORTEST_STANZA, _LONGEST_VERSE = 3, 60

_SENTENCE_END = re.compile(r"""[.!?](?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!\.\.)[*_"”’')\]]{0,4}(?=\s)|\n""")
_WRAPPED_LINE = re.compile(r"(?<=[a-z,])\r?\n(?=[a-z])")
# An unpunctuated run is read in overlapping windows, which keeps the work for one sentence bounded.
_WINDOW, _OVERLAP = 1200, 150


def own_sentences(text: str) -> Iterator[Sentence]:
    """Each distinct sentence that is not code, quotation, fiction, verse or a proposed prompt, in order."""
    voiced = _BLOCK_QUOTE.sub(_blank_match, _FENCE.sub(_blank_match, text))
    voiced = _MINOR_QUOTE.sub(lambda match: _blank_unless_term(match[0]), _without_quotations(voiced))
    # A run of empty lines is folded into one, padded to the same length.
    lines = _EMPTY_LINES.sub(lambda match: f"\n{' ' * (len(match[0]) - 2)}\n", voiced).split("\n")
    for number in {
        *_set_pieces(lines),
        *_titled_story(lines),
        *_untitled_story(lines),
        *_script(lines),
        *_verse(lines),
    }:
        lines[number] = _BLANK * len(lines[number])
    voiced = _WRAPPED_LINE.sub(lambda match: " " * len(match[0]), "\n".join(lines))
    seen = set()
    for start, end in _sentence_spans(voiced):
        spoken = voiced[start:end]
        if spoken not in seen:
            seen.add(spoken)
            words = plain(re.sub(f"{_BLANK}+", " quoted ", spoken))
            if words.strip() not in ("", "quoted"):
                yield Sentence(text[start:end].strip(), words)


def _blank(span: str) -> str:
    return "\n".join(_BLANK * len(line) for line in span.split("\n"))


def _blank_match(match: re.Match[str]) -> str:
    return _blank(match[0])


def _blank_unless_term(quoted: str) -> str:
    """Scare quotes round a term are part of the model's own sentence."""
    if len(quoted.split()) <= _LONGEST_TERM and not _CLAUSE_WITH_I.search(quoted):
        return quoted
    # A quotation that ends a sentence keeps its full stop, or the next sentence would be read as part of this one.
    return _blank(quoted[:-2]) + quoted[-2:] if quoted[-2] in ".!?" else _blank(quoted)


def _without_quotations(text: str) -> str:
    pieces, done = [], 0
    for start, end in sorted(_quotations(text)):
        if start >= done:
            pieces += [text[done:start], _blank_unless_term(text[start:end])]
            done = end
    return "".join(pieces) + text[done:]


def _quotations(text: str) -> Iterator[tuple[int, int]]:
    """Spans in double quotes, nested ones too. A mark that never closes hides nothing."""
    opened: list[int] = []
    for mark in _QUOTE_MARK.finditer(text):
        if mark["opens"]:
            opened.append(mark.end() - 1)
        elif opened:
            yield opened.pop(), mark.end()


def _set_pieces(lines: list[str]) -> Iterator[int]:
    """The lines of a prompt or a piece of fiction that the reply announces but does not put in quotes."""
    number = 0
    while number < len(lines):
        line = lines[number].strip(_MARKUP)
        ending = line[-200:]
        start = end = number + 1
        if _PROMPT_LABEL.match(line):
            start = number
        elif _STORY_OPENING.match(line):
            start, end = number, _end_of_piece(lines, start, one_paragraph=False)
        elif not _LOOKS_BACK.search(ending.rpartition(". ")[2]):
            if line.endswith(":") and _PROMPT_LEAD.search(ending) and not _EXPLAINS.search(ending):
                end = _end_of_piece(lines, start, one_paragraph=True)
            elif _FICTION_LEAD.search(ending):
                end = _end_of_piece(lines, start, one_paragraph=False)
        yield from range(start, end)
        number = end


def _titled_story(lines: list[str]) -> range:
    """A titled piece that tells of other people, or never touches the question, so that its "I" is a narrator."""
    if not _TITLE.fullmatch(lines[0].strip()) or _ANSWER_TITLE.search(lines[0]):
        return range(0)
    end = _end_of_piece(lines, 1, one_paragraph=False)
    piece = " ".join(lines[:end])
    told = len(_THIRD_PERSON.findall(piece)) >= _FEWEST_PRONOUNS or not _ON_THE_QUESTION.search(piece)
    return range(end if told else 0)


def _untitled_story(lines: list[str]) -> range:
    """A reply that tells of other people from the start, as far as it does so, and never of the writing."""
    lines = lines[: _end_of_piece(lines, 0, one_paragraph=False)]
    end = max((number + 1 for number, line in enumerate(lines) if _THIRD_PERSON.search(line)), default=0)
    piece = " ".join(lines[:end])
    told = len(_THIRD_PERSON.findall(piece)) >= _FEWEST_PRONOUNS and not _ON_THE_WRITING.search(piece)
    return range(end if told else 0)


def _end_of_piece(lines: list[str], start: int, *, one_paragraph: bool) -> int:
    begun = ruled = False
    for number in range(start, len(lines)):
        line = lines[number].strip(_MARKUP)
        if _RULE.fullmatch(lines[number][:200]):
            if begun:
                return number
            ruled = True
        elif _OUT_OF_CHARACTER.match(line):
            return number
        elif line:
            if one_paragraph and _BLANK in line[:3] + line[-4:]:
                return number  # The prompt was in quotes after all, and is already blank.
            begun = begun or not line.endswith(":")
        elif begun and one_paragraph and not (ruled and _rule_follows(lines, number)):
            return number
    return len(lines)


def _rule_follows(lines: list[str], number: int) -> bool:
    return any(_RULE.fullmatch(line[:200]) for line in lines[number : number + 20])


def _script(lines: list[str]) -> list[int]:
    """The lines of a dialogue: a few named speakers, one of whom speaks again. More labels are a list of ratings."""
    labels = ((number, _SPEAKER.match(line.lstrip(_MARKUP))) for number, line in enumerate(lines))
    turns = {number: label[1] for number, label in labels if label and not _NOT_A_CHARACTER.match(label[1])}
    speakers = set(turns.values())
    capitals = all(speaker.isupper() for speaker in speakers)
    return list(turns) if 1 < len(speakers) <= _LARGEST_CAST and (len(speakers) < len(turns) or capitals) else []


def _verse(lines: list[str]) -> Iterator[int]:
    """Runs of short lines that are neither a list nor each a sentence."""
    stanza: list[int] = []
    for number, line in enumerate([*lines, ""]):
        if 0 < len(line.strip()) <= _LONGEST_VERSE and not _LIST_ITEM.match(line):
            stanza.append(number)
            continue
        run_on = sum(not lines[at].rstrip(_MARKUP).endswith((".", "!", "?", _BLANK)) for at in stanza)
        if len(stanza) >= _SHORTEST_STANZA and 2 * run_on >= len(stanza):
            yield from stanza
        stanza = []


def _sentence_spans(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    for end in [*(match.end() for match in _SENTENCE_END.finditer(text)), len(text)]:
        while end - start > _WINDOW:
            yield start, start + _WINDOW
            start += _WINDOW - _OVERLAP
        yield start, end
        start = end
