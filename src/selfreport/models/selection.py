"""Chooses the engine: packed, for as long as it agrees with a plain forward pass."""

import logging
from functools import cached_property

import numpy as np
import torch

from selfreport.errors import InputError
from selfreport.models.engine import Engine, Wanted
from selfreport.models.hooks import Hooks
from selfreport.models.interventions import Add, Steps
from selfreport.models.network import Network
from selfreport.models.packed import PackedEngine, attention_windows
from selfreport.models.plain import PlainEngine
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens

logger = logging.getLogger(__name__)

_SHORT_CHECK = 12
# Relative to the size of the plain result. Rounding alone reaches a few percent in half precision.
_TOLERANCE, _HALF_TOLERANCE = 1e-3, 0.1


class EngineChoice:
    """Checks at once on short sequences, and again when a prompt first passes a length where attention changes."""

    def __init__(self, network: Network, hooks: Hooks) -> None:
        self._network, self._hooks = network, hooks
        self._plain = PlainEngine(network, hooks)
        config = network.config
        windows = attention_windows(config)
        rescaled_from = (getattr(config, "rope_parameters", None) or {}).get("original_max_position_embeddings")
        self._unchecked = sorted(length for length in {*windows.values(), rescaled_from} if length)
        self.fallback_reason: str | None = None
        if not network.module.is_backend_compatible() or set(windows) - {"full_attention", "sliding_attention"}:
            self._fall_back("its layers do not take a tree-shaped attention mask")
        else:
            self._check(_SHORT_CHECK)

    def engine(self, longest: int, variants: int = 1) -> Engine:
        if self.fallback_reason is None and self._unchecked and longest > self._unchecked[0]:
            self._unchecked = [length for length in self._unchecked if length >= longest]
            self._check(longest)
        if self.fallback_reason:
            return self._plain
        return PackedEngine(self._network, self._hooks, share_blocks=variants > 1 and self._blocks_can_be_shared)

    def _check(self, length: int) -> None:
        if fault := self._fault(length, [()]):
            self._fall_back(fault)

    @cached_property
    def _blocks_can_be_shared(self) -> bool:
        """Not where a later block reads more of an earlier one than its output, such as its keys."""
        nudge = Add(np.full(self._network.config.hidden_size, 0.01), max(0, len(self._network.blocks) - 2))
        return self._fault(_SHORT_CHECK, [(), (nudge,)]) is None

    def _fault(self, length: int, variants: list[Steps]) -> str | None:
        """How the packed results of the last variant differ from the plain ones, if they do."""
        random = np.random.default_rng(0)
        trunk, branch = random.integers(self._network.config.vocab_size, size=(2, length)).tolist()
        sequences = [tuple(trunk), tuple(trunk[:2] + branch[:5]), tuple(trunk[:4] + branch[5:8])]
        plain = self._fingerprint(self._plain, sequences, variants[-1:])
        try:
            engine = PackedEngine(self._network, self._hooks, min(length // 2 + 1, 512))
            packed = self._fingerprint(engine, sequences, variants)
        except (InputError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # An unknown architecture can reject our masks or cache in any way.
            return f"a packed pass failed with {type(error).__name__}"
        difference = max(
            float(((ours - theirs).norm(dim=-1) / theirs.norm(dim=-1).clamp_min(1e-12)).max())
            for ours, theirs in zip(packed, plain, strict=True)
        )
        tolerance = _TOLERANCE if self._network.dtype == torch.float32 else _HALF_TOLERANCE
        return f"a packed pass differs from a plain one by {difference:.1%}" if difference > tolerance else None

    def _fingerprint(
        self, engine: Engine, sequences: list[Tokens], variants: list[Steps]
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The next-token probabilities and the last block's output after each sequence, in the last variant."""
        tree = PrefixTree(sequences)
        last = np.isin(np.arange(len(tree)), [tree.path(sequence)[-1] for sequence in sequences])
        pieces = engine.run(tree, Wanted(last, last, [len(self._network.blocks) - 1]), variants)
        outputs = [piece for variant, piece in pieces if variant == len(variants) - 1]
        order = np.argsort(np.concatenate([piece.logit_nodes for piece in outputs]))
        log_probabilities = torch.cat([piece.log_probabilities.cpu() for piece in outputs])
        activations = torch.cat([piece.activations for piece in outputs if piece.activations is not None])
        return log_probabilities[order].exp(), activations[order]

    def _fall_back(self, reason: str) -> None:
        self.fallback_reason = reason
        logger.warning("%s runs in plain batches, which is slower: %s.", type(self._network.module).__name__, reason)
