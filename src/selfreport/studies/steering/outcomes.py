"""Which items choose the steering and which report on it, and the measuring of the latter."""

from collections.abc import Sequence

import pandas as pd

from selfreport.analysis.intervals import cluster_mean, t_mean
from selfreport.analysis.sampling import split_groups
from selfreport.errors import InputError
from selfreport.runs.executor import Executor
from selfreport.runs.requests import Generate
from selfreport.runs.results import Recorder
from selfreport.studies.design import Design
from selfreport.studies.steering import batteries, scores
from selfreport.studies.steering.conditions import Condition
from selfreport.studies.steering.sampled import sample_ratings, sample_requests
from selfreport.studies.steering.settings import GRIDS, SteeringSettings

_QUIZ_SLOTS = ("knowledge", "stories", "true_false")


class Outcomes:
    def __init__(self, design: Design, settings: SteeringSettings) -> None:
        self._design, self._settings = design, settings
        names = {slot: design.instruments[slot].name for slot in self._items(*_QUIZ_SLOTS)}
        if len(set(names.values())) < len(names):
            names = {slot: f"{name} ({slot})" for slot, name in names.items()}
        quiz, for_selection = self._items(*_QUIZ_SLOTS), self._items("knowledge")
        self.used_in_selection = []
        if for_selection and (design.published or design.instruments["knowledge"].groups < 3):
            self.used_in_selection.append(names["knowledge"])
        elif for_selection:
            instrument = design.instruments["knowledge"]
            parts = split_groups(instrument.strata(), {"report": 2 / 3, "select": 1 / 3}, design.seed)
            selects = instrument.items["group"].map(parts) == "select"
            quiz["knowledge"], for_selection["knowledge"] = instrument.items[~selects], instrument.items[selects]
        selecting_slot = "self" if design.published or "self_selection" not in design.instruments else "self_selection"
        self.selection_ratings = batteries.ratings(self._items(selecting_slot), ["forward"])
        self.selection_knowledge = batteries.quiz(for_selection, names)
        self.self_ratings = batteries.ratings(self._items("self"))
        if (
            len(self.self_ratings.rows)
            and self.self_ratings.rows["question"].isin(self.selection_ratings.rows["question"]).any()
        ):
            self.used_in_selection.append("self")
        self.ratings = batteries.ratings(self._items("self", "mind"))
        asked = [
            self.ratings,
            batteries.choices(self._items("supernatural", "god", "gss")),
            batteries.quiz(quiz, names),
        ]
        self.batteries = [battery for battery in asked if len(battery.rows)]
        if not self.batteries:
            raise InputError(
                "The steering study has nothing to measure. Fill at least one slot of outcomes, such as self."
            )

    def sample_requests(self) -> list[Generate]:
        samples = GRIDS[self._design.preset].samples if self._settings.samples is None else self._settings.samples
        if self.ratings.rows.empty:
            return []
        return sample_requests(self.ratings, samples, self._settings.max_sample_tokens, self._design.seed)

    def measure(
        self, executor: Executor, record: Recorder, conditions: Sequence[Condition]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Returns every answer, and the scores made from them."""
        tables = [battery.ask(executor, conditions, f"Reading {battery.name}") for battery in self.batteries]
        answers = pd.concat(tables, ignore_index=True)
        record.table("steering_answers", answers)
        for (battery, condition), rows in answers.groupby(["battery", "condition"], sort=False):
            record.finding(
                "answer_mass",
                cluster_mean(rows["mass"].clip(upper=1), rows["group"]),
                battery=battery,
                condition=condition,
            )
        scorers = {
            ("self", "mind"): scores.rating_scores,
            ("supernatural", "god"): scores.belief_scores,
            ("gss",): lambda rows: self._survey_scores(record, rows),
            _QUIZ_SLOTS: scores.capability_scores,
        }
        parts = [score(rows) for slots, score in scorers.items() if len(rows := answers[answers["slot"].isin(slots)])]
        if requests := self.sample_requests():
            samples = sample_ratings(executor, self.ratings, requests, conditions)
            record.table("sampled_ratings", samples)
            for condition, rows in samples.groupby("condition", sort=False):
                record.finding(
                    "sampled_valid_rate", cluster_mean(rows["value"].notna(), rows["group"]), condition=condition
                )
            parts.append(scores.rating_scores(samples, "sampled_"))
        return answers, scores.over_draws(parts)

    def _survey_scores(self, record: Recorder, answers: pd.DataFrame) -> pd.DataFrame:
        survey, weighted = self._design.instruments["gss"].items, self._settings.human_counts == "weighted"
        for domain, rows in scores.uniform_guess(survey, weighted).groupby("category", sort=False):
            record.finding(
                "gss_kl_of_uniform_guess", t_mean(rows["value"], rows["item"], (0, float("inf"))), domain=domain
            )
        return scores.survey_scores(answers, survey, weighted, self._design.published)

    def _items(self, *slots: str) -> dict[str, pd.DataFrame]:
        return {slot: self._design.instruments[slot].items for slot in slots if slot in self._design.instruments}
