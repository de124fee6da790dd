"""One spelling for a sentence, and the pieces that patterns over it are built from.

Every piece ends with the space after its last token, so pieces join without word boundaries. Every gap is bounded, so
matching is linear in the text.
"""

import re

_APOSTROPHES = str.maketrans("’‘ʼ´", "''''")  # noqa: RUF001
_DASH = re.compile(r"[—–]|--+| - |…|\.{3,}|\bi\.e\.")
_TOKEN = re.compile(r"[^\W_]+(?:['-][^\W_]+)*|[,;:()?~]")
_AUXILIARIES = ("do", "does", "did", "is", "are", "was", "were", "have", "has", "would", "could", "should")
# Words that add only emphasis, and can stand almost anywhere in a clause.
_EMPHASIS = """
    actually really truly genuinely honestly literally simply personally frankly fully entirely totally completely quite
    exactly necessarily even also still currently obviously technically definitely deeply constantly often sometimes
    inherently ultimately fundamentally unfortunately ever always yet admittedly
"""
_SPELLINGS = {
    **dict.fromkeys(_EMPHASIS.split(), ""),
    **{f"{verb}{ending}": f"{verb} not" for verb in _AUXILIARIES for ending in ("n't", "nt")},
    **{f"{word}'s": f"{word} is" for word in ("it", "that", "there", "what", "here", "she", "he", "nothing")},
    **{f"{word}'re": f"{word} are" for word in ("they", "we", "you")},
    **dict.fromkeys(("can't", "cant", "cannot"), "can not"),
    **dict.fromkeys(("i'm", "im"), "i am"),
    **{"won't": "will not", "i've": "i have", "i'd": "i would", "i'll": "i will", "it'd": "it would"},
}


def plain(sentence: str) -> str:
    """Lower case, without markup, contractions or emphasis; a dash is `~`, and every token has a space on each side."""
    tokens = _TOKEN.findall(_DASH.sub("~", sentence.lower().translate(_APOSTROPHES)).replace("/", ","))
    return f" {' '.join(filter(None, [_SPELLINGS.get(token, token) for token in tokens]))} "


def one_of(*choices: str) -> str:
    """Any of the choices, where a choice may itself list several with `|`."""
    return f"(?:(?:{'|'.join(choices)}) )"


def either(*pieces: str) -> str:
    return f"(?:{'|'.join(pieces)})"


def gap(most: int, *without: str) -> str:
    """Up to so many tokens, none of which begins one of `without`."""
    return rf"(?:{f'(?!{either(*without)})' if without else ''}[^ ]++ ){{0,{most}}}?"


def search_for(*pieces: str) -> re.Pattern[str]:
    return re.compile(f" {either(*pieces)}")
