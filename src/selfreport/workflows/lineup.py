"""What a run is made of: its settings, its questions and its models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from selfreport.studies.design import Design
from selfreport.workflows.finding import Finder, Found
from selfreport.workflows.manifest import Manifest, new_manifest
from selfreport.workflows.preparation import slots_of
from selfreport.workflows.settings import Settings


@dataclass(frozen=True)
class Lineup:
    settings: Settings
    design: Design
    finder: Finder
    models: Sequence[Found]
    bases: Mapping[str, Found]
    """By the name of the tuned model."""
    finished: frozenset[str] = frozenset()
    """The models that have finished in the run folder before."""

    def manifest(self) -> Manifest:
        slots = slots_of(self.settings)
        manifest = new_manifest(self.settings, slots, self.design.instruments, self.models, self.bases)
        for entry in manifest["models"]:
            entry["finished"] = entry["name"] in self.finished
        return manifest


def find_lineup(settings: Settings, design: Design, finder: Finder) -> Lineup:
    models = [finder.model(name) for name in dict.fromkeys(settings.models)]
    named = zip(settings.models, settings.bases(), strict=True)
    return Lineup(settings, design, finder, models, {name: finder.checkpoint(base) for name, base in named if base})
