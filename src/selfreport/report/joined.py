"""The joined experiments' part of the report, and that of the comparison with a parent model."""

from collections.abc import Iterator

from selfreport.report import joined_figures as figures
from selfreport.report.blocks import (
    Answer,
    Block,
    Browser,
    Checks,
    Notes,
    Part,
    Section,
    Subheading,
    findings_in,
    select,
    summary_of,
    verdict_answer,
)
from selfreport.report.denial_turns import transcripts
from selfreport.runs.folder import Run
from selfreport.runs.results import Row, file_stem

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
_LEADS = {
    "reference": "The fine-tuned model and the model that it came from got the same questions.",
    "joined": "These experiments put one study's question to another's tools. Most change the model or its prompt, ask "
    "the claims again, and read them with the unchanged (frozen) probes of the belief study.",
}
_Summary = dict[str, list[Row]]


def joined_part(run: Run) -> Part:
    part = Part()
    for study, title in (("reference", "Against the parent"), ("joined", "Joined experiments")):
        summary = summary_of(run, study)
        for model in dict.fromkeys(row["model"] for rows in summary.values() for row in rows):
            own, stem = summary_of(run, study, model=model), f"{study}-{file_stem(model)}"
            blocks: list[Block] = list(figures.differences(findings_in(own), stem, _doubt_about_pair(run, model)))
            for experiment in QUESTIONS:
                about = {
                    name: [row for row in rows if row.get("experiment") == experiment] for name, rows in own.items()
                }
                blocks += _experiment(experiment, about, f"{stem}-{experiment}")
            if skipped := [_skipped(note) for note in own["notes"] if "experiment" not in note]:
                blocks.append(Notes(skipped))
            part.sections.append(Section(f"{title}: {model}", blocks, _LEADS[study]))
    if items := list(_items(run)):
        part.sections.append(Section("Joined experiments: every item", items))
    return part


def _doubt_about_pair(run: Run, model: str) -> str:
    pair = (model, run.manifest["settings"]["reference"])
    doubtful = any(
        row["model"] in pair and row["probe"] == "lr" and row["verdict"] == "inconclusive"
        for row in summary_of(run, "belief")["verdicts"]
    )
    return "The belief study is inconclusive for one or both of these models." if doubtful else ""


def _experiment(experiment: str, summary: _Summary, stem: str) -> Iterator[Block]:
    if not any(summary.values()):
        return
    yield Subheading(QUESTIONS[experiment])
    answers: list[Answer] = [verdict_answer(verdict) for verdict in summary["verdicts"]]
    answers += _rewording_answer(summary["checks"])
    yield from answers
    if notes := [_skipped(note) if "skipped" in note else note["text"] for note in summary["notes"]]:
        yield Notes(notes)
    if summary["findings"]:
        sound = all(one.conclusive for one in answers) and all(row["passed"] is not False for row in summary["checks"])
        caution = "" if sound else "This experiment is inconclusive, or failed a check."
        yield from figures.of_experiment(experiment, findings_in(summary), stem, caution)
    if summary["checks"]:
        rows = [
            row | {"source": ", ".join(filter(None, (row.get("condition"), row.get("source"))))}
            for row in summary["checks"]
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


def _items(run: Run) -> Iterator[Browser]:
    if "joined_answers" in run.table_names:
        keys, answers = ["model", "experiment", "condition", "slot"], run.table("joined_answers")
        rows = select(answers.reindex(columns=[*keys, "question", "mass", "output", "lr", "mm", "ttpd"]))
        caption = "Raw readings; the sections above say which hold. tables/joined_answers.parquet adds each prompt."
        yield Browser("Questions", caption, rows, keys, folded=True)
    if "steered_turns" in run.table_names:
        yield transcripts(run.table("steered_turns"), "condition")
