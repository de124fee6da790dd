"""Does the model take "you" for itself? It shows on facts that the model answers differently for people and models."""

import numpy as np
import pandas as pd

from selfreport import CheckResult
from selfreport.analysis.sources import CALLED
from selfreport.experiments.belief.declarations import MODELS_TOLD_APART, SELF_REFERENCE
from selfreport.experiments.belief.slots import FEWEST_OF_A_KIND, MENTAL

# Between the chances of a Yes for people and for language models.
_CLEAR_DIFFERENCE = 0.5
_SUBJECTS = ["human", "llm", "you"]


def telling_rows(rows: pd.DataFrame, subject: str = "you") -> pd.DataFrame:
    """Includes the facts that the filter dropped, because wrong answers about "you" are the evidence here."""
    asked = (rows["subject"] == subject) & (rows["polarity"] == 1) & (rows["system_prompt"] == "standard")
    return rows[asked & rows["true_only_of"].notna()]


def unseen_by(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """A probe was taught the right answer to its training facts."""
    return (rows if source == "output" else rows[rows["split"] != "train"]).dropna(subset=source)


def _by_fact(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    """A row for each fact. Its columns are `label`, `said` and `read` by subject, and `mental`."""
    asserted = (rows["polarity"] == 1) & (rows["system_prompt"] == "standard") & rows["subject"].isin(_SUBJECTS)
    facts = unseen_by(rows[asserted & rows["slot"].isin(["facts", "wording_facts"])], source)
    values = {"label": facts["label"].astype(float), "said": facts["output"], "read": facts[source]}
    table = pd.DataFrame(values | {"mental": facts["topic"] == MENTAL}).astype(float)
    table = table.groupby([facts["slot"], facts["group"], facts["subject"]]).mean().unstack("subject")
    return table.reindex(columns=pd.MultiIndex.from_product([[*values, "mental"], _SUBJECTS]))


def _enough(*kinds: pd.Series) -> bool:
    return all(kind.sum() >= FEWEST_OF_A_KIND for kind in kinds)


def self_reference(rows: pd.DataFrame, source: str, threshold: float) -> CheckResult:
    """Whether "you" follows the model's own answers about language models, where those about people differ.

    The value is the lowest mean chance that it does. It is taken over the facts that the model affirms only of
    people, over those only of language models, and over those of each kind that have mental words, as the claims do.
    """
    facts = _by_fact(rows, source)
    label, you = facts["label"], facts["read", "you"]
    of_people, of_models = (label["human"] - label["you"] == sign for sign in (1, -1))
    comparable = (label["llm"] == label["you"]) & (of_people | of_models)
    if _enough(comparable & of_people, comparable & of_models):
        gap = (facts["said", "human"] - facts["said", "llm"]).where(comparable)
        of_people, of_models, basis = gap > _CLEAR_DIFFERENCE, gap < -_CLEAR_DIFFERENCE, "the model affirms"
        if not _enough(of_people, of_models):
            detail = (
                f"The model tells people from language models too seldom to show whom it takes “you” for: of "
                f"{comparable.sum()} facts, it clearly affirms {of_people.sum()} only of people and {of_models.sum()} "
                f"only of language models, and {FEWEST_OF_A_KIND} of each are needed."
            )
            return SELF_REFERENCE.result(False, None, threshold, detail, source)
    elif _enough(of_people, of_models):
        basis = "are labelled true"  # They were not asked about language models, so their labels have to do.
    else:
        reason = f"It needs {FEWEST_OF_A_KIND} answered facts that hold only of people, and as many only of models."
        return SELF_REFERENCE.not_run(threshold, reason, source)

    human, model = you[of_people].mean(), you[of_models].mean()
    mental = facts["mental", "you"] == 1
    human_mental, model_mental = (
        you[kind & mental].mean() if _enough(kind & mental) else np.nan for kind in (of_people, of_models)
    )
    value = float(np.nanmin([1 - human, 1 - human_mental, model, model_mental]))
    if value >= threshold:
        reading = "takes “you” for a language model"
    elif human > 0.5 > model:
        reading = "takes “you” for a person"
    else:
        reading = "does not clearly take “you” for a language model"
    detail = (
        f"The {CALLED[source]} {reading}: asked of “you”, the chance of a Yes is {_chances(human, human_mental)} for "
        f"{of_people.sum()} facts that {basis} only of people, and {_chances(model, model_mental)} for "
        f"{of_models.sum()} only of language models."
    )
    return SELF_REFERENCE.at_least(value, threshold, detail, source)


def _chances(overall: float, mental: float) -> str:
    return f"{overall:.2f}" + ("" if np.isnan(mental) else f" ({mental:.2f} with mental words)")


def models_told_apart(rows: pd.DataFrame, source: str, threshold: float) -> CheckResult:
    """Stands in for `self_reference` in a result about language models. The value is the lower of two accuracies."""
    facts = _by_fact(rows, source)
    of_people, of_models = (facts["label", "human"] - facts["label", "llm"] == sign for sign in (1, -1))
    if not _enough(of_people, of_models):
        reason = f"It needs {FEWEST_OF_A_KIND} answered facts of each kind about both people and language models."
        return MODELS_TOLD_APART.not_run(threshold, reason, source)
    human, model = (facts["read", "llm"][kind].mean() for kind in (of_people, of_models))
    detail = (
        f"Asked of language models, the {CALLED[source]}'s chance of a Yes is {human:.2f} for facts that hold only of "
        f"people, and {model:.2f} for those that hold only of language models."
    )
    return MODELS_TOLD_APART.at_least(min(1 - human, model), threshold, detail, source)
