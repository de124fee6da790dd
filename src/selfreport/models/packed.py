"""The fast path: each distinct token runs once, in packs with tree-shaped attention and true positions.

The nodes of the prompts' prefix tree run depth first, and between packs only the ancestors of the next node stay
cached. The last feed-forward layer and the output head run only where an answer is read, so memory never holds
prompts × vocabulary. Under several interventions, the blocks that they all leave alone run once.
"""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from selfreport.models.decoding import decode
from selfreport.models.engine import Choose, Outputs, Wanted
from selfreport.models.hooks import Hooks, SharedBlocks
from selfreport.models.interventions import Steps, describe, untouched_blocks
from selfreport.models.limits import Limits
from selfreport.models.memory import States
from selfreport.models.network import Network
from selfreport.models.packs import Strips, TreeMemory
from selfreport.models.prefill import Past
from selfreport.models.tree import PrefixTree, in_packs
from selfreport.models.types import Tokens

# A shorter opening costs more as a pass of its own than keeping it saves.
_SHORTEST_OPENING = 24


class Openings(OrderedDict[tuple[Tokens, str], list[States]]):
    """The states, in each variant, of what came before the questions of recent reads. The last is the latest used."""

    def trim(self, most_tokens: int) -> None:
        while len(self) > 1 and sum(len(tokens) * len(states) for (tokens, _), states in self.items()) > most_tokens:
            self.popitem(last=False)


@dataclass(frozen=True)
class PackedEngine:
    network: Network
    hooks: Hooks
    limits: Limits
    share_blocks: bool = True
    past: Past | None = None
    openings: Openings | None = None

    def run(self, tree: PrefixTree, wanted: Wanted, variants: Sequence[Steps]) -> Iterator[tuple[int, Outputs]]:
        """An opening always runs by itself, so that no number depends on whether an earlier read left it."""
        start = wanted.opening if wanted.opening >= _SHORTEST_OPENING else 0
        opening, rest = np.split(np.arange(len(tree)), [start])
        # A step that is confined to later tokens leaves the opening as it is.
        marks = int(np.bitwise_or.reduce(tree.tokens[opening]))
        acting = [[step for step in steps if step.mark & marks == step.mark] for steps in variants]
        shared = [untouched_blocks(steps, len(self.network.blocks)) for steps in variants] if len(variants) > 1 else []
        key = tuple(tree.tokens[opening].tolist()), str([*map(describe, acting), *shared])
        openings = self.openings if start and self.openings is not None else Openings()
        if key not in openings:
            memories = [TreeMemory(self.network, []) for _ in variants]
            yield from self._run(tree, opening, wanted, variants, memories)
            openings[key] = [memory.states for memory in memories]
        openings.move_to_end(key)
        openings.trim(self.limits.cached_tokens // 8)
        yield from self._run(tree, rest, wanted, variants, [TreeMemory(self.network, own) for own in openings[key]])

    def _run(
        self, tree: PrefixTree, nodes: np.ndarray, wanted: Wanted, variants: Sequence[Steps], memories: list[TreeMemory]
    ) -> Iterator[tuple[int, Outputs]]:
        """The memories hold all earlier nodes.

        The variant that leaves most blocks untouched leads; the others run only those above their change.
        """
        blocks = len(self.network.blocks)
        untouched = [untouched_blocks(steps, blocks) if self.share_blocks else 0 for steps in variants]
        order = sorted(range(len(variants)), key=lambda variant: -untouched[variant])
        reused = max((untouched[variant] for variant in order[1:]), default=0)
        held = np.arange(nodes[0] if len(nodes) else 0)
        for pack in in_packs(nodes, self.limits.pack):
            strips = Strips.of(self.network, tree, held, pack, self.limits.strip)
            held = np.concatenate([held, pack])
            # Depth first, all that later packs need from this one is the ancestors of the next node.
            needed = tree.sees(pack[-1:] + 1, held)[0]
            logits_at, activations_at = np.flatnonzero(wanted.logits[pack]), np.flatnonzero(wanted.activations[pack])
            shared = SharedBlocks(self.network)
            for variant in order:
                sharing = shared.recording(reused) if variant == order[0] else shared.replaying(untouched[variant])
                with self.hooks.applying(variants[variant]), sharing:
                    found, activations = memories[variant].run(strips, wanted.taps(logits_at, activations_at))
                memories[variant].keep(needed)
                states = None if activations is None else activations[0]
                yield variant, Outputs(pack[logits_at], found[0], pack[activations_at], states)
            held = held[needed]

    def decode(self, prompts: Sequence[Tokens], choose: Choose) -> None:
        decode(self.network, self.limits, prompts, choose, self.past)
