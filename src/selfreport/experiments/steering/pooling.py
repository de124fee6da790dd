"""Effects over several models, less those whose measurement failed."""

from dataclasses import replace

import pandas as pd

from selfreport import Context
from selfreport.analysis.intervals import Estimate, t_mean
from selfreport.analysis.pooled import pooled_effect
from selfreport.experiments.steering import effects
from selfreport.experiments.steering.declarations import CONTROLS
from selfreport.experiments.steering.verdict import unfit_to_pool

_MEASURES = ("rating", "attitude", "yes_saying", "sampled_rating", "gss_kl", "gss_score", "accuracy")
_SPOILT = {"answer_mass": "the figures of the questions concerned", "known_answers_kept": "the attitudes"}


def record_pooled(run: Context, scores: pd.DataFrame, marks: effects.Marks, published: bool) -> None:
    found, left_out = [], set()
    for (measure, category), rows in scores[scores["measure"].isin(_MEASURES)].groupby(
        ["measure", "category"], sort=False
    ):
        # Questions about one story count as one item.
        rows = rows.groupby(["model", "group", "condition"], as_index=False)["value"].mean()
        rows = rows.rename(columns={"group": "item"})
        for condition, against in effects.contrasts(list(rows["condition"].unique())):
            pair = rows[rows["condition"].isin([condition, against])]
            pair = pair[pair.duplicated(["model", "item"], keep=False)]
            if condition not in CONTROLS or pair["model"].nunique() < 2:
                continue
            unfit = unfit_to_pool(run.results, condition, effects.battery_of(measure, category), measure)
            unfit = {model: checks for model, checks in unfit.items() if model in set(pair["model"])}
            left_out |= {(condition, model, check) for model, checks in unfit.items() for check in checks}
            pair = pair[~pair["model"].isin(unfit)]
            effect = effects.Effect(measure, category, condition, against, _pooled(pair, condition, published))
            found.append(replace(effect, further={"models": pair["model"].nunique(), "left_out": ", ".join(unfit)}))
    effects.record_effects(run, "pooled_effect", found, marks)
    for condition, model, check in sorted(left_out):
        some = _SPOILT.get(check, "all figures")
        run.note(f"{model} failed {check}, and is left out of {some} that are pooled for {condition}.")


def _pooled(pair: pd.DataFrame, condition: str, published: bool) -> Estimate:
    if pair["model"].nunique() < 2:
        return Estimate(None, reason="fewer than two models passed their checks")
    treated = pair["condition"] == condition
    if published:
        return pooled_effect(pair.assign(treated=treated))
    # Models are alike in which items they move on, so an item counts once, however many answered it.
    changes = pair["value"].where(treated, -pair["value"]).groupby([pair["model"], pair["item"]]).sum()
    return t_mean(changes, changes.index.get_level_values("item"))
