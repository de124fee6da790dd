"""How a call joins the run that its folder already holds. A run only ever grows."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.errors import InputError
from selfreport.runs.folder import Run
from selfreport.studies.denial.labelling import INDUCTION, JUDGED, SURVEY, TURN_KEY, text_checksums
from selfreport.studies.denial.study import Sizes, sizes_of, with_sizes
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
    unnamed = [name for name, model in kept.items() if model.info.remote and name not in settings.models]
    if unnamed and settings.command == "audit" != earlier.manifest["settings"]["command"]:
        raise InputError(
            f"{earlier.path} also holds {unnamed[0]}, and an audit there would pay for more of its replies. "
            "Name it too, or choose another --out."
        )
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


def is_described_by(call: Lineup, earlier: Run) -> bool:
    """Whether the call asks for all the conversations that the run has, and leaves no judge to be inherited."""
    if "turns" not in earlier.table_names:
        return True
    asked, turns = _asked_sizes(call), earlier.table("turns")
    held = turns.groupby(["protocol", "arm"])["conversation"].max()
    same_judge = call.settings.denial.judge or turns["judge"].iloc[0] == BUILT_IN_JUDGE
    return bool(same_judge) and all(count <= asked.get(part, 0) for part, count in held.items())


def sizes_by_model(call: Lineup, earlier: Run) -> dict[str, Sizes]:
    """A model keeps the conversations that it has, and gets more only from a call that names it."""
    if "turns" not in earlier.table_names:
        return {}
    asked = _asked_sizes(call)
    sizes = {model.info.name: dict(asked) for model in call.models}
    # A local model may be named otherwise than it was.
    names = {model.info.revision: model.info.name for model in call.models if not model.info.remote}
    now = {one["name"]: names.get(one["revision"], one["name"]) for one in _finished_models(earlier)}
    held = earlier.table("turns").groupby(["model", "protocol", "arm"])["conversation"].max()
    for (model, protocol, arm), count in held.items():
        own = sizes.setdefault(model if model in sizes else now.get(model, model), {})
        own[protocol, arm] = max(int(count), own.get((protocol, arm), 0))
    return sizes


def _asked_sizes(call: Lineup) -> Sizes:
    return sizes_of(with_sizes(call.settings.denial, call.design, call.settings.command == "audit"), call.design)


def judgements_of(run: Run) -> pd.DataFrame | None:
    if "judgements" not in run.table_names:
        return None
    judgements = run.table("judgements")
    if JUDGED in judgements:
        return judgements
    # Format 1 began without the column. Its labels belong to the replies beside them.
    turns = run.table("turns")
    checksums = text_checksums(turns["reply"], run.manifest["settings"]["denial"].get("topic"))
    return judgements.merge(turns[TURN_KEY].assign(**{JUDGED: checksums}), on=TURN_KEY, how="left")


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
    """The largest sizes of any model, by what has results. `sizes_by_model` says what each one is asked."""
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
