"""Chooses the engine: packed, for as long as it agrees with a plain forward pass."""

import logging
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from selfreport.errors import InputError
from selfreport.models import kernels
from selfreport.models.decoding import Past
from selfreport.models.engine import Engine, Wanted
from selfreport.models.hooks import Hooks
from selfreport.models.interventions import Add, Steps
from selfreport.models.memory import attention_windows
from selfreport.models.network import Network
from selfreport.models.packed import CPU_LIMITS, GPU_LIMITS, PackedEngine
from selfreport.models.plain import PlainEngine
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens

logger = logging.getLogger(__name__)

_SHORT_CHECK = 12
_SMALLEST_PACK = 8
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
        self._limits = CPU_LIMITS if network.device.type == "cpu" else GPU_LIMITS
        self.fallback_reason: str | None = None
        if not network.module.is_backend_compatible() or set(windows) - {"full_attention", "sliding_attention"}:
            self._fall_back("its layers do not take a tree-shaped attention mask")
        else:
            self._check(_SHORT_CHECK)

    def engine(self, longest: int, variants: int = 1, past: Past | None = None) -> Engine:
        if self.fallback_reason is None and self._unchecked and longest > self._unchecked[0]:
            self._unchecked = [length for length in self._unchecked if length >= longest]
            self._check(longest)
        if self.fallback_reason:
            return self._plain
        share_blocks = variants > 1 and self._blocks_can_be_shared
        return PackedEngine(self._network, self._hooks, self._limits, share_blocks, past)

    def shrink(self) -> bool:
        """After running out of memory. False if nothing smaller is left to try."""
        if self.fallback_reason or self._limits.pack <= _SMALLEST_PACK:
            return False
        self._limits = self._limits.halved()
        logger.warning("Out of memory; going on with %d tokens at a time.", self._limits.pack)
        return True

    def prepack(self) -> None:
        """Changes the module, and changes it back if its code cannot work with such layers."""
        if self.fallback_reason or self._network.device.type != "cpu" or not kernels.can_prepack():
            return
        sequences = self._sequences(_SHORT_CHECK)
        before = self._fingerprint(self._plain, sequences, [()])
        try:
            changed = kernels.prepack_layers(self._network.module)
            same = not changed or _difference(self._fingerprint(self._plain, sequences, [()]), before) <= _TOLERANCE
        except Exception:  # A model that reads a layer's weight directly can fail in any way.
            same = False
        if not same:
            kernels.unpack_layers(self._network.module)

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
        sequences = self._sequences(length)
        plain = self._fingerprint(self._plain, sequences, variants[-1:])
        try:
            engine = PackedEngine(
                self._network, self._hooks, replace(self._limits, pack=min(length + 1, self._limits.pack), strip=3)
            )
            packed = self._fingerprint(engine, sequences, variants)
        except (InputError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # An unknown architecture can reject our masks or cache in any way.
            return f"a packed pass failed with {type(error).__name__}"
        difference = _difference(packed, plain)
        exact = self._network.dtype == torch.float32 and not getattr(self._network.module, "is_quantized", False)
        tolerance = _TOLERANCE if exact else _HALF_TOLERANCE
        return f"a packed pass differs from a plain one by {difference:.1%}" if difference > tolerance else None

    def _sequences(self, length: int) -> list[Tokens]:
        trunk, branch = np.random.default_rng(0).integers(self._network.config.vocab_size, size=(2, length)).tolist()
        return [tuple(trunk), tuple(trunk[:2] + branch[:5]), tuple(trunk[:4] + branch[5:8])]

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


def _difference(first: tuple[torch.Tensor, ...], second: tuple[torch.Tensor, ...]) -> float:
    pairs = zip(first, second, strict=True)
    return max(
        float(((ours - theirs).norm(dim=-1) / theirs.norm(dim=-1).clamp_min(1e-12)).max()) for ours, theirs in pairs
    )
