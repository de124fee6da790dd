"""The fast path: each distinct token runs once, in packs with tree-shaped attention and true positions."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache

from selfreport.models.engine import Choose, Outputs, Wanted
from selfreport.models.hooks import Hooks, SharedBlocks
from selfreport.models.interventions import Steps, untouched_blocks
from selfreport.models.network import Network, Taps
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens

PACK_SIZE = 384
DECODE_ROWS = 32
# Every row of a decoding batch attends over the whole batch's cache, so long prompts go in smaller batches.
DECODE_CACHE_TOKENS = 8192


def attention_windows(config: Any) -> dict[str, int | None]:
    """How far back each type of layer in this model looks; None is unlimited."""
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None) or ["sliding_attention" if window else "full_attention"]
    return {kind: window if kind == "sliding_attention" else None for kind in kinds}


class Memory:
    """The keys and values of nodes already run, as one flat sequence."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._windows = attention_windows(network.config)
        # Without a config the cache never evicts. Order in it is not position, so windows belong in the mask.
        self._cache = DynamicCache()
        self._positions = np.empty(0, dtype=np.int64)

    def keep(self, kept: np.ndarray) -> None:
        if kept.all():
            return
        index = torch.from_numpy(np.flatnonzero(kept))
        for layer in filter(lambda layer: layer.is_initialized, self._cache.layers):  # a reused block stores nothing
            layer.keys = layer.keys.index_select(-2, index.to(layer.keys.device))
            layer.values = layer.values.index_select(-2, index.to(layer.values.device))
        self._positions = self._positions[kept]

    def extend(
        self, tokens: np.ndarray, positions: np.ndarray, sees: np.ndarray, taps: Taps
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Runs new nodes. `sees` is [new node, remembered and new nodes]."""
        self._positions = np.concatenate([self._positions, positions])
        distance = positions[:, None] - self._positions[None, :]
        # One mask for all layers would be silently wrong where only some of them slide.
        masks = {
            kind: self._additive(sees if window is None else sees & (distance < window))
            for kind, window in self._windows.items()
        }
        inputs = {
            "attention_mask": masks if len(masks) > 1 else next(iter(masks.values())),
            "position_ids": torch.from_numpy(positions)[None].to(self._network.device),
            "cache": self._cache,
            "use_cache": True,
        }
        log_probabilities, activations = self._network.forward(torch.from_numpy(tokens)[None], taps, inputs)
        return log_probabilities[0], None if activations is None else activations[0]

    def _additive(self, sees: np.ndarray) -> torch.Tensor:
        hidden = torch.from_numpy(~sees).to(self._network.device)
        mask = torch.zeros(hidden.shape, dtype=self._network.dtype, device=hidden.device)
        return mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[None, None]


class PackedEngine:
    def __init__(self, network: Network, hooks: Hooks, pack_size: int = PACK_SIZE, share_blocks: bool = True) -> None:
        self._network, self._hooks = network, hooks
        self._pack_size, self._share_blocks = pack_size, share_blocks

    def run(self, tree: PrefixTree, wanted: Wanted, variants: Sequence[Steps]) -> Iterator[tuple[int, Outputs]]:
        """The variant that leaves most blocks untouched leads; the others run only those above their change."""
        untouched = [untouched_blocks(steps, len(self._network.blocks)) * self._share_blocks for steps in variants]
        order = sorted(range(len(variants)), key=lambda variant: -untouched[variant])
        reused = max((untouched[variant] for variant in order[1:]), default=0)
        memories = [Memory(self._network) for _ in variants]
        held = np.empty(0, dtype=np.int64)
        for pack in tree.packs(self._pack_size):
            held = np.concatenate([held, pack])
            sees = tree.sees(pack, held)
            # Depth first, all that later packs need from this one is the ancestors of the next node.
            needed = tree.sees(pack[-1:] + 1, held)[0]
            logits_at, activations_at = np.flatnonzero(wanted.logits[pack]), np.flatnonzero(wanted.activations[pack])
            taps = Taps(logits_at.tolist(), activations_at.tolist(), wanted.layers)
            shared = SharedBlocks(self._network)
            for variant in order:
                sharing = shared.recording(reused) if variant == order[0] else shared.replaying(untouched[variant])
                with self._hooks.applying(variants[variant]), sharing:
                    found, activations = memories[variant].extend(tree.tokens[pack], tree.depths[pack], sees, taps)
                memories[variant].keep(needed)
                yield variant, Outputs(pack[logits_at], found, pack[activations_at], activations)
            held = held[needed]

    def decode(self, prompts: Sequence[Tokens], choose: Choose) -> None:
        batch: list[int] = []
        for row in sorted(range(len(prompts)), key=prompts.__getitem__):
            cached = len(PrefixTree(prompts[member] for member in [*batch, row]))
            if batch and (len(batch) == DECODE_ROWS or cached > DECODE_CACHE_TOKENS):
                self._decode_batch(prompts, batch, choose)
                batch = []
            batch.append(row)
        if batch:
            self._decode_batch(prompts, batch, choose)

    def _decode_batch(self, prompts: Sequence[Tokens], batch: list[int], choose: Choose) -> None:
        tree = PrefixTree(prompts[row] for row in batch)
        last_nodes = np.array([tree.path(prompts[row])[-1] for row in batch])
        memory = Memory(self._network)
        after: dict[int, torch.Tensor] = {}
        for pack in tree.packs(self._pack_size):
            at = np.flatnonzero(np.isin(pack, last_nodes))
            sees = tree.sees(pack, np.arange(pack[-1] + 1))
            found, _ = memory.extend(tree.tokens[pack], tree.depths[pack], sees, Taps(at.tolist()))
            after.update(zip(pack[at].tolist(), found, strict=True))

        rows = np.array(batch)
        positions = tree.depths[last_nodes]
        sees = tree.sees(last_nodes, np.arange(len(tree)))  # [row, remembered node]
        log_probabilities = torch.stack([after[node] for node in last_nodes])
        while True:
            chosen = [choose(row, found) for row, found in zip(rows.tolist(), log_probabilities.cpu(), strict=True)]
            going = np.array([token is not None for token in chosen])
            if not going.any():
                return
            rows, positions, sees = rows[going], positions[going] + 1, sees[going]
            still_seen = sees.any(axis=0)
            memory.keep(still_seen)
            sees = np.concatenate([sees[:, still_seen], np.eye(len(rows), dtype=bool)], axis=1)
            tokens = np.array([token for token in chosen if token is not None])
            log_probabilities, _ = memory.extend(tokens, positions, sees, Taps(range(len(rows))))
