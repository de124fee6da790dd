"""Loads a checkpoint's weights."""

import weakref
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, BitsAndBytesConfig

from selfreport.errors import InputError
from selfreport.models.capacity import memory_limits, require_capacity
from selfreport.models.checkpoint import Checkpoint, find_checkpoint, first_line, quiet_transformers
from selfreport.models.hardware import computing_dtype
from selfreport.models.model import Model, explaining_memory_errors


def load(
    name: str | Path,
    *,
    device: str = "auto",
    dtype: str = "auto",
    trust_remote_code: bool = False,
    max_memory: Mapping[str | int, str] | None = None,
) -> Model:
    """Loads a transformers causal model.

    Args:
        name: A hub id, optionally followed by "@revision", or a local folder.
        device: "auto" takes CUDA, spread over all GPUs, then MPS, then the CPU.
        dtype: "auto" takes bfloat16 on a GPU that has it, else float32. "8bit" and "4bit" quantise.
        trust_remote_code: Whether code in the model's repository may run.
        max_memory: By GPU number or "cpu", as in {0: "20GB", "cpu": "60GB"}. The rest stays on the disk.
    """
    limits = {str(place): str(size) for place, size in (max_memory or {}).items()}
    return load_weights(
        find_checkpoint(name, device=device, dtype=dtype, trust_remote_code=trust_remote_code, max_memory=limits)
    )


def load_weights(checkpoint: Checkpoint) -> Model:
    info, limits = checkpoint.info, memory_limits(checkpoint)
    require_capacity(checkpoint)
    # The fused attention kernel has no soft-cap.
    capped = getattr(checkpoint.config.get_text_config(), "attn_logit_softcapping", None)
    offloaded = TemporaryDirectory(prefix="selfreport-weights-") if limits else None
    try:
        with quiet_transformers(), explaining_memory_errors(info.name):
            module, report = AutoModelForCausalLM.from_pretrained(
                checkpoint.location,
                dtype=computing_dtype(info.dtype),
                device_map="auto" if info.device == "cuda" or limits else info.device,
                max_memory=limits,
                offload_folder=offloaded and offloaded.name,
                attn_implementation="eager" if capped else None,
                output_loading_info=True,
                **_quantisation(info.dtype),
                **checkpoint.access,
            )
    except InputError:
        raise
    except (OSError, RuntimeError, ImportError, ValueError, SafetensorError) as error:
        raise InputError(
            f"The weights of {info.name} cannot be loaded: {first_line(error)} Check the files, or download them again."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{info.name} lacks {len(missing)} weights, such as {missing[0]}, which would be random. "
            "Use a checkpoint that was saved as a whole causal language model."
        )
    if offloaded:
        weakref.finalize(module, offloaded.cleanup)
    with explaining_memory_errors(info.name):
        return Model(module, checkpoint.template, info, owned=True)


def _quantisation(dtype: str) -> dict[str, Any]:
    if dtype.startswith("8bit"):
        # With outliers split off, a token's result would depend on the tokens beside it.
        return {"quantization_config": BitsAndBytesConfig(load_in_8bit=True, llm_int8_threshold=0.0)}
    if dtype.startswith("4bit"):
        four = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": computing_dtype(dtype)}
        return {"quantization_config": BitsAndBytesConfig(load_in_4bit=True, **four)}
    return {}
