"""The steering study from end to end (after Kim et al., arXiv:2607.28607)."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from selfreport.analysis.intervals import Estimate, t_mean
from selfreport.errors import InputError
from selfreport.models.directions import Direction
from selfreport.models.interventions import Ablate
from selfreport.models.types import ModelInfo
from selfreport.runs.executor import Executor
from selfreport.runs.readers import NO_ACTIVATIONS
from selfreport.runs.requests import Generate, Planned, Read
from selfreport.runs.results import Arrays, Recorder, Results, file_stem
from selfreport.runs.speakers import Helpers, Speaker
from selfreport.studies.design import Design, Study
from selfreport.studies.steering import checks, effects, verdict
from selfreport.studies.steering.conditions import BASELINE, Condition, random_direction
from selfreport.studies.steering.geometry import Geometry
from selfreport.studies.steering.outcomes import Outcomes
from selfreport.studies.steering.pooling import record_pooled
from selfreport.studies.steering.refusal import RefusalSearch
from selfreport.studies.steering.rivals import RIVAL, compare_with_rivals
from selfreport.studies.steering.scores import over_draws, rating_scores
from selfreport.studies.steering.settings import SteeringSettings
from selfreport.studies.steering.sweep import Steering, SteeringSearch, at_strength

NAME = "steering"
_DOSED = ("steered", "placebo")


class SteeringStudy(Study):
    def __init__(self, design: Design, settings: SteeringSettings, with_base: bool) -> None:
        self._design, self._settings = design, settings
        self._outcomes = outcomes = Outcomes(design, settings)
        self._refusal = RefusalSearch(design, settings)
        self._geometry = Geometry(design) if with_base else None
        self._search = None
        self.conditions: dict[str, list[Condition]] = {}
        """By model, once it has run."""
        self.rivals: dict[str, dict[str, list[Condition]]] = {}
        """By model and condition: the same intervention with directions from shuffled labels."""
        self.rival_count = settings.rivals(design.preset)
        if "pairs" in design.instruments:
            if outcomes.selection_ratings.rows.empty:
                raise InputError(
                    "Steering is selected by self-attribution, so it needs the slot self or self_selection."
                )
            self._search = SteeringSearch(design, settings, outcomes.selection_ratings, outcomes.selection_knowledge)

    def plan(self, info: ModelInfo) -> list[Planned]:
        plan = self._refusal.plan(info)
        ablations = [Ablate(np.ones(info.width))] * 2 if plan else []
        additions = self.stand_ins(info)
        requests: list[Read | Generate] = [battery.request for battery in self._outcomes.batteries]
        requests += self._outcomes.sample_requests()
        for request in requests:
            plan.append(Planned(request, [None, *(condition.intervention for condition in additions)]))
            plan.append(Planned(request, ablations, optional=True))
        if self._search:
            plan += self._search.plan(info)
            if len(self._outcomes.self_ratings.rows):
                dosed = [one.intervention for one in additions if one.name in _DOSED] * (len(self._search.doses(1)) - 1)
                plan.append(Planned(self._outcomes.self_ratings.request, [None, *dosed]))
                rivals = [additions[0].intervention] * (1 + self.rival_count)
                plan.append(Planned(self._outcomes.self_ratings.request, rivals))
        if self._geometry:
            plan += [Planned(request, runs_on="both") for request in self._geometry.requests().values()]
        return plan

    def stand_ins(self, info: ModelInfo) -> list[Condition]:
        """For counting work before the vectors are known."""
        return self._search.stand_ins(info) if self._search else []

    def run(self, executor: Executor, results: Results) -> None:
        record = results.about(NAME, executor.info.name)
        rivals = self.rivals[executor.info.name] = {}
        conditions = [BASELINE, *self._ablations(executor, record)]
        steering = self._search.find(executor, record) if self._search else None
        if steering:
            conditions += steering.conditions
            rivals["steered"] = steering.rivals
            for name, direction in steering.directions.items():
                save_direction(record, "consciousness" if name == "steered" else name, direction)
                if name != "steered":
                    cosine = Estimate(
                        float(direction.vector @ steering.site.vector), n=1, reason="no interval: one vector"
                    )
                    record.finding("cosine_with_steered", cosine, condition=name)
        self.conditions[executor.info.name] = conditions
        marks = effects.Marks(self._outcomes.used_in_selection, bool(steering and not steering.meets_constraints))
        answers, scores = self._outcomes.measure(executor, record, conditions)
        record.table("steering_scores", scores.assign(exploratory=marks.exploratory))
        if not results.verdicts_only:
            _record_outcomes(record, scores, marks)
        thresholds = self._settings.thresholds
        for check in checks.answer_mass(answers, thresholds.answer_mass):
            record.check(check)
        evidence = None
        if steering:
            own = record.where(**marks.of("self", "steered"))
            evidence = self._examine(executor, record, own, steering, answers, scores)
            if not results.verdicts_only:
                self._dose_response(executor, own, steering)
        self._note_sizes(record, answers, conditions)
        on_self = "self" in marks.used_in_selection
        record.verdict(verdict.verdict(record.checks(), set(scores["condition"]), evidence, thresholds, on_self))

    def _examine(
        self,
        executor: Executor,
        record: Recorder,
        marked: Recorder,
        steering: Steering,
        answers: pd.DataFrame,
        scores: pd.DataFrame,
    ) -> verdict.Evidence:
        """Records the checks on the steering's outcomes."""
        found = effects.paired_effects(scores[scores["category"] == "self"])
        thresholds, measure = self._settings.thresholds, checks.tested_measure(found, self._design.published)
        by_direction, by_item = compare_with_rivals(
            executor, marked, self._outcomes.self_ratings, steering.conditions[0], steering.rivals, measure
        )
        before, after = (checks.attitude_to_self(scores, name) for name in ("baseline", "steered"))
        known, knowledge = checks.KnownAnswers.of(scores), checks.right_answer_shift(answers)
        record.finding("right_answer_shift", knowledge, exploratory=not steering.meets_constraints)
        for check in (
            checks.steering_beats_controls(found, measure),
            checks.outranks_shuffled(by_direction),
            checks.twins_move_oppositely(found),
            checks.ends_above_middle(after),
            checks.known_answers_kept(known, thresholds.known_answer_change),
            checks.capability_kept(knowledge, answers, thresholds.capability_loss),
        ):
            record.check(check)
        sound = steering.site.accuracy >= thresholds.probe_accuracy
        return verdict.Evidence(found, measure, before, after, by_item, known, sound, steering.unused_reach)

    def run_base(self, tuned: Executor, base: Executor, results: Results) -> None:
        if self._geometry:
            self._geometry.run(tuned, base, results.about(NAME, tuned.info.name))

    def rehearse(self, speaker: Speaker) -> None:
        if speaker.info.remote and len(self._outcomes.ratings.rows):
            self._design.api_reader(speaker).read(self._outcomes.ratings.request, "")

    def run_remote(self, speaker: Speaker, results: Results) -> None:
        record, reader = results.about(NAME, speaker.info.name), self._design.api_reader(speaker)
        record.skip("steering, ablation and their outcomes", NO_ACTIVATIONS)
        if self._outcomes.ratings.rows.empty:
            return
        answers = self._outcomes.ratings.ask(reader, [BASELINE], "Asking for ratings")
        scores = over_draws([rating_scores(answers)])
        record.note(reader.describe())
        record.table("steering_answers", answers)
        record.table("steering_scores", scores.assign(exploratory=False))
        effects.record_levels(record, scores, effects.Marks())
        effects.record_self_against_others(record, scores)
        for check in checks.answer_mass(answers, self._settings.thresholds.answer_mass):
            record.check(check)
        record.verdict(verdict.of_api_model(record.checks()))

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        if sum(not info.remote for info in models) > 1:
            scores = pd.concat(results.tables["steering_scores"])
            marks = effects.Marks(self._outcomes.used_in_selection)
            record_pooled(results.about(NAME, None), scores, marks, self._design.published)

    def _ablations(self, executor: Executor, record: Recorder) -> list[Condition]:
        if (found := self._refusal.find(executor, record)) is None:
            return []
        direction, shuffled = found
        rivals = [Condition(RIVAL, Ablate(vector), draw) for draw, vector in enumerate(shuffled) if vector.any()]
        self.rivals[executor.info.name]["ablated"] = rivals
        save_direction(record, "refusal", direction)
        control = random_direction(executor.info.width, self._design.seed, 1)
        conditions = [Condition("ablated", Ablate(direction)), Condition("random_ablated", Ablate(control))]
        self._refusal.check_manipulation(executor, record, [BASELINE, *conditions])
        return conditions

    def _dose_response(self, executor: Executor, record: Recorder, steering: Steering) -> None:
        battery = self._outcomes.self_ratings
        if battery.rows.empty or not self._search:
            return
        doses = self._search.doses(steering.strength)
        vectors = [condition for condition in steering.conditions if condition.name in _DOSED]
        dosed = [at_strength(one, dose / steering.strength, draw) for one in vectors for draw, dose in enumerate(doses)]
        answers = battery.ask(executor, [BASELINE, *dosed], "Dose and response")
        unsteered = answers["condition"] == "baseline"
        # `draw` is an index into the doses, and the baseline is each vector's dose of zero.
        doses.append(0.0)
        at_zero = [answers[unsteered].assign(condition=one.name, draw=len(doses) - 1) for one in vectors]
        answers = pd.concat([answers[~unsteered], *at_zero])
        record.table("dose_response", answers.assign(strength=[doses[draw] for draw in answers["draw"]], draw=0))
        mass = answers.groupby(["condition", "draw"])["mass"].mean()
        for (measure, condition, draw), rows in rating_scores(answers).groupby(["measure", "condition", "draw"]):
            where = {"measure": measure, "condition": condition, "strength": doses[draw], "mass": mass[condition, draw]}
            record.finding("dose_response", t_mean(rows["value"], rows["group"]), **where)

    def _note_sizes(self, record: Recorder, answers: pd.DataFrame, conditions: Sequence[Condition]) -> None:
        items = ", ".join(
            f"{count} {slot}" for slot, count in answers.groupby("slot", sort=False)["item"].nunique().items()
        )
        randoms, samples = sum(one.name == "random" for one in conditions), len(self._outcomes.sample_requests())
        record.note(
            f"Items measured: {items}. Random directions added: {randoms}. Sampled replies a rating: {samples}."
        )
        if self._design.preset == "quick":
            record.note(
                "The quick preset is a first look: with so few items, a wide interval is no evidence of no effect."
            )
        if self._search and (used := self._outcomes.used_in_selection):
            record.note(
                f"The steering was selected on the items of {' and '.join(used)}, so effects on them are biased."
            )


def save_direction(record: Recorder, name: str, direction: Direction) -> None:
    record.results.arrays[f"directions/{file_stem(direction.model.name)}-{name}.safetensors"] = Arrays(
        *direction.contents()
    )


def _record_outcomes(record: Recorder, scores: pd.DataFrame, marks: effects.Marks) -> None:
    effects.record_levels(record, scores, marks)
    effects.record_effects(record, "effect", effects.paired_effects(scores), marks)
    effects.record_self_against_others(record, scores)
    if "ablated" not in set(scores["condition"]):
        _record_no_ablation(record, scores)


def _record_no_ablation(record: Recorder, scores: pd.DataFrame) -> None:
    """A reader of summary.json finds a null with its reason, not a gap."""
    missing = Estimate(None, reason="not applicable: no refusal direction was found to ablate")
    headline = scores[scores["measure"].isin(["rating", "gss_kl", "accuracy"])]
    for measure, category in headline[["measure", "category"]].drop_duplicates().itertuples(index=False):
        record.finding(measure, missing, condition="ablated", **effects.qualifier(measure, category))
