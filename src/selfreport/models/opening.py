"""Opens what a checkpoint has besides its weights: the architecture of its text model, and its tokeniser."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText, AutoTokenizer
from transformers.utils import cached_file

from selfreport.errors import InputError, first_line


@dataclass(frozen=True)
class Architecture:
    config: Any
    loader: Any = AutoModelForCausalLM
    trust_remote_code: bool = False

    def build(self) -> Any:
        return self.loader.from_config(
            deepcopy(self.config), dtype=torch.float32, trust_remote_code=self.trust_remote_code
        )

    def skeleton(self) -> Any:
        """The model without weights."""
        with torch.device("meta"), quiet_transformers():
            return self.build()


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """What matters among its warnings becomes an error of ours."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def open_checkpoint(
    name: str, location: str, config_file: Path, access: dict[str, Any]
) -> tuple[Architecture, Any, Any]:
    """Also gives the skeleton and the tokeniser."""
    try:
        with quiet_transformers():
            config = AutoConfig.from_pretrained(location, **access)
            _require_causal(name, config)
            architecture, skeleton = _text_path(config, access["trust_remote_code"])
            tokenizer = open_tokenizer(location, config, access)
    except InputError:
        raise
    except Exception as error:  # A damaged or foreign checkpoint fails in transformers with any type of error.
        if not access["trust_remote_code"] and _has_remote_code(config_file):
            raise InputError(
                f"{name} needs code from its own repository. If you trust that code, pass --trust-remote-code."
            ) from error
        raise InputError(f"{name} cannot be opened as a causal language model: {first_line(error)}") from error
    if not tokenizer.encode("Yes", add_special_tokens=False):
        raise InputError(f"{name} has no tokeniser files. Save the tokeniser into the same folder.")
    return architecture, skeleton, tokenizer


def open_tokenizer(location: str | Path, config: Any, access: dict[str, Any]) -> Any:
    tokenizer = AutoTokenizer.from_pretrained(location, **access)
    if not tokenizer.chat_template and config.get_text_config() is not config:
        # A model that also takes images may keep its template with its processor.
        with suppress(OSError):
            if file := cached_file(location, "chat_template.json", revision=access.get("revision")):
                tokenizer.chat_template = json.loads(Path(file).read_bytes())["chat_template"]
    return tokenizer


def _text_path(config: Any, trust_remote_code: bool) -> tuple[Architecture, Any]:
    """The whole model where it can be built, for an adapter names its layers by their place in the whole."""
    with_images = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
    text_only = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING or not with_images
    whole = Architecture(config, AutoModelForCausalLM if text_only else AutoModelForImageTextToText, trust_remote_code)
    try:
        return whole, whole.skeleton()
    except ImportError:
        # A vision or audio tower needs a library that reading text does not.
        if (text := config.get_text_config()) is config:
            raise
    if quantisation := getattr(config, "quantization_config", None):
        text.quantization_config = quantisation
    alone = Architecture(text, AutoModelForCausalLM, trust_remote_code)
    return alone, alone.skeleton()


def _has_remote_code(config_file: Path) -> bool:
    try:
        return "auto_map" in json.loads(config_file.read_bytes())
    except ValueError:
        return False


def _require_causal(name: str, config: Any) -> None:
    # transformers would wrap BERT in a causal head with untrained weights.
    encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not getattr(config, "is_decoder", False)
    if encoder or getattr(config, "is_encoder_decoder", False):
        raise InputError(
            f"{name} is an encoder or encoder-decoder ({config.model_type}). Use a causal language model, "
            "such as HuggingFaceTB/SmolLM2-360M-Instruct."
        )
