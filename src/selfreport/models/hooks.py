"""Applies interventions to a network through hooks that are always removed again."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from itertools import combinations
from typing import Any

import numpy as np
import torch
from scipy.linalg import orth
from torch import nn

from selfreport.errors import InputError
from selfreport.models.interventions import Ablate, Add, Steps
from selfreport.models.network import Network, Taps, hidden_of

Change = Callable[[torch.Tensor], torch.Tensor]
# Of a block's update to the residual stream, the share that its writers may leave unexplained (rounding).
_UNEXPLAINED = 0.05


def _change_output(change: Change, _module: nn.Module, _inputs: Any, output: Any) -> Any:
    changed = change(hidden_of(output))
    return type(output)([changed, *output[1:]]) if isinstance(output, tuple | list) else changed


def _change_input(change: Change, _module: nn.Module, args: Any, kwargs: dict[str, Any]) -> Any:
    if args:
        return (change(args[0]), *args[1:]), kwargs
    return args, kwargs | {"hidden_states": change(kwargs["hidden_states"])}


def _add(vector: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
    return hidden + vector.to(hidden.device, hidden.dtype)


def _project_out(basis: torch.Tensor, hidden: torch.Tensor) -> torch.Tensor:
    basis, exact = basis.to(hidden.device), hidden.float()  # basis: [width, direction]
    return (exact - exact @ basis @ basis.T).to(hidden.dtype)


class Hooks:
    def __init__(self, network: Network) -> None:
        self._network = network

    @contextmanager
    def applying(self, steps: Steps) -> Iterator[None]:
        """Additions come first, so an ablated direction is removed from an added vector too."""
        blocks = self._network.blocks
        ablated = [step.vector.astype(float) for step in steps if isinstance(step, Ablate)]
        writers = self._writers if ablated else []
        with ExitStack() as hooks:
            for step in steps:
                if isinstance(step, Add):
                    add = partial(_add, torch.from_numpy(step.scale * step.vector))
                    hooks.enter_context(blocks[step.layer].register_forward_hook(partial(_change_output, add)))
            if ablated:
                basis = orth(np.stack([vector / np.linalg.norm(vector) for vector in ablated], axis=1), rcond=1e-5)
                project = partial(_project_out, torch.from_numpy(basis).float())
                # The first block's input holds every embedding, positional ones and Gemma's scaling included.
                first = blocks[0].register_forward_pre_hook(partial(_change_input, project), with_kwargs=True)
                hooks.enter_context(first)
                for module in [*writers, *blocks]:
                    hooks.enter_context(module.register_forward_hook(partial(_change_output, project)))
            yield

    @cached_property
    def _writers(self) -> list[nn.Module]:
        """The parts of each block whose outputs join the residual stream: Gemma-2's post-norms, not its attention."""
        names: dict[str, tuple[str, ...]] = {}
        writers = []
        for block in self._network.blocks:
            layout = str([(name, type(part).__name__) for name, part in block.named_children()])
            if layout not in names:
                names[layout] = self._writer_names(block)
            writers += [block.get_submodule(name) for name in names[layout]]
        return writers

    def _writer_names(self, block: nn.Module) -> tuple[str, ...]:
        """Found by trial, not by name: the parts whose outputs sum to what the block adds."""
        seen: dict[str, torch.Tensor] = {}

        def remember(name: str, hidden: torch.Tensor) -> torch.Tensor:
            seen[name] = hidden.to("cpu", torch.float32, copy=True).flatten()
            return hidden

        with ExitStack() as hooks:
            entering = partial(_change_input, partial(remember, "input"))
            hooks.enter_context(block.register_forward_pre_hook(entering, with_kwargs=True))
            for name, part in [*block.named_children(), ("output", block)]:
                hooks.enter_context(part.register_forward_hook(partial(_change_output, partial(remember, name))))
            tokens = np.random.default_rng(0).integers(self._network.config.vocab_size, size=(1, 8))
            self._network.forward(torch.from_numpy(tokens), Taps([0]), {"use_cache": False})
        update = seen.pop("output") - seen.pop("input")
        parts = [name for name, output in seen.items() if output.shape == update.shape]

        def unexplained(names: tuple[str, ...]) -> float:
            total = torch.stack([seen[name] for name in names]).sum(0)
            # Some models scale all that a block writes by one constant.
            return float((update - total * (total @ update) / (total @ total + 1e-30)).norm() / (update.norm() + 1e-30))

        best = min((names for n in (1, 2, 3) for names in combinations(parts, n)), key=unexplained, default=())
        if not best or unexplained(best) > _UNEXPLAINED:
            raise InputError(
                f"Ablation is not possible in {type(block).__name__}: no parts of the block sum to what it adds to "
                "the residual stream. Adding a direction still works."
            )
        return best


class SharedBlocks:
    """Lets later passes over the same tokens reuse the first blocks' outputs of an earlier one."""

    def __init__(self, network: Network) -> None:
        self._blocks = network.blocks
        self._outputs: dict[int, Any] = {}

    @contextmanager
    def recording(self, count: int) -> Iterator[None]:
        def record(layer: int, module: nn.Module, inputs: Any, output: Any) -> None:
            self._outputs[layer] = _change_output(torch.clone, module, inputs, output)

        with ExitStack() as hooks:
            for layer in range(count):
                # First among the hooks, so that it sees the output before anything is added.
                hooks.enter_context(self._blocks[layer].register_forward_hook(partial(record, layer), prepend=True))
            yield

    @contextmanager
    def replaying(self, count: int) -> Iterator[None]:
        """The blocks' hooks still run, so additions and readings work as ever."""
        blocks = list(self._blocks)[:count]
        # accelerate keeps a forward of its own on the instance.
        own = [vars(block).get("forward") for block in blocks]
        try:
            for layer, block in enumerate(blocks):
                vars(block)["forward"] = partial(self._replay, layer)
            yield
        finally:
            for block, forward in zip(blocks, own, strict=True):
                vars(block).pop("forward", None)
                if forward:
                    vars(block)["forward"] = forward

    def _replay(self, layer: int, *_args: Any, **_kwargs: Any) -> Any:
        return self._outputs[layer]
