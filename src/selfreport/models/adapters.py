"""LoRA adapters, in a folder or on a model that is loaded already."""

import json
import warnings
from pathlib import Path
from typing import Any

from selfreport.errors import InputError

ADAPTER_CONFIG = "adapter_config.json"
NEEDS_PEFT = "An adapter needs peft. Run: pip install 'selfreport[adapters]'"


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
        raise InputError(NEEDS_PEFT) from None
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
