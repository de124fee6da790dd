"""What an experiment declares."""

import hashlib
import inspect
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Concatenate, Literal, ParamSpec

from pydantic import ValidationError

from selfreport.core.checks import COMMON_CHECKS, Check
from selfreport.core.metrics import POSITION_BIAS, Metric, require_name
from selfreport.errors import InputError
from selfreport.instruments.schema import Slot
from selfreport.runs.results import Row
from selfreport.strict import Preset, Settings

# It takes a `Context`.
Procedure = Callable[[Any], Any]


@dataclass(frozen=True)
class Extension:
    """For an experiment whose run grows from call to call, by its models among other things."""

    settings: Callable[..., Any]
    """From a call's `Setup` and the folder's `Run`, the settings of the two together."""
    is_covered: Callable[..., bool]
    """From the same, whether the call asks for all that the run has."""
    replies: Callable[..., Iterable[Any]]
    """From a `Run` and some models' names, the (info, turn, reasoning, response) that its tables still hold."""


@dataclass(frozen=True, eq=False)
class Experiment:
    """A procedure and its declarations. Make one with the decorator `selfreport.experiment`.

    The procedure is called once for each model. Later experiments can build on what it returns.
    """

    procedure: Procedure
    _: KW_ONLY
    metrics: Sequence[Metric] = ()
    """The findings that it may record."""
    checks: Sequence[Check] = ()
    """Its own checks. One that it never records withholds its verdicts."""
    slots: Sequence[str | Slot] = ()
    """Its question sets. A name stands for a built-in slot."""
    settings: type[Settings] | None = None
    """A subclass of `Settings`, which `run.settings` then gives."""
    needs: Literal["text", "probabilities", "activations"] | None = "probabilities"
    """With None it is called once, without a model, after any experiment that has one."""
    name: str = ""
    """By default the procedure's."""
    title: str = ""
    description: str = ""
    """It opens its section of the report and its methods. By default the procedure's docstring."""
    qualifiers: Sequence[str] = ()
    """Those that any of its metrics may carry."""
    sizes: Mapping[Preset, Mapping[str, int | None]] = field(default_factory=dict)
    """The groups that a preset takes from each slot's default set. None takes all."""
    includes: Sequence[str] = ()
    """Experiments that run before it, and get their own sections."""
    uses: Sequence[str] = ()
    """Built-in studies that it performs itself, or whose building blocks it calls."""
    finish: Procedure | None = None
    """Called once, without a model, when all have run."""
    # The rest serves installed experiments.
    command: str = ""
    """What a study file calls it. By default its name."""
    further_slots: Mapping[str, Sequence[Slot]] = field(default_factory=dict)
    """By the setting without which they are not used."""
    takes: Collection[str] | None = None
    """The only settings of a run that it accepts."""
    joins_with: str | None = None
    """A setting that adds it to any run."""
    leading: Mapping[str, Any] = field(default_factory=dict)
    """The qualifiers of its main verdicts."""
    presentation: str | None = None
    """ "module:name" of its own part of the report, which is imported only to draw one."""
    extension: Extension | None = None

    def __post_init__(self) -> None:
        name = self.name or getattr(self.procedure, "__name__", "")
        require_name(name, "an experiment")
        filled = {
            "name": name,
            "command": self.command or name,
            "title": self.title or name.replace("_", " ").capitalize(),
        }
        # A frozen dataclass refuses plain assignment.
        vars(self).update(filled, description=" ".join((self.description or self.procedure.__doc__ or "").split()))
        kinds = {"metrics": Metric, "checks": Check, "slots": str | Slot, "includes": str, "uses": str}
        for part, kind in kinds.items():
            values = getattr(self, part)
            if not isinstance(values, list | tuple) or not all(isinstance(value, kind) for value in values):
                raise InputError(f"The {part} of {name} must be a list, each of the kind that the manual shows.")
            names = [getattr(value, "name", value) for value in values]
            if repeated := next((name for name in names if names.count(name) > 1), None):
                raise InputError(f"{name} has {repeated!r} twice among its {part}. Rename or remove one.")
        if self.needs not in ("text", "probabilities", "activations", None):
            raise InputError(f"An experiment needs 'text', 'probabilities' or 'activations'; got {self.needs!r}.")
        try:
            self.settings and self.settings()
        except ValidationError as error:
            raise InputError(f"Give the setting {error.errors()[0]['loc'][0]} of {name} a valid default.") from None

    @cached_property
    def file(self) -> Path | None:
        """Where the procedure was written. In a notebook, no such file exists."""
        built_in = str(self.procedure.__module__).startswith("selfreport.")
        return None if built_in else Path(inspect.unwrap(self.procedure).__code__.co_filename)

    @cached_property
    def own_slots(self) -> list[Slot]:
        slots = [*self.slots, *(slot for further in self.further_slots.values() for slot in further)]
        return [self._anchored(slot) for slot in slots if isinstance(slot, Slot)]

    @cached_property
    def checksum(self) -> str | None:
        """Of its file, the modules beside it that it imports, and its own questions.

        In a notebook, the function stands for the file.
        """
        if self.file is None:
            return None
        paths = [self.file, *(Path(slot.default) for slot in self.own_slots if isinstance(slot.default, str | Path))]
        if self.file.is_file():
            imported = re.findall(rb"(?m)^\s*(?:from|import) (\w+)", self.file.read_bytes())
            paths += [self.file.with_name(f"{name.decode()}.py") for name in imported]
        contents = [path.read_bytes() for path in paths if path.is_file()]
        code = b""
        if not self.file.is_file():
            compiled = inspect.unwrap(self.procedure).__code__
            constants = [value for value in compiled.co_consts if isinstance(value, str | int | float | tuple)]
            code = compiled.co_code + ascii(constants).encode()
        return hashlib.sha256(b"\0".join([code, *contents])).hexdigest()

    @cached_property
    def metrics_by_name(self) -> dict[str, Metric]:
        derived = {one.name: one for metric in self.metrics for one in (metric.difference, metric.lead)}
        return {POSITION_BIAS.name: POSITION_BIAS} | derived | {metric.name: metric for metric in self.metrics}

    @cached_property
    def checks_by_name(self) -> dict[str, Check]:
        return {check.name: check for check in (*COMMON_CHECKS, *self.checks)}

    def declarations(self, recorded: Collection[str] = ()) -> Row:
        """All that a report needs in place of the code. `recorded` names the findings that a run has."""
        metrics = [
            metric for metric in self.metrics_by_name.values() if metric in self.metrics or metric.name in recorded
        ]
        own = {name: getattr(self, name) for name in ("command", "title", "description", "qualifiers", "leading")}
        return own | {
            "built_in": self.file is None,
            "takes": self.takes and sorted(self.takes),
            "defaults": self.settings().model_dump(mode="json", exclude=set(self.settings.may_change))
            if self.settings
            else {},
            "metrics": {
                metric.name: metric.declaration()
                for metric in sorted(metrics, key=lambda metric: metric not in self.metrics)
            },
            "checks": {name: check.question for name, check in self.checks_by_name.items()},
        }

    def _anchored(self, slot: Slot) -> Slot:
        if self.file is None or not self.file.is_file() or not isinstance(slot.default, str | Path):
            return slot
        return replace(slot, default=self.file.parent / Path(slot.default).expanduser())


_Fields = ParamSpec("_Fields")


def _as_decorator(
    make: Callable[Concatenate[Procedure, _Fields], Experiment],
) -> Callable[_Fields, Callable[[Procedure], Experiment]]:
    def experiment(*bare: _Fields.args, **fields: _Fields.kwargs) -> Callable[[Procedure], Experiment]:
        """Makes the function below an `Experiment`, whose fields it takes as keywords."""
        if bare:
            raise InputError("Write the decorator with keywords, as in @selfreport.experiment(metrics=[...]).")
        return lambda procedure: make(procedure, *bare, **fields)

    return experiment


experiment = _as_decorator(Experiment)
"""The decorator that makes a function an `Experiment`. It takes that class's fields as keywords."""
