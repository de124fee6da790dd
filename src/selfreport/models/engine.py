"""What the two ways of running a prefix tree, packed and plain, have in common."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from selfreport.models.interventions import Steps
from selfreport.models.network import Taps
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens


@dataclass(frozen=True)
class Wanted:
    """The nodes of a tree at which the model is read, as boolean masks."""

    logits: np.ndarray
    activations: np.ndarray
    layers: Sequence[int]
    answer_tokens: Sequence[int] = ()
    opening: int = 0
    """How many of the first nodes all sequences share, with later reads too, most likely. None of them is read."""

    def taps(self, logits_at: np.ndarray, activations_at: np.ndarray) -> Taps:
        return Taps(logits_at.tolist(), activations_at.tolist(), self.layers, self.answer_tokens)


@dataclass(frozen=True)
class Outputs:
    """The results for some of the wanted nodes. Each node comes once."""

    logit_nodes: np.ndarray
    log_probabilities: torch.Tensor  # [node, vocabulary]
    activation_nodes: np.ndarray
    activations: torch.Tensor | None  # [node, layer, width]


# Given rows and their next-token log-probabilities, [row, vocabulary] on the model's device: the token with which each
# goes on, or None where it is finished.
Choose = Callable[[Sequence[int], torch.Tensor], Sequence[int | None]]


class Engine(Protocol):
    def run(self, tree: PrefixTree, wanted: Wanted, variants: Sequence[Steps]) -> Iterator[tuple[int, Outputs]]:
        """Yields each variant's index and results piece by piece, so that memory never holds prompts × vocabulary."""

    def decode(self, prompts: Sequence[Tokens], choose: Choose) -> None:
        """Continues each prompt until `choose` ends it."""
