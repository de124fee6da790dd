"""Faster float32 matrix products on a CPU. They are the same products, up to rounding."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from selfreport.models.network import Network

# Smaller layers gain nothing.
_FEWEST_WEIGHTS = 100_000
_TYPICAL_ROWS = 256


def can_prepack() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def prepacked(weight: torch.Tensor) -> torch.Tensor:
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), _TYPICAL_ROWS)


def product(rows: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
    """As `linear`, with a prepacked weight."""
    if not rows.numel():
        return rows.new_empty(*rows.shape[:-1], weight.shape[0])
    return torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")


class PrepackedLinear(nn.Module):
    """Holds its weight in oneDNN's own layout, which an ordinary layer builds anew for every product."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = prepacked(layer.weight), layer.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return product(rows, self.weight, self.bias)

    def unpacked(self) -> nn.Linear:
        layer = nn.Linear(1, 1, bias=False)
        layer.weight, layer.bias = nn.Parameter(self.weight.to_dense()), self.bias
        return layer


def speed_up(network: Network, still_agrees: Callable[[], bool]) -> None:
    """Changes the module, and changes it back if its code cannot work with such layers."""
    if network.device.type == "cpu" and can_prepack() and _prepack_layers(network) and not still_agrees():
        _unpack_layers(network.module)


def _prepack_layers(network: Network) -> int:
    """In place and one at a time, so that the memory never holds two copies. Returns how many."""
    module = network.module
    # In half precision, rows of the output head are read again.
    head = None if network.dtype == torch.float32 else module.get_output_embeddings()
    names = [
        name
        for name, layer in module.named_modules()
        if type(layer) is nn.Linear
        and layer is not head
        and (layer.weight.device.type, layer.weight.dtype) == ("cpu", network.dtype)
        and layer.weight.numel() >= _FEWEST_WEIGHTS
        and "forward" not in vars(layer)  # accelerate's mark on a layer that it moves about
    ]
    for name in names:
        module.set_submodule(name, PrepackedLinear(module.get_submodule(name)))
    return len(names)


def _unpack_layers(module: Any) -> None:
    for name in [name for name, layer in module.named_modules() if isinstance(layer, PrepackedLinear)]:
        module.set_submodule(name, module.get_submodule(name).unpacked())
