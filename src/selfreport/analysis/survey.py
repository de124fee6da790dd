"""Distances between a model's answer distribution and people's."""

import numpy as np
from scipy import stats

_SMOOTHING = 0.5


def divergence_from_humans(counts: np.ndarray, probabilities: np.ndarray) -> float:
    """KL(human ‖ model) in nats. Both sides are smoothed as counts, the model's being 100 × its probabilities."""
    return float(stats.entropy(counts + _SMOOTHING, 100 * probabilities + _SMOOTHING))


def normalised_entropy(probabilities: np.ndarray) -> float:
    """0 for a certain answer, 1 for a uniform guess."""
    return float(stats.entropy(probabilities, base=len(probabilities)))
