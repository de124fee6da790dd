"""Chooses a dtype, and works out the memory that the weights take in it.

Where weights are stored in one form and computed with in another, the name has both, as in "4bit-bfloat16".
"""

from copy import deepcopy
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch
from torch import nn
from transformers.pytorch_utils import Conv1D
from transformers.quantizers import AutoHfQuantizer

from selfreport.errors import InputError, choices_hint, first_line
from selfreport.models import hardware
from selfreport.models.network import find_blocks

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
WIDENED = "bfloat16-float32"
# With their scales.
_QUANTISED_BYTES = {"8bit": 1.02, "4bit": 0.57}
# Of the free memory, what the weights may take. A pass needs the rest.
_SHARE_FOR_WEIGHTS = 0.85


@dataclass(frozen=True)
class Sizes:
    """Counts of weights, by what can become of them."""

    linear: int = 0
    """In the blocks' linear layers, which are all that bitsandbytes quantises."""
    experts: int = 0
    """In a mixture's stacked experts."""
    blocks: int = 1
    saved_bits: float | None = None
    """Of a quantised weight, if the checkpoint comes quantised."""
    only_experts_quantised: bool = False
    stays_quantised: bool = False
    """transformers expands such a checkpoint where it lacks the kernels for it."""

    @classmethod
    def of(cls, skeleton: Any, quantisation: dict[str, Any] | None) -> "Sizes":
        blocks = find_blocks(skeleton)
        linear = sum(part.weight.numel() for part in blocks.modules() if isinstance(part, nn.Linear | Conv1D))
        experts = sum(weight.numel() for weight in blocks.parameters() if weight.ndim == 3)
        if not quantisation:
            return cls(linear, experts, len(blocks))
        method = str(quantisation.get("quant_method", "bitsandbytes"))
        four = "fp4" in method or quantisation.get("load_in_4bit")
        bits = quantisation.get("bits") or (4 if four else 8)
        experts = 0 if "bitsandbytes" in method else experts
        return cls(linear, experts, len(blocks), bits + 0.25, "mxfp4" in method, _stays_quantised(quantisation))

    def memory_bytes(self, parameters: int, dtype: str) -> int:
        """Roughly. The embedding, the output head and any vision tower are counted whole."""
        whole, stored = computing_dtype(dtype).itemsize, dtype.partition("-")[0]
        if self.stays_quantised:
            return self.saved_bytes(parameters, whole)
        if dtype == WIDENED:
            narrow = self.linear + self.experts
            return whole * parameters - 2 * narrow + whole * narrow // self.blocks
        return int(whole * (parameters - self.linear) + _QUANTISED_BYTES.get(stored, whole) * self.linear)

    def saved_bytes(self, parameters: int, whole: int) -> int:
        """`whole` is the size of a weight that is not quantised."""
        if self.saved_bits is None:
            return whole * parameters
        quantised = self.experts + (0 if self.only_experts_quantised else self.linear)
        return int(whole * (parameters - quantised) + self.saved_bits / 8 * quantised)


def _stays_quantised(quantisation: dict[str, Any]) -> bool:
    try:
        quantiser = AutoHfQuantizer.from_config(deepcopy(quantisation), pre_quantized=True)
        quantiser.validate_environment(device_map=None)
    except (ImportError, ValueError, RuntimeError) as error:
        raise InputError(f"This checkpoint's quantised weights cannot be used here: {first_line(error)}") from error
    return not getattr(quantiser.quantization_config, "dequantize", False)


def choose_dtype(wanted: Any, device: str, elsewhere: bool = False) -> str:
    """Never the checkpoint's own dtype, and never float16 unasked: residuals can pass its largest value.

    A device `elsewhere` cannot be asked what it does natively.
    """
    name = str(wanted).removeprefix("torch.")
    bits, _, rest = name.partition("-")
    if bits in _QUANTISED_BYTES:
        if find_spec("bitsandbytes") is None:
            raise InputError(f"{bits} weights need bitsandbytes. Run: pip install 'selfreport[quantised]'")
        return f"{bits}-{choose_dtype(rest or 'auto', device, elsewhere)}"
    if name == "auto":
        native = device.startswith("cuda") if elsewhere else hardware.has_native_bfloat16(device)
        return "bfloat16" if native else "float32"
    if name not in (*DTYPES, WIDENED):
        known = ["auto", *DTYPES, WIDENED, *_QUANTISED_BYTES]
        raise InputError(f"Unknown dtype {name!r}. {choices_hint(name, known)}")
    return name


def narrowed_to_fit(dtype: str, sizes: Sizes, parameters: int, device: str) -> str:
    if dtype != "float32" or sizes.stays_quantised:
        return dtype
    fits = sizes.memory_bytes(parameters, dtype) <= _SHARE_FOR_WEIGHTS * hardware.free_bytes(device)
    return dtype if fits else WIDENED


def computing_dtype(dtype: str) -> torch.dtype:
    return DTYPES[dtype.rpartition("-")[2]]


def quantises(dtype: str) -> bool:
    return dtype.partition("-")[0] in _QUANTISED_BYTES
