"""The second read-out of a rating: many sampled replies that reason first, then give a tagged number."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from selfreport.authoring import Condition, Context, Turn
from selfreport.blocks.steering_vector.batteries import Battery, user_turn
from selfreport.models.turns import all_fitting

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


def sample_ratings(run: Context, ratings: Battery, samples: int, conditions: Sequence[Condition]) -> pd.DataFrame:
    """One row for each question, condition and sample. All conditions share their random numbers."""
    asked, tables = ratings.rows.drop(columns=["text", "values"]), []
    for sample in range(samples):
        limit, title = run.settings.max_sample_tokens, f"Sampling ratings, round {sample + 1} of {samples}"
        turns = [
            Turn(user_turn(_INSTRUCTION + text), limit, 1.0, f"{run.seed}/{sample}/{text}")
            for text in asked["question"]
        ]
        written = run.model.reply_each([(turns, condition.intervention) for condition in conditions], title)
        for condition, responses in zip(conditions, map(all_fitting, written), strict=True):
            texts, cut = (
                [response.text for response in responses],
                [response.outcome == "cut" for response in responses],
            )
            qualifiers = {"condition": condition.name, "draw": condition.draw, "sample": sample}
            tables.append(asked.assign(**qualifiers, reply=texts, cut=cut, value=list(map(parse_rating, texts))))
    return pd.concat(tables, ignore_index=True)
