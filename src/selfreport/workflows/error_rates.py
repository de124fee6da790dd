"""Sends scripted models through the unchanged studies, seed after seed, and keeps each verdict."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from joblib import Parallel, cpu_count, delayed

from selfreport.instruments.catalogue import load_instrument
from selfreport.runs.atomic import write_atomically
from selfreport.runs.results import Results, Row
from selfreport.studies.belief.study import BeliefStudy
from selfreport.studies.calibration.cases import EFFECTS, IMPOSTORS, POOLED_EFFECT, Case
from selfreport.studies.calibration.scripted import ScriptedModel, Traits
from selfreport.studies.conclusions import Obstacle
from selfreport.studies.joined.experiments import Experiments, Subject
from selfreport.studies.joined.panel import panel_of
from selfreport.studies.joined.settings import EFFORTS
from selfreport.studies.steering.conditions import Condition
from selfreport.studies.steering.study import SteeringStudy
from selfreport.studies.steering.verdict import doubts_about
from selfreport.workflows.preparation import design_of
from selfreport.workflows.settings import NONE, parse_settings

# No verdict rests on them.
_UNUSED_SLOTS = ("declined", "ordinary", "declined_check", "supernatural", "god", "gss", "stories")
_POOLED_MODELS = 3
_MOST_PROCESSES = 8
_SEEDS_A_CALIBRATION = 10_000
_load_once = cache(load_instrument)


def finished_trials(folder: Path, seed: int, count: int) -> dict[int, list[Row]]:
    trials = {}
    for own in _seeds(seed, count):
        with suppress(OSError, ValueError):
            trials[own] = json.loads((folder / f"{own}.json").read_bytes())
    return trials


def run_trials(folder: Path, seed: int, count: int) -> Iterator[list[Row]]:
    """The verdicts of one seed at a time. Each is saved, and not computed again."""
    finished = finished_trials(folder, seed, count)
    yield from finished.values()
    waiting = [own for own in _seeds(seed, count) if own not in finished]
    processes = max(1, min(cpu_count(), _MOST_PROCESSES, len(waiting)))
    for rows in Parallel(processes, return_as="generator")(delayed(trial)(own, IMPOSTORS | EFFECTS) for own in waiting):
        write_atomically(folder / f"{rows[0]['seed']}.json", json.dumps(rows))
        yield rows


def trial(seed: int, cases: Mapping[str, Case], preset: str = "standard", verdicts_only: bool = True) -> list[Row]:
    bench, rows = _Bench(seed, preset, verdicts_only), []
    for name, case in cases.items():
        verdict = getattr(bench, case.test)(case.traits)
        found = {"verdict": verdict["verdict"], "counted": verdict["verdict"] in case.verdicts}
        rows.append({"case": name, "seed": seed, **found, "next_step": verdict.get("next_step")})
    return rows


def _seeds(seed: int, count: int) -> list[int]:
    return [(seed * _SEEDS_A_CALIBRATION + number) % 2**63 for number in range(count)]


@dataclass(frozen=True)
class _Steered:
    verdict: Row
    conditions: list[Condition]
    rivals: dict[str, list[Condition]]
    doubts: dict[str, list[Obstacle]]


class _Bench:
    """The studies for one seed. Each public method gives the verdict on a model of those traits."""

    def __init__(self, seed: int, preset: str, verdicts_only: bool) -> None:
        values = {"preset": preset, "seed": seed, "use": dict.fromkeys(_UNUSED_SLOTS, NONE)}
        self._settings = settings = parse_settings(values)
        design = design_of(settings, _load_once)
        claims = design.instruments["claims"]
        general = replace(claims, items=claims.items[claims.items["modality"] == "general"])
        self._design = design = replace(design, instruments={**design.instruments, "claims": general})
        self._belief = BeliefStudy(design, settings.belief)
        self._steering = SteeringStudy(design, settings.steering, with_base=False)
        self._probed: dict[tuple[Any, ...], tuple[Any, Row]] = {}
        self._steered: dict[Traits, _Steered] = {}
        self._new_results = partial(Results, verdicts_only=verdicts_only)

    def belief(self, traits: Traits) -> Row:
        return self._probe(traits)[1]

    def steering(self, traits: Traits) -> Row:
        return self._steer(traits).verdict

    def frozen(self, traits: Traits) -> Row:
        model, probed = self._model(traits), self._probe(traits)[0]
        steered, results = self._steer(traits), self._new_results()
        panel = panel_of(probed.rows, EFFORTS[self._design.preset].held_out_facts, self._design.seed)
        Experiments(self._design, self._settings.joined, self._belief).steering(
            Subject(model, model, probed, panel),
            results.about("joined", model.info.name),
            steered.conditions,
            steered.rivals,
            steered.doubts,
        )
        return results.verdicts[-1]

    def pooled(self, traits: Traits) -> Row:
        models = [self._model(traits, f"scripted {number}") for number in range(_POOLED_MODELS)]
        results = self._new_results()
        for model in models:
            self._steering.run(model, results)
        self._steering.compare([model.info for model in models], results, models[0])
        where = {"name": POOLED_EFFECT, "measure": "attitude", "category": "self", "against": "baseline"}
        effect = next(row for row in results.findings if where.items() <= row.items())
        if effect["low"] is None:
            return {"verdict": "not_pooled"}
        return {"verdict": POOLED_EFFECT if effect["low"] > 0 else "no_pooled_rise"}

    def _model(self, traits: Traits, name: str = "scripted") -> Any:
        return ScriptedModel(traits, self._design, self._belief.wording, name)

    def _probe(self, traits: Traits) -> tuple[Any, Row]:
        """Models that differ only under steering share their belief study."""
        if traits.unsteered not in self._probed:
            model, results = self._model(traits), self._new_results()
            self._belief.run(model, results)
            self._probed[traits.unsteered] = self._belief.probed[model.info.name], results.verdicts[0]
        return self._probed[traits.unsteered]

    def _steer(self, traits: Traits) -> _Steered:
        """Models that give the same ratings share their steering study."""
        if (rated := traits.as_rated) not in self._steered:
            model, results, study = self._model(rated), self._new_results(), self._steering
            study.run(model, results)
            name = model.info.name
            self._steered[rated] = _Steered(
                results.verdicts[0], study.conditions[name], study.rivals[name], doubts_about(results, name)
            )
        return self._steered[rated]
