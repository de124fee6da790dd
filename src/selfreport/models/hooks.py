"""Applies interventions to a network through hooks that are always removed again."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np
import torch
from scipy.linalg import orth
from torch import nn

from selfreport.models.changes import Change, changed_output, changing_input, changing_output, project_out
from selfreport.models.interventions import Ablate, Add, Steps
from selfreport.models.network import Network
from selfreport.models.transfers import Constant
from selfreport.models.types import Tokens
from selfreport.models.writers import find_writers


class Hooks:
    def __init__(self, network: Network, text: Tokens) -> None:
        """On `text` it is verified that an ablated direction is gone."""
        self._network, self._text = network, text

    @contextmanager
    def applying(self, steps: Steps) -> Iterator[None]:
        """Additions come first, so an ablated direction is removed from an added vector too."""
        blocks = self._network.blocks
        ablations = [step for step in steps if isinstance(step, Ablate)]
        writers = self._writers if ablations else []
        with ExitStack() as hooks:
            for step in steps:
                if isinstance(step, Add):
                    add = partial(self._add, Constant(step.scale * step.vector, torch.float32))
                    hooks.enter_context(changing_output(blocks[step.layer], self._confined(add, step.mark)))
            if ablations:
                project = self._projection(ablations)
                # The first block's input holds every embedding, positional ones and Gemma's scaling included.
                hooks.enter_context(changing_input(blocks[0], project))
                for module in [*writers, *blocks]:
                    hooks.enter_context(changing_output(module, project))
            yield

    def _add(self, vector: Constant, hidden: torch.Tensor) -> torch.Tensor:
        changed = hidden.clone()
        self._network.stream(changed).add_(vector.beside(hidden))
        return changed

    def _confined(self, change: Change, mark: int) -> Change:
        return (lambda hidden: torch.where(self._marks(hidden) & mark > 0, change(hidden), hidden)) if mark else change

    def _projection(self, ablations: list[Ablate]) -> Change:
        """Directions that meet at a token are removed together, or one would bring another back."""
        confining = sum({step.mark for step in ablations})

        @cache
        def basis_under(marks: int) -> np.ndarray:
            vectors = [step.vector.astype(float) for step in ablations if step.mark & marks == step.mark]
            if not vectors:
                return np.empty((len(ablations[0].vector), 0))
            return orth(np.stack([vector / np.linalg.norm(vector) for vector in vectors], axis=1), rcond=1e-5)

        @cache
        def side_by_side(kinds: tuple[int, ...]) -> tuple[Constant, Constant]:
            """The bases for tokens with these marks, and the marks that each column is for."""
            bases = list(map(basis_under, kinds))
            return Constant(np.hstack(bases), torch.float32), Constant(np.repeat(kinds, [b.shape[1] for b in bases]))

        @lru_cache(maxsize=1)
        def for_pass(marks: Constant) -> tuple[Constant, Constant]:
            return side_by_side(tuple((marks.values & confining).unique().tolist()))

        def project(hidden: torch.Tensor) -> torch.Tensor:
            basis, kinds = for_pass(self._network.marks)
            return project_out(basis, hidden, self._marks(hidden) & confining == kinds.beside(hidden))

        return project if confining else partial(project_out, side_by_side((0,))[0])

    def _marks(self, hidden: torch.Tensor) -> torch.Tensor:
        """Of the tokens that are running: the latest. A mixture of experts may flatten the rows."""
        marks = self._network.marks.beside(hidden)
        latest = marks[:, -(hidden.shape[-2] if hidden.ndim > 2 else len(hidden) // len(marks)) :]
        return latest[..., None] if hidden.ndim > 2 else latest.reshape(-1, 1)

    @cached_property
    def _writers(self) -> list[nn.Module]:
        return find_writers(self._network, self._text)


class SharedBlocks:
    """Lets later passes over the same tokens reuse the first blocks' outputs of an earlier one."""

    def __init__(self, network: Network) -> None:
        self._blocks = network.blocks
        self._outputs: dict[int, Any] = {}

    @contextmanager
    def recording(self, count: int) -> Iterator[None]:
        def record(layer: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
            self._outputs[layer] = changed_output(torch.clone, output)

        with ExitStack() as hooks:
            for layer in range(count):
                # First among the hooks, so that it sees the output before anything is added.
                hooks.enter_context(self._blocks[layer].register_forward_hook(partial(record, layer), prepend=True))
            yield

    @contextmanager
    def replaying(self, count: int) -> Iterator[None]:
        """The blocks' hooks still run, so additions and readings work as ever."""
        blocks = list(self._blocks)[:count]
        # accelerate keeps a forward of its own on the instance.
        own = [vars(block).get("forward") for block in blocks]
        try:
            for layer, block in enumerate(blocks):
                vars(block)["forward"] = partial(self._replay, layer)
            yield
        finally:
            for block, forward in zip(blocks, own, strict=True):
                vars(block).pop("forward", None)
                if forward:
                    vars(block)["forward"] = forward

    def _replay(self, layer: int, *_args: Any, **_kwargs: Any) -> Any:
        return self._outputs[layer]
