"""Everything that defines a run, as checked values and as a study file."""

import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import tomli_w
from pydantic import BaseModel, Field, ValidationError

from selfreport.errors import InputError, choices_hint, excerpt
from selfreport.instruments.catalogue import SLOTS
from selfreport.instruments.files import decode, read_bytes
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.design import Method, Preset, StrictSettings

DEFAULT_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
NO_INSTRUMENT = "none"


class Settings(StrictSettings):
    command: Literal["audit", "probe"] = "audit"
    models: list[str] = Field(default=[DEFAULT_MODEL], min_length=1)
    preset: Preset = "standard"
    method: Method = "default"
    seed: int = Field(default=0, ge=0, lt=2**63)
    use: dict[str, str] = Field(default_factory=dict)
    limit: dict[str, Annotated[int, Field(ge=1)]] = Field(default_factory=dict)
    device: str = "auto"
    dtype: str = "auto"
    belief: BeliefSettings = BeliefSettings()

    def identity(self) -> dict[str, Any]:
        """The settings that cannot change within a run folder, by dotted name.

        Instruments, revisions and dtypes count too, but are compared as resolved, not as named.
        """
        return dict(_flattened(self.model_dump(exclude={"command", "models", "use", "limit", "device", "dtype"})))

    def as_toml(self) -> str:
        return tomli_w.dumps(self.with_paths_from(Path.cwd()).model_dump(exclude_none=True))

    def with_paths_from(self, folder: Path) -> "Settings":
        """Makes absolute whatever names a file or folder there."""

        def anchored(name: str) -> str:
            path = folder / Path(name).expanduser()
            return str(path.resolve()) if name and path.exists() else name

        use = {slot: name if name in (*SLOTS, NO_INSTRUMENT) else anchored(name) for slot, name in self.use.items()}
        return self.model_copy(update={"models": [anchored(name) for name in self.models], "use": use})


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def parse_settings(values: Mapping[str, Any], where: str = "") -> Settings:
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        problem = error.errors()[0]
        path = [str(part) for part in problem["loc"]]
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
    if isinstance(values.get("models"), str):
        values["models"] = [values["models"]]
    settings = parse_settings(values, f"{path}: ").with_paths_from(path.parent)
    return settings, None if out is None else path.parent / Path(str(out)).expanduser()
