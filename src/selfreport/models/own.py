"""Users' own models: LoRA adapters in a folder, and modules that are already loaded."""

import hashlib
import json
import warnings
from pathlib import Path
from typing import Any

import torch

from selfreport.errors import InputError

ADAPTER_CONFIG = "adapter_config.json"
IN_MEMORY = " (in memory)"


def base_of(adapter: Path) -> str:
    try:
        config = json.loads((adapter / ADAPTER_CONFIG).read_bytes())
        base, kind = config["base_model_name_or_path"], config["peft_type"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{adapter / ADAPTER_CONFIG} is damaged. Save the adapter again.") from error
    if kind != "LORA" or not base:
        raise InputError(f"{adapter} must be a LoRA adapter that names its base in base_model_name_or_path.")
    _require_always_on(config.get("alora_invocation_tokens"))
    return f"{base}@{config['revision']}" if config.get("revision") else base


def with_adapter(module: Any, adapter: str) -> Any:
    """It is not merged: in half precision, merging would round a small adapter away."""
    try:
        from peft import PeftModel
    except ImportError:
        raise InputError("An adapter needs peft. Run: pip install 'selfreport[adapters]'") from None
    with warnings.catch_warnings():
        # peft would only warn, and run the base model in the adapter's name.
        warnings.filterwarnings("error", "Found missing adapter keys")
        try:
            return PeftModel.from_pretrained(module, adapter).get_base_model()
        except (UserWarning, RuntimeError, ValueError, OSError) as error:
            raise InputError(f"The adapter {adapter} does not fit its base model: {str(error)[:200]}") from error


def unwrapped(module: Any) -> Any:
    """peft's wrapper adds nothing to a LoRA model, whose layers hold the adapter."""
    if not hasattr(module, "get_base_model"):
        return module
    if module.active_peft_config.is_prompt_learning:
        raise InputError("Adapters that add virtual tokens are not supported. Use a LoRA adapter.")
    _require_always_on(getattr(module.active_peft_config, "alora_invocation_tokens", None))
    return module.get_base_model()


def _require_always_on(invocation: Any) -> None:
    if invocation:
        raise InputError("An activated LoRA is not supported: here it would never switch on. Use a plain LoRA adapter.")


def weights_checksum(module: Any) -> str:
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
