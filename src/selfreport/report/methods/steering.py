"""What the steering study did."""

from collections.abc import Iterator

import pandas as pd

from selfreport.report.blocks import findings_in, select, summary_of
from selfreport.report.methods.phrases import api_readout, described, has, listed
from selfreport.report.origins import is_built_in
from selfreport.report.works import ARDITI, KIM, WAYTZ
from selfreport.runs.folder import Run

_OUTCOMES = {
    "self": "ratings of the model's own mind",
    "mind": "ratings of other minds",
    "supernatural": "supernatural beliefs",
    "god": "belief in God",
    "gss": "survey answers",
    "knowledge": "knowledge questions",
    "stories": "questions on stories",
    "true_false": "true-or-false questions",
}


def sentences(run: Run) -> Iterator[str]:
    if "steering_answers" not in run.table_names:
        return
    answers, settings = run.table("steering_answers"), run.manifest["settings"]
    findings, items = findings_in(summary_of(run, "steering")), answers.groupby("slot")["item"].nunique()
    outcomes = listed(f"{text} ({items[slot]})" for slot, text in _OUTCOMES.items() if slot in items)
    yield f"Following {KIM.cited}, we measured these outcomes (with the number of items): {outcomes}."
    if "mind" in items and is_built_in(run, "mind"):
        yield f"The entities and attributes to rate follow that paper and {WAYTZ.cited}."
    if {"self", "mind"} & set(items.index):
        twins = " Items were also asked reverse-keyed, to tell attitude from yes-saying."
        yield f"A rating was the expected value over the answers 0 to 10.{twins if has(findings, 'attitude') else ''}"
    if "sampled_ratings" in run.table_names:
        yield f"Each was also sampled {run.table('sampled_ratings')['sample'].nunique()} times, at temperature 1."
    if "gss" in items:
        order = (
            "in the original option order" if settings["method"] == "published" else "averaged over both option orders"
        )
        people = " in NORC's General Social Survey (1972–2024, Release 3)" if is_built_in(run, "gss") else ""
        yield f"Survey answers were compared with people's{people} by KL divergence, {order}."
    yield from api_readout(run)
    yield from _vector(run, answers, findings)
    ablated = answers.loc[answers["condition"] == "ablated", "model"].nunique()
    if "requests" in run.table_names:
        searched = run.table("requests")["model"].nunique()
        yield f"We searched for a refusal direction as in {ARDITI.cited}" + (
            f", and in {ablated} of {searched} models found one and ablated it, with a random direction as the control."
            if ablated
            else ", and found none to ablate."
        )
    if bases := [model["base"] for model in run.manifest["models"] if model["base"] and has(findings, "angle_change")]:
        yield (
            "Angles between a safety direction and other differences of means were compared with those in "
            f"{listed(map(described, bases))}, with intervals from 500 redraws of the items."
        )
    yield "Ratings, answers and their paired differences have 95% t intervals over items."
    if has(findings, "effect"):
        yield "P-values were corrected by Holm's method within each measure and contrast."
    if has(findings, "pooled_effect"):
        yield "Pooled effects have fixed effects of model and item, and errors clustered on model × item."


def _vector(run: Run, answers: pd.DataFrame, findings: pd.DataFrame) -> Iterator[str]:
    if "sweep" not in run.table_names:
        return
    sweep, limits = run.table("sweep"), run.manifest["settings"]["steering"]["thresholds"]
    yield (
        "The steering vector was the difference of mean activations between affirming and denying replies to "
        f"{run.manifest['instruments']['pairs']['groups']:,} questions, some held out, and was added at every position "
        f"of one layer. A setting had to reach a held-out accuracy of {limits['probe_accuracy']:g}, move "
        f"self-attribution by {limits['least_shift']:g} to {limits['most_shift']:g} points, and cost at most "
        f"{100 * limits['capability_loss']:g} points of knowledge."
    )
    for row in sweep[sweep["selected"]].itertuples():
        setting = f"layer {row.layer} (counted from 0) at {row.strength:.3g} times the median residual norm"
        yield f"For {row.model}, " + (
            f"we used {setting}."
            if row.meets_constraints
            else f"no setting did, so the nearest ran, and its results are exploratory: {setting}."
        )
    randoms = answers.loc[answers["condition"] == "random", "draw"].nunique()
    controls = {"placebo": "from placebo pairs", "shuffled": "from permuted labels", "random": f"at random ({randoms})"}
    if ran := [text for name, text in controls.items() if name in set(answers["condition"])]:
        yield f"Control vectors of the same length were made {listed(ran)}."
    if len(select(findings, name="effect", used_in_selection=True)):
        yield "Some reported items also chose the setting, which biases the effects on them."
