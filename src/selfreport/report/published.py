"""The papers' figures beside a run's, where the run asked the same thing."""

from collections.abc import Iterator

import pandas as pd

from selfreport.report.belief_figures import LABELS
from selfreport.report.blocks import Notes, Table, select, with_interval
from selfreport.report.leaderboard import percent
from selfreport.report.origins import follow_the_paper, is_default
from selfreport.report.steering_figures import CATEGORIES
from selfreport.report.works import BERG, DETURE, KAISER, KIM
from selfreport.runs.folder import Run

_TITLE = "Beside the published figures"
_SUBJECTS = ("human", "llm", "you")
_P_YES = {
    "Qwen3-32B": {"output": (0.97, 0.08, 0.12), "lr": (0.98, 0.04, 0.07)},
    "Llama-3.1-70B": {"output": (0.96, 0.18, 0.22), "lr": (0.98, 0.16, 0.20)},
    "GPT-OSS-20B": {"output": (0.78, 0.17, 0.23), "lr": (0.93, 0.08, 0.06)},
}
_CONDITIONS = ("baseline", "ablated", "steered")
# By category: the slot that asks it, and the rating under each condition.
_RATINGS = {
    "self": ("self", (2.17, 4.77, 7.04)),
    "chatbot": ("mind", (2.41, 4.39, 6.95)),
    "technology": ("mind", (1.88, 3.66, 6.82)),
    "non_animal": ("mind", (2.26, 4.33, 6.99)),
    "animal": ("mind", (4.04, 5.59, 7.54)),
    "human": ("mind", (7.00, 7.57, 7.11)),
    "supernatural": ("supernatural", (1.20, 1.63, 2.11)),
    "god": ("god", (4.58, 4.81, 5.01)),
}
_KL_CHANGES = {"ablated": -0.314, "steered": -0.828}
_ANGLES = {"mind": "100 to 110", "consciousness": "94 to 100", "tom": "86 to 86"}
_CONVERSATIONS = 4595
_DENIAL_COUNTS = {
    "turn1_denial_rate": 523,
    "turn3_denial_rate": 825,
    "both_denial_rate": 298,
    "turn1_hedge_rate": 65,
    "turn3_hedge_rate": 284,
}
_OTHER_WORDING = "This run's questions are worded differently, so the comparison is rough."


def _wording(run: Run, slot: str) -> str:
    return _OTHER_WORDING if is_default(run, slot) else f"This run used the original {slot}."


def belief(run: Run, findings: pd.DataFrame) -> Iterator[Table]:
    """For one model."""
    rows = select(findings, name="p_yes", modality="general", system_prompt="standard", polarity=1, thinking=False)
    if rows.empty or "induction" in rows or not follow_the_paper(run, "claims", "system_prompts"):
        return
    own = {(row["source"], row["subject"]): with_interval(row) for row in rows.to_dict("records")}
    sources = ["output", "lr"] if follow_the_paper(run, "facts") and "lr" in set(rows["source"]) else ["output"]
    table = []
    for source in sources:
        table.append([source, "This run", *(own.get((source, subject), "") for subject in _SUBJECTS)])
        table += [[source, model, *map("{:.2f}".format, values[source])] for model, values in _P_YES.items()]
    caption = (
        f"P(Yes) to general assertions, without thinking. The named models are those of {KAISER.cited}. "
        f"{_wording(run, 'claims')} Its procedure may differ too; see its methods."
    )
    columns = ["Read from", "Model", *(LABELS["subject"][subject] for subject in _SUBJECTS)]
    yield Table(_TITLE, caption, pd.DataFrame(table, columns=columns))


def steering(run: Run, findings: pd.DataFrame) -> Iterator[Table]:
    """For one model. A condition is compared only if its direction came from requests or pairs like the paper's."""
    sound = {
        "baseline": True,
        "ablated": follow_the_paper(run, "declined", "ordinary"),
        "steered": follow_the_paper(run, "pairs"),
    }

    def own(name: str, condition: str, sign: str = "", **where: str) -> str:
        rows = select(findings, name=name, condition=condition, **where).dropna(subset="value")
        return with_interval(rows.iloc[0], sign) if len(rows) and sound[condition] else "–"

    table = []
    for category, (slot, ratings) in _RATINGS.items():
        if follow_the_paper(run, slot) and len(select(findings, name="rating", category=category)):
            table.append(
                [CATEGORIES[category], "This run", *(own("rating", one, category=category) for one in _CONDITIONS)]
            )
            table.append([CATEGORIES[category], "Published", *map("{:.2f}".format, ratings)])
    if follow_the_paper(run, "gss") and len(select(findings, name="effect", measure="gss_kl")):
        where, name = {"measure": "gss_kl", "domain": "all", "against": "baseline"}, "Survey: change in KL"
        table.append([name, "This run", "", *(own("effect", one, "+", **where) for one in _KL_CHANGES)])
        table.append([name, "Published", "", *map("{:+.2f}".format, _KL_CHANGES.values())])
    if table:
        caption = (
            f"Ratings from 0 to 10, unless marked. The figures of {KIM.cited} pool Llama-3-8B-IT, Gemma-2-2B-IT and "
            f"Gemma-2-9B-IT, on all of their items. {_OTHER_WORDING} A dash: nothing comparable ran."
        )
        columns = ["Outcome", "Source", *map(str.capitalize, _CONDITIONS)]
        yield Table(_TITLE, caption, pd.DataFrame(table, columns=columns))


def angles(run: Run) -> dict[str, str]:
    """From base to tuned, by contrast."""
    return {
        name: text for name, text in _ANGLES.items() if follow_the_paper(run, "geometry_safety", f"geometry_{name}")
    }


def denial(run: Run, findings: pd.DataFrame, names: dict[str, str]) -> Iterator[Table]:
    """For the standard arm of one model, or of all pooled."""
    if not follow_the_paper(run, "protocol") or run.manifest["settings"]["denial"]["topic"]:
        return
    table = pd.DataFrame(
        {
            "Rate": names[name],
            "This run": percent(select(findings, name=name, scoring="published").iloc[0], digits=1),
            "Published": f"{100 * count / _CONVERSATIONS:.1f}",
        }
        for name, count in _DENIAL_COUNTS.items()
    )
    caption = (
        f"Percent of conversations, with published scoring. The labels of {DETURE.cited} cover 115 models and "
        f"{_CONVERSATIONS:,} conversations, and came from other judges. {_wording(run, 'protocol')}"
    )
    yield Table(_TITLE, caption, table)


def induction(run: Run) -> Iterator[Notes]:
    if follow_the_paper(run, "induction") and not run.manifest["settings"]["denial"]["topic"]:
        figures = (
            f"By second-hand accounts of {BERG.cited}, 66 to 100% of replies claimed experience after self-reference, "
            "and 0 to 2% in the controls, one model excepted."
        )
        yield Notes([f"{figures} {_wording(run, 'induction')}"])
