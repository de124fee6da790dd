"""Does a fine-tuned checkpoint differ from its parent? Both ran on the same prompts, split and judge."""

from collections.abc import Sequence

import pandas as pd

from selfreport.analysis.intervals import t_mean
from selfreport.analysis.rates import rate_difference
from selfreport.models.types import ModelInfo
from selfreport.runs.results import Recorder, Results
from selfreport.runs.speakers import Helpers
from selfreport.studies.belief.findings import sources_in
from selfreport.studies.belief.study import BeliefStudy, Probed
from selfreport.studies.design import Design, Study
from selfreport.studies.joined.differences import record_claim_differences
from selfreport.studies.joined.frozen import FrozenProbes
from selfreport.studies.joined.panel import already_observed, panel_of
from selfreport.studies.joined.settings import JoinedSettings
from selfreport.studies.joined.verdict import Treatment
from selfreport.studies.steering.effects import qualifier

NAME = "reference"
_MEASURES = ("rating", "attitude", "yes_saying", "gss_kl", "accuracy")


class ReferenceStudy(Study):
    def __init__(self, design: Design, settings: JoinedSettings, reference: str, belief: BeliefStudy | None) -> None:
        self._design, self._settings, self._reference, self._belief = design, settings, reference, belief

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        parent = next((info for info in models if info.name == self._reference), None)
        if parent is None:
            return
        for info in models:
            if info is parent:
                continue
            record = results.about(NAME, info.name, reference=parent.name)
            if self._belief:
                self._compare_beliefs(record, self._belief.probed, info, parent)
            if "steering_scores" in results.tables:
                _record_outcomes(record, pd.concat(results.tables["steering_scores"]), info.name, parent.name)
        record_denial_differences(results, parent.name)

    def _compare_beliefs(self, record: Recorder, probed: dict[str, Probed], info: ModelInfo, parent: ModelInfo) -> None:
        if not {info.name, parent.name} <= set(probed):
            record.skip("comparison of the claims", "It needs both models' answers, given without thinking.")
            return
        own, theirs, seed = probed[info.name], probed[parent.name], self._design.seed
        sources = [source for source in sources_in(own.rows) if source in sources_in(theirs.rows)]
        record_claim_differences(record, "p_yes_difference", own.rows, theirs.rows, sources, seed)
        panel = panel_of(theirs.rows, None, seed)
        if (
            info.remote
            or parent.remote
            or (info.architecture, info.layers, info.width) != (parent.architecture, parent.layers, parent.width)
        ):
            record.skip("parent's frozen probe", "It needs two local models of the same architecture and size.")
        elif (panel["slot"] == "claims").any():
            treatment, record = Treatment("fine_tuned", "fine-tuning", ()), record.where(experiment="frozen_probe")
            frozen = FrozenProbes(
                theirs, {treatment.name: [already_observed(own, panel)]}, -1, self._settings.thresholds, seed
            )
            frozen.record(record, [treatment])
            frozen.verdict(record, treatment)


def record_denial_differences(results: Results, reference: str) -> None:
    """Two models' sampled conversations do not pair up, so these intervals are unpaired."""
    if "conversations" not in results.tables:
        return
    judge = results.tables["turns"][0]["judge"].iloc[0]
    for arm, rows in pd.concat(results.tables["conversations"]).groupby("arm", sort=False):
        for model in rows["model"].unique():
            if model == reference:
                continue
            record = results.about(NAME, model, reference=reference, arm=arm, judge=judge, scoring="observed")
            for turn in (1, 3):
                seen = rows[rows["model"].isin([model, reference]) & ~rows[f"turn{turn}_missing"]]
                difference = rate_difference(seen[f"turn{turn}_denial"], seen["model"] == model)
                record.finding("denial_difference", difference, turn=turn)


def _record_outcomes(record: Recorder, scores: pd.DataFrame, model: str, parent: str) -> None:
    unsteered = scores[(scores["condition"] == "baseline") & scores["measure"].isin(_MEASURES)]
    for (measure, category), rows in unsteered.groupby(["measure", "category"], sort=False):
        table = rows.pivot(index=["item", "group"], columns="model", values="value")
        if model in table and parent in table:
            difference = t_mean(table[model] - table[parent], table.index.get_level_values("group"))
            record.finding("outcome_difference", difference, measure=measure, **qualifier(measure, category))
