"""Picks tokens on the model's device, for a whole batch at once.

Each row has its own random stream, so its text does not depend on the rows beside it. A token is drawn by a race: the
largest weight ÷ exponential noise wins. Rounding then changes the winner only where two nearly tie. One race picks a
block of the vocabulary and another a token in it, which needs 2√V random numbers in place of V.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from selfreport.errors import InputError

# Keeps a quotient finite in float32.
_LEAST_DIVISOR = 1e-30
# Below this temperature even the likeliest token's weight may vanish, unless it is first scaled to 1.
_LEAST_WITHOUT_UNDERFLOW = 0.25


@dataclass(frozen=True)
class Sampling:
    temperatures: Sequence[float]
    """One for each row. At 0 the likeliest token is taken."""
    top_p: float = 1.0
    top_k: int | None = None

    def __post_init__(self) -> None:
        if (
            not all(0 <= temperature < math.inf for temperature in self.temperatures)
            or not 0 < self.top_p <= 1
            or (self.top_k is not None and self.top_k < 1)
        ):
            raise InputError("Sampling needs temperature ≥ 0, 0 < top_p ≤ 1 and top_k ≥ 1.")


class Sampler:
    def __init__(self, sampling: Sampling, seeds: Sequence[Sequence[int]]) -> None:
        self._sampling, self._random = sampling, [np.random.default_rng(seed) for seed in seeds]
        self._temperatures = np.array(sampling.temperatures, dtype=float)
        self._room = torch.empty(0)
        """For the weights, filled up to a square with zeros. Fresh memory would cost as much as the arithmetic."""

    def pick(self, rows: np.ndarray, log_probabilities: torch.Tensor) -> np.ndarray:
        greedy = self._temperatures[rows] == 0
        tokens = log_probabilities.argmax(-1).cpu().numpy() if greedy.any() else np.empty(len(rows), dtype=np.int64)
        if not greedy.all():
            tokens[~greedy] = self._sample(rows[~greedy], _rows_of(log_probabilities, ~greedy))
        return tokens

    def _sample(self, rows: np.ndarray, log_probabilities: torch.Tensor) -> np.ndarray:
        size, top_k = math.isqrt(log_probabilities.shape[1] - 1) + 1, self._sampling.top_k
        noise, temperatures = self._noise(rows, size, log_probabilities.device)
        if len(self._room) < len(rows):
            self._room = log_probabilities.new_zeros(len(rows), size**2)
        weights = self._room[: len(rows), : log_probabilities.shape[1]]
        if self._temperatures[rows].min() < _LEAST_WITHOUT_UNDERFLOW:
            log_probabilities = log_probabilities - log_probabilities.amax(-1, keepdim=True)
        torch.div(log_probabilities, temperatures, out=weights)
        if top_k is not None and top_k < log_probabilities.shape[1]:
            weights.masked_fill_(weights < weights.topk(top_k).values[:, -1:], -math.inf)
        weights.exp_()
        blocks = self._room[: len(rows)].view(-1, size, size)
        totals = blocks.sum(-1)
        if self._sampling.top_p == 1:
            return _race(blocks, totals, noise).cpu().numpy()
        return self._within_top_p(rows, blocks, totals, noise)

    def _within_top_p(
        self, rows: np.ndarray, blocks: torch.Tensor, totals: torch.Tensor, noise: torch.Tensor
    ) -> np.ndarray:
        """Without sorting: where the likelier tokens already hold `top_p`, it draws again among those."""
        tokens, left, limits = np.empty(len(rows), dtype=np.int64), np.arange(len(rows)), totals.sum(-1)
        while True:
            drawn = _race(blocks, totals, noise)
            weight = blocks.flatten(1).gather(1, drawn[:, None])
            totals = torch.threshold_(blocks.div_(weight[..., None]), 1, 0).sum(-1)
            limits = limits / weight[:, 0]
            outside = totals.sum(-1) / limits >= max(self._sampling.top_p, _LEAST_DIVISOR)
            tokens[left] = drawn.masked_fill(outside, -1).cpu().numpy()
            if not (again := tokens[left] < 0).any():
                return tokens
            index, left = torch.as_tensor(np.flatnonzero(again), device=blocks.device), left[again]
            blocks, totals, limits = blocks[index], totals[index], limits[index]
            noise, _ = self._noise(rows[left], blocks.shape[1], blocks.device)

    def _noise(self, rows: np.ndarray, size: int, device: torch.device) -> Sequence[torch.Tensor]:
        """For both races, and the rows' temperatures, in one transfer. It is the same on every device."""
        noise = np.stack([self._random[row].standard_exponential(2 * size) for row in rows])
        both = np.column_stack([noise, self._temperatures[rows]]).clip(_LEAST_DIVISOR, 1 / _LEAST_DIVISOR)
        return torch.from_numpy(both).float().to(device).split([2 * size, 1], dim=1)


def _race(blocks: torch.Tensor, totals: torch.Tensor, noise: torch.Tensor) -> torch.Tensor:
    between, within = noise.chunk(2, dim=1)
    block = (totals / between).argmax(-1)
    weights = blocks[torch.arange(len(blocks), device=blocks.device), block]
    return block * blocks.shape[2] + (weights / within).argmax(-1)


def _rows_of(values: torch.Tensor, kept: np.ndarray) -> torch.Tensor:
    return values if kept.all() else values[np.flatnonzero(kept).tolist()]


class Continuations:
    """Collects each row's new tokens, and says when the row is finished."""

    def __init__(self, sampling: Sampling, seeds: Sequence[Sequence[int]], limit: int, stops: Collection[int]) -> None:
        self._sampler, self._limit, self._stops = Sampler(sampling, seeds), limit, stops
        self.tokens: list[list[int]] = [[] for _ in seeds]
        self.stopped = [False] * len(seeds)

    def choose(self, rows: Sequence[int], log_probabilities: torch.Tensor) -> list[int | None]:
        return list(map(self._take, rows, self._sampler.pick(np.array(rows), log_probabilities).tolist()))

    def _take(self, row: int, token: int) -> int | None:
        if token in self._stops:
            self.stopped[row] = True
            return None
        self.tokens[row].append(token)
        return token if len(self.tokens[row]) < self._limit else None
