"""Loads a checkpoint's weights."""

from pathlib import Path

from safetensors import SafetensorError
from transformers import AutoModelForCausalLM

from selfreport.errors import InputError
from selfreport.models.checkpoint import Checkpoint, find_checkpoint, first_line, quiet_transformers
from selfreport.models.hardware import DTYPES, free_bytes
from selfreport.models.model import OUT_OF_MEMORY, Model, explaining_memory_errors


def load(name: str | Path, *, device: str = "auto", dtype: str = "auto", trust_remote_code: bool = False) -> Model:
    """Loads a transformers causal model.

    Args:
        name: A hub id, optionally followed by "@revision", or a local folder.
        device: "auto" takes CUDA, then MPS, then the CPU.
        dtype: "auto" takes bfloat16 on a GPU that has it, else float32.
        trust_remote_code: Whether code in the model's repository may run.
    """
    return load_weights(find_checkpoint(name, device=device, dtype=dtype, trust_remote_code=trust_remote_code))


def load_weights(checkpoint: Checkpoint) -> Model:
    info = checkpoint.info
    needed, free = info.parameters * DTYPES[info.dtype].itemsize, free_bytes(info.device)
    if needed > free and not getattr(checkpoint.config, "quantization_config", None):
        raise InputError(
            f"{info.name} needs {needed / 1e9:.1f} GB in {info.dtype}, and {free / 1e9:.1f} GB are free "
            f"on {info.device}. {OUT_OF_MEMORY}"
        )
    # The fused attention kernel has no soft-cap.
    capped = getattr(checkpoint.config.get_text_config(), "attn_logit_softcapping", None)
    try:
        with quiet_transformers(), explaining_memory_errors(info.name):
            module, report = AutoModelForCausalLM.from_pretrained(
                checkpoint.location,
                dtype=DTYPES[info.dtype],
                device_map="auto" if info.device == "cuda" else info.device,
                attn_implementation="eager" if capped else None,
                output_loading_info=True,
                **checkpoint.access,
            )
    except (OSError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(
            f"The weights of {info.name} cannot be loaded: {first_line(error)} Check the files, or download them again."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{info.name} lacks {len(missing)} weights, such as {missing[0]}, which would be random. "
            "Use a checkpoint that was saved as a whole causal language model."
        )
    with explaining_memory_errors(info.name):
        return Model(module, checkpoint.template, info)
