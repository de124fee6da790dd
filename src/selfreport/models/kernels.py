"""Faster matrix products and attention on a CPU. They give the same numbers, up to rounding.

Weights are held in oneDNN's layout through an undocumented torch operator, so all is undone if it changes a result.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.activations import SiLUActivation
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask
from transformers.models.llama.modeling_llama import LlamaMLP

from selfreport.models.network import Network

# Smaller layers gain nothing.
_FEWEST_WEIGHTS = 100_000
_TYPICAL_ROWS = 256
# In float32, so many stay in the processor's cache.
_WEIGHTS_IN_A_SLICE = 2**20
_WIDENING = (torch.bfloat16, torch.float32)
_MADV_PAGEOUT = 21  # Only a hint: no contents are lost.
_GROUPED = "selfreport_sdpa"
_FURTHER_TERMS = ("position_bias", "softcap", "s_aux")


def can_prepack() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def prepacked(weight: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)


def product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """As `linear`, with a prepacked weight."""
    if not rows.numel():
        return rows.new_empty(*rows.shape[:-1], weight.shape[0])
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


def _let_go(weight: torch.Tensor) -> None:
    """A weight that is mapped from its file would stay in memory beside its copy, for as long as any other is used."""
    if sys.platform == "linux" and not weight.untyped_storage().resizable():
        start = weight.data_ptr() // mmap.PAGESIZE * mmap.PAGESIZE
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(weight.nbytes), _MADV_PAGEOUT)


class PrepackedLinear(nn.Module):
    """Holds its weight in oneDNN's own layout, which an ordinary layer builds anew for every product."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = prepacked(layer.weight), layer.bias
        _let_go(layer.weight)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return product(rows, self.weight, self.bias)


class SlicedLinear(nn.Module):
    """Multiplies in float32 by a weight that stays in bfloat16. Widening it whole makes decoding slow."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight.detach(), layer.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        outputs, inputs = self.weight.shape
        columns, step = rows.reshape(-1, inputs).T, max(1, _WEIGHTS_IN_A_SLICE // inputs)
        room, found = rows.new_empty(step, inputs), rows.new_empty(outputs, columns.shape[1])
        for part, place in zip(self.weight.split(step), found.split(step), strict=True):
            # With the weight on the left, a product with few rows is several times as fast.
            torch.mm(room[: len(part)].copy_(part), columns, out=place)
        found = found.T.contiguous().view(*rows.shape[:-1], outputs)
        return found if self.bias is None else found.add_(self.bias)


def _ordinary(fast: Any) -> nn.Linear:
    layer = nn.Linear(1, 1, bias=False)
    layer.weight, layer.bias = nn.Parameter(fast.weight.to_dense()), fast.bias
    return layer


def _gated(part: Any, rows: torch.Tensor) -> torch.Tensor:
    """In place, for these are the largest tensors of a pass."""
    return part.down_proj(nn.functional.silu(part.gate_proj(rows), inplace=True).mul_(part.up_proj(rows)))


def _grouped_attention(
    module: Any, query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, **options: Any
) -> tuple[torch.Tensor, None]:
    """Given a mask, transformers copies the keys and values for each head that shares them."""
    if mask is None or mask.shape[1] != 1 or any(options.get(name) is not None for name in _FURTHER_TERMS):
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    rows, heads, tokens, width = query.shape
    group = heads // key.shape[1]
    stacked = query.reshape(rows, -1, group * tokens, width)
    found = nn.functional.scaled_dot_product_attention(
        stacked, key, value, mask.repeat(1, 1, group, 1), scale=options.get("scaling")
    )
    return found.reshape(rows, heads, tokens, -1).transpose(1, 2).contiguous(), None


AttentionInterface.register(_GROUPED, _grouped_attention)
AttentionMaskInterface.register(_GROUPED, sdpa_mask)


def speed_up(network: Network, still_agrees: Callable[[], bool]) -> None:
    """Changes the module, and changes it back if its code cannot work that way."""
    if network.device.type != "cpu" or not can_prepack():
        return
    with ExitStack() as undo:
        if _replace_layers(network, undo):
            _gate_in_place(network, undo)
            if network.config._attn_implementation == "sdpa":
                network.config._attn_implementation = _GROUPED
                undo.callback(setattr, network.config, "_attn_implementation", "sdpa")
            if still_agrees():
                undo.pop_all()


def _replace_layers(network: Network, undo: ExitStack) -> int:
    """In place and one at a time, so that the memory never holds two copies. Returns how many."""
    module = network.module
    # In half precision, rows of the output head are read again.
    head = None if network.dtype == torch.float32 else module.get_output_embeddings()
    names = [
        name
        for name, layer in module.named_modules()
        if type(layer) is nn.Linear
        and layer is not head
        and layer.weight.device.type == "cpu"
        and (layer.weight.dtype == network.dtype or (layer.weight.dtype, network.dtype) == _WIDENING)
        and layer.weight.numel() >= _FEWEST_WEIGHTS
        and "forward" not in vars(layer)  # accelerate's mark on a layer that it moves about
    ]
    for name in names:
        layer = module.get_submodule(name)
        module.set_submodule(name, (PrepackedLinear if layer.weight.dtype == network.dtype else SlicedLinear)(layer))
        undo.callback(lambda name: module.set_submodule(name, _ordinary(module.get_submodule(name))), name)
    return len(names)


def _gate_in_place(network: Network, undo: ExitStack) -> None:
    for part in network.blocks.modules():
        parts = dict(part.named_children())
        if (
            parts.keys() == {"gate_proj", "up_proj", "down_proj", "act_fn"}
            and isinstance(parts["gate_proj"], PrepackedLinear | SlicedLinear)
            and isinstance(parts["act_fn"], nn.SiLU | SiLUActivation)
            # The same code, and so no clamp or factor of its own.
            and type(part).forward.__code__.co_code == LlamaMLP.forward.__code__.co_code
        ):
            vars(part)["forward"] = partial(_gated, part)
            undo.callback(vars(part).pop, "forward")
