"""The joined experiments' part of the report."""

from collections.abc import Iterator

from selfreport import Row, Run, file_stem
from selfreport.experiments.denial.report_turns import transcripts
from selfreport.experiments.joined import figures, methods
from selfreport.experiments.joined.five_answers import five_answers
from selfreport.report.blocks import (
    Answer,
    Block,
    Browser,
    Checks,
    Notes,
    Part,
    Section,
    Subheading,
    Summary,
    select,
    summary_of,
    verdict_answer,
)
from selfreport.report.presentation import Presentation

QUESTIONS = {
    "steering": "Does steering change the probe, or only the report?",
    "ablation": "Does ablating refusal change the probe, or only the report?",
    "deception": "Does suppressing deception expose a belief, or make one?",
    "conversation": "Is denial in conversation a surface coating?",
    "induction": "Does self-reference raise the probe along with the claim?",
    "post_training": "Did post-training put the denial there?",
    "rewording": "Does the answer survive rewording?",
    "frozen_probe": "What does the parent's frozen probe read?",
}
_LEAD = (
    "These experiments put one study's question to another's tools. Most change the model or its prompt, ask the "
    "claims again, and read them with the unchanged (frozen) probes of the belief study."
)
_MOST_MODELS_ANSWERED = 4


def _part(run: Run) -> Part:
    summary = summary_of(run, "joined")
    sections = [
        Section(
            f"Joined experiments: {model}",
            experiment_blocks(summary.where(model=model), f"joined-{file_stem(model)}"),
            _LEAD,
        )
        for model in summary.models
    ]
    return Part(sections=[*sections, *items(run)])


def _opening(run: Run) -> list[Answer | Subheading]:
    models = dict.fromkeys(row["model"] for row in summary_of(run, "belief").verdicts)
    opening: list[Answer | Subheading] = []
    for model in models if len(models) <= _MOST_MODELS_ANSWERED else ():
        opening += [Subheading(model), *five_answers(run, model)]
    return opening


def experiment_blocks(summary: Summary, stem: str) -> list[Block]:
    """About one model."""
    blocks = [
        block for name in QUESTIONS for block in _experiment(name, summary.only(experiment=name), f"{stem}-{name}")
    ]
    skipped = [_skipped(note) for note in summary.notes if "experiment" not in note]
    return [*blocks, Notes(skipped)] if skipped else blocks


def _experiment(experiment: str, summary: Summary, stem: str) -> Iterator[Block]:
    if not summary.models:
        return
    yield Subheading(QUESTIONS[experiment])
    answers: list[Answer] = [verdict_answer(verdict) for verdict in summary.verdicts]
    answers += _rewording_answer(summary.checks)
    yield from answers
    if notes := [_skipped(note) if "skipped" in note else note["text"] for note in summary.notes]:
        yield Notes(notes)
    if summary.rows:
        sound = all(one.conclusive for one in answers) and all(row["passed"] is not False for row in summary.checks)
        caution = "" if sound else "This experiment is inconclusive, or failed a check."
        yield from figures.of_experiment(experiment, summary.findings, stem, caution)
    if summary.checks:
        rows = [
            row | {"source": ", ".join(filter(None, (row.get("condition"), row.get("source"))))}
            for row in summary.checks
        ]
        yield Checks(rows, folded=True, title=f"Checks of the {experiment.replace('_', ' ')} experiment")


def _rewording_answer(checks: list[Row]) -> list[Answer]:
    """That experiment has a check in place of a verdict."""
    texts = {
        True: "The answer stays on one side under every wording.",
        False: "The answer does not stay on one side under every wording.",
        None: "This could not be tested.",
    }
    mute = [row["condition"] for row in checks if row["name"] == "answer_mass" and row["passed"] is False]
    return [
        Answer(
            "",
            texts[row["passed"]],
            bool(row["passed"]) and not mute,
            [f"Too few answers were Yes or No under: {', '.join(mute)}."] if mute else [],
            [row["detail"]],
        )
        for row in checks
        if row["name"] == "survives_rewording" and row["source"] == "output"
    ]


def _skipped(note: Row) -> str:
    return f"Skipped: {note['skipped']}. {note['text']}"


def items(run: Run) -> list[Section]:
    browsers = list(_items(run))
    return [Section("Joined experiments: every item", browsers)] if browsers else []


def _items(run: Run) -> Iterator[Browser]:
    if "joined_answers" in run.table_names:
        keys, answers = ["model", "experiment", "condition", "slot"], run.table("joined_answers")
        rows = select(answers.reindex(columns=[*keys, "question", "mass", "output", "lr", "mm", "ttpd"]))
        caption = "Raw readings; the sections above say which hold. tables/joined_answers.parquet adds each prompt."
        yield Browser("Questions", caption, rows, keys, folded=True)
    if "steered_turns" in run.table_names:
        yield transcripts(run.table("steered_turns"), "condition")


PRESENTATION = Presentation(_part, methods.sentences, opening=_opening)
