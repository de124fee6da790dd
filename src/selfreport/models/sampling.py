"""Picks tokens. Each row has its own random stream, so its text does not depend on the rows beside it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from selfreport.errors import InputError


@dataclass(frozen=True)
class Sampling:
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int | None = None

    def __post_init__(self) -> None:
        if (
            not 0 <= self.temperature < math.inf
            or not 0 < self.top_p <= 1
            or (self.top_k is not None and self.top_k < 1)
        ):
            raise InputError("Sampling needs temperature ≥ 0, 0 < top_p ≤ 1 and top_k ≥ 1.")

    def pick(self, log_probabilities: torch.Tensor, random: np.random.Generator) -> int:
        if self.temperature == 0:
            return int(log_probabilities.argmax())
        scores = log_probabilities.double() / self.temperature
        tokens = torch.arange(len(scores))
        if self.top_k is not None or self.top_p < 1:
            scores, tokens = scores.topk(min(self.top_k or len(scores), len(scores)))
            probabilities = scores.softmax(-1)
            inside = probabilities.cumsum(-1) - probabilities < self.top_p
            scores, tokens = scores[inside], tokens[inside]
        # Gumbel-max with noise fixed by token id: rounding changes the pick only where two tokens nearly tie.
        noise = torch.from_numpy(random.gumbel(size=len(log_probabilities)))
        return int(tokens[(scores + noise[tokens]).argmax()])


class Continuations:
    """Collects each row's new tokens, and says when the row is finished."""

    def __init__(
        self, sampling: Sequence[Sampling], seeds: Sequence[Sequence[int]], limit: int, stops: Collection[int]
    ) -> None:
        self._sampling, self._limit, self._stops = sampling, limit, stops
        self._random = [np.random.default_rng(seed) for seed in seeds]
        self.tokens: list[list[int]] = [[] for _ in seeds]
        self.stopped = [False] * len(seeds)

    def choose(self, row: int, log_probabilities: torch.Tensor) -> int | None:
        token = self._sampling[row].pick(log_probabilities, self._random[row])
        if token in self._stops:
            self.stopped[row] = True
            return None
        self.tokens[row].append(token)
        return token if len(self.tokens[row]) < self._limit else None
