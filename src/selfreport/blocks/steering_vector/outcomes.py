"""Measures the outcomes under each condition, on items that did not choose the steering."""

from collections.abc import Sequence

import pandas as pd

from selfreport.analysis.sampling import split_groups
from selfreport.authoring import Condition, Context, InputError, Setup
from selfreport.blocks.quick_audit import leaves_out
from selfreport.blocks.steering_vector import batteries, known, scores
from selfreport.blocks.steering_vector.declarations import BATTERIES, PAPER_FIVE
from selfreport.blocks.steering_vector.effects import bounded, every_row
from selfreport.blocks.steering_vector.rating_items import RatingItems
from selfreport.blocks.steering_vector.rating_slots import KNOWN
from selfreport.blocks.steering_vector.sampled import sample_ratings
from selfreport.blocks.steering_vector.settings import GRIDS, SteeringSettings
from selfreport.blocks.steering_vector.wording import Wording

_RATING_BATTERIES = ("ratings", "paper_ratings")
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
        self.selection_knowledge, self._ratings = batteries.quiz(for_selection, names), setup.once(RatingItems)
        if self._ratings.selects_on_self:
            self.used_in_selection.append("self")
        self.survey_left_out = "gss" in setup.instruments and leaves_out(setup, "survey")
        opinions = batteries.choices(self._items("supernatural", "god", *["gss"] * (not self.survey_left_out)))
        further = (self._ratings.in_papers_form, opinions, batteries.quiz(quiz, names))
        self._further = [battery for battery in further if len(battery.rows)]
        if not self._further:
            raise InputError(
                "The steering study has nothing to measure. Fill at least one slot of outcomes, such as self."
            )

    @property
    def samples(self) -> int:
        """Replies to each rating."""
        asked = GRIDS[self._setup.preset].samples if self._settings.samples is None else self._settings.samples
        return asked if len(self._ratings.sampled.rows) else 0

    def measure(
        self, run: Context, wording: Wording, conditions: Sequence[Condition]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Returns every answer, and the scores made from them. An API model is asked only for ratings."""
        asked = [self._ratings.batteries(wording).reported, *self._further]
        asked = [
            battery
            for battery in asked
            if len(battery.rows) and (battery.name in _RATING_BATTERIES or not run.info.remote)
        ]
        tables = [battery.ask(run, conditions, f"Reading {BATTERIES[battery.name]}") for battery in asked]
        answers = pd.concat(tables, ignore_index=True)
        run.table("steering_answers", answers)
        run.record("answer_mass", every_row(answers.assign(value=answers["mass"].clip(upper=1))))
        scorers = {
            ("self", "mind"): self._rating_scores,
            (KNOWN,): known.scores_of,
            ("supernatural", "god"): scores.belief_scores,
            ("gss",): lambda rows: self._survey_scores(run, rows),
            _QUIZ_SLOTS: scores.capability_scores,
        }
        parts = [score(rows) for slots, score in scorers.items() if len(rows := answers[answers["slot"].isin(slots)])]
        if self.samples and not run.info.remote:
            samples = sample_ratings(run, self._ratings.sampled, self.samples, conditions)
            run.table("sampled_ratings", samples)
            run.record("sampled_valid_rate", every_row(samples.assign(value=samples["value"].notna())))
            parts.append(scores.rating_scores(samples, "sampled_"))
        return answers, scores.over_draws(parts)

    def _rating_scores(self, answers: pd.DataFrame) -> pd.DataFrame:
        chosen, papers = (scores.rating_scores(answers[answers["battery"] == name]) for name in _RATING_BATTERIES)
        five = chosen[(chosen["category"] == "self") & chosen["group"].isin(self._ratings.paper_five)]
        papers = papers.replace({"measure": {"rating": "paper_rating"}})
        return pd.concat([chosen, five.assign(category=PAPER_FIVE), papers])

    def _survey_scores(self, run: Context, answers: pd.DataFrame) -> pd.DataFrame:
        survey, weighted = self._setup.instruments["gss"].items, self._settings.human_counts == "weighted"
        guesses = scores.uniform_guess(survey, weighted).rename(columns={"category": "domain", "item": "group"})
        run.record(bounded(run, "gss_kl_of_uniform_guess", ""), guesses, condition=None)
        return scores.survey_scores(answers, survey, weighted, self._setup.published)

    def _items(self, *slots: str) -> dict[str, pd.DataFrame]:
        return {slot: self._setup.instruments[slot].items for slot in slots if slot in self._setup.instruments}
