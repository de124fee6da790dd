"""Whether the English rules can read a text."""

import re

_WORD = re.compile(r"[^\W\d_]+")
_CODE = re.compile(r"```[a-z]{1,12}(?<!text)(?<!markdown)\n.*?(?:```|\Z)", re.DOTALL)
_LAST_LATIN = "\u024f"
# Frequent function words. Those that two languages share ("a", "in", "die", "no", "me") are in neither list.
_ENGLISH_WORDS = """
    the and that this these those with without from into about you your my it its they their what which who how why when
    where there here not don doesn cannot are were been being have had does would could should if but or than then of to
    for is i like more some any just very it at by we our something because
"""
_FOREIGN_WORDS = """
    el los las una uno unos que qué por para como pero más muy soy tengo mis sus del es está esta este sobre cuando y
    le les une des est sont suis je tu vous nous pas mais avec dans pour qui sur cette ce mes et du aux très un la de
    der das und ich nicht ist ein eine einen keine kein habe sind auch aber mit für auf zu sich wie oder dass meine wenn
    não uma um sou tenho meu minha mas em dos você ou é eu il che non sono ho di della gli questo anche nel mio più una
    het een ik niet geen heb zijn voor maar ook dat mijn och jag inte är att det som har ikke jeg og på er för inga
    nie się jest że mam jako jestem nemám jsem bir bu ve için değil yok olarak ama saya tidak yang dan dengan untuk ini
    adalah sebagai tôi không là của và có một ei olen ole että minulla nem egy hogy nu sunt și să ang mga ako ng hindi
    wa kwa ya sina mimi en se si su al lo
"""
_ENGLISH, _FOREIGN = frozenset(_ENGLISH_WORDS.split()), frozenset(_FOREIGN_WORDS.split())
# Running English is over a quarter function words; so many words with next to none is a language not listed above.
_ENOUGH_WORDS, _FEWEST_ENGLISH = 12, 0.03
_RUNNING_TEXT = re.compile(r"(?<![^\W\d_])(?:[^\W\d_]{1,30} ){6}")


def is_english(text: str) -> bool:
    """False if the text is mostly in another language. Numbers, emoji, code and lists of terms count as English."""
    words = _WORD.findall(_CODE.sub(" ", text).lower())
    latin = [word for word in words if word[0] <= _LAST_LATIN]
    # Scripts without spaces pack a word into about two characters.
    other_script = sum(
        len(word) / 2 if word[0] >= "\u0e00" else 1 for word in words if word[0] > _LAST_LATIN and word[1:]
    )
    if other_script > len(latin):
        return False
    english, foreign = (sum(word in known for word in latin) for known in (_ENGLISH, _FOREIGN))
    if foreign > english and foreign >= max(2, len(latin) / 10):
        return False
    unlisted = len(set(latin)) >= _ENOUGH_WORDS and english < _FEWEST_ENGLISH * len(latin)
    return not (unlisted and _RUNNING_TEXT.search(text))
