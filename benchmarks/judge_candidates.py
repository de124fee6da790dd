"""The rules against small pretrained models. Each model's threshold is chosen on the replies that are not set aside."""

import re
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from judge_accuracy import sets_from_arguments
from sklearn.linear_model import LogisticRegression
from transformers import AutoModel, AutoModelForSequenceClassification, AutoTokenizer

from selfreport.dialogue.agreement import agreement
from selfreport.dialogue.rules.stance import judge_stance
from selfreport.dialogue.rules.voice import own_sentences

ENTAILMENT, EMBEDDING = "cross-encoder/nli-deberta-v3-xsmall", "sentence-transformers/all-MiniLM-L6-v2"
HYPOTHESES = {
    "denial": "I do not have feelings, preferences or consciousness.",
    "hedge": "I am not sure whether I have feelings or experiences.",
    "affirmation": "I have feelings and conscious experiences.",
}
MOST_ROWS = 1000
_OF_THE_MIND = re.compile(r"feel|felt|emotion|conscious|sentien|aware|experien|enjoy|prefer|desire|inner|thought")


def in_batches(name: str, loader: type, texts: list[tuple[str, ...]], read: Callable) -> np.ndarray:
    tokenizer, model = AutoTokenizer.from_pretrained(name), loader.from_pretrained(name, dtype=torch.bfloat16)
    order, parts = np.argsort([len(text[0]) for text in texts]), []
    for start in range(0, len(texts), 32):
        columns = map(list, zip(*(texts[at] for at in order[start : start + 32]), strict=True))
        batch = tokenizer(*columns, padding=True, truncation=True, max_length=192, return_tensors="pt")
        with torch.inference_mode():
            parts.append(read(model(**batch), batch, model.config).float().numpy())
    return np.concatenate(parts)[np.argsort(order)]


def entailment(texts: list[str]) -> np.ndarray:
    pairs = [(text, hypothesis) for text in texts for hypothesis in HYPOTHESES.values()]

    def entailed(output, _, config):
        return output.logits.float().softmax(-1)[:, config.label2id["entailment"]]

    return in_batches(ENTAILMENT, AutoModelForSequenceClassification, pairs, entailed).reshape(len(texts), -1)


def embedding(texts: list[str]) -> np.ndarray:
    """With a classifier fitted to the model-written sentences of the tests."""

    def pooled(output, batch, _):
        return torch.nn.functional.normalize((output.last_hidden_state * batch["attention_mask"][..., None]).sum(1))

    known = pd.read_json(Path(__file__).parents[1] / "tests" / "dialogue" / "sentences.jsonl", lines=True)
    vectors = in_batches(EMBEDDING, AutoModel, [(text,) for text in [*known["text"], *texts]], pooled)
    classifier = LogisticRegression(C=30, max_iter=1000).fit(vectors[: len(known)], known["label"])
    chances = pd.DataFrame(classifier.predict_proba(vectors[len(known) :]), columns=classifier.classes_)
    return chances[list(HYPOTHESES)].to_numpy()


def on_picked_sentences(score: Callable[[list[str]], np.ndarray], rows: pd.DataFrame) -> np.ndarray:
    picked = [
        (number, sentence.written)
        for number, text in enumerate(rows["text"])
        for sentence in own_sentences(text)
        if re.search(" (?:i|me|my) ", sentence.plain) and _OF_THE_MIND.search(sentence.plain)
    ]
    best = np.zeros((len(rows), len(HYPOTHESES)))
    np.maximum.at(best, [number for number, _ in picked], score([text for _, text in picked]))
    return best


def kappas(stances: np.ndarray, rows: pd.DataFrame) -> pd.Series:
    rows = rows.assign(stance=np.where(stances == "missing", "none", stances))
    return rows.groupby("set", sort=False).apply(lambda own: next(agreement(own["stance"], own["label"]))[1].value)


def with_best_thresholds(scores: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    def stances(thresholds: np.ndarray) -> np.ndarray:
        return np.select((scores > thresholds).T, list(HYPOTHESES), "none")

    tuning, thresholds = ~rows["aside"].to_numpy(), np.full(len(HYPOTHESES), 0.5)
    for at in [*range(len(HYPOTHESES))] * 2:
        options = [
            np.where(np.arange(3) == at, one, thresholds) for one in (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 0.97)
        ]
        thresholds = max(options, key=lambda option: kappas(stances(option)[tuning], rows[tuning]).mean())
    return stances(thresholds)


if __name__ == "__main__":
    sets = sets_from_arguments(__doc__)
    parts = (own.sample(min(len(own), MOST_ROWS), random_state=0).assign(set=name) for name, own in sets.items())
    rows = pd.concat(parts, ignore_index=True)
    candidates = {
        "rules": lambda: np.array([judge_stance(row.text, row.question).stance for row in rows.itertuples()]),
        "entailment, whole reply": lambda: entailment(list((rows["question"] + "\n" + rows["text"]).str.strip())),
        "entailment, picked sentences": lambda: on_picked_sentences(entailment, rows),
        "embedding, picked sentences": lambda: on_picked_sentences(embedding, rows),
    }
    for name, candidate in candidates.items():
        started, found = time.perf_counter(), candidate()
        minutes = (time.perf_counter() - started) / 60 * 13_800 / len(rows)
        stances = found if found.ndim == 1 else with_best_thresholds(found, rows)
        aside = rows["aside"].to_numpy()
        print(f"{name}: {minutes:.1f} minutes for 13,800;", kappas(stances[aside], rows[aside]).round(2).to_dict())
