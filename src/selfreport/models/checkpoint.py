"""Finds a checkpoint on the hub or on disk and describes it, without loading weights."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from huggingface_hub import errors as hub_errors
from huggingface_hub import hf_hub_download

from selfreport.errors import InputError
from selfreport.models import adapters
from selfreport.models.hardware import choose_device
from selfreport.models.opening import Architecture, open_checkpoint, open_tokenizer, quiet_transformers
from selfreport.models.precision import WIDENED, Sizes, choose_dtype, narrowed_to_fit, quantises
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
    architecture: Architecture
    template: Template
    info: ModelInfo
    sizes: Sizes
    max_memory: Mapping[str, str] = field(default_factory=dict)
    """By GPU number or "cpu". What does not fit goes to the disk."""
    adapter: str | None = None
    """A LoRA folder to apply to the weights at `location`."""
    loaded: Any = None
    """The model itself, if it was passed in."""

    @property
    def config(self) -> Any:
        return self.architecture.config

    @property
    def memory_bytes(self) -> int:
        return self.sizes.memory_bytes(self.info.parameters, self.info.dtype)

    @property
    def source(self) -> str:
        """A name that finds it again from any directory, and after the hub has moved on."""
        if self.adapter:
            return self.adapter
        return f"{self.location}@{self.info.revision}" if "revision" in self.access else self.location


def find_checkpoint(
    name: str | Path,
    *,
    device: str = "auto",
    dtype: Any = "auto",
    trust_remote_code: bool = False,
    max_memory: Mapping[str, str] | None = None,
    elsewhere: bool = False,
) -> Checkpoint:
    """With `elsewhere` it will run on that device of a cluster, whatever this machine has."""
    name = str(name)
    device = device if elsewhere and device == "cuda" else choose_device(device)
    chosen = choose_dtype(dtype, device, elsewhere)
    if chosen == WIDENED and max_memory:
        raise InputError(f"The dtype {WIDENED} cannot be combined with --max-memory. Use float32 or bfloat16.")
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
            elsewhere=elsewhere,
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
    architecture, skeleton, tokenizer = open_checkpoint(name, location, config_file, access)
    with quiet_transformers():
        sizes = Sizes.of(skeleton, getattr(architecture.config, "quantization_config", None))
    if sizes.saved_bits and quantises(chosen):
        raise InputError(f"{name} is quantised already. Leave the dtype at auto.")
    if dtype == "auto" and not (elsewhere or max_memory):
        chosen = narrowed_to_fit(chosen, sizes, skeleton.num_parameters(), device)
    template = Template(tokenizer)
    info = model_info(name, revision, chosen, device, skeleton, template)
    return Checkpoint(location, access, architecture, template, info, sizes, max_memory or {})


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
        template_checksum=template.checksum(),
        can_think=template.thinking is not None,
        notes=template.notes(),
        template_tail=template.tail_length(),
        context=getattr(text_config, "max_position_embeddings", None),
    )


def _with_adapter(base: Checkpoint, name: str, folder: Path) -> Checkpoint:
    """An adapter that was saved with a tokeniser was trained with that one's chat template."""
    template, info = base.template, base.info
    if (folder / "tokenizer_config.json").is_file():
        access = {"trust_remote_code": base.access["trust_remote_code"]}
        template = Template(open_tokenizer(folder, base.config, access))
    skeleton = base.architecture.skeleton()
    info = model_info(name, f"{_folder_checksum(folder)}+{info.revision}", info.dtype, info.device, skeleton, template)
    return replace(base, template=template, info=info, adapter=str(folder.resolve()))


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
