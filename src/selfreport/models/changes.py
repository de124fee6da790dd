"""Hooks that change the hidden state which goes into a module or comes out of it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

from selfreport.models.network import hidden_of
from selfreport.models.transfers import Constant

Change = Callable[[torch.Tensor], torch.Tensor]


def changed_output(change: Change, output: Any) -> Any:
    changed = change(hidden_of(output))
    return type(output)([changed, *output[1:]]) if isinstance(output, tuple | list) else changed


def changing_output(module: nn.Module, change: Change, *, first: bool = False) -> RemovableHandle:
    return module.register_forward_hook(lambda _module, _inputs, output: changed_output(change, output), prepend=first)


def changing_input(module: nn.Module, change: Change) -> RemovableHandle:
    return module.register_forward_pre_hook(partial(_changed_input, change), with_kwargs=True)


def _changed_input(change: Change, _module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    if args:
        return (change(args[0]), *args[1:]), kwargs
    return args, kwargs | {"hidden_states": change(kwargs["hidden_states"])}


def project_out(basis: Constant, hidden: torch.Tensor, acting: torch.Tensor | None = None) -> torch.Tensor:
    """`basis` is [width, direction]. The directions `acting` on a token, or else all, are orthonormal."""
    directions, exact = basis.beside(hidden), hidden.float()
    lengths = exact @ directions
    return (exact - (lengths if acting is None else lengths * acting) @ directions.T).to(hidden.dtype)
