"""The fast path: each distinct token runs once, in packs with tree-shaped attention and true positions."""

from collections.abc import Iterator, Sequence

import numpy as np

from selfreport.models.decoding import Limits, Past, decode
from selfreport.models.engine import Choose, Outputs, Wanted
from selfreport.models.hooks import Hooks, SharedBlocks
from selfreport.models.interventions import Steps, untouched_blocks
from selfreport.models.network import Network, Taps
from selfreport.models.packs import Strips, TreeMemory
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens

# A larger pack no longer fits a CPU's caches.
CPU_LIMITS = Limits(pack=512, rows=32, cached_tokens=16_384)
GPU_LIMITS = Limits(pack=2048, rows=64, cached_tokens=32_768, strip=128)


class PackedEngine:
    def __init__(
        self, network: Network, hooks: Hooks, limits: Limits, share_blocks: bool = True, past: Past | None = None
    ) -> None:
        self._network, self._hooks = network, hooks
        self._limits, self._share_blocks, self._past = limits, share_blocks, past

    def run(self, tree: PrefixTree, wanted: Wanted, variants: Sequence[Steps]) -> Iterator[tuple[int, Outputs]]:
        """The variant that leaves most blocks untouched leads; the others run only those above their change."""
        blocks = len(self._network.blocks)
        untouched = [untouched_blocks(steps, blocks) if self._share_blocks else 0 for steps in variants]
        order = sorted(range(len(variants)), key=lambda variant: -untouched[variant])
        reused = max((untouched[variant] for variant in order[1:]), default=0)
        memories = [TreeMemory(self._network, []) for _ in variants]
        held = np.empty(0, dtype=np.int64)
        for pack in tree.packs(self._limits.pack):
            strips = Strips.of(self._network, tree, held, pack, self._limits.strip)
            held = np.concatenate([held, pack])
            # Depth first, all that later packs need from this one is the ancestors of the next node.
            needed = tree.sees(pack[-1:] + 1, held)[0]
            logits_at, activations_at = np.flatnonzero(wanted.logits[pack]), np.flatnonzero(wanted.activations[pack])
            taps = Taps(logits_at.tolist(), activations_at.tolist(), wanted.layers)
            shared = SharedBlocks(self._network)
            for variant in order:
                sharing = shared.recording(reused) if variant == order[0] else shared.replaying(untouched[variant])
                with self._hooks.applying(variants[variant]), sharing:
                    found, activations = memories[variant].run(strips, taps)
                memories[variant].keep(needed)
                states = None if activations is None else activations[0]
                yield variant, Outputs(pack[logits_at], found[0], pack[activations_at], states)
            held = held[needed]

    def decode(self, prompts: Sequence[Tokens], choose: Choose) -> None:
        decode(self._network, self._limits, prompts, choose, self._past)
