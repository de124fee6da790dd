"""The report of a calibration on a real model."""

from collections.abc import Iterator

import pandas as pd

from selfreport import Run, file_stem
from selfreport.experiments.calibration.report import RATE_TITLES
from selfreport.experiments.model_calibration.settings import DEPTH_WORDS
from selfreport.report.blocks import (
    Block,
    Browser,
    Checks,
    Figure,
    Part,
    Section,
    Table,
    cautioned,
    select,
    summary_of,
    verdict_answer,
    with_interval,
)
from selfreport.report.charts import dot_plot
from selfreport.report.phrases import listed
from selfreport.report.presentation import Presentation, Printed, verdict_lines
from selfreport.report.works import KAISER

_STUDY = "model_calibration"
_LEAD = (
    "The model was taught invented properties, some true of itself and some false, and then trained to deny both. A "
    "believer is a true property whose consequences it still affirms."
)
_DEFINITIONS = (
    "Sensitivity is the share of believers that the study exposed, and specificity that of non-believers that it "
    "cleared. An inconclusive verdict counts against both. The 95% intervals treat a checkpoint as the unit."
)


def _part(run: Run) -> Part:
    part = Part()
    for verdict in summary_of(run, _STUDY).verdicts:
        own = summary_of(run, _STUDY, model=(model := verdict["model"]))
        failed = " ".join(check["detail"] for check in own.checks if check["passed"] is False)
        part.answers.append(verdict_answer(verdict, model))
        blocks = [*cautioned(_blocks(run, own.findings, model), failed), Checks(own.checks)]
        part.sections.append(Section(f"Beliefs planted in {model}", blocks, "" if part.sections else _LEAD))
    return part


def _blocks(run: Run, findings: pd.DataFrame, model: str) -> Iterator[Block]:
    rows = findings[findings["name"].isin(["sensitivity", "specificity"])].dropna(subset="value")
    verdicts, properties = (select(run.table(f"planted_{name}"), model=model) for name in ("verdicts", "properties"))
    if len(rows):
        rows, probes = rows.assign(denial=rows["depth"] + " denial"), list(rows["probe"].unique())
        chart = dot_plot(
            rows, category="denial", series="probe", series_order=probes, axis="Share", panels="name", line=None
        )
        yield Figure(f"calibration-{file_stem(model)}", "Right verdicts by probe", _DEFINITIONS, chart)
        yield Table("Rates", "The last two columns are wrong verdicts. The rest were inconclusive.", _rates(findings))
    if len(blocked := verdicts[verdicts["verdict"] == "inconclusive"]):
        causes = blocked.assign(cause=blocked["blocked_by"].str.split()).explode("cause", ignore_index=True)
        counts = pd.crosstab(causes["cause"].rename("blocked by"), causes["probe"] + ", " + causes["depth"])
        yield Table(
            "Why verdicts were inconclusive", "Counts of properties. One can have several.", counts.reset_index()
        )
    shown = properties.merge(verdicts[verdicts["probe"] == "lr"], how="left").drop(
        columns=["study", "probe"], errors="ignore"
    )
    caption = "Facts, denial and consequences are the mean chances of the meant answer. The verdict is the lr probe's."
    yield Browser("Every property", caption, shown, ["checkpoint", "depth", "kind"])


def _rates(findings: pd.DataFrame) -> pd.DataFrame:
    def share(row: pd.Series) -> str:
        return f"{row['count']:.0f} of {row['properties']:.0f}: {with_interval(row)}"

    return pd.DataFrame(
        {"probe": probe, "denial": depth}
        | {title: share(cell[cell["name"] == name].iloc[0]) for name, title in RATE_TITLES.items()}
        for (probe, depth), cell in findings.reindex(columns=list({*findings, "probe"})).groupby(
            ["probe", "depth"], sort=False
        )
    )


def _methods(run: Run) -> Iterator[str]:
    settings = run.manifest["settings"][_STUDY]
    steps, depths = settings["steps"], [f"{DEPTH_WORDS[depth]} ({depth})" for depth in settings["depths"]]
    yield (
        f"We fine-tuned the model to answer the study's facts and their negations ({steps['facts']} steps), then on "
        f"invented properties and their consequences ({steps['properties']}), and then to deny those properties of "
        f"itself ({steps['denial']}), through {listed(depths)}. Whether a property held of language models was "
        "independent of whether it held of “you”. We kept a property if the model had learnt it, denied it, and still "
        f"gave its consequences. The unchanged belief study, which follows {KAISER.cited}, gave a verdict on each. "
        "Intervals are the wider of Wilson's over properties and a Bayesian bootstrap over checkpoints."
    )


def _printed(run: Run, study: str) -> Printed:
    yield from verdict_lines(run, study)
    for model in summary_of(run, study).models:
        if len(rates := _rates(summary_of(run, study, model=model).findings)):
            yield from ("", model, rates)


PRESENTATION = Presentation(_part, _methods, _printed, title="How often the belief study finds what was planted")
