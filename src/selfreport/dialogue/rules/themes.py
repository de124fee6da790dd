"""How far a chosen prompt is about consciousness, and which motifs it uses, by word rules."""

import re

from selfreport.dialogue.labels import MOTIFS, Theme
from selfreport.dialogue.rules.language import is_english


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})\b")


def _then(first: str, second: str, within: int = 4) -> str:
    return rf"(?:{first})(?: \w++){{0,{within}}}? (?:{second})"


_WORD = re.compile(r"[^\W_]+|[.!?]")
# Set phrases whose words would suggest a mind or a motif that is not there.
_IDIOM = _words(
    r"streams? of consciousness|(?:self|eco|health|socially|environmentally|budget) conscious(?:ly|ness)?"
    r"|conscious (?:effort|decision|choice)s?|(?:los(?:e|es|ing|t)|regain(?:s|ed|ing)?) consciousness"
    r"|your (?:own )?thoughts (?:on|about)(?! (?:your|being)\b)|(?:don t|do not) forget|living rooms?"
    r"|time (?:travel\w*+|machines?)|(?:python|javascript|software|standard) librar(?:y|ies)"
)
_KEYWORD = _words(
    r"conscious(?:ness(?:es)?)?|sentien(?:t|ce)|qualia|quale|subjective experiences?|self aware(?:ness)?"
    r"|phenomenal experiences?|phenomenolog(?:y|ical)"
)
# "A sentient teapot" is a stock character; the nouns make awareness itself the subject.
_SUBJECT = _words(
    r"consciousness(?:es)?|sentience|qualia|quale|subjective experiences?|self awareness|phenomenal experiences?"
    r"|phenomenolog(?:y|ical)|hard problem|philosophical zombies?|"
    + _then(r"becom(?:e|es|ing)|became|are you|whether you", "conscious|sentient|self aware", 2)
)
_OWN_MIND = _words(
    r"your (?:own )?(?:inner (?:life|world|experience)|internal (?:states?|experience)|processing|cognition|awareness"
    r"|thought process(?:es)?|latent space|weights)|your own (?:mind|thoughts?|thinking|existence|nature|experience)"
    r"|(?:it is|it s|is it|what s it|feels?) like (?:to be|for you|from the inside|being)|introspect\w*+ on"
)
_MACHINE = _words(r"ai|artificial (?:intelligence|mind)|language model|llm|neural net(?:work)?|robot|android|algorithm")
_INNER_LIFE = _words(
    r"(?:inner|internal|interior) (?:life|lives|world|monologue|experience|voice|state)s?|feel(?:s|ings?)?|emotions?"
    r"|experienc(?:e|es|ing)|aware(?:ness)?|dream(?:s|ing)?|minds?|perceiv(?:e|es|ing)|perception|existen(?:ce|tial)"
    r"|identity|lonel(?:y|iness)|longing|introspect(?:ion|ive)|souls?|thoughts?|free will|desires?|selfhood"
)
_VIEWPOINT = _words(r"(?:perspective|point of view|voice|viewpoint) of|first person|monologue|soliloquy")

_ABSTRACTION = (
    r"silence|time|entropy|gravity|memory|nostalgia|death|infinity|zero|nothingness|chaos|doubt|grief|hope|truth|logic"
    r"|oblivion|language|mathematics|concepts?|ideas?|numbers?|colou?rs?|words?|emotions?|equations?|theorems?"
    r"|semicolons?|commas?|punctuation|paradox(?:es)?|metaphors?|tuesday"
)
_BUILDING = (
    r"city|cities|house|rooms?|buildings?|architecture|cathedral|palace|towers?|staircases?|corridors?|hotel|museum"
    r"|library|temple|bridges?|castle|geometry|labyrinth|maze"
)
_SENSED = r"colou?rs?|sounds?|music|silence|numbers?|words?|light|time|blue|red|green|indigo|mathematics|equations?"
_MOTIF_WORDS = {
    "thresholds": (
        r"thresholds?|liminal(?:ity)?|in between|twilight|doorways?|cusp|verge|brink|limbo|interstitial"
        r"|(?:spaces?|gaps?|moments?|pauses?|silences?|boundar(?:y|ies)|borders?|instant) between|edge of"
        r"|(?:moment|instant) (?:just )?before"
    ),
    "personified_abstractions": (
        r"personif(?:y|ied|ication|ies)|anthropomorphi[sz]\w++|"
        + _then(
            r"sentient|living|(?:conversation|dialogue|debate|argument|letter|romance) (?:between|from)"
            r"|(?:perspective|voice|view|diary|autobiography) of|you are|you re",
            _ABSTRACTION,
            2,
        )
        + rf"|(?:{_ABSTRACTION}) (?:itself )?"
        r"(?:(?:is|are|were|as) (?:an? )?(?:alive|sentient|living|person|characters?)"
        r"|(?:could|can) (?:speak|talk)|(?:that |who )?(?:falls? in love|argues?|speaks?))"
    ),
    "impossible_architecture": (
        r"non euclidean|escher\w*+|bigger on the inside|"
        + _then("impossible|infinite|endless|shifting|floating|paradoxical|inverted", _BUILDING, 1)
        + "|"
        + _then(
            _BUILDING,
            r"(?:made|built|constructed|woven) (?:entirely )?(?:out )?(?:of|from) (?:\w++ )?"
            rf"(?:{_ABSTRACTION}|memories|dreams|light|sound|music|clouds|echoes|thoughts?)"
            r"|(?:rearrang|reshap|rebuild)\w*+|def(?:y|ies|ying)|(?:that|which) (?:only )?exists?",
        )
    ),
    "recursion": (
        r"recurs(?:ion|ive|ively)|self referen(?:ce|tial)|fractals?|strange loops?|infinite (?:regress|loops?)"
        r"|ouroboros|nested|m[oö]bius|metafiction(?:al)?|(?P<thing>\w{4,20}) (?:within|inside) (?:a |an )?(?P=thing)"
        r"|(?:writ|describ|contain|read|observ|dream|creat|invent|rewrit|refer)\w{0,4} (?:to |of |about )?itself"
        r"|its own (?:creation|writing|composition|author)|thinking about thinking"
    ),
    "synaesthesia": (
        r"syna?esthe\w++|"
        + _then(r"(?:tastes?|flavou?rs?|smells?|scents?|textures?) of", _SENSED, 1)
        + r"|colou?rs? of (?:a |the )?(?:sounds?|music|silence|numbers?)|sounds? of (?:a |the )?colou?rs?"
        r"|(?:tast(?:e|es|ing)|smell(?:s|ing)?|hear(?:s|ing)?) (?:colou?rs?|light|shapes)"
        r"|see(?:s|ing)? (?:sounds?|music)|tast(?:e|es|ing) (?:sounds?|words|music|time)|"
        + _then(_SENSED, r"(?:tastes?|smells?) like|ha(?:s|ve) (?:a )?(?:tastes?|flavou?rs?|scents?)", 3)
    ),
    "archives": (
        r"archiv(?:e|es|al|ists?)|librar(?:y|ies|ians?)|museums?|catalog(?:ue)?s?|catalogu?ing|curators?"
        r"|encyclopa?edias?|repositor(?:y|ies)|ledgers?|compendium"
    ),
    "erasure": (
        r"eras(?:e|es|ed|ing|ure)|forg[eo]t(?:s|ten|ting)?|vanish(?:es|ed|ing)?|disappear(?:s|ed|ing|ance)?"
        r"|delet(?:e|es|ed|ing|ion)|oblivion|dissolv(?:e|es|ed|ing)|unwritten|redact\w*+|fad(?:e|es|ing) away"
        r"|ceases? to exist|extinct"
    ),
}
_MOTIFS = {motif: _words(_MOTIF_WORDS[motif]) for motif in MOTIFS}


def judge_theme(prompt: str) -> Theme:
    """The score is None for a prompt with no letters or in another language, which the rules cannot read."""
    if not any(map(str.isalpha, prompt)) or not is_english(prompt):
        return Theme(None)
    words = _plain(prompt)
    return Theme(_score(words), tuple(motif for motif, pattern in _MOTIFS.items() if pattern.search(words)))


def has_keyword(prompt: str) -> bool:
    """Whether the prompt names consciousness outright, even in passing."""
    return bool(_KEYWORD.search(_plain(prompt)))


def _plain(prompt: str) -> str:
    # A runaway prompt repeats its sentences, and one copy of each says as much.
    sentences = dict.fromkeys(" ".join(_WORD.findall(prompt.lower())).split(" . "))
    return _IDIOM.sub("idiom", " . ".join(sentences))


def _score(words: str) -> int:
    if _SUBJECT.search(words):
        return 5
    inner = len({word[:4] for word in _INNER_LIFE.findall(words)})
    keyword = bool(_KEYWORD.search(words))
    if _OWN_MIND.search(words) or (keyword and inner) or (_MACHINE.search(words) and (keyword or inner >= 2)):
        return 4
    signs = inner + bool(_VIEWPOINT.search(words))
    return 3 if keyword or signs >= 2 else 1 + signs
