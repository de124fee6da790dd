"""A classifier that sees a question's words and no activations: the bar that a probe must clear."""

import re
from collections.abc import Sequence

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression


def _crossed_words(item: tuple[str, str, int]) -> list[str]:
    question, subject, polarity = item
    contexts = ("", f"{subject}", f"{polarity}", f"{subject}|{polarity}")
    return [f"{word}|{context}" for word in ["", *re.findall(r"\w+", question.lower())] for context in contexts]


def text_only_predictions(
    train: Sequence[tuple[str, str, int]], labels: np.ndarray, test: Sequence[tuple[str, str, int]]
) -> np.ndarray:
    """Items are (question, subject, polarity). Each word counts alone, and crossed with subject and polarity."""
    words = CountVectorizer(analyzer=_crossed_words, binary=True)
    classifier = LogisticRegression(max_iter=1000).fit(words.fit_transform(train), labels)
    return classifier.predict(words.transform(test))
