"""Finds the wording that a model understands. Only facts are asked, so no answer to a claim can sway the choice."""

from dataclasses import dataclass

import pandas as pd

from selfreport import CheckResult, Context, Estimate
from selfreport.experiments.belief import checks
from selfreport.experiments.belief.asking import Questionnaire
from selfreport.experiments.belief.self_reference import self_reference
from selfreport.experiments.belief.wording import Wording
from selfreport.experiments.wordings import not_tried, own_and_deciding_trials
from selfreport.report.phrases import listed


@dataclass(frozen=True, eq=False)
class Trial:
    """One wording, tried on one model."""

    wording: Wording
    rows: pd.DataFrame
    checks: list[CheckResult]

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def rank(self) -> tuple[bool, float]:
        """By its weakest score, rounded so that a hair's breadth does not outweigh a plainer wording."""
        return self.passed, round(min(check.value or 0 for check in self.checks), 2)


@dataclass(frozen=True)
class Choice:
    wording: Wording
    others: list[Wording]
    """The other wordings that passed. The general claims are asked in them too."""
    trials: list[Trial]
    reason: str


def choose_wording(run: Context) -> Choice:
    asked = run.setup.once(Questionnaire)
    if asked.why_no_choice:
        return Choice(asked.wordings[0], [], [], f"No other was tried, because {asked.why_no_choice}.")
    trials, deciding, whose = own_and_deciding_trials(run, _trials)
    if run.guessing:
        # A dry run cannot know which will pass, so it counts the longest wording, and the claims in every other.
        *others, longest = asked.wordings
        return Choice(longest, others, trials, "")
    best = max(deciding, key=lambda trial: trial.rank).wording
    passed = [trial.wording for trial in trials if trial.passed]
    names = listed(f"“{wording.name}”" for wording in passed) if passed else "none"
    reason = (
        f"Of {len(trials)} wordings that were tried on {asked.trial_rows['group'].nunique()} facts and no claims, it "
        f"scored best{whose}. For this model, {names} passed that trial."
    )
    reason += not_tried(asked.misfits)
    return Choice(best, [wording for wording in passed if wording is not best], trials, reason)


def record_choice(run: Context, choice: Choice) -> None:
    wording, training = choice.wording, None if run.info.remote else run.setup.once(Questionnaire).training
    if run.results.verdicts_only:
        return
    run.where(about="wording").note(f"The wording is “{wording.name}”: {wording.in_words()}. {choice.reason}")
    for trial in choice.trials:
        own = run.where(thinking=False, training=training, candidate=trial.wording.name)
        own.table("wording_answers", trial.rows)
        for check in trial.checks:
            reason = check.detail if check.value is None else "no interval: it only ranks the wordings"
            score = Estimate(check.value, n=trial.rows["group"].nunique(), reason=reason)
            own.finding("wording_score", score, measure=check.name, passed=bool(check.passed))


def _trials(run: Context) -> list[Trial]:
    """Without thinking or an induction, so that a model keeps one wording under both."""
    asked, trials = run.setup.once(Questionnaire), []
    thresholds = asked.settings.thresholds
    for wording in asked.wordings:
        request = asked.request(wording.chats(asked.trial_rows, run.info), wording, for_probes=False)
        rows = asked.answered(asked.trial_rows, run.model.read(request, f"Trying the wording {wording.name}"), run.info)
        scores = [
            checks.answer_mass(rows, thresholds.answer_mass),
            self_reference(rows, "output", thresholds.self_reference),
            checks.negation_on_facts(rows, thresholds.negation_consistency),
        ]
        trials.append(Trial(wording, rows, scores))
    return trials
