"""Runs a pack of a prefix tree's nodes, so that attention costs little however large the pack is.

The pack goes through the model as a batch of short strips. Depth first, a strip sees only itself and the ancestors of
its first node, and the cache hands each strip just those.
"""

import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from selfreport.models.changes import changing_output
from selfreport.models.memory import States, masked_inputs
from selfreport.models.network import Network, Tapped, Taps
from selfreport.models.transfers import Constant
from selfreport.models.tree import PrefixTree


@dataclass(frozen=True)
class Strips:
    seen: Constant
    """[strip, key]: places among the earlier nodes and the pack."""
    inputs: dict[str, Any]
    tokens: torch.Tensor
    """[strip, place]. The last one is repeated to fill the last strip."""

    @classmethod
    def of(cls, network: Network, tree: PrefixTree, earlier: np.ndarray, pack: np.ndarray, shortest: int) -> "Strips":
        # Each strip gets a copy of its ancestors, so long prompts take long strips.
        most = max(1, len(pack) // max(shortest, int(tree.depths[pack].mean()) // 2))
        count = min(range(most, 3 * most // 4, -1), key=lambda count: -len(pack) % count)
        nodes = np.pad(pack, (0, -len(pack) % count), mode="edge").reshape(count, -1)
        held = np.concatenate([earlier, pack])
        sees = tree.sees(nodes.ravel(), held).reshape(*nodes.shape, -1)
        needed = sees.any(axis=1)
        seen = np.argsort(~needed, axis=1, kind="stable")[:, : needed.sum(axis=1).max()]
        sees = np.take_along_axis(sees, seen[:, None, :], axis=2)
        inputs = masked_inputs(network, tree.depths[nodes], tree.depths[held][seen], sees)
        return cls(Constant(seen), inputs, torch.from_numpy(tree.tokens[nodes]))


class _SharingLayer(DynamicLayer):
    """Holds the keys and values as one row."""

    def __init__(self, memory: "TreeMemory", states: Sequence[torch.Tensor] = ()) -> None:
        super().__init__()
        self._memory = memory
        # A block whose output is reused stores nothing.
        if states and states[0] is not None:
            self.lazy_initialization(*states)
            self.keys, self.values = states

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        held = super().update(*(new.transpose(0, 1).flatten(1, 2)[None] for new in (keys, values)))
        seen = self._memory.seen.beside(keys)
        return tuple(one[0].index_select(1, seen.ravel()).unflatten(1, seen.shape).transpose(0, 1) for one in held)


@contextmanager
def _last_feed_forward_only_at(network: Network, places: Constant) -> Iterator[None]:
    """No later token sees what the last block writes, so it matters only where the pass is read."""
    shapes: list[torch.Size] = []

    def narrow(_part: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        if len(args) != 1 or kwargs or args[0].ndim != 3:
            return None
        shapes.append(args[0].shape)
        return (args[0].flatten(0, 1)[None, places.beside(args[0])],), kwargs

    def widen(written: torch.Tensor) -> torch.Tensor:
        if not shapes:
            return written
        whole = written.new_zeros(shapes.pop())
        whole.flatten(0, 1)[places.beside(whole)] = written[0]
        return whole

    with ExitStack() as hooks:
        if (part := getattr(network.blocks[-1], "mlp", None)) is not None:
            hooks.enter_context(part.register_forward_pre_hook(narrow, with_kwargs=True))
            hooks.enter_context(changing_output(part, widen, first=True))
        yield


class TreeMemory:
    """The keys and values of earlier nodes, in their order."""

    def __init__(self, network: Network, states: States) -> None:
        self._network, self._cache, self.seen = network, DynamicCache(), Constant([])
        # A proxy, or the layers and their memory would keep each other's tensors alive.
        own = weakref.proxy(self)
        self._cache.layer_class_to_replicate = lambda: _SharingLayer(own)
        self._cache.layers = [_SharingLayer(own, pair) for pair in states]

    @property
    def states(self) -> States:
        return [(layer.keys, layer.values) for layer in self._cache.layers]

    def run(self, strips: Strips, taps: Taps) -> Tapped:
        self.seen, inputs = strips.seen, strips.inputs | {"cache": self._cache}
        with _last_feed_forward_only_at(self._network, Constant(sorted({0, *taps.logits_at, *taps.activations_at}))):
            return self._network.forward(strips.tokens, replace(taps, across_rows=True), inputs)

    def keep(self, kept: np.ndarray) -> None:
        """Also drops what filled the last strip."""
        index = Constant(np.flatnonzero(kept))
        for layer in self._cache.layers:
            if layer.is_initialized:
                layer.keys = layer.keys.index_select(-2, index.beside(layer.keys))
                layer.values = layer.values.index_select(-2, index.beside(layer.values))
