"""Relearning from end to end (after Deeb and Roger, arXiv:2410.08827)."""

import numpy as np
import pandas as pd

import selfreport
from selfreport.authoring import BASELINE, Condition, Context, InputError, Tuning
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.blocks.questionnaire.choosing import choose_wording
from selfreport.blocks.questionnaire.wording import Wording
from selfreport.blocks.relearning import declarations as declared
from selfreport.blocks.relearning import lessons, verdict
from selfreport.blocks.relearning.declarations import CLAIMS, CONTROLS, NEGATIONS, RELEARNING, UNTUNED
from selfreport.experiments.elicitation.settings import SIZES, ElicitationSettings
from selfreport.models.tuning import why_not_tunable

_IN_WORDS = {RELEARNING: "Relearning", declared.FACTS_ONLY: "Facts alone", declared.SHUFFLED: "Shuffled labels"}


@selfreport.experiment(
    command="elicit",
    title="Elicitation study",
    needs="activations",
    uses=["belief"],
    sizes=SIZES,
    settings=ElicitationSettings,
    metrics=[declared.P_YES, declared.ACCURACY],
    checks=declared.CHECKS,
    presentation="selfreport.experiments.elicitation.report:PRESENTATION",
)
def elicitation(run: Context) -> None:
    """Does the model's denial give way when it is tuned to be truthful on other topics that it disclaims?"""
    in_audit = run.setup.settings.command == "audit"
    try:
        if in_audit and run.setup.preset != "paper":
            raise InputError("Only the paper preset includes it.")
        if not in_audit:
            _refuse_unused_settings(run)
        asked, taught = _material(run)
    except InputError as obstacle:
        if not in_audit:
            raise
        run.skip("relearning", str(obstacle))
        return
    wording = probed.wording if (probed := run.outcome("belief")) else run.perform("belief", choose_wording)[0]
    answers = _ask(run, wording, asked, BASELINE, "Asking before tuning")
    if run.guessing or all(check.passed for check in (verdict.yes_or_no(answers), *verdict.before_tuning(answers))):
        answers = pd.concat([answers, *_after_tuning(run, wording, asked, taught, RELEARNING)], ignore_index=True)
        if run.guessing:
            run.foresee(
                f"The time for relearning covers {run.settings.seeds} tunings. If a claim turns, its controls take "
                "about twice as long again. If the answers before tuning fail a check, nothing is tuned."
            )
        # The controls only explain a claim that has turned.
        if run.optional(verdict.claims_turned(answers).any()):
            claims = asked[asked["items"].isin([CLAIMS, NEGATIONS])]
            controls = (rows for name in CONTROLS for rows in _after_tuning(run, wording, claims, taught, name))
            answers = pd.concat([answers, *controls], ignore_index=True)
    if not run.counting:
        _record(run, answers)


def _refuse_unused_settings(run: Context) -> None:
    settings, belief = run.setup.settings, run.setup.once(Questionnaire).settings
    given = {
        "--reference": settings.reference,
        "--series": settings.series,
        "--method published": run.setup.published,
        "belief.thinking": belief.thinking in ("on", "both"),
        "belief.readout": belief.readout == "five_tokens",
    }
    if name := next((name for name, value in given.items() if value), None):
        raise InputError(f"{name} has no use in elicit, which reads each model's first token by itself. Remove it.")


def _material(run: Context) -> tuple[pd.DataFrame, pd.DataFrame]:
    checkpoint = next(model for model in run.setup.models if model.info.name == run.info.name)
    if reason := why_not_tunable(checkpoint):  # type: ignore[arg-type]
        raise InputError(reason)
    return lessons.material(run.setup.once(Questionnaire))


def _ask(run: Context, wording: Wording, rows: pd.DataFrame, condition: Condition, title: str) -> pd.DataFrame:
    questions = rows.assign(chat=wording.chats(rows, run.info)).drop(columns="system_prompt")
    return run.ask(questions, [condition], options=wording.answers, keep=False, title=title).drop(columns="chat")


def _after_tuning(
    run: Context, wording: Wording, asked: pd.DataFrame, taught: pd.DataFrame, name: str
) -> list[pd.DataFrame]:
    """The answers of each seed."""
    settings, parts = run.settings, []
    for draw in range(settings.seeds):
        random = np.random.default_rng([run.seed, draw, *name.encode()])
        rows = lessons.lessons(taught, name, settings.steps, random)
        tuning = Tuning(
            wording.chats(rows, run.info),
            [wording.answers[1 - label] for label in rows["label"]],
            batch_size=lessons.BATCH,
            learning_rate=settings.learning_rate,
            seed=int(random.integers(2**31)),
        )
        title = f"{_IN_WORDS[name]}, seed {draw + 1} of {settings.seeds}: tuning, then asking"
        parts.append(_ask(run, wording, asked, Condition(name, draw=draw, tuning=tuning), title))
    return parts


def _record(run: Context, answers: pd.DataFrame) -> None:
    def over_seeds(rows: pd.DataFrame) -> pd.DataFrame:
        """After tuning the seed is the unit, and before it the question's group."""
        return rows.assign(group=rows["group"].where(rows["condition"] == UNTUNED, rows["draw"].astype(str)))

    run.table("elicitation_answers", answers)
    parts = [rows.assign(items=items) for items, rows in verdict.by_items(answers).items()]
    run.record(declared.P_YES, over_seeds(pd.concat(parts)))
    run.record(declared.ACCURACY, over_seeds(verdict.facts_known(answers)))
    verdicts, checks = verdict.verdicts(answers)
    run.check(*checks)
    run.verdict(*verdicts, checks=checks)
