"""Lays prompts and their answers out as one prefix tree, and gathers a pass over it into arrays."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import torch

from selfreport.models.engine import Outputs, Wanted
from selfreport.models.options import AnswerPaths
from selfreport.models.tree import PrefixTree, shared_length
from selfreport.models.types import Tokens


def tree_of(prompts: Sequence[Tokens], answers: Sequence[Sequence[AnswerPaths]]) -> PrefixTree:
    branches = (place.running(path) for places in answers for place in places for path in place.option_of)
    return PrefixTree([*prompts, *branches])


class Layout:
    """Where in the tree each wanted number lies. `answers` holds, for each chat, the places where it may answer."""

    def __init__(
        self,
        prompts: Sequence[Tokens],
        answers: Sequence[Sequence[AnswerPaths]],
        layers: Sequence[int],
        positions: Sequence[int],
        distribution: bool,
    ) -> None:
        self.tree = tree_of(prompts, answers)
        self.answers, self.layers, self.positions = answers, layers, positions
        self.paths = 0
        self.steps: dict[int, list[tuple[int, int]]] = defaultdict(list)  # node -> (answer path, next token)
        for place in (place for places in answers for place in places):
            for path in place.option_of:
                nodes = self.tree.path(place.running(path))[len(place.stem) - 1 :]
                for node, token in zip(nodes.tolist(), path, strict=True):
                    self.steps[node].append((self.paths, token))
                self.paths += 1
        self.activation_sites: dict[int, list[tuple[int, int]]] = defaultdict(list)  # node -> (chat, position)
        self.distribution_sites: dict[int, list[int]] = defaultdict(list)  # node -> chat
        for chat, prompt in enumerate(prompts):
            nodes = self.tree.path(prompt)
            for index, position in enumerate(positions if layers else ()):
                self.activation_sites[int(nodes[position])].append((chat, index))
            if distribution:
                self.distribution_sites[int(nodes[-1])].append(chat)

    def wanted(self, opening: Tokens) -> Wanted:
        """`opening` comes before the question in some prompt."""
        nodes = np.arange(len(self.tree))
        logits = np.isin(nodes, [*self.steps, *self.distribution_sites])
        activations = np.isin(nodes, list(self.activation_sites))
        answer_tokens = sorted({token for steps in self.steps.values() for _, token in steps})
        outermost = self.tree.leaves[:1] + self.tree.leaves[-1:]
        first_read = int((logits | activations).argmax()) if len(nodes) else 0
        shared = min([first_read, *(shared_length(opening, leaf) for leaf in outermost)])
        return Wanted(logits, activations, self.layers, answer_tokens, shared)


class Gatherer:
    """Keeps only the wanted numbers of each piece of a pass."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._path_log_probabilities = np.zeros(layout.paths)
        self.activations: np.ndarray | None = None  # [chat, position, layer, width]
        self.log_distribution: np.ndarray | None = None  # [chat, vocabulary]

    def add(self, outputs: Outputs) -> None:
        layout, chats = self._layout, len(self._layout.answers)
        steps = [
            (row, path, token)
            for row, node in enumerate(outputs.logit_nodes.tolist())
            for path, token in layout.steps.get(node, ())
        ]
        if steps:
            rows, paths, tokens = torch.tensor(steps).T
            found = outputs.log_probabilities[rows, tokens].cpu().numpy()
            np.add.at(self._path_log_probabilities, paths.numpy(), found)
        if layout.distribution_sites:
            distributions = outputs.log_probabilities.cpu().numpy()
            if self.log_distribution is None:
                self.log_distribution = np.empty((chats, distributions.shape[1]), np.float32)
            for node, distribution in zip(outputs.logit_nodes.tolist(), distributions, strict=True):
                self.log_distribution[layout.distribution_sites.get(node, [])] = distribution
        if outputs.activations is not None:
            if self.activations is None:
                self.activations = np.empty((chats, len(layout.positions), *outputs.activations.shape[1:]), np.float32)
            for node, values in zip(outputs.activation_nodes.tolist(), outputs.activations.numpy(), strict=True):
                for site in layout.activation_sites[node]:
                    self.activations[site] = values

    def probabilities(self, options: int) -> np.ndarray:
        totals = np.zeros((len(self._layout.answers), options))
        remaining = iter(np.exp(self._path_log_probabilities).tolist())
        for chat, places in enumerate(self._layout.answers):
            for place in places:
                totals[chat] += place.option_probabilities([next(remaining) for _ in place.option_of], options)
        return totals
