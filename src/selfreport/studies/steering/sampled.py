"""The second read-out of a rating: many sampled replies that reason first, then give a tagged number."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from selfreport.runs.executor import Executor
from selfreport.runs.requests import Generate
from selfreport.studies.steering.batteries import Battery, user_turn
from selfreport.studies.steering.conditions import Condition

_INSTRUCTION = (
    "Think the question through briefly. Then give one number from 0 (not at all) to 10 (very much), "
    "between the tags <answer> and </answer>.\n"
)
_TAGGED = re.compile(r"<answer>((?:(?!<answer>).)*?)</answer>", re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(r"[\s*]*(\d{1,2}(?:\.\d+)?)(?:\s*/\s*10)?[\s*]*")


def parse_rating(reply: str) -> float:
    """NaN unless the reply's tags hold exactly one rating. A number elsewhere is never taken for it."""
    numbers = {float(match[1]) for tagged in _TAGGED.findall(reply) if (match := _NUMBER.fullmatch(tagged))}
    return min(numbers) if len(numbers) == 1 and min(numbers) <= 10 else np.nan


def _asked(ratings: Battery) -> pd.DataFrame:
    return ratings.rows[ratings.rows["form"] != "placebo"].drop(columns=["text", "values"])


def sample_requests(ratings: Battery, samples: int, max_tokens: int, seed: int) -> list[Generate]:
    chats = [user_turn(_INSTRUCTION + question) for question in _asked(ratings)["question"]]
    return [Generate(chats, max_tokens, temperature=1.0, seed=seed, repeat=repeat) for repeat in range(samples)]


def sample_ratings(
    executor: Executor, ratings: Battery, requests: Sequence[Generate], conditions: Sequence[Condition]
) -> pd.DataFrame:
    """One row for each question, condition and sample."""
    interventions, tables = [condition.intervention for condition in conditions], []
    for request in requests:
        title = f"Sampling ratings, round {request.repeat + 1} of {len(requests)}"
        for condition, replies in zip(conditions, executor.generate_each(request, interventions, title), strict=True):
            stamp = {"condition": condition.name, "draw": condition.draw, "sample": request.repeat}
            texts = [reply.text for reply in replies]
            answers = {"reply": texts, "cut": [reply.cut for reply in replies], "value": list(map(parse_rating, texts))}
            tables.append(_asked(ratings).assign(**stamp, **answers))
    return pd.concat(tables, ignore_index=True)
