"""Chooses a device, and measures the room and the speed that it gives."""

import time

import psutil
import torch

from selfreport.errors import InputError, choices_hint


def choose_device(wanted: str, *, offloading: bool = False) -> str:
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    if offloading:
        # Given a limit on the CPU's memory, transformers leaves an Apple GPU unused.
        available["mps"] = False
        if wanted.partition(":")[0] == "mps":
            raise InputError("--max-memory does not work on an Apple GPU. Leave it out, or use --device cpu.")
    if wanted == "auto":
        return next(name for name, present in available.items() if present)
    kind, _, index = wanted.partition(":")
    if kind not in available or (index and not index.isdigit()):
        raise InputError(f"Unknown device {wanted!r}. {choices_hint(wanted, ['auto', *available])}")
    if not available[kind] or (kind == "cuda" and int(index or 0) >= torch.cuda.device_count()):
        raise InputError(f"The device {wanted} is not available here. Use 'auto' or 'cpu'.")
    return wanted


def has_native_bfloat16(device: str) -> bool:
    """Emulated, it is many times slower than float32."""
    if device.startswith("cuda"):
        return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.startswith("mps"):
        return torch.backends.mps.is_macos_or_newer(14, 0)
    # oneDNN alone also says yes where it emulates; the instructions alone are of no use without it.
    instructions = any(torch.cpu.get_capabilities().get(name) for name in ("avx512_bf16", "amx_bf16", "bf16"))
    return instructions and torch.backends.mkldnn.is_available() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def gpu_numbers(device: str) -> list[int]:
    """Plain "cuda" spreads a model over every GPU."""
    return list(range(torch.cuda.device_count())) if device == "cuda" else [int(device.partition(":")[2])]


def free_bytes(device: str) -> int:
    """The memory that a model may take, with what torch holds in reserve."""
    if device == "cuda":
        return sum(free_bytes(f"cuda:{index}") for index in gpu_numbers(device))
    if device.startswith("cuda"):
        reserve = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + reserve
    on_mps = device.startswith("mps")
    reserve = torch.mps.driver_allocated_memory() - torch.mps.current_allocated_memory() if on_mps else 0
    return psutil.virtual_memory().available + reserve


def empty_caches() -> None:
    torch.cuda.empty_cache()
    if torch.backends.mps.is_available():
        torch.mps.empty_cache()


def product_rate(device: str, dtype: torch.dtype) -> float:
    """Operations a second in a matrix product of a typical size, measured now. NaN for a GPU elsewhere."""
    if device.startswith("cuda") and not torch.cuda.is_available():
        return float("nan")
    size = 1024 if device == "cpu" else 4096
    rows, weights = (torch.ones(n, size, device=device, dtype=dtype) for n in (size // 4, size))
    times = []
    for _ in range(64):  # Threads take a while to reach their speed.
        start = time.perf_counter()
        torch.nn.functional.linear(rows, weights)[0, 0].item()
        times.append(time.perf_counter() - start)
    return 2 * rows.numel() * size / min(times)
