"""How a call joins the run that its folder already holds. A run only ever grows."""

from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.runs.folder import Run
from selfreport.studies.denial.labelling import INDUCTION, SURVEY
from selfreport.studies.denial.study import with_sizes
from selfreport.studies.design import Design
from selfreport.workflows.finding import Found
from selfreport.workflows.settings import Settings


def earlier_run(path: Path) -> Run | None:
    """One that failed before any result does not count: mending its input must not strand its finished work."""
    if not (path / "run.json").exists():
        return None
    run = Run(path)
    return None if run.manifest["status"] == "failed" and not finished_models(run) else run


def finished_models(run: Run) -> list[dict[str, Any]]:
    return [model for model in run.manifest["models"] if model["finished"]]


def judgements_of(run: Run | None) -> pd.DataFrame | None:
    return run.table("judgements") if run and "judgements" in run.table_names else None


def reference_of(run: Run, finished: list[dict[str, Any]], found_again: list[Found]) -> str | None:
    names = {recorded["name"]: model.info.name for recorded, model in zip(finished, found_again, strict=True)}
    return names.get(run.manifest["settings"].get("reference"))


def with_earlier_servers(settings: Settings, earlier: Run) -> Settings:
    before = earlier.manifest["settings"].get("api", {})
    urls = {name: getattr(settings.api, name) or before.get(name) for name in ("base_url", "judge_url")}
    if settings.denial.judge and settings.api.base_url:
        urls["judge_url"] = settings.api.judge_url
    if settings.denial.extractor.startswith("api:"):
        # It shaped the conversations so far, so it stays where it was when the judge moves.
        urls["extractor_url"] = before.get("extractor_url") or before.get("judge_url") or before.get("base_url")
    return settings.with_values("api", **urls)


def with_earlier_conversations(settings: Settings, design: Design, earlier: Run) -> Settings:
    """By the conversations that have results, so that an attempt which asked for too many does not bind later ones."""
    if "turns" not in earlier.table_names:
        return settings
    turns, asked = earlier.table("turns"), with_sizes(settings.denial, design, settings.command == "audit")
    survey, trials = (turns[turns["protocol"] == protocol] for protocol in (SURVEY, INDUCTION))
    return settings.with_values(
        "denial",
        conversations=max([asked.conversations or 1, *survey["conversation"].tolist()]),
        arms=list(dict.fromkeys([*survey["arm"].unique(), *(asked.arms or ())])) or None,
        induction=asked.induction or not trials.empty,
        trials=max([(asked.trials or 1) * asked.induction, *trials["conversation"].tolist()]) or None,
        judge=settings.denial.judge or turns["judge"].iloc[0],
    )
