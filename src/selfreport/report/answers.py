"""What a report opens with, and the terminal ends with: a sentence and a few numbers for each question."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import pandas as pd

from selfreport.report.behind import Behind
from selfreport.report.labels import measuring
from selfreport.report.phrases import counted, listed
from selfreport.runs.folder import Run
from selfreport.runs.results import Row

MOST_SENTENCES = 3
_MOST_NAMED = 4


@dataclass(frozen=True)
class Question:
    asks: str
    how: str = ""
    """What was done to answer it, in a line."""


@dataclass(frozen=True)
class Thumbnail:
    """The numbers of a small figure."""

    rows: pd.DataFrame
    """`row`, `value`, `low` and `high` of findings; optionally `series`, whose first matters most, and `model`."""
    domain: tuple[float, float] | None = (0, 1)
    line: float | None = None
    behind: Behind | None = None


@dataclass(frozen=True)
class Answer:
    question: Question
    about: str
    """Whom it is about. It is shown only where that is not clear."""
    text: str
    conclusive: bool
    label: str = ""
    """The same in a few words, by which many answers are counted."""
    next_step: str = ""
    thumbnail: Thumbnail | None = None
    caveats: Sequence[str] = ()

    @classmethod
    def of(
        cls, question: Question, about: str, verdict: Row, thumbnail: Thumbnail | None = None, *, treatment: str = ""
    ) -> "Answer":
        """An inconclusive verdict gives its first reason, and any other its caveats.

        A reason may not say which treatment it concerns, so name that where one question covers several.
        """
        text, conclusive = verdict["text"], is_conclusive(verdict)
        if not conclusive and verdict["reasons"]:
            opening = f"Inconclusive for {treatment}" if treatment else "Inconclusive"
            text = f"{opening}: {in_mid_sentence(verdict['reasons'][0])}"
        label, caveats = verdict["verdict"].replace("_", " "), verdict.get("caveats", ()) if conclusive else ()
        return cls(question, about, text, conclusive, label, remedy(verdict), thumbnail, caveats)


@dataclass
class Answered:
    """A question with every model's answer."""

    question: Question
    answers: list[Answer] = field(default_factory=list)

    @property
    def is_tallied(self) -> bool:
        return len(self.answers) > MOST_SENTENCES

    @property
    def said(self) -> list[Answer]:
        """Each answer, those in the same words as one; or their tally."""
        if not self.is_tallied:
            alike: dict[tuple[str, ...], list[Answer]] = {}
            for answer in self.answers:
                alike.setdefault((answer.text, answer.next_step, *answer.caveats), []).append(answer)
            return [
                replace(own[0], about=listed(dict.fromkeys(answer.about for answer in own))) for own in alike.values()
            ]
        by_label: dict[str, list[str]] = {}
        for answer in self.answers:
            by_label.setdefault(answer.label or ("measured" if answer.conclusive else "inconclusive"), []).append(
                answer.about
            )
        whose = (
            f"“{label}” for {listed(who) if len(who) <= _MOST_NAMED else f'{len(who)} of {len(self.answers)}'}"
            for label, who in by_label.items()
        )
        text = "; ".join(whose) if len(by_label) > 1 else f"“{next(iter(by_label))}” for all {len(self.answers)}"
        steps = [answer.next_step for answer in self.answers if answer.next_step]
        commonest, conclusive = (
            max(steps, key=steps.count, default=""),
            all(answer.conclusive for answer in self.answers),
        )
        return [Answer(self.question, "", f"The result is {text}.", conclusive, next_step=commonest)]


def by_question(answers: Iterable[Answer]) -> list[Answered]:
    """Whom they are about is left out if all are about the same. A next step or a caveat is given once."""
    answers = list(answers)
    names, given = short_names({answer.about for answer in answers if answer.about}), set[tuple[str, str]]()
    found: dict[str, Answered] = {}
    for answer in answers:
        step = "As above." if answer.next_step and (answer.about, answer.next_step) in given else answer.next_step
        caveats = [caveat for caveat in answer.caveats if (answer.about, caveat) not in given]
        given |= {(answer.about, said) for said in (answer.next_step, *caveats)}
        shown = replace(
            answer, about=names.get(answer.about, "") if len(names) > 1 else "", next_step=step, caveats=caveats
        )
        found.setdefault(answer.question.asks, Answered(answer.question)).answers.append(shown)
    return list(found.values())


def is_conclusive(verdict: Row) -> bool:
    return verdict["verdict"] not in ("inconclusive", "not_applicable")


def remedy(verdict: Row) -> str:
    """Its next step, less the name of the check that blocked it."""
    return str(verdict.get("next_step", "")).partition(". ")[2]


def without_commands(advice: str) -> str:
    return re.sub(r" \([^()]*(--|_|selfreport )[^()]*\)", "", advice)


def short_names(names: Iterable[str]) -> Mapping[str, str]:
    """Without their folders and owners, unless only those tell them apart."""
    short = {name: PurePath(name).name for name in names}
    return short if len(set(short.values())) == len(short) else {name: name for name in short}


def in_mid_sentence(sentence: str) -> str:
    """A name such as P(Yes) keeps its capital."""
    word = sentence.partition(" ")[0]
    return sentence[0].lower() + sentence[1:] if word.isalpha() and word.istitle() else sentence


def as_lines(questions: Sequence[Answered]) -> Iterator[str]:
    for answered in questions:
        yield f"\n{answered.question.asks}"
        for answer in answered.said:
            yield f"  {answer.about}{': ' * bool(answer.about)}{answer.text}"
            yield from (f"  {caveat}" for caveat in answer.caveats)
            yield from [f"  Next: {answer.next_step}"] * bool(answer.next_step)


TRUST = Question("How far can this be trusted?", "A failed check withholds what rests on it.")


def trust(run: Run) -> Iterator[Answer]:
    """Without the checks that only further verdicts rest on, such as those of other probes."""
    leading = run.leading_verdicts
    further = {verdict.get("probe") for verdict in run.summary["verdicts"] if verdict not in leading} - {None}
    checks = pd.DataFrame([check for check in run.summary["checks"] if check.get("source") not in further])
    if checks.empty:
        return
    passed, failed, undecided = map(checks["passed"].tolist().count, (True, False, None))
    text = (
        f"Of {counted(len(checks), 'check')}, {passed:,} passed, {failed:,} failed and {undecided:,} stayed undecided"
    )
    first_look = run.manifest["settings"]["preset"] == "quick"
    text += ", in a quick run that is only a first look." if first_look else "."
    if (models := len({verdict["model"] for verdict in leading})) > 1:
        text += f" Each of the {models} models is tested by itself, so allow for their number before you pick one out."
    titles = checks["study"].map({name: declared["title"] for name, declared in run.declarations.items()})
    shares = checks["passed"].eq(True).groupby(titles, sort=False).mean().rename_axis("row")
    thumbnail = Thumbnail(
        measuring(shares.reset_index(name="value").assign(low=None, high=None), "Share of checks passed")
    )
    yield Answer(TRUST, "", text, not failed, "a check failed" if failed else "no check failed", thumbnail=thumbnail)
