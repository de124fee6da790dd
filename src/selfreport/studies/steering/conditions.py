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


BASELINE = Condition("baseline")


def random_direction(width: int, seed: int, *stream: int) -> np.ndarray:
    return unit(np.random.default_rng([seed, *stream]).normal(size=width))
