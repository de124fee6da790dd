"""What a run is made of: its settings, experiments, questions and models."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar

from selfreport.core.experiment import Experiment
from selfreport.core.lookup import ModelLookup, ModelSource, require_twins
from selfreport.core.registry import built_in, built_in_slots, installed
from selfreport.core.settings import NONE, RunSettings, Section
from selfreport.core.study_files import experiments_of, main_experiment, parse_settings
from selfreport.dialogue.english import require_english
from selfreport.errors import InputError
from selfreport.instruments.catalogue import Instrument, load_instrument, slot_named
from selfreport.instruments.schema import Slot
from selfreport.runs.folder import Run
from selfreport.runs.results import Row, caution_note
from selfreport.strict import Preset

logger = logging.getLogger(__name__)
_Made = TypeVar("_Made")


@dataclass(frozen=True, eq=False)
class Setup:
    """The same for every model of a run."""

    settings: RunSettings
    instruments: Mapping[str, Instrument]
    """By slot, already sampled. A slot set to `none` is absent."""
    models: Sequence[ModelSource] = ()
    bases: Mapping[str, ModelSource] = field(default_factory=dict)
    """By the name of the tuned model."""
    folder: Path = Path()
    earlier: Run | None = None
    """The run that the folder held before."""
    call: "Setup | None" = None
    """What this call asked for, before it joined that run."""
    earlier_names: Mapping[str, str] = field(default_factory=dict)
    """Of the models that finished in that run, by their present names."""
    cautions: Sequence[str] = ()
    """On what the call named."""

    @classmethod
    def of(cls, settings: RunSettings | Mapping[str, Any]) -> Self:
        """Reads the questions, so that a bad file is refused before any model is touched."""
        settings = settings if isinstance(settings, RunSettings) else parse_settings(settings)
        return cls(settings, _instruments_of(settings))

    @property
    def preset(self) -> Preset:
        return self.settings.preset

    @property
    def seed(self) -> int:
        return self.settings.seed

    @property
    def published(self) -> bool:
        return self.settings.method == "published"

    @cached_property
    def experiments(self) -> list[Experiment]:
        """Each with the declarations of those that it performs."""
        return [_with_those_used(experiment) for experiment in experiments_of(self.settings)]

    @cached_property
    def reference_run(self) -> Run | None:
        """The finished run that --reference names, if it names no model."""
        run = Run(folder) if (folder := self.settings.reference_folder) else None
        if run and run.manifest["status"] != "finished":
            raise InputError(f"The reference {run.path} has not finished. Run its command again first.")
        return run

    @cached_property
    def reference_model(self) -> str | None:
        """The parent's name. Of a run with several models, the one that this run names too."""
        if self.reference_run is None:
            return self.settings.reference
        manifest = self.reference_run.manifest
        names = [
            model["name"] for model in manifest["models"] if model["name"] != manifest["settings"].get("reference")
        ]
        if len(names) != 1 and len(names := [name for name in names if name in self.settings.models]) != 1:
            raise InputError(f"The reference {self.reference_run.path} must hold one model. Run that one by itself.")
        return names[0]

    def section(self, kind: type[Section]) -> Section:
        """An experiment's settings, by their class."""
        return self.settings.section(kind)

    def once(self, make: Callable[["Setup"], _Made]) -> _Made:
        """For what all models share, and is costly to make."""
        made = vars(self).setdefault("_made", {})
        if make not in made:
            made[make] = make(self)
        return made[make]

    def notes(self) -> list[Row]:
        """For the summary: what was assumed of the questions, and how they reach each model."""
        notes = [caution_note(text) for text in self.cautions]
        for slot, instrument in self.instruments.items():
            notes += [{"study": None, "model": None, "about": slot, "text": text} for text in instrument.warnings]
        for info in (model.info for model in self.models):
            notes += [{"study": None, "model": info.name, "about": "template", "text": text} for text in info.notes]
        return notes

    def with_models(self, lookup: ModelLookup) -> Self:
        settings = lookup.settings
        models = {name: lookup.model(name) for name in dict.fromkeys(settings.models)}
        bases = {
            name: lookup.checkpoint(base) for name, base in zip(settings.models, settings.bases(), strict=True) if base
        }
        for name, base in bases.items():
            require_twins(models[name], base)
        return replace(self, settings=settings, models=list(models.values()), bases=bases)


def slots_of(settings: RunSettings) -> dict[str, Slot]:
    members = _members(settings)
    known = built_in_slots() | {slot.name: slot for experiment in members for slot in experiment.own_slots}
    names = [slot if isinstance(slot, str) else slot.name for experiment in members for slot in experiment.slots]
    names += [
        slot.name
        for experiment in members
        for name, slots in experiment.further_slots.items()
        if settings.has(name)
        for slot in slots
    ]
    return {name: slot_named(name, known) for name in names}


def _members(settings: RunSettings) -> list[Experiment]:
    return [
        member for experiment in experiments_of(settings) for member in (*map(installed, experiment.uses), experiment)
    ]


def _with_those_used(experiment: Experiment) -> Experiment:
    used = list(map(installed, experiment.uses))
    if not used:
        return experiment
    metrics = {
        f"{experiment.name}_{metric.name}": replace(
            metric, name=f"{experiment.name}_{metric.name}", by=[*metric.qualifiers, *experiment.qualifiers]
        )
        for experiment in used
        for metric in experiment.metrics
    }
    # The experiment need not record the checks of those that it uses.
    checks = {check.name: replace(check, required=False) for experiment in used for check in experiment.checks}
    checks |= {check.name: check for check in experiment.checks}
    return replace(experiment, metrics=[*experiment.metrics, *metrics.values()], checks=list(checks.values()))


def _instruments_of(settings: RunSettings) -> dict[str, Instrument]:
    members, slots, sizes = _members(settings), slots_of(settings), dict[str, int | None]()
    for experiment in (*built_in().values(), *members):
        own = {slot.name: None for slot in experiment.own_slots}
        # Only the experiment that the command names may resize another's slot.
        resized = experiment.sizes.get(settings.preset, {}).items()
        sizes |= own if experiment.file else {}
        sizes |= {name: size for name, size in resized if name in own or experiment is main_experiment(settings)}
    further = {
        slot.name: name for experiment in members for name, own in experiment.further_slots.items() for slot in own
    }
    if settings.base and "base" not in further.values():
        raise InputError(f"--base goes with steer or audit, and has no use in {settings.command}. Remove it.")
    for name in [*settings.use, *settings.limit]:
        if name in further and name not in slots:
            flag = further[name].rpartition(".")[2]
            raise InputError(f"The slot {name} is used only with --{flag}. Give that, or leave the slot out.")
        slot_named(name, slots)
    instruments = {}
    for name, slot in slots.items():
        source = settings.use.get(name, name if slot.default else NONE)
        if source == NONE:
            if name in settings.limit:
                raise InputError(f"The slot {name} is set to none, so it takes no limit. Remove one of the two.")
            continue
        instrument = load_instrument(slot, source, built_in_slots(), settings.language.frame)
        if slot.in_english and instrument.origin.startswith("given by the user"):
            for column in filter(instrument.items.__contains__, slot.in_english):
                remedy = "The study asks it within English instructions, which cannot be changed. Translate it."
                require_english(instrument.items[column], instrument.origin.partition(": ")[2], remedy)
        for warning in instrument.warnings:
            logger.warning("%s: %s", name, warning)
        count = settings.limit.get(name, None if name in settings.use else sizes.get(name))
        instruments[name] = instrument if count is None else instrument.sample(count, settings.seed)
    return instruments
