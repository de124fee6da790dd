"""Whether a model fits the memory and the disk: asked before anything is downloaded, and explained if it runs out."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from accelerate.utils import convert_file_size_to_int
from huggingface_hub import constants

from selfreport.errors import InputError
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hardware import empty_caches, free_bytes, gpu_numbers
from selfreport.models.precision import quantises

_Result = TypeVar("_Result")
# As torch words it on CUDA and MPS, on a CPU, in cuBLAS and cuDNN, and for one tensor that is too large for MPS.
_SIGNS_OF_NO_MEMORY = ("out of memory", "allocate", "ALLOC_FAILED", "Invalid buffer size")
_LESS_MEMORY = (
    "Free some memory; use --dtype bfloat16, 8bit or 4bit; or leave a part elsewhere with --max-memory, as in "
    "--max-memory 0=20GB --max-memory cpu=60GB."
)


def memory_limits(checkpoint: Checkpoint) -> dict[int | str, int] | None:
    limits: dict[int | str, int] = {}
    for place, size in checkpoint.max_memory.items():
        try:
            limits["cpu" if place == "cpu" else int(place)] = convert_file_size_to_int(size)
        except ValueError:
            raise InputError(
                f"--max-memory takes cpu or a GPU's number, and a size such as 20GB; got {place}={size}."
            ) from None
    if checkpoint.info.device == "cpu" and set(limits) - {"cpu"}:
        raise InputError("--max-memory names a GPU, but the model runs on the CPU. Keep only cpu=SIZE.")
    if checkpoint.info.device.startswith("cuda") and set(limits) == {"cpu"}:
        # accelerate would take the GPUs that are not named to be absent.
        limits = {index: free_bytes(f"cuda:{index}") for index in gpu_numbers(checkpoint.info.device)} | limits
    return limits or None


def download_bytes(checkpoint: Checkpoint) -> int:
    """What is still to be fetched, roughly."""
    repository, commit = checkpoint.location.name, checkpoint.location.commit
    if commit is None:
        return 0
    folder = Path(constants.HF_HUB_CACHE) / f"models--{repository.replace('/', '--')}" / "snapshots"
    files = (folder / commit).glob("*")
    present = sum(file.stat().st_size for file in files if file.suffix in (".safetensors", ".bin") and file.is_file())
    whole = checkpoint.sizes.saved_bytes(checkpoint.info.parameters, getattr(checkpoint.config.dtype, "itemsize", 2))
    return 0 if present > 0.9 * whole else int(whole - present)


def require_capacity(checkpoint: Checkpoint) -> None:
    info, limits = checkpoint.info, memory_limits(checkpoint)
    needed, free, sizes = checkpoint.memory_bytes, free_bytes(info.device), checkpoint.sizes
    if needed > free and not limits:
        why = ""
        if sizes.saved_bits and not sizes.stays_quantised:
            why = " Its quantised weights would be expanded, as the kernels for them are missing here."
        elif sizes.experts > sizes.linear and quantises(info.dtype):
            why = " Most of its weights are experts, which bitsandbytes does not quantise."
        raise InputError(
            f"{info.name} needs {needed / 1e9:.1f} GB in {info.dtype}, and {free / 1e9:.1f} GB are free "
            f"on {info.device}.{why} {_LESS_MEMORY}"
        )
    require_disk(
        Path(constants.HF_HUB_CACHE),
        download_bytes(checkpoint),
        f"Downloading {info.name}",
        "set HF_HOME to a larger disk",
    )


def require_disk(folder: Path, needed: int, purpose: str, remedy: str) -> None:
    existing = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{purpose} needs about {needed / 1e9:.1f} GB in {folder}, and {free / 1e9:.1f} GB are free. "
            f"Make room, or {remedy}."
        )


def is_out_of_memory(error: BaseException) -> bool:
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _SIGNS_OF_NO_MEMORY)


@contextmanager
def explaining_memory_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if not is_out_of_memory(error):
            raise
        raise InputError(
            f"{name} ran out of memory. Free some memory, or use a smaller model, dtype bfloat16 or a device with "
            "more memory."
        ) from error


def within_memory(attempt: Callable[[], _Result], make_room: Callable[[], bool], name: str) -> _Result:
    """Starts again for as long as the memory runs out and `make_room` succeeds."""
    with explaining_memory_errors(name):
        while True:
            try:
                return attempt()
            except (MemoryError, RuntimeError) as error:
                if not (is_out_of_memory(error) and make_room()):
                    raise
            empty_caches()
