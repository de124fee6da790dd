"""One forward pass of a transformers model, with hooks on its blocks. Knows token ids only."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from selfreport.errors import InputError

# Log-probabilities [row, tap, vocabulary] and activations [row, tap, layer, width], both fp32.
Tapped = tuple[torch.Tensor, torch.Tensor | None]


@dataclass(frozen=True)
class Taps:
    """Where a pass is read. Indices count along the sequence."""

    logits_at: Sequence[int]
    activations_at: Sequence[int] = ()
    layers: Sequence[int] = ()
    across_rows: bool = False
    """Whether the rows are pieces of one sequence. The results then have one row."""

    def of(self, hidden: torch.Tensor, places: Sequence[int]) -> torch.Tensor:
        return (hidden.flatten(0, 1)[None] if self.across_rows else hidden)[:, list(places)]


def hidden_of(output: Any) -> torch.Tensor:
    """A block returns a tensor in one model and a tuple in another."""
    return output[0] if isinstance(output, tuple | list) else output


def find_blocks(module: Any) -> nn.ModuleList:
    """The decoder blocks, found by structure: the heaviest list with one entry a layer."""
    count = module.config.get_text_config().num_hidden_layers
    lists = [part for part in module.modules() if isinstance(part, nn.ModuleList) and len(part) == count]
    if not lists:
        raise InputError(f"{type(module).__name__} has no list of {count} decoder blocks, so it cannot be read.")
    return max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters()))


def require_finite(values: torch.Tensor) -> None:
    if not torch.isfinite(values).all():
        raise InputError(
            "The model produced a value that is not finite. Half precision can overflow: use dtype float32 "
            "or bfloat16. If it happens there too, the checkpoint's weights are damaged."
        )


class Network:
    def __init__(self, module: Any, owned: bool) -> None:
        self.module = module.eval() if owned else module
        self._may_train = not owned
        self.config = module.config.get_text_config()
        self.blocks = find_blocks(module)
        embedding = module.get_input_embeddings()
        # An offloaded layer's weight is on no device until accelerate brings it to one.
        runs_on = getattr(getattr(embedding, "_hf_hook", None), "execution_device", None)
        self.device = torch.device(embedding.weight.device if runs_on is None else runs_on)
        self.dtype: torch.dtype = module.dtype

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Without dropout, and then as before: a user's model may be in the midst of training."""
        training = [part for part in self.module.modules() if part.training] if self._may_train else []
        for part in training:
            part.training = False
        try:
            yield
        finally:
            for part in training:
                part.training = True

    @torch.inference_mode()
    def forward(self, tokens: torch.Tensor, taps: Taps, inputs: dict[str, Any]) -> Tapped:
        """The model's own forward runs, so its soft-caps, attention sinks and output head all apply."""
        captured: dict[int, torch.Tensor] = {}

        def capture(layer: int) -> Callable[..., None]:
            def hook(_block: nn.Module, _inputs: Any, output: Any) -> None:
                captured[layer] = taps.of(hidden_of(output), taps.activations_at).to("cpu", torch.float32)

            return hook

        narrowed = False

        def narrow(_head: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            nonlocal narrowed
            narrowed = True
            return taps.of(arguments[0], taps.logits_at), *arguments[1:]

        with self.evaluating(), ExitStack() as hooks:
            # The last entry of `hidden_states` is normalised, so the blocks are read directly.
            if len(taps.activations_at):
                for layer in set(taps.layers):
                    hooks.enter_context(self.blocks[layer].register_forward_hook(capture(layer)))
            if (head := self.module.get_output_embeddings()) is not None:
                hooks.enter_context(head.register_forward_pre_hook(narrow))
            logits = self.module(input_ids=tokens.to(self.device), **inputs).logits
        if not narrowed:
            logits = taps.of(logits, taps.logits_at)
        log_probabilities = logits.float().log_softmax(-1)
        # A masked token may be -inf; a NaN or +inf spoils the whole row, its maximum included.
        require_finite(log_probabilities.amax(-1))
        if not captured:
            return log_probabilities, None
        activations = torch.stack([captured[layer] for layer in taps.layers], dim=2)
        require_finite(activations)
        return log_probabilities, activations
