"""Every copy between the CPU and a GPU makes one wait for the other, so values that many layers use go over once."""

from typing import Any

import numpy as np
import torch


class Constant:
    """Values on the CPU, with a copy on each device that has asked for them."""

    def __init__(self, values: Any, dtype: torch.dtype = torch.long) -> None:
        self.values = torch.as_tensor(np.asarray(values)).to(dtype)
        self._copies: dict[torch.device, torch.Tensor] = {}

    def beside(self, other: torch.Tensor) -> torch.Tensor:
        if other.device not in self._copies:
            self._copies[other.device] = self.values.to(other.device)
        return self._copies[other.device]
