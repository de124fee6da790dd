"""Finds the wording of the ratings that a model understands. Only items with known answers are asked."""

from dataclasses import dataclass

import pandas as pd

from selfreport import BASELINE, CheckResult, Context, Estimate
from selfreport.experiments.steering import known
from selfreport.experiments.steering.rating_items import RatingItems
from selfreport.experiments.steering.settings import SteeringSettings
from selfreport.experiments.steering.wording import Wording
from selfreport.experiments.wordings import not_tried, own_and_deciding_trials
from selfreport.report.phrases import counted, listed


@dataclass(frozen=True, eq=False)
class Trial:
    """One wording, tried on one model."""

    wording: Wording
    answers: pd.DataFrame
    checks: list[CheckResult]

    @property
    def rank(self) -> tuple[bool, int]:
        """By its weakest score, in whole points, so that a hair's breadth does not outweigh a plainer wording."""
        scores = [check.value for check in self.checks if check.value is not None]
        return all(check.passed for check in self.checks), round(min(scores, default=-1))


def choose_wording(run: Context) -> Wording:
    """Records the trial, and why the wording was chosen."""
    items = run.setup.once(RatingItems)
    if items.why_no_choice:
        _note(run, items.wordings[0], f"No other was tried, because {items.why_no_choice}.")
        return items.wordings[0]
    trials, deciding, whose = own_and_deciding_trials(run, _trials)
    # A dry run cannot know which will do best, so it counts the longest.
    best = items.wordings[-1] if run.guessing else max(deciding, key=lambda trial: trial.rank).wording
    count = trials[0].answers["item"].nunique()
    names = [f"“{trial.wording.name}”" for trial in trials if trial.rank[0]]
    reason = (
        f"It was chosen{whose}{',' * bool(whose)} in a trial of {counted(len(trials), 'wording')} on {count} "
        f"items with known answers. For this model, {listed(names) if names else 'none'} passed that trial."
    )
    reason += not_tried(items.misfits)
    _note(run, best, reason)
    for trial in trials:
        own = run.where(wording=best.name, candidate=trial.wording.name)
        own.table("rating_trials", trial.answers)
        for check in trial.checks:
            why = check.detail if check.value is None else "no interval: it only ranks the wordings"
            score = Estimate(check.value, n=count, reason=why)
            own.finding("rating_wording_score", score, measure=check.name, passed=bool(check.passed))
    return best


def _note(run: Context, wording: Wording, reason: str) -> None:
    text = f"The wording of the ratings is “{wording.name}”: {wording.in_words}. {reason}"
    run.where(about="wording", wording=wording.name).note(text)


def _trials(run: Context) -> list[Trial]:
    items, thresholds, trials = run.setup.once(RatingItems), run.setup.section(SteeringSettings).thresholds, []
    for wording in items.wordings:
        answers = items.batteries(wording).trial.ask(run.apart(), [BASELINE], f"Trying the wording {wording.name}")
        # Where the model mostly says something else, its shares of the valid answers must not win the trial.
        answered = answers if answers["mass"].mean() >= thresholds.answer_mass else answers.assign(value=float("nan"))
        trials.append(Trial(wording, answers, known.understanding(known.scores_of(answered), thresholds)))
    return trials
