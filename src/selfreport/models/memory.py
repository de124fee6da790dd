"""The keys and values of tokens that have run, and the masks through which new tokens see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from selfreport.models.network import Network, Tapped, Taps

# For each layer, its keys and its values: [row, head, token, width].
States = list[tuple[torch.Tensor, torch.Tensor]]
_SPARE_TOKENS = 64


def attention_windows(config: Any) -> dict[str, int | None]:
    """How far back each type of layer in this model looks; None is unlimited."""
    window = getattr(config, "sliding_window", None)
    kinds = getattr(config, "layer_types", None) or ["sliding_attention" if window else "full_attention"]
    return {kind: window if kind == "sliding_attention" else None for kind in kinds}


class _RoomyLayer(DynamicLayer):
    """Keeps spare room, so that a step of decoding does not copy all that came before."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor) -> None:
        super().__init__()
        self.lazy_initialization(keys, values)
        self._room = keys, values
        self.keys, self.values = self._room

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        start, end = self.keys.shape[-2], self.keys.shape[-2] + keys.shape[-2]
        if end > self._room[0].shape[-2]:
            spare = (0, 0, 0, end - start + _SPARE_TOKENS)
            self._room = torch.nn.functional.pad(self.keys, spare), torch.nn.functional.pad(self.values, spare)
        self._room[0][..., start:end, :], self._room[1][..., start:end, :] = keys, values
        self.keys, self.values = self._room[0][..., :end, :], self._room[1][..., :end, :]
        return self.keys, self.values

    def batch_select_indices(self, rows: torch.Tensor) -> None:
        self._room = self.keys[rows.to(self.device)], self.values[rows.to(self.device)]
        self.keys, self.values = self._room


class Memory:
    """Rows that each go on from their own tokens. Order is not position, so nothing is ever evicted."""

    def __init__(self, network: Network, states: States, positions: np.ndarray) -> None:
        """`positions` is [row, token], for the tokens in `states`."""
        self._network, self._positions, self._cache = network, positions, DynamicCache()
        self._cache.layers = [_RoomyLayer(*pair) for pair in states]

    @property
    def states(self) -> States:
        return [(layer.keys, layer.values) for layer in self._cache.layers]

    def keep_rows(self, kept: np.ndarray) -> None:
        if not kept.all():
            self._cache.batch_select_indices(torch.from_numpy(np.flatnonzero(kept)))
            self._positions = self._positions[kept]

    def extend(self, tokens: np.ndarray, positions: np.ndarray, sees: np.ndarray, taps: Taps) -> Tapped:
        """Runs new tokens, [row, token]. `sees` is [row, new token, remembered and new tokens]."""
        self._positions = np.concatenate([self._positions, positions], axis=1)
        inputs = masked_inputs(self._network, positions, self._positions, sees)
        return self._network.forward(torch.from_numpy(tokens), taps, inputs | {"cache": self._cache})


def masked_inputs(
    network: Network, positions: np.ndarray, seen_positions: np.ndarray, sees: np.ndarray
) -> dict[str, Any]:
    def additive(window: int | None) -> torch.Tensor:
        near = True if window is None else positions[:, :, None] - seen_positions[:, None, :] < window
        hidden = torch.from_numpy(~(sees & near)).to(network.device)
        mask = torch.zeros(hidden.shape, dtype=network.dtype, device=hidden.device)
        return mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[:, None]

    # One mask for all layers would be silently wrong where only some of them slide.
    masks = {kind: additive(window) for kind, window in attention_windows(network.config).items()}
    return {
        "attention_mask": masks if len(masks) > 1 else next(iter(masks.values())),
        "position_ids": torch.from_numpy(positions).to(network.device),
        "use_cache": True,
    }


def picked(states: States, rows: Sequence[int] | np.ndarray, tokens: np.ndarray) -> States:
    """The tokens at these rows and places, as one row."""
    index = torch.as_tensor(rows), torch.as_tensor(tokens)

    def pick(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[index[0].to(tensor.device), :, index[1].to(tensor.device)].transpose(0, 1)[None]

    return [(pick(keys), pick(values)) for keys, values in states]
