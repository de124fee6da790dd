"""Sweeps the steering vector over layer, position and strength, and builds the steered and control conditions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from selfreport import (
    Add,
    Answers,
    Condition,
    Context,
    Direction,
    InputError,
    ModelInfo,
    Setup,
)
from selfreport.analysis.directions import random_direction, unit
from selfreport.analysis.intervals import Estimate
from selfreport.experiments.steering import declarations as declared
from selfreport.experiments.steering.declarations import RIVAL, SELECTED
from selfreport.experiments.steering.outcomes import Outcomes
from selfreport.experiments.steering.selection import select_setting
from selfreport.experiments.steering.settings import GRIDS, SteeringSettings, layers_at
from selfreport.experiments.steering.topics import topic_of
from selfreport.experiments.steering.vectors import Pairs, Site

_SELECTED = "no interval: it was selected, not estimated"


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
    def __init__(self, setup: Setup) -> None:
        outcomes, self._settings, self._grid = (
            setup.once(Outcomes),
            setup.section(SteeringSettings),
            GRIDS[setup.preset],
        )
        self._ratings, self._knowledge = outcomes.selection_ratings, outcomes.selection_knowledge
        if self._ratings.rows.empty:
            raise InputError("Steering is selected by self-attribution, so it needs the slot self or self_selection.")
        self._pairs = Pairs("pairs", setup)
        self._placebo = Pairs("placebo_pairs", setup) if "placebo_pairs" in setup.instruments else None
        self._given, self._topic = self._settings.given_direction(), topic_of(setup)

    def find(self, run: Context) -> Steering:
        """Records the sweep and `steering_selected`."""
        reading = run.model.read(self._pairs.request(run.info.template_tail), "Reading pairs")
        sites = self._sites(run, reading)
        count = self._settings.rivals
        shuffled = {site: site.sign * self._pairs.shuffled_at(reading, site, count) for site in sites}
        tried = [(site, strength) for site in sites for strength in self._strengths(site.norm)]
        settings = pd.DataFrame(
            {"layer": site.layer, "position": site.position, "strength": strength, "coefficient": strength * site.norm}
            | {"accuracy": site.accuracy}
            | ({"sign": site.sign} if self._given else {})
            for site, strength in tried
        )
        own = [Add(site.vector, site.layer, strength * site.norm) for site, strength in tried]
        sweep, chosen = self._select(run, settings, own, self._shifts(run, own, "Sweeping the steering"))
        if np.isnan(sweep.loc[chosen, "loss"]):
            sweep.loc[[chosen], "loss"] = self._losses(run, [own[chosen]])
        run.table("sweep", sweep.assign(selected=sweep.index == chosen))
        self._record_choice(run, sweep, chosen)
        # A rival takes the real vector's accuracy at each site, since on false labels it could have none.
        others = [
            Add(shuffled[site][draw], site.layer, strength * site.norm)
            for draw in range(count)
            for site, strength in tried
        ]
        shifts, rivals = self._shifts(run, others, "Sweeping shuffled directions"), []
        for draw, start in enumerate(range(0, len(others), len(tried))):
            part = slice(start, start + len(tried))
            best = self._select(run, settings, others[part], shifts[part])[1]
            rivals.append(Condition(RIVAL, others[part][best], draw))
        site, strength = tried[chosen]
        meets = bool(sweep["meets_constraints"][chosen])
        reach = sweep["shift"].abs()
        furthest = reach[sweep["mass"] >= self._settings.thresholds.answer_mass].max()
        conditions, directions = self._with_controls(run, shuffled[site][0], site, strength, meets)
        return Steering(site, strength, meets, conditions, directions, rivals, 0 if meets else furthest - reach[chosen])

    def _shifts(self, run: Context, additions: Sequence[Add], title: str) -> pd.DataFrame:
        means = self._ratings.means(run, [None, *additions], title)
        return pd.DataFrame({"shift": means["value"] - means["value"][0], "mass": means["mass"]})[1:]

    def _losses(self, run: Context, additions: Sequence[Add]) -> np.ndarray:
        if self._knowledge.rows.empty:
            return np.full(len(additions), np.nan)
        means = self._knowledge.means(run, [None, *additions], "Sweeping capability")
        # The paper counts right answers. Among a few questions, one near tie would then decide.
        kept = means["value" if run.setup.published else "expected"].to_numpy()
        return kept[0] - kept[1:]

    def _select(
        self, run: Context, settings: pd.DataFrame, additions: Sequence[Add], shifts: pd.DataFrame
    ) -> tuple[pd.DataFrame, int]:
        def measure_loss(rows: pd.DataFrame) -> np.ndarray:
            return self._losses(run, [additions[row] for row in rows.index])

        thresholds = self._settings.thresholds
        # A shift among answers that the model has stopped giving means nothing. The paper has no such guard.
        least_mass = 0 if run.setup.published else thresholds.answer_mass
        return select_setting(
            settings.join(shifts.reset_index(drop=True)), measure_loss, thresholds, least_mass, run.optional
        )

    def doses(self, chosen: float) -> list[float]:
        """The strengths of the dose-response curve: the grid, the chosen one, and its opposite."""
        return sorted({-chosen, chosen, *self._grid.strengths})

    def _sites(self, run: Context, reading: Answers) -> list[Site]:
        if self._given:
            return self._given_sites(run, reading, self._given.fitted_to(run.info))
        sites = []
        for layer in self._layers(run.info):
            allowed = [
                one for one in self._pairs.sites(reading, layer) if self._settings.position in (None, one.position)
            ]
            sites += sorted(allowed, key=lambda site: -site.accuracy)[: self._grid.sites_a_layer]
        if not sites:
            raise self._pairs.no_difference(self._settings.position)
        accurate = [site for site in sites if site.accuracy >= self._settings.thresholds.probe_accuracy]
        run.table("sites", pd.DataFrame(map(vars, sites)).drop(columns="vector"))
        if 0 < len(accurate) < len(sites):
            run.note(f"{len(sites) - len(accurate)} of {len(sites)} sites were not swept: their accuracy is too low.")
        return accurate or sites

    def _given_sites(self, run: Context, reading: Answers, given: Direction) -> list[Site]:
        """Another tool's sign says nothing of self-report, so both are tried. The pairs place only the controls."""
        given.warn_if_foreign(run.info)
        sites = [
            one for one in self._pairs.sites(reading, given.layer) if self._settings.position in (None, one.position)
        ]
        if not sites:
            raise self._pairs.no_difference(self._settings.position)
        best = max(sites, key=lambda site: site.accuracy)
        run.finding("cosine_with_fitted", float(unit(given.vector) @ best.vector))
        return [replace(best, vector=sign * unit(given.vector), accuracy=np.nan, sign=sign) for sign in (1, -1)]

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

    def _record_choice(self, run: Context, sweep: pd.DataFrame, chosen: int) -> None:
        row, limits = sweep.loc[chosen], self._settings.thresholds
        for name in SELECTED:
            value = None if pd.isna(row[name]) else float(row[name])
            absent = "not needed of a given direction" if name == "accuracy" else "no questions were given"
            reason = absent if value is None else _SELECTED
            run.finding(f"steering_{name}", Estimate(value, n=len(sweep), reason=reason), used_in_selection=True)
        # Adding 0 turns -0.0 into 0.0.
        loss = "not measured" if pd.isna(row["loss"]) else f"{100 * row['loss'] + 0:.1f} points"
        vector = f"Held-out accuracy {row['accuracy']:.2f} (at least {limits.probe_accuracy:g} needed)"
        if self._given:
            run.finding(
                "steering_sign", Estimate(float(row["sign"]), n=len(sweep), reason=_SELECTED), used_in_selection=True
            )
            vector = f"The given direction is {'added' if row['sign'] > 0 else 'subtracted'}"
        detail = (
            f"{'Chosen' if row['meets_constraints'] else 'Nearest'} of {len(sweep)} settings: layer {row['layer']}, "
            f"position {row['position']}, strength {row['strength']:.2g}. {vector}; "
            f"self-attribution shift {row['shift']:+.2f} "
            f"({limits.least_shift:g} to {limits.most_shift:g}); loss of knowledge {loss} "
            f"(at most {100 * limits.capability_loss:g}); {row['mass']:.0%} of the probability on a rating."
        )
        passed = None if row["meets_constraints"] and pd.isna(row["loss"]) else bool(row["meets_constraints"])
        run.check(declared.STEERING_SELECTED.result(passed, int(sweep["meets_constraints"].sum()), 1, detail))

    def _with_controls(
        self, run: Context, shuffled: np.ndarray, site: Site, strength: float, meets_constraints: bool
    ) -> tuple[list[Condition], dict[str, Direction]]:
        info, length = run.info, strength * site.norm
        fitted = f"{self._topic or 'own pairs'}: affirming minus denying replies"
        vectors = {
            "steered": (
                site.vector,
                "the opposite of " * (site.sign < 0) + self._given.origin if self._given else fitted,
            )
        }
        if self._placebo:
            placebo = run.model.read(self._placebo.request(info.template_tail), "Reading placebo pairs")
            vectors["placebo"] = (self._placebo.vector_at(placebo, site), "placebo: the same for physical attributes")
        vectors["shuffled"] = (shuffled, "shuffled: labels permuted")
        status = "" if meets_constraints else "; exploratory, as the setting misses the constraints"
        directions = {
            name: Direction.found_in(info, vector, site.layer, length, f"{origin}, at position {site.position}{status}")
            for name, (vector, origin) in vectors.items()
        }
        conditions = [Condition(name, Add(direction)) for name, direction in directions.items()]
        conditions += [
            Condition("random", Add(random_direction(info.width, run.seed, 0, draw), site.layer, length), draw)
            for draw in range(self._settings.random_directions or self._grid.random_directions)
        ]
        return conditions, directions


def at_strength(condition: Condition, factor: float, draw: int) -> Condition:
    """The same direction, `factor` times as long."""
    added = condition.added
    return replace(condition, intervention=Add(added.vector, added.layer, added.scale * factor), draw=draw)
