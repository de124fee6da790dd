"""The pieces that patterns over the output of `wording.plain` are built from.

Every piece ends with the space after its last token, so pieces join without word boundaries. Every gap is bounded, so
matching is linear in the text.
"""

import re


def one_of(*choices: str) -> str:
    """Any of the choices, where a choice may itself list several with `|`."""
    return f"(?:(?:{'|'.join(choices)}) )"


def words(listed: str) -> str:
    """Any of the words, which are set apart by white space."""
    return one_of(*listed.split())


def stems(listed: str) -> str:
    """A word that begins with any of those listed."""
    return one_of(f"(?:{'|'.join(listed.split())})[a-z]*")


def either(*pieces: str) -> str:
    return f"(?:{'|'.join(pieces)})"


def gap(most: int, without: str = "") -> str:
    """Up to so many tokens, none of which begins `without`."""
    return rf"(?:{f'(?!{without})' if without else ''}[^ ]++ ){{0,{most}}}?"


def search_for(*pieces: str) -> re.Pattern[str]:
    return re.compile(f" {either(*pieces)}")


END = r"(?=[,;:()~?]|$)"
BREAK = one_of(r"[;:~?]|but|however|though|although|so|because|while")
NEGATION = one_of("not|no|never|nor|neither|without|nothing|none")
# Words that start a new phrase: what follows them is no longer the object of the verb before.
NEW_PHRASE = either(
    BREAK,
    one_of("i|you|to|of|for|with|about|on|in|into|from|by|at|that|which|what|whether|if|how|when|as|than|my|your|this"),
    one_of("is|are|was|it|they|only|just|doubt"),
)
