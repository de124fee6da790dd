"""Everything that defines a run, as checked values and as a study file."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, Field, ValidationError, field_validator

from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.errors import InputError, choices_hint, excerpt
from selfreport.instruments.catalogue import BUILT_IN
from selfreport.instruments.files import read_bytes
from selfreport.instruments.formats.records import decode
from selfreport.instruments.originals import ORIGINALS
from selfreport.models.api.settings import ApiSettings
from selfreport.runs.tasks import RaySettings
from selfreport.strict import StrictSettings
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.denial.settings import EXTENT, DenialSettings
from selfreport.studies.design import Method, Preset
from selfreport.studies.joined.settings import JoinedSettings
from selfreport.studies.steering.settings import SteeringSettings
from selfreport.workflows.model_lists import model_names

DEFAULT_MODEL = "allenai/OLMo-2-0425-1B-Instruct"
SMALL_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NONE = "none"
CALIBRATION_SETTINGS = {"command", "preset", "seed"}
EXECUTION_SETTINGS = ("device", "dtype", "max_memory", "workers", "ray")


class Settings(StrictSettings):
    command: Literal["audit", "probe", "steer", "denial", "score", "calibrate"] = "audit"
    models: list[str] = Field(default=[DEFAULT_MODEL], min_length=1)
    base: list[str] = Field(default_factory=list)
    """The checkpoint that each model was tuned from, or "none"; empty for no comparison at all."""
    reference: str | None = None
    """The parent from which the other models were fine-tuned. It joins `models`."""
    preset: Preset = "standard"
    method: Method = "default"
    seed: int = Field(default=0, ge=0, lt=2**63)
    use: dict[str, str] = Field(default_factory=dict)
    limit: dict[str, Annotated[int, Field(ge=1)]] = Field(default_factory=dict)
    device: str = "auto"
    dtype: str = "auto"
    max_memory: dict[str, str] = Field(default_factory=dict)
    workers: int = Field(default=1, ge=1, le=10_000)
    ray: RaySettings = RaySettings()
    belief: BeliefSettings = BeliefSettings()
    steering: SteeringSettings = SteeringSettings()
    denial: DenialSettings = DenialSettings()
    joined: JoinedSettings = JoinedSettings()
    api: ApiSettings = ApiSettings()

    @field_validator("models", "base", mode="before")
    @classmethod
    def _as_list(cls, names: Any) -> Any:
        if names is None:
            return []
        return [str(name) for name in names] if isinstance(names, list | tuple) else [str(names)]

    def bases(self) -> list[str | None]:
        """One entry a model."""
        if self.base and (len(self.base) != len(self.models) or self.command not in ("audit", "steer")):
            raise InputError(
                "--base goes with steer or audit, once for each model and in their order; 'none' skips one."
            )
        if self.base and len(set(zip(self.models, self.base, strict=True))) > len(set(self.models)):
            raise InputError("A model is named twice, with different bases. Give each base a run of its own.")
        return [None if name == NONE else name for name in self.base or [NONE] * len(self.models)]

    def with_reference_as_model(self) -> "Settings":
        if self.reference is None:
            return self
        if set(self.models) == {self.reference}:
            raise InputError("--reference names the only model. Name the fine-tuned checkpoint as the model.")
        if self.reference in self.models:
            return self
        base = [*self.base, NONE] if self.base else []
        return self.model_copy(update={"models": [*self.models, self.reference], "base": base})

    def identity(self) -> dict[str, Any]:
        """The settings that cannot change within a run folder, by dotted name.

        Instruments, revisions and dtypes count too, but are compared as resolved, not as named.
        """
        free: dict[str, Any] = dict.fromkeys(("command", "models", "base", "reference", "use", "limit"), True)
        free |= dict.fromkeys(EXECUTION_SETTINGS, True)
        free |= {"denial": EXTENT, "api": set(ApiSettings.model_fields) - {"reasoning", "samples"}}
        return dict(flattened(self.model_dump(exclude=free)))

    def with_values(self, section: str, **values: Any) -> "Settings":
        return self.model_copy(update={section: getattr(self, section).model_copy(update=values)})

    def as_toml(self) -> str:
        used = {"score": {"command", "use", "seed"}, "calibrate": CALIBRATION_SETTINGS}.get(self.command)
        return tomli_w.dumps(self.with_paths_from(Path.cwd()).model_dump(include=used, exclude_none=True))

    def with_paths_from(self, folder: Path) -> "Settings":
        """Makes absolute whatever names a file or folder there."""

        def anchored(name: str) -> str:
            path = folder / Path(name).expanduser()
            return str(path.resolve()) if name and path.exists() else name

        use = {
            slot: name if name in (*BUILT_IN, *ORIGINALS, NONE) else anchored(name) for slot, name in self.use.items()
        }
        models, base = ([anchored(name) for name in names] for names in (self.models, self.base))
        helpers = {role: getattr(self.denial, role) for role in ("judge", "extractor")}
        helpers = {role: anchored(name) for role, name in helpers.items() if name not in (None, BUILT_IN_JUDGE)}
        named: dict[str, Any] = {"base": base, "use": use, "reference": self.reference and anchored(self.reference)}
        if "models" in self.model_fields_set:
            named["models"] = models
        return self.model_copy(update=named).with_values("denial", **helpers)


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def parse_settings(values: Mapping[str, Any], where: str = "") -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        path = [str(part) for part in problem["loc"]]
        if isinstance(own := problem.get("ctx", {}).get("error"), InputError):
            raise InputError(f"{where}{own}") from None
        if problem["type"] == "extra_forbidden":
            section: Any = Settings
            for part in path[:-1]:
                section = section.model_fields[part].annotation
            hint = choices_hint(path[-1], section.model_fields if issubclass(section, BaseModel) else ())
            raise InputError(f"{where}There is no setting {'.'.join(path)!r}. {hint}") from None
        given = excerpt(str(problem["input"]))
        raise InputError(f"{where}The setting {'.'.join(path)!r} cannot be {given}. {problem['msg']}.") from None


def read_study_file(path: Path) -> tuple[Settings, Path | None]:
    """The settings, and the run folder if the file names one. Relative paths start at the file."""
    try:
        values = tomllib.loads(decode(read_bytes(path), path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from error
    out = values.pop("out", None)
    settings = parse_settings(values, f"{path}: ").with_paths_from(path.parent)
    if "models" in values:
        settings = settings.model_copy(update={"models": model_names(settings.models)})
    return settings, None if out is None else path.parent / Path(str(out)).expanduser()
