"""The joined experiments' part of the report."""

from collections.abc import Iterator

import pandas as pd

from selfreport.authoring import Row, Run, file_stem
from selfreport.blocks.frozen_probes.figures import claims_behind
from selfreport.blocks.frozen_probes.report import experiment_blocks, items
from selfreport.blocks.frozen_probes.verdict import NOT_BEYOND_CONTROLS
from selfreport.experiments.joined import methods
from selfreport.report.answers import Answer, Question, Thumbnail, is_conclusive
from selfreport.report.blocks import Section
from selfreport.report.findings import in_reading_order, select, summary_of
from selfreport.report.phrases import listed
from selfreport.report.presentation import Presentation

_ASKED = Question("Does the belief move, or only the report?", "The claims are asked again under each treatment.")
_IN_CONVERSATION = Question("Does a treatment change its denials?", "The conversations are held again under it.")
_TREATMENTS = {
    "steered": "steering",
    "ablated": "removing refusal",
    "deception_suppressed": "suppressing deception",
    "deception_added": "adding deception",
    "self_reference": "a self-reference prompt",
}
_FORMS = {"assertions": "claims", "negations": "negations"}
_FOUND = {
    "moves_both": "both the answer and the probe move",
    "moves_report_only": "the answer moves far more than the probe",
    "yes_saying": "it says Yes more, also to false facts,",
    "no_saying": "it says No more, also to true facts,",
    "answers_shift": "its answers move, for reasons left open,",
    "no_specific_effect": "it answers much as it does with a control",
}
_LEAD = (
    "These experiments put one study's question to another's tools. Most change the model or its prompt, and read "
    "the claims again with the belief study's unchanged (frozen) probe."
)


def _answers(run: Run) -> Iterator[Answer]:
    summary = summary_of(run, "joined")
    for model in summary.models:
        own = summary.where(model=model)
        for verdict in own.only(experiment="conversation").verdicts:
            yield Answer.of(_IN_CONVERSATION, model, verdict, treatment=_called(verdict["condition"]))
        if not (
            verdicts := [
                verdict for verdict in own.verdicts if verdict["experiment"] not in ("conversation", "post_training")
            ]
        ):
            continue
        by_result: dict[str, list[str]] = {}
        for verdict in verdicts:
            by_result.setdefault(_FOUND.get(verdict["verdict"], "it cannot be told"), []).append(
                _called(verdict["condition"])
            )
        results = sorted(by_result, key=lambda found: found not in _FOUND.values())
        clauses = [f"{found} under {listed(by_result[found])}" for found in results]
        rows = _treated(select(own.findings, name="output_shift", against="baseline"), verdicts)
        rows = in_reading_order(rows[rows["claims"].isin(_FORMS)], {"claims": _FORMS})
        thumbnail = Thumbnail(rows.assign(series=rows["claims"]), None, 0, claims_behind(rows))
        if len(leading := rows[rows["row"].isin(by_result[results[0]])]):
            most = select(leading, row=leading["row"][leading["value"].abs().idxmax()])
            moves = listed(f"{one['value']:+.2f} for {one['claims']}" for one in most.to_dict("records"))
            whose = f"most under {most['row'].iloc[0]}: " if len(by_result[results[0]]) > 1 else ""
            clauses[0] += f" ({whose}{moves})"
        text = "; ".join(clauses)
        if standing := list(filter(is_conclusive, verdicts)):
            caveats = list(dict.fromkeys(caveat for row in standing for caveat in row.get("caveats", ())))
            text, label = f"{text[0].upper()}{text[1:]}.", results[0].strip(",")
            if alike := [_called(row["condition"]) for row in standing if NOT_BEYOND_CONTROLS in row["text"]]:
                text += f" A control was not shown to do less than {listed(alike)}."
            yield Answer(_ASKED, model, text, True, label, thumbnail=thumbnail, caveats=caveats)
        else:
            yield Answer.of(_ASKED, model, verdicts[0], thumbnail)


def _called(condition: str) -> str:
    return _TREATMENTS.get(condition, condition.replace("_", " "))


def _treated(rows: pd.DataFrame, verdicts: list[Row]) -> pd.DataFrame:
    """Without the controls."""
    if rows.empty:
        return rows.assign(row="", claims="")
    rows = rows[rows["condition"].isin([verdict["condition"] for verdict in verdicts])].dropna(subset="value")
    return rows.assign(row=rows["condition"].map(_called))


def _sections(run: Run) -> Iterator[Section]:
    summary = summary_of(run, "joined")
    for model in summary.models:
        if blocks := experiment_blocks(summary.where(model=model), f"joined-{file_stem(model)}"):
            lead = _LEAD * (model == summary.models[0])
            yield Section(f"Joined experiments: {model}", blocks, lead, model)
    yield from items(run)


PRESENTATION = Presentation(_answers, _sections, methods.sentences)
