"""The tool, the models, the settings and the questions."""

from collections.abc import Iterator, Mapping
from typing import Any

from selfreport.report.methods.phrases import MOST_MODELS_NAMED, described, listed, named
from selfreport.report.origins import is_default, is_users_own
from selfreport.report.works import WORKS
from selfreport.runs.folder import Run
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.denial.settings import EXTENT, DenialSettings
from selfreport.studies.joined.settings import JoinedSettings
from selfreport.studies.steering.settings import SteeringSettings

_DEFAULTS = {
    "belief": BeliefSettings().model_dump(),
    "steering": SteeringSettings().model_dump(),
    "denial": DenialSettings().model_dump(exclude=EXTENT),
    "joined": JoinedSettings().model_dump(),
}


def sentences(run: Run) -> Iterator[str]:
    settings, versions = run.manifest["settings"], run.manifest["versions"]
    tool = f"We used selfreport {versions['selfreport']}"
    if settings["command"] == "score":
        yield f"{tool}, with seed {settings['seed']}."
        return
    yield f"{tool}, with the preset {settings['preset']}, the method {settings['method']} and seed {settings['seed']}."
    models = [model for model in run.manifest["models"] if model["finished"]]
    if len(models) > MOST_MODELS_NAMED:
        yield f"We studied {len(models)} models; the run folder lists them."
    elif models:
        yield f"We studied {listed(map(described, models))}."
    if missing := [model["name"] for model in run.manifest["models"] if not model["finished"]]:
        yield f"No results could be had from {named(missing)}."
    if len(models) > 1:
        yield from _skipped(run)
    if any(model["parameters"] for model in models):
        yield f"Local models ran with torch {versions['torch']} and transformers {versions['transformers']}."
    if effort := settings["api"]["reasoning"]:
        yield f"API models were asked for the reasoning effort {effort}, where their provider applies it."
    if changed := list(_changed(_DEFAULTS, settings)):
        yield f"These settings differed from the defaults: {'; '.join(changed)}."
    if models:
        yield from _origins(run)
        yield "A verdict counted as inconclusive if a check on which it rests failed."


def _skipped(run: Run) -> Iterator[str]:
    """The other paragraphs describe what ran for any model."""
    models: dict[str, dict[str, None]] = {}
    for note in run.summary["notes"]:
        if "skipped" in note:
            models.setdefault(note["skipped"], {})[note["model"]] = None
    if models:
        yield f"We skipped these parts: {'; '.join(f'{part} (for {named(who)})' for part, who in models.items())}."


def _changed(defaults: Mapping[str, Any], settings: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for name, default in defaults.items():
        value = settings.get(name, default)
        if isinstance(default, dict):
            yield from _changed(default, value, f"{prefix}{name}.")
        elif value != default:
            yield f"{prefix}{name} = {value}"


def _with_short_citation(origin: str) -> str:
    """Only that form reaches the references."""
    what = origin.partition(": ")[0].removesuffix(" of")
    return next((f"{what} from {work.cited}" for work in WORKS if origin.endswith(work.source)), origin)


def _origins(run: Run) -> Iterator[str]:
    instruments = run.manifest["instruments"]
    others = {slot: one for slot, one in instruments.items() if not is_default(run, slot)}
    for slot, one in others.items():
        if is_users_own(run, slot):
            yield f"The {slot} set was the file “{one['name']}” (checksum {one['checksum'][:12]})."
        elif one["origin"].startswith("built-in"):
            yield f"In place of the {slot} set, we used selfreport's built-in set {one['name']}."
        else:
            yield f"The {slot} set was {_with_short_citation(one['origin'])}."
    if len(others) < len(instruments):
        yield (
            f"{'All other' if others else 'The'} questions were selfreport's built-in sets: model-written, "
            "model-labelled unless their answers are computed, and not in the wording of the cited studies."
        )
