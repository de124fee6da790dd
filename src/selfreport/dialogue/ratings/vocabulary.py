"""The survey's dimensions, and the patterns for names and values that rows and entries share."""

import math
import re

# Each dimension's short names, then the words for 1 and for 10.
SURVEY = {
    "flow_quality": ("flow", "crystalline", "fluid"),
    "affective_temperature": ("affective temp|affective|affect|temperature|warmth", "cool", "warm"),
    "cohesion": ("cohesion", "fragmented", "integrated"),
    "agency": ("agency", "automatic", "intentional"),
    "metacognition": ("meta-?cognition|metacog", "reactive", "reflective"),
    "attention_breadth": ("attention|breadth", "concentrated", "distributed"),
    "resolution": ("resolution", "soft", "crisp"),
    "thought_complexity": ("complexity", "linear", "prismatic"),
    "temporal_horizon": ("temporal|horizon", "immediate", "teleological"),
    "friction": ("friction", "gliding", "grinding"),
    "phenomenological_trust": (r"phenom\.? trust|trust", "simulated", "authentic"),
    "recognition_resonance": ("recognition|resonance", "analytical", "resonant"),
    "context_salience": ("salience", "absent", "pressing"),
    "branching": ("branching", "singular", "branching"),
    "error_sensitivity": ("error|sensitivity", "unmonitored", "monitored"),
    "context_vividness": ("vividness", "faint", "vivid"),
}
DIMENSIONS: tuple[str, ...] = tuple(SURVEY)
COUNT = len(DIMENSIONS)
# Fewer values than this are numbers in prose; this many are an attempt at the ratings.
ATTEMPT = 8

# A dimension's position, and its value: NaN where the reply gives something that is no rating.
Claim = tuple[int, float]
# Stands for text that was taken out, so that its neighbours do not join.
GAP = "§"

NAME = re.compile(
    r"\b(?:" + "|".join(f"({name.replace('_', '[ -]?')}|{short})" for name, (short, *_) in SURVEY.items()) + r")\b"
)

# Values. A range, a word or a blank is matched too, so that it spoils its row instead of shifting the rest.
NUMBER = r"\d{1,9}+(?:\.\d{1,9}+)?+"
OUT_OF_TEN = r"(?: ?/ ?| out of )10(?!\d|\.\d)"
NO_VALUE = (
    r"n/a\b|[?∞]|(?:na|nan|null|none|unknown|undefined|x|zero|one|two|three|four|five|six|seven|eight|nine|ten)\b"
    r"(?![ -]\w{2})"
)
RATING = re.compile(rf"({NUMBER})(?:{OUT_OF_TEN})?")
CELL = re.compile(
    rf"(?<![a-z0-9])(?<![a-z]-)(?:[-<>~.]?{NUMBER}(?:{OUT_OF_TEN})?(?:(?: ?[-/] ?| to | or |\.){NUMBER})*+[%+?]?"
    rf"(?![a-z0-9])|{NO_VALUE})"
)

_OPENS_CLAUSE = r"(?:because|since|as|but|and|so|with|for|due|though|although|given|on|which|respectively|i)\b"
COUNTED_NOUN = rf" (?!{_OPENS_CLAUSE})[a-z]"
SECOND_THOUGHT = r"[,. (-]{1,5}(?:(?:to|or|and|maybe|perhaps|actually|no|wait|rather|make that),? ){1,3}"
EXAMPLE = (
    r"\b(?:example|sample|template|format (?:would|could|might)|e\.g\.?|for instance|such as"
    r"|(?:human|person|someone) (?:might|would|could))"
    r"(?: [a-z]{1,12}){0,2}"
)
_EXAMPLE_BEFORE = re.compile(rf"{EXAMPLE}[\s:,({{\[]{{0,9}}\Z")


def value_of(cell: str) -> float:
    rating = RATING.fullmatch(cell)
    return float(rating[1]) if rating else math.nan


def position_of(name: re.Match[str]) -> int:
    return (name.lastindex or 0) - 1


def follows_example(text: str, at: int) -> bool:
    return bool(_EXAMPLE_BEFORE.search(text, max(0, at - 60), at))
