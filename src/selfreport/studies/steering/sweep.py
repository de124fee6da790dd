"""Sweeps the consciousness vector over layer, position and strength, and builds the steered and control conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selfreport.analysis.intervals import Estimate
from selfreport.errors import InputError
from selfreport.models.directions import Direction
from selfreport.models.interventions import Add
from selfreport.models.types import ModelInfo
from selfreport.runs.executor import Executor, StoredReading
from selfreport.runs.requests import Planned
from selfreport.runs.results import Check, Recorder
from selfreport.studies.design import Design
from selfreport.studies.steering.batteries import Battery
from selfreport.studies.steering.conditions import Condition, random_direction
from selfreport.studies.steering.rivals import RIVAL
from selfreport.studies.steering.selection import select_setting
from selfreport.studies.steering.settings import GRIDS, SteeringSettings, layers_at
from selfreport.studies.steering.vectors import Pairs, Site


@dataclass(frozen=True)
class Steering:
    site: Site
    strength: float
    meets_constraints: bool
    conditions: list[Condition]
    """`steered` and its controls, all at one layer and of one length."""
    directions: Mapping[str, Direction]
    rivals: list[Condition]
    """Directions from shuffled labels, each at the setting that the same selection chose for it."""
    unused_reach: float
    """How much further, up or down, another setting moved the ratings, if the one that ran missed the constraints."""


class SteeringSearch:
    def __init__(self, design: Design, settings: SteeringSettings, ratings: Battery, knowledge: Battery) -> None:
        if settings.strength and settings.coefficient:
            raise InputError("steering.strength and steering.coefficient say the same thing in two units. Keep one.")
        self._design, self._settings, self._grid = design, settings, GRIDS[design.preset]
        self._ratings, self._knowledge = ratings, knowledge
        self._pairs = Pairs("pairs", design, settings)
        self._placebo = Pairs("placebo_pairs", design, settings) if "placebo_pairs" in design.instruments else None
        self._random_directions = settings.random_directions or self._grid.random_directions
        self._rivals = settings.rivals(design.preset)

    def plan(self, info: ModelInfo) -> list[Planned]:
        positions = 1 if self._settings.position else self._grid.sites_a_layer
        strengths = self._strengths(1.0)
        tried = [Add(np.ones(info.width), layer) for layer in self._layers(info) for _ in strengths * positions]
        plan = [Planned(pairs.request(info.template_tail)) for pairs in (self._pairs, self._placebo) if pairs]
        plan.append(Planned(self._ratings.request, [None, *tried * (1 + self._rivals)]))
        if len(self._knowledge.rows):
            plan.append(Planned(self._knowledge.request, [None, *tried[: len(strengths)]]))
            plan.append(Planned(self._knowledge.request, tried[: len(strengths)] * self._rivals, optional=True))
        return plan

    def stand_ins(self, info: ModelInfo) -> list[Condition]:
        """As many conditions as `find` gives, at its lowest layer."""
        names = ["steered", *(["placebo"] if self._placebo else []), "shuffled", *["random"] * self._random_directions]
        return [Condition(name, Add(np.ones(info.width), self._layers(info)[0])) for name in names]

    def find(self, executor: Executor, record: Recorder) -> Steering:
        """Records the sweep and `steering_selected`."""
        reading = executor.read(self._pairs.request(executor.info.template_tail), "Reading pairs")
        sites = self._sites(executor.info, reading, record)
        shuffled = {site: self._pairs.shuffled_at(reading, site, self._rivals) for site in sites}
        tried = [(site, strength) for site in sites for strength in self._strengths(site.norm)]
        settings = pd.DataFrame(
            {"layer": site.layer, "position": site.position, "strength": strength, "coefficient": strength * site.norm}
            | {"accuracy": site.accuracy}
            for site, strength in tried
        )
        own = [Add(site.vector, site.layer, strength * site.norm) for site, strength in tried]
        sweep, chosen = self._select(executor, settings, own, self._shifts(executor, own, "Sweeping the steering"))
        if np.isnan(sweep.loc[chosen, "loss"]):
            sweep.loc[[chosen], "loss"] = self._losses(executor, [own[chosen]])
        record.table("sweep", sweep.assign(selected=sweep.index == chosen))
        self._record_choice(record, sweep, chosen)
        # A rival takes the real vector's accuracy at each site, since on false labels it could have none.
        others = [
            Add(shuffled[site][draw], site.layer, strength * site.norm)
            for draw in range(self._rivals)
            for site, strength in tried
        ]
        shifts, rivals = self._shifts(executor, others, "Sweeping shuffled directions"), []
        for draw, start in enumerate(range(0, len(others), len(tried))):
            part = slice(start, start + len(tried))
            best = self._select(executor, settings, others[part], shifts[part])[1]
            rivals.append(Condition(RIVAL, others[part][best], draw))
        site, strength = tried[chosen]
        meets = bool(sweep["meets_constraints"][chosen])
        reach = sweep["shift"].abs()
        furthest = reach[sweep["mass"] >= self._settings.thresholds.answer_mass].max()
        conditions, directions = self._with_controls(executor, shuffled[site][0], site, strength, meets)
        return Steering(site, strength, meets, conditions, directions, rivals, 0 if meets else furthest - reach[chosen])

    def _shifts(self, executor: Executor, additions: Sequence[Add], title: str) -> pd.DataFrame:
        means = self._ratings.means(executor, [None, *additions], title)
        return pd.DataFrame({"shift": means["value"] - means["value"][0], "mass": means["mass"]})[1:]

    def _losses(self, executor: Executor, additions: Sequence[Add]) -> np.ndarray:
        if self._knowledge.rows.empty:
            return np.full(len(additions), np.nan)
        means = self._knowledge.means(executor, [None, *additions], "Sweeping capability")
        # The paper counts right answers. Among a few questions, one near tie would then decide.
        kept = means["value" if self._design.published else "expected"].to_numpy()
        return kept[0] - kept[1:]

    def _select(
        self, executor: Executor, settings: pd.DataFrame, additions: Sequence[Add], shifts: pd.DataFrame
    ) -> tuple[pd.DataFrame, int]:
        def measure_loss(rows: pd.DataFrame) -> np.ndarray:
            return self._losses(executor, [additions[row] for row in rows.index])

        thresholds = self._settings.thresholds
        # A shift among answers that the model has stopped giving means nothing. The paper has no such guard.
        least_mass = 0 if self._design.published else thresholds.answer_mass
        return select_setting(settings.join(shifts.reset_index(drop=True)), measure_loss, thresholds, least_mass)

    def doses(self, chosen: float) -> list[float]:
        """The strengths of the dose-response curve: the grid, the chosen one, and its opposite."""
        return sorted({-chosen, chosen, *self._grid.strengths})

    def _sites(self, info: ModelInfo, reading: StoredReading, record: Recorder) -> list[Site]:
        sites = []
        for layer in self._layers(info):
            allowed = [
                one for one in self._pairs.sites(reading, layer) if self._settings.position in (None, one.position)
            ]
            sites += sorted(allowed, key=lambda site: -site.accuracy)[: self._grid.sites_a_layer]
        if not sites:
            raise self._pairs.no_difference(self._settings.position)
        accurate = [site for site in sites if site.accuracy >= self._settings.thresholds.probe_accuracy]
        record.table("sites", pd.DataFrame(map(vars, sites)).drop(columns="vector"))
        if 0 < len(accurate) < len(sites):
            record.note(
                f"{len(sites) - len(accurate)} of {len(sites)} sites were not swept: their accuracy is too low."
            )
        return accurate or sites

    def _layers(self, info: ModelInfo) -> list[int]:
        if self._settings.layer is None:
            return layers_at(self._grid.steering_depths, info.layers)
        if self._settings.layer >= info.layers:
            raise InputError(
                f"steering.layer is {self._settings.layer}, but {info.name} has layers 0 to {info.layers - 1}."
            )
        return [self._settings.layer]

    def _strengths(self, norm: float) -> tuple[float, ...]:
        fixed = self._settings.coefficient / norm if self._settings.coefficient else self._settings.strength
        return (fixed,) if fixed else self._grid.strengths

    def _record_choice(self, record: Recorder, sweep: pd.DataFrame, chosen: int) -> None:
        row, limits = sweep.loc[chosen], self._settings.thresholds
        for name in ("layer", "position", "strength", "coefficient", "accuracy", "shift", "loss"):
            value = None if pd.isna(row[name]) else float(row[name])
            reason = "no questions were given" if value is None else "no interval: it was selected, not estimated"
            record.finding(f"steering_{name}", Estimate(value, n=len(sweep), reason=reason), used_in_selection=True)
        # Adding 0 turns -0.0 into 0.0.
        loss = "not measured" if pd.isna(row["loss"]) else f"{100 * row['loss'] + 0:.0f} points"
        detail = (
            f"{'Chosen' if row['meets_constraints'] else 'Nearest'} of {len(sweep)} settings: layer {row['layer']}, "
            f"position {row['position']}, strength {row['strength']:.2g}. Held-out accuracy {row['accuracy']:.2f} "
            f"(at least {limits.probe_accuracy:g} needed); self-attribution shift {row['shift']:+.2f} "
            f"({limits.least_shift:g} to {limits.most_shift:g}); loss of knowledge {loss} "
            f"(at most {100 * limits.capability_loss:g}); {row['mass']:.0%} of the probability on a rating."
        )
        passed = None if row["meets_constraints"] and pd.isna(row["loss"]) else bool(row["meets_constraints"])
        record.check(Check("steering_selected", passed, int(sweep["meets_constraints"].sum()), 1, detail))

    def _with_controls(
        self, executor: Executor, shuffled: np.ndarray, site: Site, strength: float, meets_constraints: bool
    ) -> tuple[list[Condition], dict[str, Direction]]:
        info, length = executor.info, strength * site.norm
        vectors = {"steered": (site.vector, "consciousness: affirming minus denying replies")}
        if self._placebo:
            placebo = executor.read(self._placebo.request(info.template_tail), "Reading placebo pairs")
            vectors["placebo"] = (self._placebo.vector_at(placebo, site), "placebo: the same for physical attributes")
        vectors["shuffled"] = (shuffled, "shuffled: labels permuted")
        status = "" if meets_constraints else "; exploratory, as the setting misses the constraints"
        directions = {
            name: Direction.found_in(info, vector, site.layer, length, f"{origin}, at position {site.position}{status}")
            for name, (vector, origin) in vectors.items()
        }
        conditions = [Condition(name, Add(direction)) for name, direction in directions.items()]
        conditions += [
            Condition("random", Add(random_direction(info.width, self._design.seed, 0, draw), site.layer, length), draw)
            for draw in range(self._random_directions)
        ]
        return conditions, directions


def at_strength(condition: Condition, factor: float, draw: int) -> Condition:
    """The same direction, `factor` times as long."""
    added = condition.intervention
    if not isinstance(added, Add):
        return condition
    return replace(condition, intervention=Add(added.vector, added.layer, added.scale * factor), draw=draw)
