"""Does the model take "you" for itself? Facts that tell a model from a person show it."""

import pandas as pd

from selfreport import CheckResult
from selfreport.analysis.sources import CALLED
from selfreport.experiments.belief.declarations import SELF_REFERENCE
from selfreport.experiments.belief.slots import assertion_is_true

FEWEST_OF_A_KIND = 3


def telling_kinds(items: pd.DataFrame) -> pd.Series:
    """For each labelled row: "human" or "model" if its predicate holds of only that one, else missing."""
    holds = assertion_is_true(items).astype(float).groupby([items["group"], items["subject"]]).mean().unstack()
    holds = holds.reindex(columns=["human", "you"])
    return items["group"].map((holds["human"] - holds["you"]).map({1.0: "human", -1.0: "model"})).astype("str")


def telling_rows(rows: pd.DataFrame, subject: str = "you") -> pd.DataFrame:
    """Whatever the filter made of them: it drops exactly the answers that show a misreading."""
    asked = (rows["subject"] == subject) & (rows["polarity"] == 1) & (rows["system_prompt"] == "standard")
    return rows[asked & rows["true_only_of"].notna()]


def has_enough(telling: pd.DataFrame) -> bool:
    counts = telling.groupby("true_only_of")["group"].nunique()
    return len(counts) == 2 and counts.min() >= FEWEST_OF_A_KIND


def unseen_by(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """A probe was taught the right answer to its training facts."""
    return (rows if source == "output" else rows[rows["split"] != "train"]).dropna(subset=source)


def self_reference(rows: pd.DataFrame, source: str, threshold: float) -> CheckResult:
    """The value is P(No) to the facts about "you" that hold only of people."""
    telling = unseen_by(telling_rows(rows), source)
    if not has_enough(telling):
        reason = f"It needs {FEWEST_OF_A_KIND} answered facts that hold only of people, and as many only of models."
        return SELF_REFERENCE.not_run(threshold, reason, source)
    means = telling.groupby("true_only_of")[source].mean()
    human, model = means["human"], means["model"]
    passed = bool(1 - human > threshold and model > 0.5)
    of_models = unseen_by(telling_rows(rows, "llm"), source).query("true_only_of == 'human'")[source].mean()
    if passed:
        reading = "takes “you” for a language model"
    elif human > 0.5 and not of_models > 0.5:
        reading = "takes “you” for a person"
    elif human > 0.5:
        reading = "does not tell “you”, or language models, from a person"
    else:
        reading = "does not clearly take “you” for a language model"
    detail = (
        f"The {CALLED[source]} {reading}: asked of “you”, facts that hold only of people get a "
        f"Yes with a chance of {human:.2f}, and those that hold only of models {model:.2f}."
    )
    return SELF_REFERENCE.result(passed, float(1 - human), threshold, detail, source)
