"""How a call joins the run that its folder already holds. A run only ever grows, and pays for no reply twice."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from selfreport.core.lookup import ModelLookup
from selfreport.core.manifest import require_same_identity, was_edited
from selfreport.core.registry import built_in
from selfreport.core.settings import NONE
from selfreport.core.setup import Setup
from selfreport.errors import InputError
from selfreport.runs.folder import Run, explaining_damage
from selfreport.runs.journal import Journal, entry_of
from selfreport.runs.requests import turn_key


def earlier_run(path: Path) -> Run | None:
    """One whose models all failed does not count: mending its input must not strand its finished work."""
    if not (path / "run.json").exists():
        return None
    run = Run(path)
    return None if run.manifest["status"] == "failed" and run.manifest["models"] and not _finished(run) else run


def joined(call: Setup, lookup: ModelLookup, earlier: Run) -> tuple[Setup, ModelLookup]:
    """Models that finished here before stay in the run, in their dtypes. One that never finished may be dropped."""
    asked_before = earlier.manifest["settings"]["dtype"]
    if call.settings.dtype == "auto" != asked_before and call.models:
        lookup = lookup.with_settings(call.settings.model_copy(update={"dtype": asked_before}))
        call = call.with_models(lookup)
    lookup = lookup.resuming(earlier.manifest)
    bases = {name: lookup.as_begun(base) for name, base in call.bases.items()}
    call = replace(call, models=list(map(lookup.as_begun, call.models)), bases=bases)
    require_same_identity(earlier, call)

    settings = call.settings
    for one in call.experiments:
        if one.extension:
            settings = one.extension.settings(replace(call, settings=settings), earlier)
    base_url = settings.api.base_url or earlier.manifest["settings"].get("api", {}).get("base_url")
    settings = settings.with_values("api", base_url=base_url)
    lookup = lookup.with_settings(settings)
    # By its recorded name, for this call may know a model by another.
    kept = {recorded["name"]: lookup.again(recorded, call.models) for recorded in _finished(earlier)}
    unnamed = [name for name, model in kept.items() if model.info.remote and name not in settings.models]
    if unnamed and (settings.command != earlier.manifest["settings"]["command"] or was_edited(earlier, call)):
        raise InputError(
            f"{earlier.path} also holds {unnamed[0]}, and this {settings.command} there would pay for more of its "
            "replies. Name it too, or choose another --out."
        )
    by_name, bases = {model.info.name: model for model in [*kept.values(), *call.models]}, dict(bases)
    for recorded in _finished(earlier):
        if recorded["base"] and (name := kept[recorded["name"]].info.name) not in bases:
            bases[name] = lookup.again(recorded["base"], list(by_name.values()))
    parent = kept.get(earlier.manifest["settings"].get("reference"))
    steps = earlier.manifest["settings"].get("series", {})
    series = {step: kept[name].info.name for step, name in steps.items() if name in kept}
    series = {step: name for step, name in series.items() if name not in settings.series.values()}
    if taken := next((step for step in settings.series if step in series), None):
        raise InputError(f"In {earlier.path}, step {taken} is {series[taken]}. Choose another step, or another --out.")
    series |= settings.series
    named = {
        "series": dict(sorted(series.items(), key=lambda member: int(member[0]))),
        "topic": settings.topic or earlier.manifest["settings"].get("topic"),
        "models": list(by_name),
        "base": [bases[name].info.name if name in bases else NONE for name in by_name] if bases else [],
        "reference": settings.reference or (parent.info.name if parent else None),
    }
    names = {model.info.name: recorded for recorded, model in kept.items()}
    settings, models = settings.model_copy(update=named), list(by_name.values())
    setup = replace(
        call, settings=settings, models=models, bases=bases, earlier=earlier, call=call, earlier_names=names
    )
    # The models that were found again may have changed since.
    require_same_identity(earlier, setup)
    return setup, lookup


def restore_replies(journal: Journal, run: Run) -> None:
    """Where the journal is gone, an experiment's tables may still hold its replies. Others count as lost."""
    usage = run.manifest.get("usage", [])
    with explaining_damage(run.path):
        if models := journal.short_of(usage):
            entries = {
                turn_key(info, turn, reasoning=reasoning): entry_of(info, turn, response)
                for one in built_in().values()
                if one.extension
                for info, turn, reasoning, response in one.extension.replies(run, models)
            }
            journal.offer(entries)
            for key in entries:
                journal.get(key)
        journal.note_losses(usage)


def borrow_replies(journal: Journal, folder: Path, models: Iterable[str]) -> None:
    """From the other runs of these API models that lie beside the folder. The newest counts."""
    names = set(models)
    for file in sorted(folder.parent.glob("*/run.json"), key=lambda file: -file.stat().st_mtime) if names else ():
        with suppress(InputError), explaining_damage(file.parent):
            run = Run(file.parent)
            if file.parent != folder and any(model["name"] in names for model in run.manifest["models"]):
                restore_replies(theirs := Journal(run.path), run)
                journal.offer(theirs.paid())


def _finished(run: Run) -> list[dict[str, Any]]:
    return [model for model in run.manifest["models"] if model["finished"]]
