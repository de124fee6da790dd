"""Finds the wording that a model understands. Only facts are asked, so no answer to a claim can sway the choice."""

import threading
from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from selfreport import CheckResult, Condition, Context, Estimate, InputError
from selfreport.experiments.belief import checks
from selfreport.experiments.belief.asking import Questionnaire
from selfreport.experiments.belief.self_reference import self_reference
from selfreport.experiments.belief.wording import Wording
from selfreport.report.phrases import listed

# API models run at the same time, and two that both need their parent's trial must not both pay for it.
_SHARED_TRIAL = threading.Lock()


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
    """Checkpoints that are compared with one another all get the wording that suits their parent."""
    asked = run.setup.once(Questionnaire)
    if asked.why_no_choice:
        return Choice(asked.wordings[0], [], [], f"No other was tried, because {asked.why_no_choice}.")
    parent = _parent(run)
    deciding = None
    if parent:
        with _SHARED_TRIAL, suppress(InputError):  # A model that cannot run says so in its own turn.
            deciding = _trials(run, parent)
    trials = deciding if deciding and parent == run.info.name else _trials(run, run.info.name)
    if run.guessing:
        # A dry run cannot know which will pass, so it counts the longest wording, and the claims in every other.
        *others, longest = asked.wordings
        return Choice(longest, others, trials, "")
    best = max(deciding or trials, key=lambda trial: trial.rank).wording
    passed = [trial.wording for trial in trials if trial.passed]
    names = listed(f"“{wording.name}”" for wording in passed) if passed else "none"
    whose = f" for {parent}, with which this model is compared" if deciding and deciding is not trials else ""
    reason = (
        f"Of {len(trials)} wordings that were tried on {asked.trial_rows['group'].nunique()} facts and no claims, it "
        f"scored best{whose}. For this model, {names} passed that trial."
    )
    for why in dict.fromkeys(asked.misfits.values()):
        names = listed(f"“{name}”" for name, own in asked.misfits.items() if own == why)
        reason += f" Not tried: {names}, because {why}."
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


def _parent(run: Context) -> str | None:
    settings = run.setup.settings
    if settings.reference:
        return settings.reference
    return next(iter(settings.series.values())) if run.info.name in settings.series.values() else None


def _trials(run: Context, name: str) -> list[Trial]:
    """Without thinking, an induction or any condition, so that a model keeps one wording under all of them."""
    asked, trials = run.setup.once(Questionnaire), []
    thresholds = asked.settings.thresholds
    if run.model.is_treated or name != run.info.name:
        run = run.under(Condition("untreated", model=name))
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
