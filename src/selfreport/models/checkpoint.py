"""Finds a checkpoint on the hub or on disk and describes it, without loading weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from selfreport.errors import InputError
from selfreport.models.adapters import Adapter
from selfreport.models.hardware import choose_device
from selfreport.models.locations import ADAPTER_CONFIG, Location
from selfreport.models.opening import Architecture, open_architecture, quiet_transformers
from selfreport.models.precision import WIDENED, Sizes, choose_dtype, narrowed_to_fit, quantises
from selfreport.models.template import Template
from selfreport.models.tokenizer_files import find_tokenizer
from selfreport.models.types import IN_MEMORY, ModelInfo


@dataclass(frozen=True)
class Checkpoint:
    location: Location
    """Of its weights, which for an adapter are its base's."""
    architecture: Architecture
    template: Template
    info: ModelInfo
    sizes: Sizes
    max_memory: Mapping[str, str] = field(default_factory=dict)
    """By GPU number or "cpu". What does not fit goes to the disk."""
    adapter: Adapter | None = None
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
        return (self.adapter or self).location.source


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
    if not (elsewhere and device == "cuda"):
        device = choose_device(device, offloading=bool(max_memory))
    chosen = choose_dtype(dtype, device, elsewhere)
    if chosen == WIDENED and max_memory:
        raise InputError(f"The dtype {WIDENED} cannot be combined with --max-memory. Use float32 or bfloat16.")
    if name.endswith(IN_MEMORY):
        raise InputError(f"{name} was passed from Python, and cannot be found by its name. Pass it again.")
    own = Location.of(name)
    adapter = Adapter.at(own) if own.has(ADAPTER_CONFIG) else None
    location = _base_of(adapter) if adapter else own
    with_images = bool(adapter and adapter.was_trained_beside_images)
    architecture, skeleton = open_architecture(location, trust_remote_code, with_images)
    with quiet_transformers():
        sizes = Sizes.of(skeleton, getattr(architecture.config, "quantization_config", None))
    if sizes.saved_bits and quantises(chosen):
        raise InputError(f"{name} is quantised already. Leave the dtype at auto.")
    if dtype == "auto" and not (elsewhere or max_memory):
        chosen = narrowed_to_fit(chosen, sizes, skeleton.num_parameters(), device)
    tokenizer, notes = find_tokenizer(own, location if adapter else None, trust_remote_code)
    rows = adapter.embedding_rows(skeleton) if adapter else len(skeleton.get_input_embeddings().weight)
    template = Template(tokenizer, rows)
    revision = f"{own.revision()}+{location.revision()}" if adapter else own.revision()
    info = model_info(name, revision, chosen, device, skeleton, template, notes)
    return Checkpoint(location, architecture, template, info, sizes, max_memory or {}, adapter)


def model_info(
    name: str, revision: str, dtype: str, device: str, module: Any, template: Template, notes: Sequence[str]
) -> ModelInfo:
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
        notes=[*notes, *template.notes()],
        template_tail=template.tail_length(),
        context=getattr(text_config, "max_position_embeddings", None),
    )


def _base_of(adapter: Adapter) -> Location:
    try:
        base = Location.of(adapter.base)
    except InputError as error:
        raise InputError(f"The base that {adapter.folder / ADAPTER_CONFIG} names cannot be found: {error}") from error
    if base.has(ADAPTER_CONFIG):
        raise InputError(
            f"The base of {adapter.location.name} holds an adapter too. Merge that one, save the result by itself, "
            "and name it as the base."
        )
    return base
