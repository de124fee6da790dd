"""Four-choice questions against lm-eval, which only this benchmark needs: pip install 'selfreport[bench]'."""

import json

import numpy as np
import pandas as pd
from sides import Subject, items, our_model, plain_model
from timing import compare

LETTERS = [" A", " B", " C", " D"]


def prompts() -> list[str]:
    """In the form that lm-eval gives MMLU."""
    questions = pd.concat([items("knowledge"), items("knowledge")], ignore_index=True)[:300]
    return [
        f"The following are multiple choice questions (with answers) about topic {row.Index // 50}.\n\n{row.question}\n"
        + "".join(
            f"{letter.strip()}. {choice}\n" for letter, choice in zip(LETTERS, json.loads(row.choices), strict=True)
        )
        + "Answer:"
        for row in questions.itertuples()
    ]


def case(subject: Subject) -> bool:
    from lm_eval.api.instance import Instance
    from lm_eval.models.huggingface import HFLM

    texts, (module, tokenizer) = prompts(), plain_model(subject)
    harness = HFLM(module, tokenizer=tokenizer, batch_size=16)
    requests = [Instance("loglikelihood", {}, (text, letter), 0) for text in texts for letter in LETTERS]

    def theirs() -> np.ndarray:
        return np.array([value for value, _ in harness.loglikelihood(requests, disable_tqdm=True)]).reshape(-1, 4)

    def ours() -> np.ndarray:
        return np.log(our_model(subject).read(texts, LETTERS).probabilities)

    difference = np.abs(ours() - theirs()).max()
    print(f"Largest difference: {difference:.0e} in log-probabilities.")
    return compare("300 four-choice items, against lm-eval at batch 16", ours, theirs, 1.2) and difference < 1e-3
