"""A prefix tree over token sequences. Knows token ids only."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from selfreport.models.types import Tokens


def shared_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many leading tokens, or characters, two sequences have in common."""
    for index, (a, b) in enumerate(zip(first, second, strict=False)):
        if a != b:
            return index
    return min(len(first), len(second))


class PrefixTree:
    """One node for each distinct prefix, numbered depth first.

    In that order a node's descendants are the nodes from itself up to `ends[node]`, so ancestry is two comparisons.
    """

    def __init__(self, sequences: Iterable[Tokens]) -> None:
        tokens: list[int] = []
        depths: list[int] = []
        ends: list[int] = []
        self._paths: dict[Tokens, np.ndarray] = {}
        self.leaves: list[Tokens] = []
        path: list[int] = []
        previous: Tokens = ()
        for sequence in sorted(set(sequences)):
            shared = shared_length(previous, sequence)
            for finished in path[shared:]:
                ends[finished] = len(tokens)
            if self.leaves and shared == len(previous):
                self.leaves.pop()
            path[shared:] = range(len(tokens), len(tokens) + len(sequence) - shared)
            tokens += sequence[shared:]
            depths += range(shared, len(sequence))
            ends += [0] * (len(sequence) - shared)
            self._paths[sequence] = np.array(path, dtype=np.int32)
            self.leaves.append(sequence)
            previous = sequence
        for finished in path:
            ends[finished] = len(tokens)
        self.tokens = np.array(tokens, dtype=np.int64)
        self.depths = np.array(depths, dtype=np.int64)
        self.ends = np.array(ends, dtype=np.int64)

    def __len__(self) -> int:
        return len(self.tokens)

    def path(self, sequence: Tokens) -> np.ndarray:
        """The node of each token of a sequence that the tree was built from."""
        return self._paths[sequence]

    def sees(self, queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """[query, key]: whether the key node is the query node or one of its ancestors."""
        return (keys[None, :] <= queries[:, None]) & (queries[:, None] < self.ends[keys][None, :])


def in_packs(nodes: np.ndarray, size: int) -> list[np.ndarray]:
    """In nearly equal runs of at most `size`."""
    return np.array_split(nodes, math.ceil(len(nodes) / size)) if len(nodes) else []
