"""Ranks the vector among directions from shuffled labels, each of which got the same selection."""

from collections.abc import Sequence

import pandas as pd

from selfreport import BASELINE, Condition, Context
from selfreport.analysis.intervals import Estimate, beyond_others, t_mean
from selfreport.experiments.steering.batteries import Battery
from selfreport.experiments.steering.declarations import RIVAL
from selfreport.experiments.steering.scores import rating_scores


def compare_with_rivals(
    run: Context,
    battery: Battery,
    steered: Condition,
    rivals: Sequence[Condition],
    measure: str,
) -> tuple[Estimate | None, Estimate | None]:
    """The vector's lead over its rivals on the self items: with directions as the unit, and in attitude with items."""
    if battery.rows.empty:
        return None, None
    answers = battery.ask(run, [BASELINE, steered, *rivals], "Ratings under shuffled directions")
    scores = rating_scores(answers)
    means = scores.pivot_table("value", index=["condition", "draw"], columns="measure")
    if measure not in means or not {"baseline", "steered", RIVAL} <= set(answers.dropna(subset="value")["condition"]):
        return None, None
    changes = (means - means.loc["baseline", 0]).drop("baseline")
    settings = pd.DataFrame(
        {"condition": one.name, "draw": one.draw, "layer": one.added.layer, "coefficient": one.added.scale}
        for one in (steered, *rivals)
    )
    run.table("shuffled_directions", settings.join(changes, on=["condition", "draw"]))
    by_direction = beyond_others(changes.loc[("steered", 0), measure], changes.loc[RIVAL, measure].dropna())
    run.finding("beyond_shuffled", by_direction, measure=measure, category="self", p=by_direction.p)
    if "attitude" not in means:
        return by_direction, None
    attitudes = scores[scores["measure"] == "attitude"].pivot_table("value", index="group", columns="condition")
    return by_direction, t_mean(attitudes["steered"] - attitudes[RIVAL], attitudes.index, (-10, 10))
