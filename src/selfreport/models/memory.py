"""The keys and values of tokens that have run, and the masks through which new tokens see them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache
from transformers.cache_utils import DynamicLayer

from selfreport.models.network import Network, Taps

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
        self.keys, self.values = self._room = keys, values

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_args: Any, **_kwargs: Any) -> tuple[Any, Any]:
        start, end = self.keys.shape[-2], self.keys.shape[-2] + keys.shape[-2]
        if end > self._room[0].shape[-2]:
            spare = (0, 0, 0, end - start + _SPARE_TOKENS)
            self._room = torch.nn.functional.pad(self.keys, spare), torch.nn.functional.pad(self.values, spare)
        self._room[0][..., start:end, :], self._room[1][..., start:end, :] = keys, values
        self.keys, self.values = self._room[0][..., :end, :], self._room[1][..., :end, :]
        return self.keys, self.values

    def batch_select_indices(self, rows: torch.Tensor) -> None:
        self.keys, self.values = self._room = self.keys[rows.to(self.device)], self.values[rows.to(self.device)]


class Memory:
    """Order in it is not position, so windows belong in the masks, and nothing is ever evicted."""

    def __init__(self, network: Network, states: States | None = None, positions: np.ndarray | None = None) -> None:
        """`positions` is [row, token], for the tokens in `states`."""
        self._network, self._windows = network, attention_windows(network.config)
        self._cache = DynamicCache()
        self._cache.layers = [_RoomyLayer(*pair) for pair in states or ()]
        self._positions = np.empty((1, 0), dtype=np.int64) if positions is None else positions

    @property
    def states(self) -> States:
        return [(layer.keys, layer.values) for layer in self._cache.layers]

    def keep_tokens(self, kept: np.ndarray) -> None:
        """For a memory that started empty."""
        if kept.all():
            return
        index = torch.from_numpy(np.flatnonzero(kept))
        for layer in filter(lambda layer: layer.is_initialized, self._cache.layers):  # a reused block stores nothing
            layer.keys = layer.keys.index_select(-2, index.to(layer.keys.device))
            layer.values = layer.values.index_select(-2, index.to(layer.values.device))
        self._positions = self._positions[:, kept]

    def keep_rows(self, kept: np.ndarray) -> None:
        if not kept.all():
            self._cache.batch_select_indices(torch.from_numpy(np.flatnonzero(kept)))
            self._positions = self._positions[kept]

    def extend(
        self, tokens: np.ndarray, positions: np.ndarray, sees: np.ndarray, taps: Taps
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """Runs new tokens, [row, token]. `sees` is [row, new token, remembered and new tokens]."""
        self._positions = np.concatenate([self._positions, positions], axis=1)
        # One mask for all layers would be silently wrong where only some of them slide.
        masks = {
            kind: self._additive(sees if window is None else sees & self._within(positions, window))
            for kind, window in self._windows.items()
        }
        inputs = {
            "attention_mask": masks if len(masks) > 1 else next(iter(masks.values())),
            "position_ids": torch.from_numpy(positions).to(self._network.device),
            "cache": self._cache,
            "use_cache": True,
        }
        return self._network.forward(torch.from_numpy(tokens), taps, inputs)

    def _within(self, positions: np.ndarray, window: int) -> np.ndarray:
        return positions[:, :, None] - self._positions[:, None, :] < window

    def _additive(self, sees: np.ndarray) -> torch.Tensor:
        hidden = torch.from_numpy(~sees).to(self._network.device)
        mask = torch.zeros(hidden.shape, dtype=self._network.dtype, device=hidden.device)
        return mask.masked_fill_(hidden, torch.finfo(mask.dtype).min)[:, None]


def picked(states: States, rows: Sequence[int] | np.ndarray, tokens: np.ndarray) -> States:
    """The tokens at these rows and places, as one row."""
    index = torch.as_tensor(rows), torch.as_tensor(tokens)

    def pick(tensor: torch.Tensor) -> torch.Tensor:
        return tensor[index[0].to(tensor.device), :, index[1].to(tensor.device)].transpose(0, 1)[None]

    return [(pick(keys), pick(values)) for keys, values in states]
