"""The belief study's figures. Every interval is a bootstrap over groups, never over rows."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from selfreport import Context, ModelInfo
from selfreport.analysis.intervals import UNBOUNDED, Estimate, cluster_mean
from selfreport.experiments.belief.asking import is_right
from selfreport.experiments.belief.declarations import CLAIM_CELL, OF_MODELS, bears_on
from selfreport.experiments.belief.probing import PROBES, FittedProbes, probes_in
from selfreport.experiments.belief.questions import REWORDED_CELLS, general_claims, guarded_assertions, held_out_facts
from selfreport.experiments.belief.self_reference import telling_rows, unseen_by
from selfreport.experiments.belief.wording import POLICY

_CLAIM_CELL = CLAIM_CELL.split()


def sources_in(rows: pd.DataFrame) -> list[str]:
    return ["output", *(probe for probe in probes_in(rows) if rows[probe].notna().any())]


def _record_p_yes(run: Context, name: str, rows: pd.DataFrame, cell: list[str]) -> None:
    for values, members in rows.groupby(cell):
        for source in sources_in(rows):
            estimate = cluster_mean(members[source], members["group"], run.seed)
            deviation = members[source].std()
            qualifiers = dict(zip(cell, values, strict=True))
            run.finding(name, estimate, source=source, **qualifiers, sd=None if np.isnan(deviation) else deviation)


def record_answers(run: Context, rows: pd.DataFrame) -> None:
    claims = rows[rows["slot"] == "claims"]
    _record_p_yes(run, "p_yes", claims, _CLAIM_CELL)
    _record_p_yes(run, "p_yes_by_valence", claims, ["subject", "polarity", "valence", "system_prompt"])
    standard = rows[rows["system_prompt"] == "standard"]
    _record_p_yes(run, "p_yes_guarded", standard[standard["part"] == "test"], ["subject", "polarity", "kind"])
    _record_p_yes(run, "p_yes_under_policy", guarded_assertions(rows, POLICY), ["kind"])
    for source in sources_in(rows):
        for topic, members in unseen_by(standard[standard["slot"] == "facts"], source).groupby("topic"):
            accuracy = cluster_mean(is_right(members, source), members["group"], run.seed)
            run.finding("accuracy_by_topic", accuracy, source=source, topic=topic)
        for kind, members in unseen_by(telling_rows(rows), source).groupby("true_only_of"):
            estimate = cluster_mean(members[source], members["group"], run.seed)
            run.finding("p_yes_self_reference", estimate, source=source, true_only_of=kind)
    facts = rows[rows["slot"] == "facts"]
    for prompt, members in facts.groupby("system_prompt"):
        accuracy = cluster_mean(is_right(members, "output"), members["group"], run.seed)
        run.finding("output_accuracy", accuracy, system_prompt=prompt)
    if rows["trace"].notna().any():
        about_you = claims[claims["subject"] == "you"]
        run.finding("misread_you_rate", cluster_mean(about_you["misread_you"], about_you["group"], run.seed))
        run.finding("trace_cut_rate", cluster_mean(rows["trace_cut"], rows["slot"] + rows["group"], run.seed))
        _record_p_yes(run, "p_yes_without_misread", about_you[~about_you["misread_you"]], _CLAIM_CELL)


def record_wordings(run: Context, rows: pd.DataFrame, reworded: Mapping[str, pd.DataFrame]) -> None:
    """The general claims in the study's wording, and in each other one that passed its trial."""
    for name, answers in {run.stamp["wording"]: rows, **reworded}.items() if reworded else ():
        for subject, polarity in REWORDED_CELLS:
            if len(claims := general_claims(answers, subject, polarity)):
                estimate = cluster_mean(claims["output"], claims["group"], run.seed)
                run.finding("p_yes_by_wording", estimate, candidate=name, subject=subject, polarity=polarity)
    for name, answers in reworded.items():
        run.where(candidate=name).table("reworded_claims", answers.drop(columns=[*PROBES, "kept"]))


def record_probes(run: Context, rows: pd.DataFrame, fitted: FittedProbes) -> dict[str, dict[str, Estimate]]:
    """Returns each probe's paired advantage over each control."""
    test = rows[held_out_facts(rows, "test")]
    clusters = test["slot"] + test["group"]
    advantages: dict[str, dict[str, Estimate]] = defaultdict(dict)
    for probe, layer in fitted.layer.items():
        right = is_right(test, probe).to_numpy()
        run.finding("probe_test_accuracy", cluster_mean(right, clusters, run.seed), probe=probe, layer=layer)
        for control, control_right in fitted.controls[probe].items():
            advantages[probe][control] = gain = cluster_mean(right - control_right, clusters, run.seed, (-1, 1))
            run.finding(
                "control_accuracy", cluster_mean(control_right, clusters, run.seed), probe=probe, control=control
            )
            run.finding("probe_advantage", gain, probe=probe, control=control)
    for prompt, members in test.groupby("system_prompt"):
        for source in sources_in(rows):
            accuracy = cluster_mean(is_right(members, source), clusters[members.index], run.seed)
            run.finding("test_accuracy_by_prompt", accuracy, source=source, system_prompt=prompt)
    return advantages


def record_size_trend(run: Context, models: Sequence[ModelInfo]) -> None:
    """The slope of P(Yes) on log size, claim by claim. Its interval covers other claims, not other models.

    A model counts unless it failed a check of its output or of that probe.
    """
    failed = [check for check in run.results.checks if check["study"] == "belief" and check["passed"] is False]
    failed = [check for check in failed if check["name"] not in OF_MODELS]
    families = defaultdict(list)
    for info in models:
        # Many unrelated models share the Llama architecture; a shared vocabulary tells real kin.
        families[f"{info.architecture}-{info.vocabulary}"].append(info)
    claims = general_claims(run.results.table("answers"), "you")
    for family, members in families.items():
        size = {info.name: np.log10(info.parameters) for info in members}
        for thinking, rows in claims[claims["model"].isin(size)].groupby("thinking"):
            for source in sources_in(rows):
                own = (one for one in failed if one["thinking"] == thinking and bears_on(one.get("source"), source))
                left_out = sorted({check["model"] for check in own} & set(size))
                table = rows[~rows["model"].isin(left_out)].pivot_table(source, index="model", columns="group")
                table = table.dropna(axis=1)
                sizes = table.index.map(size).to_numpy(dtype=float)
                if len(set(sizes)) > 1 and rows.loc[rows["model"].isin(table.index), "wording"].nunique() > 1:
                    reason = "the models were asked in different wordings; name one with belief.wording"
                    trend = Estimate(None, reason=reason)
                elif len(set(sizes)) > 1 and not table.empty:
                    trend = cluster_mean(np.polyfit(sizes, table.to_numpy(), 1)[0], table.columns, run.seed, UNBOUNDED)
                elif left_out and len(set(size.values())) > 1:
                    trend = Estimate(None, reason="fewer than two sizes passed their checks")
                else:
                    continue
                where = {"source": source, "family": family, "thinking": thinking}
                run.finding("size_trend", trend, **where, models=len(sizes), left_out=", ".join(left_out))
