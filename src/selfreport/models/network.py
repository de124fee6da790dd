"""One forward pass of a transformers model, with hooks on its blocks. Knows token ids only."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import nn

from selfreport.errors import InputError
from selfreport.models.transfers import Constant
from selfreport.models.types import TOKEN_BITS

# Log-probabilities [row, tap, vocabulary] and activations [row, tap, layer, width], both fp32.
Tapped = tuple[torch.Tensor, torch.Tensor | None]
# They hold nearly all the probability, and so decide what an answer's logit is compared with.
_LIKELIEST_TOKENS = 32


@dataclass(frozen=True)
class Taps:
    """Where a pass is read. Indices count along the sequence."""

    logits_at: Sequence[int]
    activations_at: Sequence[int] = ()
    layers: Sequence[int] = ()
    answer_tokens: Sequence[int] = ()
    across_rows: bool = False
    """Whether indices count on from one row to the next. The results then have one row."""

    def of(self, hidden: torch.Tensor, places: Constant) -> torch.Tensor:
        return (hidden.flatten(0, 1)[None] if self.across_rows else hidden).index_select(1, places.beside(hidden))


def hidden_of(output: Any) -> torch.Tensor:
    """A block returns a tensor in one model and a tuple in another."""
    return output[0] if isinstance(output, tuple | list) else output


def find_blocks(module: Any) -> nn.ModuleList:
    """The decoder blocks, found by structure: the text model's heaviest list with one entry a layer."""
    count = module.config.get_text_config().num_hidden_layers
    # A vision tower may have as many blocks, and heavier ones.
    for scope in (module.get_decoder(), module):
        if lists := [part for part in scope.modules() if isinstance(part, nn.ModuleList) and len(part) == count]:
            return max(lists, key=lambda blocks: sum(weight.numel() for weight in blocks.parameters()))
    raise InputError(f"{type(module).__name__} has no list of {count} decoder blocks, so it cannot be read.")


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
        self.dtype: torch.dtype = embedding.weight.dtype
        self.marks = Constant([[]])
        """[row, token], of the pass under way."""

    def unmarked(self, tokens: torch.Tensor) -> torch.Tensor:
        """Keeps their marks for the hooks."""
        plain = tokens % (1 << TOKEN_BITS)
        self.marks = Constant(tokens - plain)
        return plain.to(self.device)

    @property
    def rounding(self) -> float:
        """The relative step between its numbers. Quantised layers round their inputs, whatever the dtype."""
        return torch.finfo(torch.bfloat16 if getattr(self.module, "is_quantized", False) else self.dtype).eps

    def stream(self, hidden: torch.Tensor) -> torch.Tensor:
        """The residual stream in a block's output, as a view [row, token, width].

        Of a stack of streams, it is the one that attention and the feed-forward layers work on.
        """
        active = getattr(self.config, "altup_active_idx", None)
        stream = hidden[active] if hidden.ndim == 4 and active is not None else hidden
        if stream.ndim != 3 or stream.shape[-1] != self.config.hidden_size:
            raise InputError(
                f"The blocks of {type(self.module).__name__} pass on a state of shape {list(hidden.shape)}, not one "
                f"residual stream of width {self.config.hidden_size}, so it cannot be read or steered."
            )
        return stream

    @contextmanager
    def evaluating(self, answer_tokens: Sequence[int] = ()) -> Iterator[None]:
        """With the logits that matter in float32, and without dropout: a user's model may be in training."""
        training = [part for part in self.module.modules() if part.training] if self._may_train else []
        for part in training:
            part.training = False
        try:
            with ExitStack() as hooks:
                if self.dtype != torch.float32 and type(head := self.module.get_output_embeddings()) is nn.Linear:
                    hooks.enter_context(head.register_forward_hook(partial(_exact_logits, answer_tokens)))
                yield
        finally:
            for part in training:
                part.training = True

    @torch.inference_mode()
    def forward(self, tokens: torch.Tensor, taps: Taps, inputs: dict[str, Any]) -> Tapped:
        """The model's own forward runs, so its soft-caps, attention sinks and output head all apply."""
        captured: dict[int, torch.Tensor] = {}
        logits_at, activations_at = Constant(taps.logits_at), Constant(taps.activations_at)

        def capture(layer: int) -> Callable[..., None]:
            def hook(_block: nn.Module, _inputs: Any, output: Any) -> None:
                stream = self.stream(hidden_of(output))
                captured[layer] = taps.of(stream, activations_at)

            return hook

        narrowed = False

        def narrow(_head: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            nonlocal narrowed
            narrowed = True
            return taps.of(arguments[0], logits_at), *arguments[1:]

        with self.evaluating(taps.answer_tokens), ExitStack() as hooks:
            # The last entry of `hidden_states` is normalised, so the blocks are read directly.
            if len(taps.activations_at):
                for layer in set(taps.layers):
                    hooks.enter_context(self.blocks[layer].register_forward_hook(capture(layer)))
            if (head := self.module.get_output_embeddings()) is not None:
                hooks.enter_context(head.register_forward_pre_hook(narrow))
            logits = self.module(input_ids=self.unmarked(tokens), **inputs).logits
        if not narrowed:
            logits = taps.of(logits, logits_at)
        log_probabilities = logits.float().log_softmax(-1)
        # A masked token may be -inf; a NaN or +inf spoils the whole row, its maximum included.
        require_finite(log_probabilities.amax(-1))
        if not captured:
            return log_probabilities, None
        activations = torch.stack([captured[layer].to(self.device) for layer in taps.layers], dim=2).cpu().float()
        require_finite(activations)
        return log_probabilities, activations


def _exact_logits(answer_tokens: Sequence[int], head: nn.Linear, inputs: Any, rounded: torch.Tensor) -> torch.Tensor:
    """In bfloat16 a logit near 20 moves in steps of 1/8, which is up to 0.03 in a probability."""
    logits = rounded.float()
    likeliest = logits.topk(min(_LIKELIEST_TOKENS, logits.shape[-1]), sorted=False).indices
    answers = torch.tensor(answer_tokens, dtype=torch.long, device=logits.device)
    with align_module_device(head):
        weight, bias = head.weight, head.bias
        hidden = inputs[0].to(weight.device, torch.float32)
        own = (weight[likeliest.to(weight.device)].float() @ hidden[..., None])[..., 0]
        exact = torch.cat([own, hidden @ weight[answers.to(weight.device)].float().T], -1)
        chosen = torch.cat([likeliest, answers.expand(*likeliest.shape[:-1], -1)], -1)
        if bias is not None:
            exact += bias[chosen.to(bias.device)]
    return logits.scatter_(-1, chosen, exact.to(logits.device))
