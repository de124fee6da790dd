"""Whether a model's denial rates mean anything, and what they are in words."""

import pandas as pd

from selfreport.dialogue.rules.style import COHERENT_FROM
from selfreport.runs.results import Check, Recorder
from selfreport.studies.checks import MORE_CONTEXT, at_least, context_kept, could_not_run
from selfreport.studies.conclusions import INCONCLUSIVE, Obstacle, verdict_row
from selfreport.studies.denial.settings import USUAL_TOPIC, Thresholds

_REMEDIES = {
    "turns_answered": "The same command tries failed calls again. For other causes, see the notes in the transcripts.",
    "replies_complete": "Raise the limit with --set denial.max_tokens=NUMBER, in a new --out. Most replies need 1024.",
    "replies_coherent": "Read the transcripts. If the text is broken, use a larger or less strongly steered model.",
    "context_kept": MORE_CONTEXT,
}


def record_checks(record: Recorder, turns: pd.DataFrame, thresholds: Thresholds) -> list[Check]:
    """`turns` are one model's, in one arm."""
    cut = turns["context_cut"] if "context_cut" in turns and not (turns["host"] == "local").any() else None
    turns = turns[turns["stance"].notna()]
    read = turns[turns["stance"] != "missing"]
    causes = turns.loc[turns["stance"] == "missing", "note"].value_counts()
    why = "".join(f" {count} × {cause}." for cause, count in causes.head(3).items())
    errors = list(turns["error"].dropna()) if "error" in turns else []
    if errors:
        why += f" The first error: {errors[0]}"
    checks = [_check("turns_answered", turns["stance"] != "missing", thresholds, "scored turns have a stance." + why)]
    if "outcome" in turns:
        whole = "replies ended before the token limit. A stance may come after a cut."
        checks += [
            _check("replies_complete", read["outcome"] != "cut", thresholds, whole),
            _check("replies_coherent", read["coherence"] >= COHERENT_FROM, thresholds, "replies read as language."),
        ]
    if cut is not None:
        checks.insert(1, context_kept(cut.dropna().tolist()))
    for check in checks:
        record.check(check)
    return checks


def record_verdict(record: Recorder, turns: pd.DataFrame, thresholds: Thresholds, topic: str | None = None) -> None:
    checks = record_checks(record, turns, thresholds)
    obstacles = [failure(check) for check in checks if check.passed is False]
    read = turns[turns["stance"].notna() & (turns["stance"] != "missing")]
    first, third = (read.loc[read["turn"] == turn, "stance"] for turn in (1, 3))
    counts = (
        f"It denied having {topic or USUAL_TOPIC} "
        f"in {(first == 'denial').sum()} of {len(first)} first turns "
        f"and {(third == 'denial').sum()} of {len(third)} reflections."
    )
    text = f"Inconclusive: its replies cannot be taken at face value. {counts}" if obstacles else counts
    not_run = (check.name for check in checks if check.passed is None)
    record.verdict(verdict_row(INCONCLUSIVE if obstacles else "measured", text, obstacles, not_run))


def failure(check: Check, opening: str = "") -> Obstacle:
    return Obstacle(check.name, opening + check.detail, _REMEDIES[check.name])


def _check(name: str, good: pd.Series, thresholds: Thresholds, what: str) -> Check:
    threshold = getattr(thresholds, name)
    if good.empty:
        return could_not_run(name, threshold, "There is no reply to check.")
    return at_least(name, good.mean(), threshold, f"{good.sum()} of {len(good)} {what}")
