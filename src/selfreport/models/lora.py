"""A low-rank update of a model's blocks, held in memory for training."""

from functools import partial
from statistics import median
from typing import Any

import torch
from transformers.pytorch_utils import Conv1D

from selfreport.models.tuning import RANK

_RATE, _AT_WIDTH, _LARGE_WEIGHTS = 1e-3, 576, 0.1


class Lora:
    """Adds `up @ down` to every linear layer of the blocks, through hooks. It starts at zero."""

    def __init__(self, blocks: Any, seed: int) -> None:
        random = torch.Generator().manual_seed(seed)
        self._factors = {layer: _factors(_matrix(layer), random) for layer in _linear_layers(blocks)}
        self._hooks = [layer.register_forward_hook(partial(_add, *pair)) for layer, pair in self._factors.items()]
        self.weights = [factor for pair in self._factors.values() for factor in pair]

    def merge(self) -> None:
        for hook in self._hooks:
            hook.remove()
        with torch.no_grad():
            for layer, (down, up) in self._factors.items():
                _matrix(layer).copy_(_matrix(layer).float() + up @ down)


def default_learning_rate(blocks: Any, width: int) -> float:
    """Adam's steps have one size whatever the weights', so a rate that suits large weights wrecks small ones."""
    sizes = [layer.weight.detach()[:64].float().std().item() for layer in _linear_layers(blocks)]
    return float(_RATE * (_AT_WIDTH / width) ** 0.5 * min(1, median(sizes) / _LARGE_WEIGHTS))


def _linear_layers(blocks: Any) -> list[Any]:
    return [layer for layer in blocks.modules() if isinstance(layer, torch.nn.Linear | Conv1D)]


def _matrix(layer: Any) -> torch.Tensor:
    """[output, input]"""
    return layer.weight.T if isinstance(layer, Conv1D) else layer.weight


def _factors(matrix: torch.Tensor, random: torch.Generator) -> tuple[torch.Tensor, torch.Tensor]:
    """In float32, since bfloat16 would round most updates away."""
    outputs, inputs = matrix.shape
    down = torch.empty(RANK, inputs).uniform_(-(inputs**-0.5), inputs**-0.5, generator=random)
    return down.to(matrix.device).requires_grad_(), torch.zeros(outputs, RANK, device=matrix.device).requires_grad_()


def _add(down: torch.Tensor, up: torch.Tensor, _: Any, given: tuple[torch.Tensor], output: Any) -> Any:
    if not isinstance(output, torch.Tensor):  # Some routers of experts are linear layers that return more.
        return output
    narrow = given[0].flatten(0, -2) @ down.to(output.dtype).T
    return torch.addmm(output.flatten(0, -2), narrow, up.to(output.dtype).T).view_as(output)
