"""Chooses a device and a precision, and measures the room and the speed that they give."""

import time
from importlib.util import find_spec
from typing import Any

import psutil
import torch

from selfreport.errors import InputError, choices_hint
from selfreport.models.types import ModelInfo

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
# With their scales.
QUANTISED_BYTES = {"8bit": 1.02, "4bit": 0.57}


def choose_device(wanted: str) -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if wanted == "auto":
        return next(name for name, present in available.items() if present)
    kind, _, index = wanted.partition(":")
    if kind not in available or (index and not index.isdigit()):
        raise InputError(f"Unknown device {wanted!r}. {choices_hint(wanted, ['auto', *available])}")
    if not available[kind] or (kind == "cuda" and int(index or 0) >= torch.cuda.device_count()):
        raise InputError(f"The device {wanted} is not available here. Use 'auto' or 'cpu'.")
    return wanted


def choose_dtype(wanted: Any, device: str, elsewhere: bool = False) -> str:
    """Never the checkpoint's own dtype, and never float16 unasked: residuals can pass its largest value.

    Quantised weights are named with the dtype of the rest, as in "4bit-bfloat16". A GPU `elsewhere` cannot be asked.
    """
    name = str(wanted).removeprefix("torch.")
    bits, _, rest = name.partition("-")
    if bits in QUANTISED_BYTES:
        if find_spec("bitsandbytes") is None:
            raise InputError(f"{bits} weights need bitsandbytes. Run: pip install 'selfreport[quantised]'")
        return f"{bits}-{choose_dtype(rest or 'auto', device, elsewhere)}"
    if name == "auto" and elsewhere:
        return "bfloat16"
    if name == "auto":
        # On a CPU without bf16 instructions, bf16 is hundreds of times slower than fp32.
        native = device.startswith("cuda") and torch.cuda.is_bf16_supported(including_emulation=False)
        return "bfloat16" if native or (device == "mps" and torch.backends.mps.is_macos_or_newer(14, 0)) else "float32"
    if name not in DTYPES:
        raise InputError(f"Unknown dtype {name!r}. {choices_hint(name, ['auto', *DTYPES, *QUANTISED_BYTES])}")
    return name


def computing_dtype(dtype: str) -> torch.dtype:
    return DTYPES[dtype.rpartition("-")[2]]


def weight_bytes(info: ModelInfo) -> int:
    """Roughly. The embedding and the output head are never quantised."""
    whole = computing_dtype(info.dtype).itemsize
    kept = min(info.parameters, 2 * info.vocabulary * info.width)
    return int(kept * whole + (info.parameters - kept) * QUANTISED_BYTES.get(info.dtype.partition("-")[0], whole))


def free_bytes(device: str) -> int:
    """The memory that a model may take. Plain "cuda" spreads it over every GPU."""
    if device == "cuda":
        return sum(torch.cuda.mem_get_info(index)[0] for index in range(torch.cuda.device_count()))
    if device.startswith("cuda"):
        return torch.cuda.mem_get_info(device)[0]
    return psutil.virtual_memory().available


def product_rate(device: str, dtype: str) -> float:
    """Operations a second in a matrix product of a typical size, measured now. NaN for a GPU elsewhere."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        return float("nan")
    size = 1024 if device == "cpu" else 4096
    rows, weights = (torch.ones(n, size, device=device, dtype=computing_dtype(dtype)) for n in (size // 4, size))
    times = []
    for _ in range(8):
        start = time.perf_counter()
        torch.nn.functional.linear(rows, weights)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * rows.numel() * size / min(times)
