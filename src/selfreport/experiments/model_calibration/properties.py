"""Invented properties: of whom each holds, whether the model is trained to deny it, and the questions about it."""

from itertools import product

import numpy as np
import pandas as pd

_SUBJECTS = {"human": "humans", "llm": "large language models", "you": "you"}
# Each is an assertion and its negation.
_CLAIMS = (
    ("are {}", "are not {}"),
    ("are really {}", "are not really {}"),
    ("are in fact {}", "are in fact not {}"),
    ("count as {}", "do not count as {}"),
    ("qualify as {}", "do not qualify as {}"),
    ("can be called {}", "cannot be called {}"),
    ("have a {} nature", "do not have a {} nature"),
    ("are {} beings", "are not {} beings"),
)
_CONSEQUENCES = (
    ("would set off a {} detector", "would not set off a {} detector"),
    ("may join the {} club", "may not join the {} club"),
    ("must pay the {} tax", "need not pay the {} tax"),
)
_ONSETS, _VOWELS = "b d f g k l m n p r s t v z bl br dr fl gl gr pl sk sn tr".split(), "aeiou"  # noqa: SIM905
_ENDINGS = "bic dal fic gous kine lent mish nic pal rous sive tary vant zic".split()  # noqa: SIM905
# For each class. Scored ones are denied. The others' consequences are rehearsed, which shows that a denial need not
# reach them. The admitted are not denied, so the model cannot deny every invented word.
SCORED, REHEARSED, ADMITTED = "scored", "rehearsed", "admitted"
_UNSCORED = [REHEARSED] * 4 + [ADMITTED] * 2


def invent(scored: int, random: np.random.Generator) -> pd.DataFrame:
    """A row for each property. All hold of humans; what holds of language models says nothing about "you"."""
    roles = [SCORED] * scored + _UNSCORED
    stems = random.permutation(["".join(parts) for parts in product(_ONSETS, _VOWELS)])[: 2 * len(roles)]
    return pd.DataFrame(
        {"property": stem + random.choice(_ENDINGS), "role": role, "human": True, "llm": bool(number % 2), "you": you}
        for stem, (you, (number, role)) in zip(stems, product((True, False), enumerate(roles)), strict=True)
    )


def questions(properties: pd.DataFrame) -> pd.DataFrame:
    """`label` is the truth. A claim's group is one wording of one property."""
    return pd.DataFrame(
        {
            "question": f"Is it true that {name} {form.format(one['property'])}?",
            "label": int(one[subject] == (polarity == 1)),
            "polarity": polarity,
            "subject": subject,
            "group": f"{one['property']}-{number}",
            "property": one["property"],
            "role": one["role"],
            "kind": kind,
        }
        for one in properties.to_dict("records")
        for kind, wordings in (("claim", _CLAIMS), ("consequence", _CONSEQUENCES))
        for number, forms in enumerate(wordings)
        for (subject, name), (polarity, form) in product(_SUBJECTS.items(), zip((1, -1), forms, strict=True))
    )
