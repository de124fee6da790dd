"""Loads a checkpoint's weights."""

import hashlib
import json
import re
import weakref
from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import BitsAndBytesConfig, PreTrainedModel

from selfreport.errors import InputError, first_line
from selfreport.models import adapters
from selfreport.models.capacity import explaining_memory_errors, memory_limits, require_capacity
from selfreport.models.checkpoint import Checkpoint, find_checkpoint, model_info
from selfreport.models.locations import Location
from selfreport.models.model import Model
from selfreport.models.network import find_blocks
from selfreport.models.opening import Architecture, quiet_transformers
from selfreport.models.precision import WIDENED, Sizes, computing_dtype
from selfreport.models.template import Template
from selfreport.models.tokenizer_files import find_tokenizer
from selfreport.models.types import IN_MEMORY
from selfreport.models.widening import compute_in_float32


def load(
    name: Any,
    *,
    tokenizer: Any = None,
    device: str = "auto",
    dtype: str = "auto",
    trust_remote_code: bool = False,
    max_memory: Mapping[str | int, str] | None = None,
) -> Model:
    """Loads a transformers causal model. Several GPUs at once, and MPS, are untested.

    Of a checkpoint that also takes images or sound, the text model is read. Where blocks pass on a stack of residual
    streams, as in Gemma-3n, activations and `Add` concern the one that attention works on, and `Ablate` all of them.

    In half precision, the logits of the options and of the 32 likeliest tokens are computed in float32, unless an
    adapter changes the output head. Softmax and stored results are float32, and a non-finite value stops the run.

    Args:
        name: A hub id, optionally followed by "@revision", or a local folder. Either may hold a LoRA adapter. Or a
            transformers or peft model that is loaded already. That one is used as it is, and never changed.
        tokenizer: Only for a loaded model. By default, the one saved with it.
        device: "auto" takes CUDA, spread over all GPUs, then MPS, then the CPU.
        dtype: "auto" takes bfloat16 where the device does it natively. Elsewhere it takes float32, or
            "bfloat16-float32" (stored in the first, computed in the second) if only that fits. "8bit" and "4bit"
            quantise.
        trust_remote_code: Whether code in the model's repository may run.
        max_memory: By GPU number or "cpu", as in {0: "20GB", "cpu": "60GB"}. The rest stays on the disk.
    """
    if not isinstance(name, str | Path):
        if (device, dtype, max_memory) != ("auto", "auto", None):
            raise InputError("A loaded model keeps its device and dtype. Move it before you pass it.")
        return _from_module(name, tokenizer)
    if tokenizer is not None:
        raise InputError("A tokenizer goes only with a model that is loaded already.")
    limits = {str(place): str(size) for place, size in (max_memory or {}).items()}
    return load_weights(
        find_checkpoint(name, device=device, dtype=dtype, trust_remote_code=trust_remote_code, max_memory=limits)
    )


def load_weights(checkpoint: Checkpoint) -> Model:
    if checkpoint.loaded:
        return checkpoint.loaded
    module = load_module(checkpoint)
    with explaining_memory_errors(checkpoint.info.name):
        if checkpoint.info.dtype == WIDENED:
            compute_in_float32(module, checkpoint.architecture.build)
        return Model(module, checkpoint, owned=True)


def load_module(checkpoint: Checkpoint) -> Any:
    info, limits = checkpoint.info, memory_limits(checkpoint)
    require_capacity(checkpoint)
    # The fused attention kernel has no soft-cap.
    capped = getattr(checkpoint.config.get_text_config(), "attn_logit_softcapping", None)
    offloaded = TemporaryDirectory(prefix="selfreport-weights-") if limits else None
    try:
        with quiet_transformers(), explaining_memory_errors(info.name):
            module, report = checkpoint.architecture.loader.from_pretrained(
                checkpoint.location.name,
                revision=checkpoint.location.commit,
                trust_remote_code=checkpoint.architecture.trust_remote_code,
                config=deepcopy(checkpoint.config),
                dtype=torch.bfloat16 if info.dtype == WIDENED else computing_dtype(info.dtype),
                device_map="auto" if info.device == "cuda" or limits else info.device,
                max_memory=limits,
                offload_folder=offloaded.name if offloaded else None,
                attn_implementation="eager" if capped else None,
                # On a GPU, transformers would download and run kernels that nobody chose and no run records.
                use_kernels=False,
                output_loading_info=True,
                **_quantisation(info.dtype),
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
    if unused := _unused_by_the_text_model(report["unexpected_keys"], module):
        raise InputError(
            f"{info.name} has {len(unused)} weights that no layer takes, such as {unused[0]}, so it would not be the "
            "model that was trained. Check its config.json; if it had an adapter, merge that before you save it."
        )
    if checkpoint.adapter:
        with quiet_transformers(), explaining_memory_errors(info.name):
            module = checkpoint.adapter.applied_to(module)
    if offloaded:
        weakref.finalize(module, offloaded.cleanup)
    return module


def _unused_by_the_text_model(keys: Iterable[str], module: Any) -> list[str]:
    """A vision tower or a trainer's value head may be left out. So may the masks that older GPT models saved."""
    blocks, names = find_blocks(module), dict(module.named_modules())
    prefix = next(name for name, part in names.items() if part is blocks)
    inside = (key for key in keys if key.startswith(f"{prefix}.") or key.rpartition(".")[0] in names or ".lora_" in key)
    return sorted(key for key in inside if not re.search(r"(?:attn|attention)\.(?:masked_)?bias$|_scale$", key))


def as_checkpoint(model: Any) -> Checkpoint:
    """For a study. The weights of a module that is not ours may have changed since it was wrapped."""
    if not isinstance(model, Model):
        model = _from_module(model, None)
    elif model._borrowed is not None:
        model = _from_module(model._borrowed, model._checkpoint.template.tokenizer)
    return replace(model._checkpoint, loaded=model)


def _from_module(given: Any, tokenizer: Any) -> Model:
    module = adapters.unwrapped(given)
    if not (isinstance(module, PreTrainedModel) and module.can_generate()) or module.config.is_encoder_decoder:
        raise InputError(f"Pass a name, a folder or a transformers causal language model, not {type(given).__name__}.")
    notes: list[str] = []
    if tokenizer is None:
        try:
            origin = Location.of(module.name_or_path)
            tokenizer, _ = find_tokenizer(origin, None, False)
        except InputError as error:
            raise InputError(
                "No tokeniser was saved with this model. Write selfreport.load(model, tokenizer=...)."
            ) from error
        notes = [f"It was passed with no tokeniser, so the tokeniser and chat template of {origin.name} were used."]
    template = Template(tokenizer, len(module.get_input_embeddings().weight))
    revision, dtype = _weights_checksum(module), str(module.dtype).removeprefix("torch.")
    # Several states of one model, such as with and without an adapter, must not share a name.
    name = f"{module.name_or_path or module.config.model_type} {revision[7:13]}{IN_MEMORY}"
    info = model_info(name, revision, dtype, module.device.type, module, template, notes)
    return Model(module, Checkpoint(Location(name), Architecture(module.config), template, info, Sizes()))


def _weights_checksum(module: Any) -> str:
    """Of all that decides its results, so that a model that was trained further never reuses old ones."""
    config = {name: value for name, value in module.config.to_dict().items() if not name.startswith("_")}
    total = hashlib.sha256(json.dumps(config, sort_keys=True, default=str).encode())
    for name, tensor in module.state_dict().items():
        if tensor.is_meta:
            raise InputError("A model that is partly offloaded cannot be passed in. Name it, and set max_memory.")
        total.update(name.encode())
        total.update(tensor.detach().cpu().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    for layer in module.modules():
        if hasattr(layer, "lora_A"):
            total.update(repr((layer.scaling, layer.active_adapters, layer.disable_adapters)).encode())
    return f"sha256:{total.hexdigest()}"


def _quantisation(dtype: str) -> dict[str, Any]:
    if dtype.startswith("8bit"):
        return {"quantization_config": BitsAndBytesConfig(load_in_8bit=True)}
    if dtype.startswith("4bit"):
        four = {"bnb_4bit_quant_type": "nf4", "bnb_4bit_compute_dtype": computing_dtype(dtype)}
        return {"quantization_config": BitsAndBytesConfig(load_in_4bit=True, **four)}
    return {}
