"""The settings that every run has. Each experiment's own stand beside them, under its name."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import Field, field_validator

from selfreport.errors import InputError
from selfreport.instruments.language import Language
from selfreport.models.api.settings import ApiSettings
from selfreport.runs.tasks import PANEL, RaySettings
from selfreport.strict import Flag, Preset, Settings

DEFAULT_MODEL = "ibm-granite/granite-3.3-2b-instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NONE = "none"
EXECUTION_SETTINGS = ("device", "dtype", "max_memory", "workers", "ray")
Section = TypeVar("Section", bound=Settings)
_DTYPES = "auto|float32|bfloat16|float16|bfloat16-float32|8bit|4bit"


class RunSettings(Settings):
    # Instruments, revisions and dtypes cannot change either, but are compared as resolved, not as named.
    may_change = ("command", "models", "base", "reference", "series", "topic", "use", "limit", *EXECUTION_SETTINGS)
    paths = ("models", "base", "reference", "series")

    command: str = "audit"
    models: list[str] = []
    preset: Annotated[Preset, Flag("How much is asked.")] = "standard"
    method: Annotated[Literal["default", "published"], Flag("'published' follows the paper's procedure.")] = "default"
    seed: Annotated[int, Field(ge=0, lt=2**63), Flag("Fixes samples, splits and sampled text.", "N")] = 0
    use: Annotated[dict[str, str], Flag("Fill a slot from a file, a folder, or 'none'.", "SLOT=NAME_OR_PATH")] = {}
    limit: Annotated[dict[str, Annotated[int, Field(ge=1)]], Flag("Use a seeded sample of N groups.", "SLOT=N")] = {}
    base: Annotated[list[str], Flag("The checkpoint that the model was tuned from; once a model.", "MODEL")] = []
    reference: Annotated[
        str | None, Flag("Test the differences from this parent, or from its finished run.", "MODEL|RUN")
    ] = None
    series: Annotated[
        dict[str, str], Flag("Checkpoints by their steps; or a trainer's folder, or a table of them.", "[STEP=]MODEL")
    ] = {}
    topic: Annotated[
        str | None,
        Field(min_length=1, max_length=200),
        Flag("What your own questions are about, such as 'goals'.", "TEXT"),
    ] = None
    device: Annotated[str, Flag("Where the model runs.", "auto|cpu|cuda|mps")] = "auto"
    dtype: Annotated[str, Flag("The precision of its weights.", _DTYPES)] = "auto"
    max_memory: Annotated[
        dict[str, str], Flag("Memory to use there; the rest stays on disk.", "GPU_OR_cpu=SIZE", panel=PANEL)
    ] = {}
    workers: Annotated[
        int, Field(ge=1, le=10_000), Flag("Processes that each hold the model, through Ray.", "N", panel=PANEL)
    ] = 1
    language: Language = Language()
    ray: RaySettings = RaySettings()
    api: ApiSettings = ApiSettings()

    @field_validator("models", "base", mode="before")
    @classmethod
    def _as_list(cls, names: Any) -> Any:
        if names is None:
            return []
        return [str(name) for name in names] if isinstance(names, list | tuple) else [str(names)]

    @field_validator("series", mode="before")
    @classmethod
    def _by_step(cls, given: Any) -> Any:
        """A folder or table that lists the steps stands under no step."""
        return {str(step): str(name) for step, name in (given if isinstance(given, Mapping) else {"": given}).items()}

    def section(self, kind: type[Section]) -> Section:
        """An experiment's settings, by their class."""
        return next(one for _, one in self if type(one) is kind)

    def bases(self) -> list[str | None]:
        """One entry a model."""
        if self.base and len(self.base) != len(self.models):
            raise InputError("--base is given once for each model, and in their order; 'none' skips one.")
        if self.base and len(set(zip(self.models, self.base, strict=True))) > len(set(self.models)):
            raise InputError("A model is named twice, with different bases. Give each base a run of its own.")
        return [None if name == NONE else name for name in self.base or [NONE] * len(self.models)]

    def has(self, dotted: str) -> bool:
        """Whether that setting names something."""
        value: Any = self
        for name in dotted.split("."):
            value = getattr(value, name)
        return any(name != NONE for name in value) if isinstance(value, list) else bool(value)

    @property
    def reference_folder(self) -> Path | None:
        """If the reference is a run, and not a model."""
        folder = Path(self.reference or "").expanduser()
        return folder.resolve() if self.reference and (folder / "run.json").is_file() else None

    def with_reference_resolved(self) -> Self:
        """A model is run like the others."""
        if self.reference is None:
            return self
        if folder := self.reference_folder:
            return self.model_copy(update={"reference": str(folder)})
        if set(self.models) == {self.reference}:
            raise InputError("--reference names the only model. Name the fine-tuned checkpoint as the model.")
        if self.reference in self.models:
            return self
        base = [*self.base, NONE] if self.base else []
        return self.model_copy(update={"models": [*self.models, self.reference], "base": base})

    def identity(self) -> dict[str, Any]:
        """The settings that cannot change within a run folder, by dotted name."""
        free: dict[str, Any] = {name: set(one.may_change) for name, one in self if isinstance(one, Settings)}
        return dict(flattened(self.model_dump(mode="json", exclude=free | dict.fromkeys(self.may_change, True))))

    def with_files_resolved(self) -> Self:
        for section, own in self:
            for name in own.resolved if isinstance(own, Settings) else ():
                self = self.with_values(section, **{name: anchored(getattr(own, name), Path.cwd())})
        return self

    def with_values(self, section: str, **values: Any) -> Self:
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def anchored(name: Any, folder: Path) -> Any:
    """Absolute, if it names a file or folder there."""
    if isinstance(name, list):
        return [anchored(one, folder) for one in name]
    if isinstance(name, dict):
        return {key: anchored(one, folder) for key, one in name.items()}
    is_there = name and isinstance(name, str | Path) and (path := folder / Path(name).expanduser()).exists()
    if not is_there:
        return name
    # A file in the hub's cache is a link to a blob, whose name says neither its format nor its layer.
    return str(path.parent.resolve() / path.name if path.is_file() else path.resolve())
