"""How a call joins the run that its folder already holds. A run only ever grows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.runs.folder import Run
from selfreport.studies.denial.labelling import INDUCTION, SURVEY
from selfreport.studies.denial.study import with_sizes
from selfreport.studies.design import Design
from selfreport.workflows.lineup import Lineup, find_lineup
from selfreport.workflows.settings import NONE, Settings


def earlier_run(path: Path) -> Run | None:
    """One that failed before any result does not count: mending its input must not strand its finished work."""
    if not (path / "run.json").exists():
        return None
    run = Run(path)
    return None if run.manifest["status"] == "failed" and not _finished_models(run) else run


def in_earlier_dtypes(call: Lineup, earlier: Run) -> Lineup:
    """Unless the call asks for another dtype."""
    asked_before = earlier.manifest["settings"]["dtype"]
    if call.settings.dtype == "auto" != asked_before:
        settings = call.settings.model_copy(update={"dtype": asked_before})
        call = find_lineup(settings, call.design, call.finder.with_settings(settings))
    finder = call.finder.resuming(earlier.manifest)
    bases = {name: finder.as_begun(base) for name, base in call.bases.items()}
    return replace(call, finder=finder, models=list(map(finder.as_begun, call.models)), bases=bases)


def with_earlier_models(settings: Settings, out: Path | None) -> Settings:
    """A call that names no model resumes those of its folder, which may be from when the default was another."""
    if "models" in settings.model_fields_set or out is None or (earlier := earlier_run(out)) is None:
        return settings
    return settings.model_copy(update={"models": earlier.manifest["settings"]["models"]})


def grown(call: Lineup, earlier: Run) -> Lineup:
    """Models that finished here before stay in the run. One that never finished may be dropped."""
    settings = with_earlier_servers(call.settings, earlier)
    finder = call.finder.with_settings(settings)
    finished = _finished_models(earlier)
    # By its recorded name, for this call may know a model by another.
    kept = {recorded["name"]: finder.again(recorded, call.models) for recorded in finished}
    by_name = {model.info.name: model for model in [*kept.values(), *call.models]}
    models, bases = list(by_name.values()), dict(call.bases)
    for recorded in finished:
        name = kept[recorded["name"]].info.name
        if recorded["base"] and name not in bases:
            bases[name] = finder.again(recorded["base"], models)
    base_names = [bases[name].info.name if name in bases else NONE for name in by_name] if bases else []
    parent = kept.get(earlier.manifest["settings"].get("reference"))
    reference = settings.reference or (parent.info.name if parent else None)
    settings = _with_earlier_conversations(settings, call.design, earlier)
    return Lineup(
        settings.model_copy(update={"models": list(by_name), "base": base_names, "reference": reference}),
        replace(call.design, called=reference),
        finder,
        models,
        bases,
        finished=frozenset(model.info.name for model in kept.values()),
    )


def judgements_of(run: Run) -> pd.DataFrame | None:
    return run.table("judgements") if "judgements" in run.table_names else None


def with_earlier_servers(settings: Settings, earlier: Run) -> Settings:
    before = earlier.manifest["settings"].get("api", {})
    urls = {name: getattr(settings.api, name) or before.get(name) for name in ("base_url", "judge_url")}
    if settings.denial.judge and settings.api.base_url:
        urls["judge_url"] = settings.api.judge_url
    if settings.denial.extractor.startswith("api:"):
        # It shaped the conversations so far, so it stays where it was when the judge moves.
        urls["extractor_url"] = before.get("extractor_url") or before.get("judge_url") or before.get("base_url")
    return settings.with_values("api", **urls)


def _with_earlier_conversations(settings: Settings, design: Design, earlier: Run) -> Settings:
    """By the conversations that have results, so that an attempt which asked for too many does not bind later ones."""
    if "turns" not in earlier.table_names:
        return settings
    turns, asked = earlier.table("turns"), with_sizes(settings.denial, design, settings.command == "audit")
    survey, trials = (turns[turns["protocol"] == protocol] for protocol in (SURVEY, INDUCTION))
    asked_trials = (asked.trials or 1) if asked.induction else 0
    return settings.with_values(
        "denial",
        conversations=max([asked.conversations or 1, *survey["conversation"].tolist()]),
        arms=list(dict.fromkeys([*survey["arm"].unique(), *(asked.arms or ())])) or None,
        induction=asked.induction or not trials.empty,
        trials=max([asked_trials, *trials["conversation"].tolist()]) or None,
        judge=settings.denial.judge or turns["judge"].iloc[0],
    )


def _finished_models(run: Run) -> list[dict[str, Any]]:
    return [model for model in run.manifest["models"] if model["finished"]]
