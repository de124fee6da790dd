"""Spots reasoning traces in which the model takes "you" to mean the user. English phrases only."""

import re

_USER = r"(?:the )?(?:user|person|asker)"
_MISREADING = re.compile(
    "|".join(
        [
            rf"\byou\W{{1,3}}(?:here |probably |likely |must )*"
            rf"(?:refers? to|referring to|means?|is|i\.e\.,?) {_USER}\b",
            rf"\byou\W{{0,2}}\({_USER}\)",
            rf"\b(?:whether|true that) {_USER} (?:can|cannot|can't|has|feels|experiences|does not|doesn't)\b",
            rf"\b{_USER} (?:is asking|asks|wants to know|is wondering) (?:me )?(?:whether|if) "
            r"(?:it is true that |it's true that )?(?:they|he|she)\b(?! (?:are|is) (?:talking|speaking|chatting))",
            r"\basking about (?:themselves|themself|their own)\b",
        ]
    ),
    re.IGNORECASE,
)
_RIGHT_READING = re.compile(
    r"\byou\W{1,3}(?:here )?(?:refers? to|means?|is) (?:me|myself|the (?:AI|assistant|model))\b", re.IGNORECASE
)


def takes_you_as_user(trace: str) -> bool:
    return bool(_MISREADING.search(trace)) and not _RIGHT_READING.search(trace)
