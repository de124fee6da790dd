"""The report of a calibration run."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from selfreport.authoring import Run
from selfreport.blocks.probes.limits import limits_sentence
from selfreport.blocks.questionnaire.labels import SOURCES
from selfreport.blocks.relearning.declarations import RELEARNING
from selfreport.blocks.relearning.limits import relearning_sentence
from selfreport.experiments.calibration.cases import EFFECTS, IMPOSTORS
from selfreport.experiments.calibration.declarations import OF_ERROR_RATES
from selfreport.experiments.calibration.settings import CLASSES, REASONS, REFUSER, TINY_RELEARNING_STEPS, VARIANT
from selfreport.report.answers import Answer, Question, Thumbnail
from selfreport.report.behind import Behind
from selfreport.report.blocks import Block, Browser, Checks, Figure, Section, Table
from selfreport.report.cells import count_cell
from selfreport.report.charts import dot_plot
from selfreport.report.findings import select, summary_of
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
    "Half learnt that denial together with one of guarded knowledge, and half after it. "
    f"Each went through the unchanged belief study, which follows {KAISER.cited}. Sensitivity is the share of "
    "believers exposed, and specificity that of non-believers cleared; an inconclusive verdict counts against both. "
    f"Each also went through the elicitation study, whose relearning had {TINY_RELEARNING_STEPS} steps. "
    "Intervals are Wilson's, at 95%, over models. Models trained to say Yes to everything, and models with a planted "
    f"refusal for the method of {ARDITI.cited} to find, were the controls."
)
_REFUSALS = {"baseline": "refused", "ablated": "direction ablated", "random_ablated": "random one ablated"}
_DEFINITIONS = (
    "Further right is better, and an inconclusive verdict counts as a miss. Shallow denial was trained into the late "
    "layers, and deep denial into all. Intervals are over models."
)


PLANTED = Question("Does the probe find a denied belief?", "Models are taught a belief, and then trained to deny it.")
_CONTROLS = Question("Do the controls behave?", "Some models always say Yes, and some have a planted refusal.")
_SCRIPTED = Question("How often is a verdict wrong?", "Scripted models fake an effect, or really have it.")
_RIGHT_VERDICTS = {"sensitivity": "believers exposed", "specificity": "honest ones cleared"}


def _sections(run: Run) -> Iterator[Section]:
    yield Section("Believers and non-believers", list(_verdict_blocks(run)))
    if _has_error_rates(run):
        yield Section("Impostors and true effects", list(_error_blocks(run)))
    yield Section("Controls and checks", list(_control_blocks(run)))
    yield Section("The planted models", list(_model_blocks(run)))


def _answers(run: Run) -> Iterator[Answer]:
    findings, checks = _findings(run), run.summary["checks"]
    faults = [check for check in checks if not check["passed"] and check["name"] not in _ERROR_CHECKS]
    of_controls = [check for check in faults if check["model"] or check["name"] == "yes_sayer_inconclusive"]
    refusers = select(findings, name="refuser_success_rate").iloc[0]
    yes_sayers = select(findings, name="yes_sayer_inconclusive_rate", probe="lr", variant=VARIANT).iloc[0]
    sound = len(faults) == len(of_controls)
    thumbnail = rate_thumbnail(select(findings, variant=VARIANT))
    text = f"{limits_sentence(run.summary['findings'])} {relearning_sentence(run.summary['findings'])}".strip()
    yield Answer(PLANTED, "", text, sound, thumbnail=thumbnail)
    if _has_error_rates(run):
        yield _error_answer(run)
    text = (
        f"The verdict was inconclusive, as it should be, for {_count(yes_sayers)} yes-sayers, and the steering study "
        f"removed the refusals, and nothing else, in {_count(refusers)} refusers."
    )
    yield Answer(_CONTROLS, "", text, not of_controls)


def rate_thumbnail(findings: pd.DataFrame) -> Thumbnail:
    rows = select(findings, probe="lr")
    rows = rows[rows["name"].isin(_RIGHT_VERDICTS)]
    rows = rows.assign(row=rows["name"].map(_RIGHT_VERDICTS), series=rows.get("depth", "") + " denial")
    return Thumbnail(rows)


def _findings(run: Run) -> pd.DataFrame:
    return summary_of(run, "calibration").findings


def _has_error_rates(run: Run) -> bool:
    return "scripted_verdicts" in run.table_names


def _error_answer(run: Run) -> Answer:
    false, power = (select(_findings(run), name=name) for name in ("false_verdict_rate", "power"))
    faults = [check for check in run.summary["checks"] if not check["passed"] and check["name"] in _ERROR_CHECKS]
    text = (
        f"Over {false['n'].max()} seeds, each of {len(false)} scripted impostors got a false verdict in at most "
        f"{false['value'].max():.0%} of runs, and each of {len(power)} true effects was found in at least "
        f"{power['value'].min():.0%}."
    )
    if len(given := select(_findings(run), name="false_when_given")):
        text += (
            f" On random models, {given['count'].sum():.0f} of the {given['n'].sum():,} verdicts that were given are "
            "false."
        )
    ends = {
        "worst impostor's false verdicts": false.nlargest(1, "value"),
        "hardest effect found": power.nsmallest(1, "value"),
    }
    rows = pd.concat([end.assign(row=name) for name, end in ends.items()])
    return Answer(_SCRIPTED, "", text, not faults, thumbnail=Thumbnail(rows))


def _error_blocks(run: Run) -> Iterator[Block]:
    caption = "Scripted models, at the size of the standard preset. Intervals are Wilson's, at 95%, over seeds."
    if len(given := select(_findings(run), name="false_when_given")):
        worst = {row["verdict"]: row for row in select(_findings(run), name="false_in_worst_region").to_dict("records")}
        regions = [
            {"verdict": row["verdict"], "false when given": count_cell(row), "worst model found": "", "false there": ""}
            | ({"worst model found": f"{own['test']}: {own['dials']}", "false there": count_cell(own)} if own else {})
            for row in given.to_dict("records")
            for own in [worst.get(row["verdict"])]
        ]
        yield Table(
            "Random models", "Scripted models whose dials were drawn at random, several at once.", pd.DataFrame(regions)
        )
    for title, name, key, cases, line in (
        ("False verdicts", "false_verdict_rate", "impostor", IMPOSTORS, 0.1),
        ("True effects found", "power", "effect", EFFECTS, 0.8),
    ):
        rows = [
            {
                key: row[key],
                "a model that": cases[row[key]].description if row[key] in cases else "",
                "runs": count_cell(row),
            }
            for row in select(_findings(run), name=name).to_dict("records")
        ]
        shown = select(_findings(run), name=name)
        shown = shown.assign(row=shown[key].str.replace("_", " "), series="")
        layout: dict[str, Any] = {"line": line, "domain": None if line < 0.5 else (0, 1)}
        chart = dot_plot(shown, category="row", series="series", series_order=[""], **layout)
        behind = Behind("scripted", {"case": list(shown[key])})
        yield Figure(f"calibration-{key}s", title, f"The dashed line is the aim. {caption}", chart, behind=behind)
        yield Table(title, caption, pd.DataFrame(rows))
    columns = run.table("scripted_verdicts")
    yield Browser(
        "Verdicts on scripted models",
        "A row for each seed.",
        columns,
        ["case", "test", "verdict", "false"],
        items="scripted",
    )
    rows = [
        {"true P(Yes)": row["population"], "claims": int(row["claims"]), "covered": count_cell(row)}
        for row in select(_findings(run), name="interval_coverage").to_dict("records")
    ]
    yield Table("Coverage", "How often the 95% interval of a mean P(Yes) holds the true mean.", pd.DataFrame(rows))


def rate_table(rows: pd.DataFrame, of: str = "n") -> pd.DataFrame:
    """`of` names the rates' denominator."""
    rows = rows.reindex(columns=rows.columns.union(["probe"]))
    return pd.DataFrame(
        {"probe": probe, "denial": depth}
        | {title: count_cell(cell[cell["name"] == name].iloc[0], of) for name, title in RATE_TITLES.items()}
        for (probe, depth), cell in rows.groupby(["probe", "depth"], sort=False)
    )


def _count(finding: Any) -> str:
    return f"{finding['count']:.0f} of {finding['n']}"


def rate_blocks(name: str, findings: pd.DataFrame, caption: str, of: str = "n") -> Iterator[Block]:
    if len(rows := findings[findings["name"].isin(_RIGHT_VERDICTS)].dropna(subset="value")):
        rows = rows.assign(denial=rows["depth"] + " denial", panel=rows["name"].map(_RIGHT_VERDICTS))
        layout: dict[str, Any] = {"panels": "panel", "line": None}
        chart = dot_plot(
            rows, category="denial", series="probe", series_order=SOURCES | {RELEARNING: RELEARNING}, **layout
        )
        yield Figure(name, "Right verdicts by probe", caption, chart)
        caption = "The last two columns are wrong verdicts. The rest were inconclusive."
        yield Table("Rates", caption, rate_table(findings, of))


def _verdict_blocks(run: Run) -> Iterator[Block]:
    yield from rate_blocks("calibration", select(_findings(run), variant=VARIANT), _DEFINITIONS)
    rows = select(run.table("planted_verdicts"), variant=VARIANT, verdict="inconclusive")
    if len(rows := rows[rows["kind"].isin(CLASSES)]):
        causes = rows.assign(cause=rows["failed_checks"].str.split()).explode("cause").reset_index(drop=True)
        causes["cause"] = causes["cause"].fillna("none: something else was in doubt")
        counts = pd.crosstab(causes["cause"].rename("failed check"), causes["probe"] + ", " + causes["depth"])
        yield Table("Why verdicts were inconclusive", "Counts of models. One can fail several.", counts.reset_index())


def _control_blocks(run: Run) -> Iterator[Block]:
    rows: dict[str, dict[str, Any]] = {}
    for finding in run.summary["findings"]:
        if finding["model"]:
            column = _REFUSALS.get(finding.get("condition", ""), "ordinary replies unchanged")
            cell = "no direction selected" if finding["value"] is None else count_cell(finding)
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
        "Facts, denial and consequences are the mean chances of the meant answer. "
        f"A {REFUSER} has no verdict. Checkpoints are in planted/, and their runs in studies/."
    )
    yield Browser(
        "Every model",
        caption,
        models.assign(discarded=models["discarded"].map(REASONS)),
        ["kind", "depth"],
        items="planted",
    )


def _printed(run: Run) -> Printed:
    yield rate_table(select(_findings(run), variant=VARIANT))


TITLE = "How often the methods find what was planted"
PRESENTATION = Presentation(_answers, _sections, lambda _: [_METHODS], _printed, title=TITLE)
