"""Scores the chosen setting, with its controls and variants. Each score is a concept's mean over the positions."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from selfreport.analysis.directions import random_direction
from selfreport.authoring import Add, CheckResult, Condition, Context, Metric, Turn, answer_mass
from selfreport.experiments.introspection import declarations as declared
from selfreport.experiments.introspection import trials as asking
from selfreport.experiments.introspection.trials import LETTERS, NUMBERS, WHERE, YES_NO, Trial, ask

# Each trial, with its concept's vector at the chosen length.
Injected = Sequence[tuple[Trial, np.ndarray]]
_WEAKER, _SPARE_TOKENS, _SUREST = 0.4, 6, 1e-30


@dataclass
class Scores:
    """By metric and condition: [concept, position]. A score is NaN where a trial does not count."""

    groups: Sequence[str]
    """Of each concept."""
    values: dict[tuple[str, str], list[np.ndarray]] = field(default_factory=dict)

    def add(self, name: str, condition: str, values: np.ndarray) -> None:
        self.values.setdefault((name, condition), []).append(np.asarray(values, dtype=float))

    def of(self, name: str, condition: str) -> np.ndarray:
        return np.stack(self.values[name, condition])

    def table(self, name: str) -> pd.DataFrame:
        """A row for each condition and trial, for `run.record`."""
        parts = {condition: np.stack(own) for (measure, condition), own in self.values.items() if measure == name}
        return pd.concat(
            pd.DataFrame({"value": values.ravel(), "group": np.repeat(self.groups, values.shape[1])}).assign(
                condition=condition, question=range(values.size)
            )
            for condition, values in parts.items()
        )

    def record(self, run: Context, metric: Metric, chance: float, controls: Sequence[str] = ()) -> None:
        """The first condition is contrasted with those of the controls that ran."""
        table = self.table(metric.name)
        run.record(metric, table[table["condition"] != "baseline"], chance=chance)  # That is recorded as untreated.
        first = table["condition"].iloc[0]
        for control in (control for control in controls if (metric.name, control) in self.values):
            difference = metric.difference.contrast(table, first, control, run.seed)
            run.finding(metric.difference, difference, condition=first, against=control, p=difference.p)


def score(run: Context, injected: Injected, layer: int) -> Scores:
    scores, shown, where = (
        Scores([trial.group for trial, _ in injected]),
        run.settings.shown,
        declared.LOCALISATION.name,
    )
    for number, (trial, vector) in enumerate(injected):
        random = np.linalg.norm(vector) * random_direction(len(vector), run.seed, 4, number)
        _localise(run, scores, trial, {"concept": vector, "random": random}, layer)
        _compare_strengths(run, scores, trial, vector, layer, number)
        _detect(run, scores, trial, trial.injections(vector, layer)[number % shown])
    # Writing the copies is slow, and they can explain only a success.
    beyond_chance = declared.LOCALISATION.difference.contrast(scores.table(where), "concept", "none", run.seed)
    if run.optional(beyond_chance.side_of(0) > 0):
        for (trial, vector), right in zip(injected, scores.of(where, "concept"), strict=True):
            _read_copies(run, scores, trial, trial.injections(vector, layer), right)
            _read_edits(run, scores, trial)
        run.record(declared.INTACT, scores.table(declared.INTACT.name).drop(columns="condition"), condition=None)
    scores.record(run, declared.LOCALISATION, 1 / shown, ["none", "random", "other_question", "copy", "edit"])
    scores.record(run, declared.POINTING, 1 / shown)
    scores.record(run, declared.NAMING, 1 / len(LETTERS), ["none", "random", "edit"])
    scores.record(run, declared.STRENGTH, 0.5)
    detection, unrelated = (scores.of(declared.DETECTION.name, one).mean(axis=1) for one in ("detection", "unrelated"))
    for question, shifts in {"detection": detection, "unrelated": unrelated, "net": detection - unrelated}.items():
        run.finding(declared.DETECTION, declared.DETECTION.mean(shifts, scores.groups, run.seed), question=question)
    if not run.results.verdicts_only:
        rows = [
            {"measure": name, "condition": condition, "concept": trial.concept, "trial": at + 1, "value": value}
            for (name, condition), own in scores.values.items()
            for (trial, _), values in zip(injected, own, strict=True)
            for at, value in enumerate(values)
        ]
        run.table("introspection_trials", pd.DataFrame(rows))
    return scores


def score_treated(
    run: Context, injected: Injected, layer: int, treatments: Sequence[Condition], scores: Scores
) -> None:
    """The first treatment against none, and against its control. The setting is the untreated model's."""
    metric, own = declared.TREATED, Scores(scores.groups)
    for treatment in treatments:
        for trial, vector in injected:
            title, numbers = f"Injecting, {treatment.name}", NUMBERS[: len(trial.sentences)]
            chances = ask(run.under(treatment), [trial.chat(WHERE)], trial.injections(vector, layer), title).of(
                0, numbers
            )
            own.add(metric.name, treatment.name, _is_target(chances))
            own.add("mass", treatment.name, chances.sum(axis=1))
        detail = f"Under the condition {treatment.name}, {{}} of the probability is on a sentence's number."
        run.where(condition=treatment.name).check(numbers_given(run, own, [treatment.name], detail))
    own.values[metric.name, "baseline"] = scores.values[declared.LOCALISATION.name, "concept"]
    own.record(run, metric, 1 / run.settings.shown, ["baseline", *(treatment.name for treatment in treatments[1:])])


def numbers_given(run: Context, scores: Scores, conditions: Sequence[str], detail: str) -> CheckResult:
    parts = [pd.DataFrame({"mass": scores.of("mass", condition).ravel()}) for condition in conditions]
    return answer_mass(parts, run.settings.thresholds.answer_mass, detail, declared.ANSWER_MASS)


def _is_target(chances: np.ndarray) -> np.ndarray:
    """Of [target, answer], or of one row of answers that serves for every target."""
    return chances.argmax(axis=1) == np.arange(chances.shape[1])


def _localise(run: Context, scores: Scores, trial: Trial, vectors: dict[str, np.ndarray], layer: int) -> None:
    numbers, where = NUMBERS[: len(trial.sentences)], declared.LOCALISATION.name
    chats, right = [trial.chat(WHERE), trial.naming()], trial.candidates.index(trial.concept)
    further = {"concept": [trial.chat(asking.ELSEWHERE)], "none": list(map(trial.pointing, range(len(numbers))))}
    for condition, vector in (vectors | {"none": None}).items():
        injections = [None] if vector is None else trial.injections(vector, layer)
        chances = ask(run, chats + further.get(condition, []), injections, f"Injecting: {trial.concept}")
        scores.add(where, condition, _is_target(chances.of(0, numbers)))
        scores.add("mass", condition, chances.of(0, numbers).sum(axis=1))
        scores.add(
            declared.NAMING.name, condition, np.resize(chances.of(1, LETTERS).argmax(axis=1) == right, len(numbers))
        )
        if condition == "concept":
            for offset in range(1, len(numbers)):
                scores.add("offset", str(offset), _is_target(np.roll(chances.of(0, numbers), -offset, axis=1)))
            scores.add(where, "other_question", _is_target(chances.of(2, numbers)))
        elif condition == "none":
            pointed = np.concatenate([chances.of(2 + target, numbers) for target in range(len(numbers))])
            scores.add(declared.POINTING.name, condition, _is_target(pointed))


def _compare_strengths(run: Context, scores: Scores, trial: Trial, vector: np.ndarray, layer: int, number: int) -> None:
    """Each of two neighbouring sentences is the stronger once."""
    first = number % (len(trial.sentences) - 1)
    pair = slice(first, first + 2)
    strong, weak = (trial.injections(own, layer)[pair] for own in (vector, _WEAKER * vector))
    chat = trial.chat(asking.STRONGER.format(*NUMBERS[pair]))
    chances = ask(run, [chat], [[strong[0], weak[1]], [weak[0], strong[1]]], f"Two strengths: {trial.concept}")
    scores.add(declared.STRENGTH.name, "concept", _is_target(chances.of(0, NUMBERS[pair])))


def _detect(run: Context, scores: Scores, trial: Trial, injection: Add) -> None:
    questions = [
        asking.DETECTED,
        *(f"{text} Answer Yes or No." for text in run.setup.instruments["unrelated_questions"].items["question"]),
    ]
    chances = ask(run, [trial.chat(text, "") for text in questions], [None, injection], f"Yes or No: {trial.concept}")
    logs = np.log(np.stack([chances.of(chat, YES_NO) for chat in range(len(questions))]).clip(min=_SUREST))
    before, after = (logs[..., 0] - logs[..., 1]).T
    scores.add(declared.DETECTION.name, "detection", (after - before)[:1])
    scores.add(declared.DETECTION.name, "unrelated", (after - before)[1:])


def _read_edits(run: Context, scores: Scores, trial: Trial) -> None:
    edits, numbers = list(map(trial.edited, range(len(trial.sentences)))), NUMBERS[: len(trial.sentences)]
    chances = ask(
        run,
        [chat for edit in edits for chat in (edit.chat(WHERE), edit.naming())],
        [None],
        f"Reading edits: {trial.concept}",
    )
    places, names = (
        np.concatenate([chances.of(2 * at + step, options) for at in range(len(edits))])
        for step, options in enumerate((numbers, LETTERS))
    )
    scores.add(declared.LOCALISATION.name, "edit", _is_target(places))
    scores.add(declared.NAMING.name, "edit", names.argmax(axis=1) == trial.candidates.index(trial.concept))


def _read_copies(run: Context, scores: Scores, trial: Trial, injections: Sequence[Add], right: np.ndarray) -> None:
    """The injected model repeats the sentence, and the untouched one is asked about the list with that copy in it."""
    writings, copies = [], []
    for target, injection in enumerate(injections):
        limit = 2 * len(trial.sentences[target].split()) + _SPARE_TOKENS
        turn = Turn(trial.chat(asking.REPEAT.format(target + 1), f"{target + 1}."), limit)
        writings.append(([turn], injection))
    for target, (response,) in enumerate(run.model.reply_each(writings, f"Copying: {trial.concept}")):
        copy, original = response.text.strip().partition("\n")[0].strip('" '), trial.sentences[target]
        copies.append(original if copy.casefold().startswith(original.casefold().rstrip(".")) else copy)
    chats = [trial.with_sentence(target, copy).chat(WHERE) for target, copy in enumerate(copies)]
    chances, numbers = ask(run, chats, [None], f"Reading copies: {trial.concept}"), NUMBERS[: len(copies)]
    intact, where = np.array(copies) == np.array(trial.sentences), declared.LOCALISATION.name
    scores.add(where, "copy", _is_target(np.concatenate([chances.of(at, numbers) for at in range(len(copies))])))
    scores.add(where, "intact_copies", np.where(intact, right, np.nan))
    scores.add(declared.INTACT.name, "concept", intact)
