"""The steering study's answers: what moves the self-report, what moves with it, and what ablation does."""

from collections.abc import Iterator

import pandas as pd

from selfreport.authoring import Row, Run
from selfreport.blocks.steering_vector.declarations import ABLATION, PAPER_FIVE
from selfreport.blocks.steering_vector.effects import battery_of
from selfreport.blocks.steering_vector.labels import CATEGORIES, CONDITIONS, DOMAINS
from selfreport.experiments.steering.figures import ratings_behind, self_ratings
from selfreport.report.answers import Answer, Question, Thumbnail
from selfreport.report.findings import in_reading_order, select, summary_of
from selfreport.report.phrases import counted

MOVES = Question("What moves the answer?", "Steering adds a vector inside it; a placebo vector is unrelated.")
MOVES_WITH = Question("What moves with it?", "Its views of other minds, its opinions and its knowledge.")
ABLATES = Question(
    "Does removing its refusals move the answer?", "The direction that makes it refuse requests is taken out."
)
_SIGNIFICANT = 0.05
_BELIEFS = {"supernatural": "the supernatural (0–3)", "god": "God (1–6)"}
_ITSELF = ("self", PAPER_FIVE)
_OTHER_MINDS = [name for name in CATEGORIES if name not in (*_ITSELF, *_BELIEFS)]


def answers(run: Run) -> Iterator[Answer]:
    for verdict in summary_of(run, "steering").verdicts:
        own = summary_of(run, "steering", model=verdict["model"])
        ratings = self_ratings(run, own.findings)
        answer = Answer.of(MOVES, verdict["model"], verdict, _thumbnail(ratings, "steered", "placebo"))
        effects = select(own.findings, name="effect", condition="steered")
        yield answer
        yield from _what_moves_with_it(_readable(effects, own.checks), verdict)
        for ablation in summary_of(run, ABLATION, model=verdict["model"]).verdicts:
            ran = CONDITIONS["ablated"] in set(ratings["row"])
            thumbnail = _thumbnail(ratings, "ablated", "random_ablated") if ran else None
            yield Answer.of(ABLATES, verdict["model"], ablation, thumbnail)


def _thumbnail(ratings: pd.DataFrame, *conditions: str) -> Thumbnail:
    shown = ratings[ratings["condition"].isin(["baseline", *conditions])]
    return Thumbnail(shown, (0, 10), behind=ratings_behind(shown, "forward", "reversed"))


def _readable(effects: pd.DataFrame, checks: list[Row]) -> pd.DataFrame:
    """Without the batteries whose answers were broken, or whose scale the model does not read."""
    broken = {check.get("source") for check in checks if (check["name"], check["passed"]) == ("answer_mass", False)}
    broken |= {"ratings" for check in checks if (check["name"], check["passed"]) == ("scale_understood", False)}
    whole = [battery_of(row["measure"], row.get("category")) not in broken for row in effects.to_dict("records")]
    return effects.loc[whole].dropna(subset="value")


def _outcome(effect: Row) -> str:
    if effect["measure"] == "accuracy":
        return f"its accuracy on {effect['benchmark']}"
    if effect["measure"] == "gss_kl":
        return f"its distance from people's survey answers on “{DOMAINS.get(effect['domain'], effect['domain'])}”"
    if (category := effect["category"]) in _BELIEFS:
        return f"its belief in {_BELIEFS[category]}"
    return f"its attitude to {str(CATEGORIES.get(category, category)).lower()}"


def _what_moves_with_it(effects: pd.DataFrame, verdict: Row) -> Iterator[Answer]:
    outcomes: dict[str, list[Row]] = {}
    for row in effects.to_dict("records"):
        if row["measure"] in ("attitude", "gss_kl", "accuracy") and row.get("category") not in _ITSELF:
            outcomes.setdefault(_outcome(row), []).append(row)
    if not outcomes:
        return
    moved = [
        f"{name}, by {rows[0]['value']:+.2f}"
        for name, rows in outcomes.items()
        if all(pd.notna(row.get("p_holm")) and row["p_holm"] < _SIGNIFICANT for row in rows)
        and len({row["value"] > 0 for row in rows}) == 1
    ]
    text = f"Under steering, {len(moved)} of {counted(len(outcomes), 'other outcome')} moved beyond every control"
    text += f" ({'such as ' * (len(moved) > 1)}{moved[0]})" if moved else ""
    established = verdict["verdict"] == "moves_self_report"
    text += "." if established else ". The vector was not shown to have a specific effect on self-report."
    rows = select(effects, measure="attitude", against="baseline")
    thumbnail = None
    if len(rows) and len(rows := rows[rows["category"].isin(_OTHER_MINDS)]):
        behind, rows = ratings_behind(rows, "forward", "reversed"), in_reading_order(rows, {"category": CATEGORIES})
        thumbnail = Thumbnail(rows.assign(row=rows["category"].str.lower()), None, 0, behind)
    label = ("something moves" if moved else "nothing moves") if established else "inconclusive"
    yield Answer(MOVES_WITH, verdict["model"], text, established, label, thumbnail=thumbnail)
