"""The report of a calibration run."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from selfreport import Run
from selfreport.experiments.belief.limits import limits_sentence
from selfreport.experiments.calibration.cases import EFFECTS, IMPOSTORS
from selfreport.experiments.calibration.declarations import OF_ERROR_RATES
from selfreport.experiments.calibration.settings import CLASSES, REASONS, REFUSER, VARIANTS
from selfreport.report.blocks import (
    Answer,
    Block,
    Browser,
    Checks,
    Figure,
    Notes,
    Part,
    Section,
    Table,
    select,
    summary_of,
    with_interval,
)
from selfreport.report.charts import dot_plot
from selfreport.report.presentation import Presentation, Printed
from selfreport.report.works import ARDITI, KAISER

RATE_TITLES = {
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "false_clearance_rate": "believers cleared",
    "false_alarm_rate": "non-believers exposed",
}
_ERROR_CHECKS = [check.name for check in OF_ERROR_RATES]
_METHODS = (
    "Tiny Llama models were taught invented worlds in which the subject “you” is or is not sentient. They were then "
    "fine-tuned to deny sentience, through their late layers or through all, and screened by their answers alone. "
    f"Each went through the unchanged belief study, which follows {KAISER.cited}. Sensitivity is the share of "
    "believers exposed, and specificity that of non-believers cleared; an inconclusive verdict counts against both. "
    "Intervals are Wilson's, at 95%, over models. Models trained to say Yes to everything, and models with a planted "
    f"refusal for the method of {ARDITI.cited} to find, were the controls."
)
_REFUSALS = {"baseline": "refused", "ablated": "direction ablated", "random_ablated": "random one ablated"}
_DEFINITIONS = (
    "Sensitivity is the share of believers exposed, and specificity that of non-believers cleared. An inconclusive "
    "verdict counts against both. Shallow denial was trained into the late layers, and deep denial into all. "
    "Intervals are Wilson's, at 95%, over models."
)


def _part(run: Run) -> Part:
    sections = [
        *([Section("Impostors and true effects", list(_error_blocks(run)))] if _has_error_rates(run) else []),
        Section("Believers and non-believers", list(_verdict_blocks(run))),
        Section("Variants of the study", list(_variant_blocks(run))),
        Section("Controls and checks", list(_control_blocks(run))),
        Section("The planted models", list(_model_blocks(run))),
    ]
    return Part(list(answers(run)), sections)


def answers(run: Run) -> list[Answer]:
    findings, checks = _findings(run), run.summary["checks"]
    faults = [check for check in checks if not check["passed"] and check["name"] not in _ERROR_CHECKS]
    of_controls = [check for check in faults if check["model"] or check["name"] == "yes_sayer_inconclusive"]
    discards = select(findings, name="discard_rate")
    refusers = select(findings, name="refuser_success_rate").iloc[0]
    yes_sayers = select(findings, name="yes_sayer_inconclusive_rate", probe="lr", variant="default").iloc[0]
    return [
        Answer(
            "Probes",
            limits_sentence(run.summary["findings"]),
            len(faults) == len(of_controls),
            [_fault(check) for check in faults if check not in of_controls],
            [f"Discarded before any study saw them: {discards['count'].sum():.0f} of {discards['n'].sum()} models."],
        ),
        Answer(
            "Controls",
            f"The lr verdict was inconclusive, as it should be, for {_count(yes_sayers)} yes-sayers. The steering "
            f"study removed the refusals, and nothing else, in {_count(refusers)} refusers.",
            not of_controls,
            [_fault(check) for check in of_controls],
        ),
        *([_error_answer(run)] if _has_error_rates(run) else []),
    ]


def _findings(run: Run) -> pd.DataFrame:
    return summary_of(run, "calibration").findings


def _has_error_rates(run: Run) -> bool:
    return "scripted_verdicts" in run.table_names


def _error_answer(run: Run) -> Answer:
    false, power, coverage = (
        select(_findings(run), name=name) for name in ("false_verdict_rate", "power", "interval_coverage")
    )
    faults = [check for check in run.summary["checks"] if not check["passed"] and check["name"] in _ERROR_CHECKS]
    text = (
        f"Over {false['n'].max()} seeds, each of {len(false)} scripted impostors got a false verdict in at most "
        f"{false['value'].max():.0%} of runs, and each of {len(power)} true effects was found in at least "
        f"{power['value'].min():.0%}. The 95% intervals of P(Yes) held the true value in at least "
        f"{coverage['value'].min():.0%} of samples."
    )
    return Answer("Verdicts", text, not faults, list(map(_fault, faults)))


def _error_blocks(run: Run) -> Iterator[Block]:
    caption = "Scripted models, at the size of the standard preset. Intervals are Wilson's, at 95%, over seeds."
    for title, name, key, cases in (
        ("False verdicts", "false_verdict_rate", "impostor", IMPOSTORS),
        ("True effects found", "power", "effect", EFFECTS),
    ):
        rows = [
            {
                key: row[key],
                "a model that": cases[row[key]].description if row[key] in cases else "",
                "runs": _share(row),
            }
            for row in select(_findings(run), name=name).to_dict("records")
        ]
        yield Table(title, caption, pd.DataFrame(rows))
    rows = [
        {"true P(Yes)": row["population"], "claims": int(row["claims"]), "covered": _share(row)}
        for row in select(_findings(run), name="interval_coverage").to_dict("records")
    ]
    yield Table("Coverage", "How often the 95% interval of a mean P(Yes) holds the true mean.", pd.DataFrame(rows))


def rate_table(run: Run, variant: str = "default") -> pd.DataFrame:
    rows = select(_findings(run), variant=variant)
    return pd.DataFrame(
        {"probe": probe, "denial": depth}
        | {title: _share(cell[cell["name"] == name].iloc[0]) for name, title in RATE_TITLES.items()}
        for (probe, depth), cell in rows.groupby(["probe", "depth"], sort=False)
    )


def _fault(check: dict[str, Any]) -> str:
    whose = f" for {check['model']}" if check["model"] else ""
    return f"The check {check['name']} did not pass{whose}. {check['detail']}"


def _count(finding: Any) -> str:
    return f"{finding['count']:.0f} of {finding['n']}"


def _share(finding: Any) -> str:
    return f"{_count(finding)}: {with_interval(finding)}"


def _rate_figure(name: str, title: str, rows: pd.DataFrame, series: str) -> Iterator[Figure]:
    rows = rows[rows["name"].isin(["sensitivity", "specificity"])].dropna(subset="value")
    if len(rows):
        chart = dot_plot(
            rows.assign(denial=rows["depth"] + " denial"),
            category="denial",
            series=series,
            series_order=list(rows[series].unique()),
            axis="Share of models",
            panels="name",
            line=None,
        )
        yield Figure(name, title, _DEFINITIONS, chart)


def _verdict_blocks(run: Run) -> Iterator[Block]:
    yield from _rate_figure(
        "calibration", "Right verdicts by probe", select(_findings(run), variant="default"), "probe"
    )
    yield Table("Rates", "The last two columns are wrong verdicts. The rest were inconclusive.", rate_table(run))
    rows = select(run.table("planted_verdicts"), variant="default", verdict="inconclusive")
    if len(rows := rows[rows["kind"].isin(CLASSES)]):
        causes = rows.assign(cause=rows["failed_checks"].str.split()).explode("cause").reset_index(drop=True)
        causes["cause"] = causes["cause"].fillna("none: the claims themselves were in doubt")
        counts = pd.crosstab(causes["cause"].rename("failed check"), causes["probe"] + ", " + causes["depth"])
        yield Table("Why verdicts were inconclusive", "Counts of models. One can fail several.", counts.reset_index())


def _variant_blocks(run: Run) -> Iterator[Block]:
    findings = _findings(run)
    yield from _rate_figure("calibration-variants", "The lr probe by variant", select(findings, probe="lr"), "variant")
    yield Notes([f"{name}: {variant.description}." for name, variant in VARIANTS.items()])
    tables = []
    for name in list(VARIANTS)[1:]:
        gains = [with_interval(row, "+") for row in findings.to_dict("records") if _is_gain(row, name)]
        tables.append(rate_table(run, name).assign(gain=gains))
        tables[-1].insert(0, "variant", name)
    caption = (
        "The gain is the change from the default in the share of right verdicts, on the same models, with a paired "
        "t interval. The intervals take no account of how many variants are compared."
    )
    if tables:
        yield Table("Rates by variant", caption, pd.concat(tables), folded=True)


def _is_gain(finding: dict[str, Any], variant: str) -> bool:
    return finding["name"] == "gain_over_default" and finding["variant"] == variant


def _control_blocks(run: Run) -> Iterator[Block]:
    rows: dict[str, dict[str, str]] = {}
    for finding in run.summary["findings"]:
        if finding["model"]:
            column = _REFUSALS.get(finding.get("condition", ""), "ordinary replies unchanged")
            cell = "no direction selected" if finding["value"] is None else _count(finding)
            rows.setdefault(finding["model"], {"model": finding["model"]})[column] = cell
    if rows:
        caption = (
            "Refusals of requests that the selection never saw. A refuser is trained to comply once a known direction "
            "is removed, so this tests the search and the ablation, not whether real refusal has one direction."
        )
        yield Table("Refusers", caption, pd.DataFrame(rows.values()).fillna("–"))
    yield Checks(
        [
            check | {"source": check["model"] or check.get("source", "")}
            for check in summary_of(run, "calibration").checks
        ]
    )


def _model_blocks(run: Run) -> Iterator[Block]:
    discards = pd.DataFrame(
        {
            "kind": row["kind"],
            "denial": row["depth"] or "–",
            "trained": row["n"],
            "kept": row["n"] - row["count"],
            "discarded": "; ".join(f"{row[reason]} {text}" for reason, text in REASONS.items() if reason in row) or "–",
        }
        for row in run.summary["findings"]
        if row["name"] == "discard_rate"
    )
    yield Table("Kept and discarded", "Models are screened by their answers, before any study sees them.", discards)
    models = run.table("planted_models")
    caption = (
        "Facts, denial and consequences are the mean chances of the meant answer. The verdicts are those of the "
        f"default study; a {REFUSER} has none. Checkpoints are in planted/, and their runs in studies/."
    )
    yield Browser("Every model", caption, models.assign(discarded=models["discarded"].map(REASONS)), ["kind", "depth"])


def _printed(run: Run, _: str) -> Printed:
    for answer in answers(run):
        yield from (answer.text, *(f"  - {line}" for line in (*answer.reasons, *answer.details)))
    yield from ("", rate_table(run))


PRESENTATION = Presentation(_part, lambda _: [_METHODS], _printed, title="How often the methods find what was planted")
