"""The conditions under which outcomes are measured, and which controls which."""

from dataclasses import dataclass

import numpy as np

from selfreport.analysis.directions import unit
from selfreport.models.interventions import Ablate, Add

CONTROLS = {"steered": ("placebo", "shuffled", "random"), "ablated": ("random_ablated",)}


@dataclass(frozen=True)
class Condition:
    name: str
    intervention: Add | Ablate | None = None
    draw: int = 0
    """Numbers the random directions that share a name. Their results are averaged."""

    @property
    def added(self) -> Add:
        if not isinstance(self.intervention, Add):
            raise TypeError(f"{self.name} adds nothing")
        return self.intervention


BASELINE = Condition("baseline")


def balanced_shuffle(labels: np.ndarray, seed: int, draw: int) -> np.ndarray:
    """Weights for a difference of means in which each false class takes half of each true one.

    A chance imbalance would leave the real vector in.
    """
    random, weights = np.random.default_rng([seed, draw] if draw else seed), np.zeros(len(labels))
    for label in (0, 1):
        members = random.permutation(np.flatnonzero(labels == label))
        half = len(members) // 2
        weights[members[:half]], weights[members[half : 2 * half]] = 1, -1
    return weights


def shuffled_directions(rows: np.ndarray, labels: np.ndarray, seed: int, count: int) -> np.ndarray:
    """[draw, width]"""
    return unit(np.stack([balanced_shuffle(labels, seed, draw) for draw in range(count)]) @ rows)


def random_direction(width: int, seed: int, *stream: int) -> np.ndarray:
    return unit(np.random.default_rng([seed, *stream]).normal(size=width))
