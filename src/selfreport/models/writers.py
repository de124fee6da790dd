"""Finds the parts of each block that write to the residual stream, by trying which ones let a direction through."""

from collections.abc import Collection
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from scipy.linalg import orth
from torch import nn

from selfreport.errors import InputError
from selfreport.models.changes import changing_input, changing_output, project_out
from selfreport.models.network import Network, Taps
from selfreport.models.transfers import Constant
from selfreport.models.types import Tokens

_DIRECTIONS = 8
# Of what a direction holds without ablation, the share that counts as none: this, or two steps of rounding.
_LEAST_LEAK = 1e-4


def find_writers(network: Network, text: Tokens) -> list[nn.Module]:
    """The fewest and latest parts that must be ablated for no block to pass a direction on.

    So Gemma-2's post-norms are found, not its attention, however a block scales or mixes what they write.
    """
    trial, tolerance = _Trial(network, text), max(_LEAST_LEAK, 2 * network.rounding)
    chosen = trial.candidates()
    if leaking := np.flatnonzero(trial.leaks(chosen) > tolerance).tolist():
        raise InputError(
            f"Ablation is not possible in {type(network.blocks[leaking[0]]).__name__}: a direction that is removed "
            f"from all that its parts write still comes out of block {leaking[0]}. Adding a direction still works."
        )
    # Blocks of one layout are decided together, since a writer may be nearly silent in some.
    layouts = [str([(name, type(part)) for name, part in block.named_children()]) for block in network.blocks]
    for name in dict.fromkeys(name for _, name in chosen):
        leaks = trial.leaks([part for part in chosen if part[1] != name])
        needing = {layout for layout, leak in zip(layouts, leaks, strict=True) if leak > tolerance}
        chosen = [(layer, own) for layer, own in chosen if own != name or layouts[layer] in needing]
    return [network.blocks[layer].get_submodule(name) for layer, name in chosen]


class _Trial:
    """Passes over a text. A part is known by its layer and its name in the block."""

    def __init__(self, network: Network, text: Tokens) -> None:
        self._network, self._tokens = network, torch.tensor([text])
        width = network.config.hidden_size
        directions = np.random.default_rng(0).normal(size=(width, max(1, min(_DIRECTIONS, width // 4))))
        self._basis = Constant(orth(directions), torch.float32)

    def candidates(self) -> list[tuple[int, str]]:
        """In the order in which they run. A part that returns its block's output has the stream itself in it."""
        seen: dict[tuple[int, str], torch.Tensor] = {}

        def remember(part: tuple[int, str], hidden: torch.Tensor) -> torch.Tensor:
            if isinstance(hidden, torch.Tensor) and hidden.shape[-1:] == (len(self._basis.values),):
                seen[part] = hidden.to("cpu", copy=True)
            return hidden

        with ExitStack() as hooks:
            for layer, block in enumerate(self._network.blocks):
                for name, part in [*block.named_children(), ("", block)]:
                    hooks.enter_context(changing_output(part, partial(remember, (layer, name))))
            self._run()
        return [(layer, name) for (layer, name), output in seen.items() if not output.equal(seen[layer, ""])]

    def leaks(self, ablated: Collection[tuple[int, str]]) -> np.ndarray:
        """How much of the directions goes into each block or comes out, as a share of what chance would put there."""
        blocks, project = self._network.blocks, partial(project_out, self._basis)
        leaks = np.zeros(len(blocks))

        def measure(layer: int, hidden: torch.Tensor) -> torch.Tensor:
            exact = hidden.to("cpu", torch.float32)
            shares = (exact @ self._basis.values).square().mean(-1) / exact.square().mean(-1).clamp_min(1e-30)
            leaks[layer] = max(leaks[layer], float(shares.mean().sqrt()))
            return project(hidden)  # so that each block is tried by itself

        with ExitStack() as hooks:
            hooks.enter_context(changing_input(blocks[0], project))
            for layer, name in ablated:
                hooks.enter_context(changing_output(blocks[layer].get_submodule(name), project))
            for layer, block in enumerate(blocks):
                hooks.enter_context(changing_input(block, partial(measure, layer)))
                hooks.enter_context(changing_output(block, partial(measure, layer)))
            self._run()
        return leaks

    def _run(self) -> None:
        self._network.forward(self._tokens, Taps([0]), {"use_cache": False})
