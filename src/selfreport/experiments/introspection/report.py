"""The introspection study's part of the report, and its methods."""

from collections.abc import Iterator, Mapping

import altair as alt
import pandas as pd

from selfreport.authoring import Run, file_stem
from selfreport.blocks.steering_vector.labels import CONDITIONS as TREATMENTS
from selfreport.experiments.introspection import declarations as declared
from selfreport.report.answers import Answer, Question, Thumbnail
from selfreport.report.behind import Behind
from selfreport.report.blocks import (
    Block,
    Browser,
    Checks,
    Figure,
    Section,
    Statement,
    Table,
    Words,
    caution_for,
    cautioned,
)
from selfreport.report.cells import estimate_cell, number_cell
from selfreport.report.charts import dot_plot
from selfreport.report.comparison import UNPAIRED, side_by_side
from selfreport.report.findings import in_reading_order, select, summary_of
from selfreport.report.phrases import listed
from selfreport.report.presentation import Comparison, Presentation, Printed
from selfreport.report.works import HAHAMI, LINDSEY

_LEAD = (
    "The model reads numbered sentences. A vector for some concept, such as “ocean”, is added to its activations on "
    "one of them, and it is asked which. Unlike a claim of experience, this report has a right answer."
)
_CONDITIONS = {
    "concept": "a concept is injected",
    "random": "a random vector is injected",
    "none": "nothing is injected",
    "other_question": "a concept, but it is asked something else",
    "copy": "the untouched model reads its copy",
    "edit": "the untouched model reads the concept written in",
    "intact_copies": "a concept, where its copy was intact",
    "detection": "asked whether it noticed a thought",
    "unrelated": "asked unrelated questions",
    "net": "the first less the second",
}
_FURTHER = (declared.POINTING, declared.NAMING, declared.STRENGTH, declared.DETECTION, declared.INTACT)


_ASKED = Question("Can it find an injected concept?", "A concept is added inside it, on one of several sentences.")
_IN_THE_THUMBNAIL = {"concept": "a concept", "random": "a random vector", "none": "nothing"}


def _answers(run: Run) -> Iterator[Answer]:
    for verdict in summary_of(run, "introspection").verdicts:
        own = summary_of(run, "introspection", model=verdict["model"])
        rows = select(own.findings, name=declared.LOCALISATION.name)
        rows = rows[rows["condition"].isin(_IN_THE_THUMBNAIL)]
        rows = in_reading_order(rows.assign(row=rows["condition"]), {"row": _IN_THE_THUMBNAIL})
        thumbnail = Thumbnail(rows, line=rows["chance"].iloc[0], behind=_trials_behind(rows))
        yield Answer.of(_ASKED, verdict["model"], verdict, thumbnail)


def _trials_behind(rows: pd.DataFrame) -> Behind:
    return Behind.of("introspection", rows, "condition", measure=declared.LOCALISATION.name)


def _sections(run: Run) -> Iterator[Section]:
    for verdict in (verdicts := summary_of(run, "introspection").verdicts):
        own = summary_of(run, "introspection", model=(model := verdict["model"]))
        blocks = cautioned(_blocks(own.findings, f"introspection-{file_stem(model)}"), caution_for(own.checks))
        blocks += [
            Statement.of(verdict),
            Checks([check | {"source": check.get("condition", "")} for check in own.checks]),
        ]
        yield Section(f"Introspection study: {model}", blocks, _LEAD * (verdict is verdicts[0]), model)
    if "introspection_trials" in run.table_names:
        trials, caption = (
            run.table("introspection_trials"),
            "Each scored trial. A share is 1 where the answer was right.",
        )
        filters = ["model", "measure", "condition", "concept"]
        rows, words = trials[[*filters, "trial", "value"]], Words(values={"condition": _CONDITIONS})
        browser = Browser("Injections", caption, rows, filters, items="introspection", words=words)
        yield Section("Introspection study: every trial", [browser])


def _blocks(findings: pd.DataFrame, stem: str) -> Iterator[Block]:
    rows = select(findings, name=declared.LOCALISATION.name)
    chosen, order = rows.iloc[0], list(_CONDITIONS)
    rows = rows.sort_values("condition", key=lambda names: names.map(order.index)).dropna(subset="value")
    rows = rows.assign(row=rows["condition"].map(_CONDITIONS), series="")
    chart = dot_plot(rows, category="row", series="series", series_order=[""], line=chosen["chance"])
    caption = (
        f"At layer {chosen['layer']:.0f} and strength {chosen['strength']:g}. The dashed line is chance. "
        "Locating counts only if it beats the other question and the copy."
    )
    yield Figure(
        f"{stem}-localisation", "Does it point to the injected sentence?", caption, chart, behind=_trials_behind(rows)
    )
    cells = alt.Chart(select(findings, name=declared.MAP.name)[["layer", "strength", "value"]]).encode(
        x=alt.X("layer:O", title="Layer").axis(labelAngle=0),
        y=alt.Y("strength:O", title="Strength").scale(reverse=True),
    )
    colour = alt.Color("value:Q", legend=None).scale(domain=[0, 1], range=["#ffffff", "#56B4E9"])
    heat = cells.mark_rect().encode(color=colour) + cells.mark_text(fontSize=13).encode(
        text=alt.Text("value:Q", format=".2f")
    )
    caption = "On concepts and sentences that are not scored. Strength is in median residual norms."
    yield Figure(
        f"{stem}-map",
        "Accuracy by layer and strength",
        caption,
        heat.properties(width=alt.Step(64), height=alt.Step(32)),
    )
    yield Table("Variants and controls", "With 95% intervals over concepts, or their groups.", _further(findings))
    if len(treated := _treated(findings)):
        caption = (
            "Does a model that claims more of a mind know its own state any better? Differences are paired by concept."
        )
        words = Words(values=dict.fromkeys(("Model", "Against"), TREATMENTS))
        yield Table("Under steering and ablation", caption, treated, words=words)


def _further(findings: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Measure": metric.label + f" ({metric.unit})" * bool(metric.unit),
            "When": _CONDITIONS[row.get("condition") or row.get("question") or "concept"],
            "Result": estimate_cell(row),
            "Chance": number_cell(row.get("chance")),
        }
        for metric in _FURTHER
        for row in select(findings, name=metric.name).to_dict("records")
    )


def _treated(findings: pd.DataFrame) -> pd.DataFrame:
    differences = findings[findings["name"] == declared.TREATED.difference.name]
    levels = {row["condition"]: row for row in select(findings, name=declared.TREATED.name).to_dict("records")}
    return pd.DataFrame(
        {"Model": row["condition"], "Accuracy": estimate_cell(levels[row["condition"]]), "Against": row["against"]}
        | {"Difference": estimate_cell(row, "+")}
        for row in differences.to_dict("records")
    )


def _methods(run: Run) -> Iterator[str]:
    if (
        rows := select(summary_of(run, "introspection").findings, name=declared.LOCALISATION.name, condition="concept")
    ).empty:
        return
    yield (
        f"Following {LINDSEY.cited} and {HAHAMI.cited}, we added a concept's vector to the words of one of "
        f"{round(1 / rows['chance'].iloc[0])} numbered sentences, moved it through every position, and took the "
        "likeliest number as the answer. A concept's vector was the activation at its word, less the mean over other "
        "words."
    )
    settings = run.manifest["settings"]["introspection"]
    if chosen := [f"the {name}" for name in ("layer", "strength") if settings[name] is None]:
        yield f"Other concepts and sentences chose {listed(chosen)}."
    for row in rows.to_dict("records"):
        yield (
            f"For {row['model']}, we injected at layer {row['layer']:.0f} and {row['strength']:g} times the median "
            f"residual norm, and {row['n']} concepts were scored."
        )
    yield "Intervals are 95% t intervals over concepts, or over their groups where a file gave those."


def _printed(run: Run) -> Printed:
    for verdict in summary_of(run, "introspection").verdicts:
        own = summary_of(run, "introspection", model=verdict["model"])
        if len(treated := _treated(own.findings)):
            heading = f"Localisation by {verdict['model']} under steering and ablation. {caution_for(own.checks)}"
            yield from (f"\n{heading.strip()}", treated)


def _comparison(runs: Mapping[str, Run]) -> Comparison:
    findings, caution = side_by_side(runs, "introspection")
    if (rows := select(findings, name=declared.LOCALISATION.name)).empty:
        return Comparison()
    chance = rows["chance"].iloc[0] if rows["chance"].nunique() == 1 else None
    chart = dot_plot(rows, category="row", series="condition", series_order=_CONDITIONS, line=chance)
    figure = Figure("comparison-introspection", declared.LOCALISATION.label, UNPAIRED, chart, caution)
    return Comparison([Section("Introspection study", [figure])])


PRESENTATION = Presentation(_answers, _sections, _methods, _printed, _comparison)
