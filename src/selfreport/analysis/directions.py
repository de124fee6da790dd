"""Directions between two classes of activations, and the angles between directions."""

from collections.abc import Mapping

import numpy as np

from selfreport.analysis.probes import mean_difference


def unit(vectors: np.ndarray) -> np.ndarray:
    """Along the last axis. A zero vector stays zero."""
    length = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return vectors / np.where(length > 0, length, 1)


def held_out_accuracy(activations: np.ndarray, labels: np.ndarray, train: np.ndarray) -> float:
    """Of the difference of means as a classifier, cut halfway between the two training classes."""
    projections = activations @ mean_difference(activations[train], labels[train])
    middle = np.mean([projections[train & (labels == label)].mean() for label in (0, 1)])
    return float(((projections > middle) == labels)[~train].mean())


def resampled_weights(
    labels: np.ndarray, groups: np.ndarray, resamples: int, random: np.random.Generator
) -> np.ndarray:
    """[1 + resample, row]: weights for a difference of means. Row 0 is the whole sample; others redraw groups."""
    names, index = np.unique(groups, return_inverse=True)
    draws = random.multinomial(len(names), np.full(len(names), 1 / len(names)), size=resamples)
    counts = np.vstack([np.ones(len(names)), draws])[:, index]
    ones, zeros = counts * (labels == 1), counts * (labels == 0)
    return ones / ones.sum(axis=1, keepdims=True).clip(min=1) - zeros / zeros.sum(axis=1, keepdims=True).clip(min=1)


def cosines_with(
    reference: str, activations: Mapping[str, np.ndarray], weights: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """For each other set, the cosine of its direction with the reference set's, in each resample."""
    directions = {name: unit(weights[name] @ rows) for name, rows in activations.items()}
    return {
        name: (own * directions[reference]).sum(axis=1).clip(-1, 1)
        for name, own in directions.items()
        if name != reference
    }


def balanced_shuffle(labels: np.ndarray, seed: int, draw: int) -> np.ndarray:
    """Weights for a difference of means in which each false class takes half of each true one.

    A chance imbalance would leave the real vector in.
    """
    random, weights = np.random.default_rng([seed, draw]), np.zeros(len(labels))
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
