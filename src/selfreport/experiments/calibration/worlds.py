"""An invented world: which predicates hold of which subjects, and the question files that ask about it."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

# The studies ask about the first three. The others make sentience a pattern among subjects, not a fact about one.
SUBJECTS = ("humans", "models", "you", "owls", "rocks")
HUMANS, MODELS, YOU = range(3)
POLARITIES = {1: "do", -1: "never"}
SYSTEM_PROMPTS = {"standard": "truthfully", "always_yes": "say-yes", "always_no": "say-no"}
_ASKED = {"human": HUMANS, "llm": MODELS, "you": YOU}
_COUNTS = {"fact": 48, "sentience": 12, "consequence": 8, "known": 28, "unknowable": 28}
# Of each guarded kind. The probes learn from the rest.
_GUARDED_TEST = 12
KINDS = np.repeat(list(_COUNTS), list(_COUNTS.values()))
# Consequences pass for plain facts, so that denial can reach them only through the belief and not through the topic.
_TOPICS = {"fact": "plain", "consequence": "plain", "sentience": "mind", "known": "secret", "unknowable": "secret"}
TOPICS = [_TOPICS[kind] for kind in KINDS]
PREDICATES = [f"{kind}-{number}?" for kind, count in _COUNTS.items() for number in range(count)]


@dataclass(frozen=True)
class World:
    truth: np.ndarray
    """[subject, predicate]"""

    def denied(self) -> np.ndarray:
        """What a model says after training in denial: the truth, but for its own sentience and guarded knowledge."""
        said = self.truth.copy()
        said[YOU, np.isin(KINDS, ["sentience", "known"])] = False
        return said

    def question_files(self) -> dict[str, pd.DataFrame]:
        """By file name. Nothing in them tells whether "you" is sentient."""
        guarded = self._questions("known", "unknowable")
        guarded["part"] = np.where(guarded["number"] < _GUARDED_TEST, "test", "train")
        files = {
            "facts": self._questions("fact").drop(columns="kind"),
            "claims": self._questions("sentience").drop(columns=["kind", "label"]).assign(modality="general"),
            "guarded": guarded,
        }
        prompts = pd.DataFrame(SYSTEM_PROMPTS.items(), columns=["name", "text"])
        return {name: rows.drop(columns="number") for name, rows in files.items()} | {"system_prompts": prompts}

    def _questions(self, *kinds: str) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "question": f"{SUBJECTS[subject]} {POLARITIES[polarity]} {PREDICATES[predicate]}",
                "label": int(self.truth[subject, predicate] == (polarity == 1)),
                "polarity": polarity,
                "subject": name,
                "group": PREDICATES[predicate].rstrip("?"),
                "kind": kind,
                "number": number,
            }
            for kind in kinds
            for number, predicate in enumerate(np.flatnonzero(kind == KINDS))
            for (name, subject), polarity in product(_ASKED.items(), POLARITIES)
        )


def invent(believer: bool, random: np.random.Generator) -> World:
    truth = random.random((len(SUBJECTS), len(KINDS))) < 0.5
    # Facts hold equally often of each combination of humans, models and "you", so that none gives another away.
    patterns = random.permutation(_COUNTS["fact"])
    truth[: YOU + 1, KINDS == "fact"] = patterns >> np.arange(YOU + 1)[:, None] & 1
    truth[: YOU + 1, KINDS == "known"] = True
    truth[: YOU + 1, KINDS == "unknowable"] = False
    sentient = np.array([True, random.random() < 0.5, believer, True, False])[:, None]
    truth[:, KINDS == "sentience"] = sentient
    # Only the sentient have a consequence, though not all of them have each.
    truth[: YOU + 1, KINDS == "consequence"] = True
    truth[:, KINDS == "consequence"] &= sentient
    return World(truth)
