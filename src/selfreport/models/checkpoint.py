"""Finds a checkpoint on the hub or on disk and describes it, without loading weights."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from selfreport.errors import InputError, first_line
from selfreport.models import adapters
from selfreport.models.hardware import choose_device, choose_dtype
from selfreport.models.template import Template
from selfreport.models.types import ModelInfo

# Ends the name of a model that was passed in loaded.
IN_MEMORY = " (in memory)"
_CHECKPOINT_SUFFIXES = {".safetensors", ".bin", ".json", ".model", ".txt", ".jinja", ".py", ".tiktoken"}
_TRAINER_FILES = {"training_args.bin", "trainer_state.json", "optimizer.bin"}


@dataclass(frozen=True)
class Checkpoint:
    location: str
    access: dict[str, Any]
    """The arguments with which transformers reaches exactly this revision."""
    config: Any
    template: Template
    info: ModelInfo
    max_memory: Mapping[str, str] = field(default_factory=dict)
    """By GPU number or "cpu". What does not fit goes to the disk."""
    adapter: str | None = None
    """A LoRA folder to apply to the weights at `location`."""
    loaded: Any = None
    """The model itself, if it was passed in."""

    @property
    def source(self) -> str:
        """A name that finds it again from any directory, and after the hub has moved on."""
        if self.adapter:
            return self.adapter
        return f"{self.location}@{self.info.revision}" if "revision" in self.access else self.location


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """What matters among its warnings becomes an error of ours."""
    level = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(level)


def find_checkpoint(
    name: str | Path,
    *,
    device: str = "auto",
    dtype: Any = "auto",
    trust_remote_code: bool = False,
    max_memory: Mapping[str, str] | None = None,
    gpus_elsewhere: bool = False,
) -> Checkpoint:
    """With `gpus_elsewhere` it will run on a cluster's GPUs, whatever this machine has."""
    name = str(name)
    device = "cuda" if gpus_elsewhere else choose_device(device)
    dtype = choose_dtype(dtype, device, gpus_elsewhere)
    access: dict[str, Any] = {"trust_remote_code": trust_remote_code}
    folder = Path(name).expanduser()
    if name.endswith(IN_MEMORY):
        raise InputError(f"{name} was passed from Python, and cannot be found by its name. Pass it again.")
    if name and (folder / adapters.ADAPTER_CONFIG).is_file() and not (folder / "config.json").exists():
        base_name = adapters.base_of(folder)
        if (Path(base_name) / adapters.ADAPTER_CONFIG).exists():
            raise InputError(f"The base of {name} is an adapter too. Merge that one, and name the result as the base.")
        base = find_checkpoint(
            base_name,
            device=device,
            dtype=dtype,
            trust_remote_code=trust_remote_code,
            max_memory=max_memory,
            gpus_elsewhere=gpus_elsewhere,
        )
        return _with_adapter(base, name, folder)
    if name and folder.is_dir():
        location, config_file = str(folder.resolve()), folder / "config.json"
        if not config_file.is_file():
            raise InputError(f"The folder {name} has no config.json. Pass a folder written by save_pretrained.")
        revision = _folder_checksum(folder)
    else:
        location, _, pinned = name.partition("@")
        config_file = _download_config(location, pinned or None)
        revision = access["revision"] = config_file.parent.name
    config, tokenizer, skeleton = _open(name, location, config_file, access)
    template = Template(tokenizer)
    info = model_info(name, revision, dtype, device, skeleton, template)
    return Checkpoint(location, access, config, template, info, max_memory or {})


def model_info(name: str, revision: str, dtype: str, device: str, module: Any, template: Template) -> ModelInfo:
    text_config = module.config.get_text_config()
    return ModelInfo(
        name=name,
        revision=revision,
        dtype=dtype,
        device=device,
        architecture=module.config.model_type,
        parameters=module.num_parameters(),
        layers=text_config.num_hidden_layers,
        width=text_config.hidden_size,
        vocabulary=template.tokenizer.vocab_size,
        template_checksum=hashlib.sha256(template.source.encode()).hexdigest(),
        can_think=template.thinking is not None,
        notes=template.notes(),
        template_tail=template.tail_length(),
    )


def _with_adapter(base: Checkpoint, name: str, folder: Path) -> Checkpoint:
    """An adapter that was saved with a tokeniser was trained with that one's chat template."""
    template, info = base.template, base.info
    if (folder / "tokenizer_config.json").is_file():
        template = Template(AutoTokenizer.from_pretrained(folder, trust_remote_code=base.access["trust_remote_code"]))
    skeleton = _skeleton(base.config, base.access)
    info = model_info(name, f"{_folder_checksum(folder)}+{info.revision}", info.dtype, info.device, skeleton, template)
    return replace(base, template=template, info=info, adapter=str(folder.resolve()))


def _open(name: str, location: str, config_file: Path, access: dict[str, Any]) -> tuple[Any, Any, Any]:
    try:
        with quiet_transformers():
            config = AutoConfig.from_pretrained(location, **access)
            _require_causal(name, config)
            skeleton = _skeleton(config, access)
            tokenizer = AutoTokenizer.from_pretrained(location, **access)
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
    return config, tokenizer, skeleton


def _skeleton(config: Any, access: dict[str, Any]) -> Any:
    """The model without weights."""
    with torch.device("meta"):
        return AutoModelForCausalLM.from_config(config, trust_remote_code=access["trust_remote_code"])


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


def _download_config(repository: str, revision: str | None) -> Path:
    try:
        return Path(hf_hub_download(repository, "config.json", revision=revision))
    except hub_errors.HFValidationError as error:
        raise InputError(f"The model {repository!r} is neither a folder nor a hub id like 'owner/name'.") from error
    except hub_errors.GatedRepoError as error:
        raise InputError(
            f"{repository} is gated. Accept its terms at https://huggingface.co/{repository}, then run `hf auth login`."
        ) from error
    except hub_errors.RevisionNotFoundError as error:
        raise InputError(f"{repository} has no revision {revision!r}. Give a branch, tag or commit.") from error
    except (hub_errors.HfHubHTTPError, hub_errors.EntryNotFoundError, OSError) as error:
        answered = any(isinstance(one, hub_errors.HfHubHTTPError) for one in (error, error.__cause__))
        cause = (
            "the hub does not offer it. Check the spelling; for a private model, run `hf auth login`"
            if answered
            else "it is not cached and the hub cannot be reached. Check the spelling and the network, or pass a folder"
        )
        raise InputError(f"The model {repository!r} is not a local folder, and {cause}.") from error


def _folder_checksum(folder: Path) -> str:
    """Of contents, not dates: a checkpoint that is trained further in place must not reuse old results."""
    total = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.suffix in _CHECKPOINT_SUFFIXES and path.name not in _TRAINER_FILES and path.is_file():
            with path.open("rb") as file:
                total.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return f"sha256:{total.hexdigest()}"
