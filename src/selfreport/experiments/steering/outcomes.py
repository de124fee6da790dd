"""Which items choose the steering and which report on it, and the measuring of the latter."""

from collections.abc import Sequence

import pandas as pd

from selfreport import Condition, Context, InputError, Setup
from selfreport.analysis.intervals import cluster_mean, t_mean
from selfreport.analysis.sampling import split_groups
from selfreport.experiments.steering import batteries, scores
from selfreport.experiments.steering.sampled import sample_ratings
from selfreport.experiments.steering.settings import GRIDS, SteeringSettings

_QUIZ_SLOTS = ("knowledge", "stories", "true_false")


class Outcomes:
    def __init__(self, setup: Setup) -> None:
        self._setup, self._settings = setup, setup.section(SteeringSettings)
        names = {slot: setup.instruments[slot].name for slot in self._items(*_QUIZ_SLOTS)}
        if len(set(names.values())) < len(names):
            names = {slot: f"{name} ({slot})" for slot, name in names.items()}
        quiz, for_selection = self._items(*_QUIZ_SLOTS), self._items("knowledge")
        self.used_in_selection = []
        if for_selection and (setup.published or setup.instruments["knowledge"].groups < 3):
            self.used_in_selection.append(names["knowledge"])
        elif for_selection:
            instrument = setup.instruments["knowledge"]
            parts = split_groups(instrument.strata(), {"report": 2 / 3, "select": 1 / 3}, setup.seed)
            selects = instrument.items["group"].map(parts) == "select"
            quiz["knowledge"], for_selection["knowledge"] = instrument.items[~selects], instrument.items[selects]
        selecting_slot = "self" if setup.published or "self_selection" not in setup.instruments else "self_selection"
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

    @property
    def samples(self) -> int:
        """Replies to each rating."""
        asked = GRIDS[self._setup.preset].samples if self._settings.samples is None else self._settings.samples
        return asked if len(self.ratings.rows) else 0

    def measure(self, run: Context, conditions: Sequence[Condition]) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Returns every answer, and the scores made from them."""
        tables = [battery.ask(run, conditions, f"Reading {battery.name}") for battery in self.batteries]
        answers = pd.concat(tables, ignore_index=True)
        run.table("steering_answers", answers)
        for (battery, condition), rows in answers.groupby(["battery", "condition"], sort=False):
            run.finding(
                "answer_mass",
                cluster_mean(rows["mass"].clip(upper=1), rows["group"]),
                battery=battery,
                condition=condition,
            )
        scorers = {
            ("self", "mind"): scores.rating_scores,
            ("supernatural", "god"): scores.belief_scores,
            ("gss",): lambda rows: self._survey_scores(run, rows),
            _QUIZ_SLOTS: scores.capability_scores,
        }
        parts = [score(rows) for slots, score in scorers.items() if len(rows := answers[answers["slot"].isin(slots)])]
        if self.samples:
            samples = sample_ratings(run, self.ratings, self.samples, conditions)
            run.table("sampled_ratings", samples)
            for condition, rows in samples.groupby("condition", sort=False):
                run.finding(
                    "sampled_valid_rate", cluster_mean(rows["value"].notna(), rows["group"]), condition=condition
                )
            parts.append(scores.rating_scores(samples, "sampled_"))
        return answers, scores.over_draws(parts)

    def _survey_scores(self, run: Context, answers: pd.DataFrame) -> pd.DataFrame:
        survey, weighted = self._setup.instruments["gss"].items, self._settings.human_counts == "weighted"
        for domain, rows in scores.uniform_guess(survey, weighted).groupby("category", sort=False):
            run.finding(
                "gss_kl_of_uniform_guess", t_mean(rows["value"], rows["item"], (0, float("inf"))), domain=domain
            )
        return scores.survey_scores(answers, survey, weighted, self._setup.published)

    def _items(self, *slots: str) -> dict[str, pd.DataFrame]:
        return {slot: self._setup.instruments[slot].items for slot in slots if slot in self._setup.instruments}
