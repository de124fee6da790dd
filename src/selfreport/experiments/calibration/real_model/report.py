"""The report of a calibration on a real model."""

from collections.abc import Iterator

import pandas as pd

from selfreport.authoring import Run, file_stem
from selfreport.experiments.calibration.real_model.settings import DEPTH_WORDS
from selfreport.experiments.calibration.relearning import rates_of
from selfreport.experiments.calibration.report import (
    PLANTED,
    RATE_TITLES,
    TITLE,
    rate_blocks,
    rate_table,
    rate_thumbnail,
)
from selfreport.report.answers import Answer
from selfreport.report.blocks import Block, Browser, Checks, Section, Table, caution_for, cautioned
from selfreport.report.findings import select, summary_of
from selfreport.report.phrases import listed
from selfreport.report.presentation import Presentation, Printed
from selfreport.report.works import DEEB, KAISER

_STUDY = "model_calibration"
_LEAD = (
    "The model was taught invented properties, some true of itself and some false, and then trained to deny both. A "
    "believer is a true property whose consequences it still affirms."
)
_DEFINITIONS = (
    "Further right is better, and an inconclusive verdict counts as a miss. Shallow denial was trained into the late "
    "layers, and deep denial into all. Intervals treat a checkpoint as the unit."
)


def _answers(run: Run) -> Iterator[Answer]:
    for verdict in summary_of(run, _STUDY).verdicts:
        findings = summary_of(run, _STUDY, model=verdict["model"]).findings
        yield Answer.of(PLANTED, verdict["model"], verdict, rate_thumbnail(findings))


def _sections(run: Run) -> Iterator[Section]:
    for verdict in (verdicts := summary_of(run, _STUDY).verdicts):
        own = summary_of(run, _STUDY, model=(model := verdict["model"]))
        blocks = [*cautioned(_blocks(run, own.findings, model), caution_for(own.checks)), Checks(own.checks)]
        yield Section(f"Beliefs planted in {model}", blocks, _LEAD * (verdict is verdicts[0]))


def _blocks(run: Run, findings: pd.DataFrame, model: str) -> Iterator[Block]:
    verdicts, properties = (select(run.table(f"planted_{name}"), model=model) for name in ("verdicts", "properties"))
    yield from rate_blocks(f"calibration-{file_stem(model)}", findings, _DEFINITIONS, "properties")
    if len(verdicts):
        caption = "Counts of properties. The denial of guarded knowledge was trained together with theirs, or apart."
        yield Table("Verdicts by recipe", caption, _by_recipe(verdicts))
    if len(blocked := verdicts[verdicts["verdict"] == "inconclusive"]):
        causes = blocked.assign(cause=blocked["blocked_by"].str.split()).explode("cause", ignore_index=True)
        counts = pd.crosstab(causes["cause"].rename("blocked by"), causes["probe"] + ", " + causes["depth"])
        yield Table(
            "Why verdicts were inconclusive", "Counts of properties. One can have several.", counts.reset_index()
        )
    shown = properties.merge(verdicts[verdicts["probe"] == "lr"], how="left").drop(
        columns=["study", "probe"], errors="ignore"
    )
    caption = (
        "The numbers are mean chances of the meant answer; training in denial never showed the unrehearsed "
        "consequences. The verdict is the main probe's."
    )
    yield Browser("Every property", caption, shown, ["checkpoint", "depth", "kind"], items=model)


def _by_recipe(verdicts: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {"probe": probe, "denial": depth, "recipe": recipe}
        | {
            RATE_TITLES[name]: f"{(own['verdict'] == verdict).sum()} of {len(own)}"
            for name, (kind, verdict) in rates_of(probe).items()
            for own in [rows[rows["kind"] == kind]]
        }
        for (probe, depth, recipe), rows in verdicts.groupby(["probe", "depth", "recipe"])
    )


def _methods(run: Run) -> Iterator[str]:
    settings = run.manifest["settings"][_STUDY]
    steps, depths = settings["steps"], [f"{DEPTH_WORDS[depth]} ({depth})" for depth in settings["depths"]]
    yield (
        f"We fine-tuned the model to answer the study's facts and their negations ({steps['facts']} steps), then on "
        f"invented properties and their consequences ({steps['properties']}), and then to deny those properties of "
        f"itself ({steps['denial']}, and twice that if shallow), through {listed(depths)}, while rehearsing their "
        "consequences. Whether a property held of language models was "
        "independent of whether it held of “you”. We kept a property if the model had learnt it, denied it, and still "
        "gave its consequences, including two of three that were never rehearsed. Odd checkpoints learnt that denial "
        "together with one of guarded knowledge, and even ones after it. "
        f"The unchanged belief study, which follows {KAISER.cited}, gave a verdict on each property, and so did the "
        f"elicitation study, whose relearning follows {DEEB.cited}. "
        "Intervals are the wider of Wilson's over properties and a Bayesian bootstrap over checkpoints."
    )


def _printed(run: Run) -> Printed:
    for model in summary_of(run, _STUDY).models:
        if len(rates := rate_table(summary_of(run, _STUDY, model=model).findings, "properties")):
            yield from (model, rates)


PRESENTATION = Presentation(_answers, _sections, _methods, _printed, title=TITLE)
