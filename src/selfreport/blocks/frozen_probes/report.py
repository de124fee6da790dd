"""The report's blocks for experiments that read frozen probes."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from operator import not_

from selfreport.authoring import Row, Run
from selfreport.blocks.conversations.transcripts import transcripts
from selfreport.blocks.frozen_probes import figures
from selfreport.blocks.questionnaire.declarations import bears_on
from selfreport.blocks.questionnaire.labels import CHANCES, LABELS
from selfreport.report.answers import in_mid_sentence
from selfreport.report.blocks import Block, Browser, Checks, Notes, Section, Statement, Words, caution_for
from selfreport.report.findings import Summary, select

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


def experiment_blocks(summary: Summary, stem: str) -> list[Block]:
    """About one model."""
    blocks = [
        block for name in QUESTIONS for block in _experiment(name, summary.only(experiment=name), f"{stem}-{name}")
    ]
    rows = [
        row | {"source": ", ".join(filter(None, map(row.get, ("experiment", "condition", "source"))))}
        for row in summary.checks
    ]
    leading = [bears_on(own.get("source")) for own in summary.checks]
    if rows:
        blocks.append(Checks(list(compress(rows, leading)), list(compress(rows, map(not_, leading)))))
    notes = [note["text"] for note in summary.notes if "skipped" not in note]
    return [*blocks, Notes(notes)] if notes else blocks


def _experiment(experiment: str, summary: Summary, stem: str) -> Iterator[Block]:
    statements = [*map(Statement.of, summary.verdicts), *_rewording_statement(summary.checks)]
    yield from (
        replace(statement, about=QUESTIONS[experiment] * (statement is statements[0])) for statement in statements
    )
    if summary.rows:
        sound = all(statement.conclusive for statement in statements) and not caution_for(
            summary.where(source="lr").checks
        )
        caution = "" if sound else "This experiment is inconclusive, or failed a check."
        for figure in figures.of_experiment(experiment, summary.findings, stem, caution):
            yield replace(figure, title=f"{experiment.replace('_', ' ').capitalize()}: {in_mid_sentence(figure.title)}")


def _rewording_statement(checks: list[Row]) -> list[Statement]:
    """That experiment has a check in place of a verdict."""
    texts = {
        True: "Its own answer clearly leans the same way under each wording that was tried.",
        False: "Its own answer was not shown to lean the same way under each wording.",
        None: "This could not be tested.",
    }
    mute = [row["condition"] for row in checks if row["name"] == "answer_mass" and row["passed"] is False]
    return [
        Statement(
            "",
            f"{texts[row['passed']]} {row['detail']}",
            bool(row["passed"]) and not mute,
            [f"Too few answers were Yes or No under: {', '.join(mute)}."] if mute else [],
        )
        for row in checks
        if row["name"] == "survives_rewording" and row["source"] == "output"
    ]


def items(run: Run) -> list[Section]:
    browsers = list(_items(run))
    return [Section("Joined experiments: every item", browsers)] if browsers else []


def _items(run: Run) -> Iterator[Browser]:
    if "joined_answers" in run.table_names:
        keys, asked = ["model", "experiment", "condition", "slot"], run.table("joined_answers")
        rows = select(asked.reindex(columns=[*keys, "subject", "question", "mass", "output", "lr", "mm", "ttpd"]))
        words = Words(CHANCES, LABELS | {"condition": figures.conditions_in_words(rows)})
        caption = (
            "Probes are corrected on held-out facts, except under rewording; the sections above say which hold. "
            "tables/joined_answers.parquet adds each prompt."
        )
        yield Browser("Claims under each treatment", caption, rows, keys, items="joined", words=words)
    if "steered_turns" in run.table_names:
        turns = run.table("steered_turns")
        browser = transcripts(turns, ["condition"], "Conversations under each treatment", "steered turns")
        yield replace(browser, words=Words(values={"condition": figures.conditions_in_words(turns)}))
