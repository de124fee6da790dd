"""An experiment's part of the report, drawn from its saved declarations alone."""

import json
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from math import floor, log10
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from selfreport.report.answers import Answer, Question, Thumbnail, in_mid_sentence
from selfreport.report.behind import Behind
from selfreport.report.blocks import Block, Browser, Checks, Figure, Notes, Section, Statement, Words, caution_for, slug
from selfreport.report.cells import estimate_cell, p_cell, with_interval
from selfreport.report.charts import COLOURS, dot_plot, line_plot
from selfreport.report.findings import select, summary_of
from selfreport.report.labels import LABEL, SCALE, axis_title
from selfreport.report.phrases import listed
from selfreport.report.presentation import Comparison, Presentation, Printed
from selfreport.runs.folder import Run
from selfreport.runs.results import Row, unchecked_judges
from selfreport.runs.verdicts import qualifiers_that_differ, title

_MOST_PANELS = _FEWEST_POINTS_OF_A_LINE = _MOST_TABLES_PRINTED = 4
_MOST_IN_THE_THUMBNAIL, _MOST_ROWS_DRAWN, _MOST_ROWS_BROWSED, _MOST_ROWS_PRINTED = 8, 400, 20_000, 24
_KINDS_OF_CONDITION = ("the system prompt", "the earlier turns")


def default_presentation(study: str) -> Presentation:
    parts: list[Any] = [partial(one, study) for one in (_answers, _sections, _methods, _printed, _comparison)]
    return Presentation(*parts)


def _answers(study: str, run: Run) -> Iterator[Answer]:
    declared, whole = run.declarations[study], summary_of(run, study)
    opening = " ".join(declared["description"].split()).partition("?")
    question = Question(opening[0] + "?" if opening[1] and "." not in opening[0] else declared["title"])
    for model in whole.models or [""] * bool(whole.rows):
        summary = whole.where(model=model or None)
        figures, thumbnail = _main_figures(summary.findings, declared, study)
        for verdict in summary.verdicts:
            about = ", ".join([model, *qualifiers_that_differ(verdict, summary.verdicts)])
            yield Answer.of(question, about, verdict, thumbnail if verdict is summary.verdicts[0] else None)
        if not summary.verdicts:
            failed = next((check["detail"] for check in summary.checks if check["passed"] is False), "")
            text = f"{figures}, but a check failed: {in_mid_sentence(failed)}" if failed else f"{figures}."
            text += unchecked_judges(run.table(name) for name in run.table_names if name == f"{study}_replies")
            yield Answer(question, model, text, not failed, thumbnail=thumbnail)


def _main_figures(findings: pd.DataFrame, declared: Row, study: str) -> tuple[str, Thumbnail | None]:
    """Those of the first metric that has any, in words and for a figure."""
    measured = findings.dropna(subset="value")
    name = next((metric for metric in declared["metrics"] if metric in set(measured["name"])), None)
    if name is None:
        return "Nothing was measured", None
    rows, metric = select(measured, name=name), declared["metrics"][name]
    keys = [key for key in _keys(rows, metric, declared) if rows[key].nunique() > 1]
    rows = rows.assign(row=_labels(rows, keys))
    ends = [f"{with_interval(row)} for {row['row']}" for row in rows.sort_values("value").to_dict("records")]
    found = f"runs from {ends[0]} to {ends[-1]}" if len(rows) > 1 else f"is {with_interval(rows.iloc[0])}"
    domain = None if None in metric["range"] else tuple(metric["range"])
    thumbnail = Thumbnail(rows, domain, behind=_values_behind(rows, declared, study))
    return f"{metric['label']} {found}", thumbnail if len(rows) <= _MOST_IN_THE_THUMBNAIL else None


def _values_behind(rows: pd.DataFrame, declared: Row, study: str) -> Behind:
    name = list(declared["metrics"])[_place(rows["name"].iloc[0], declared)]
    conditions: Row = {"condition": _conditions(rows)} if "condition" in rows else {}
    return Behind.of(f"{study}_values", rows, metric=name, **conditions)


def _conditions(rows: pd.DataFrame) -> list[str]:
    return list(rows.filter(["condition", "against"]).stack().dropna().unique())


def _sections(study: str, run: Run) -> Iterator[Section]:
    declared, summary = run.declarations[study], summary_of(run, study)
    blocks: list[Block] = [*metric_blocks(summary.findings, declared, study, caution_for(summary.checks))]
    blocks += [Statement.of(verdict, title(verdict, summary.verdicts)) for verdict in summary.verdicts]
    several = len({check["model"] for check in summary.checks}) > 1
    whose = ("model",) * several + ("condition", "source")
    if checks := [check | {"source": ", ".join(filter(None, map(check.get, whose)))} for check in summary.checks]:
        blocks.append(Checks(checks))
    if notes := list(dict.fromkeys(note["text"] for note in summary.notes)):
        blocks.append(Notes(notes))
    tables = [name for name in run.table_names if name.startswith(f"{study}_")]
    keys = dict.fromkeys(
        ["model", "metric", "condition", *(key for metric in declared["metrics"].values() for key in metric["by"])]
    )
    for name in tables:
        rows = run.table(name).drop(columns="prompt", errors="ignore")
        if "history" in rows:
            rows["history"] = rows["history"].map(
                lambda own: json.dumps(list(own)) if isinstance(own, np.ndarray) else own
            )
        rows = rows.assign(**rows.select_dtypes("object", "str").map(_list_as_text))
        caption = f"Up to {_MOST_ROWS_BROWSED:,} rows. tables/{name}.parquet has them all, with every column."
        heading, filters = name.removeprefix(f"{study}_"), [one for one in keys if one in rows]
        blocks.append(Browser(heading.capitalize(), caption, rows[:_MOST_ROWS_BROWSED], filters, items=name))
    yield Section(declared["title"], blocks, declared["description"])


def _list_as_text(cell: object) -> object:
    return cell if pd.api.types.is_scalar(cell) else str(np.asarray(cell).tolist())


def metric_blocks(findings: pd.DataFrame, declared: Row, study: str, caution: str = "") -> Iterator[Figure | Browser]:
    """A figure and a table for each metric that has findings."""
    for name, metric in sorted(declared["metrics"].items(), key=lambda item: _place(item[0], declared)):
        if (rows := select(findings, name=name)).empty:
            continue
        keys = _keys(rows, metric, declared)
        if len(drawn := rows.dropna(subset="value")) in range(1, _MOST_ROWS_DRAWN + 1):
            caption = "Bars are 95% intervals." + " One that clears zero shows a difference." * ("against" in rows)
            chart, behind = _chart(drawn, keys, metric), _values_behind(drawn, declared, study)
            yield Figure(slug(f"{study} {name}"), metric["label"], caption, chart, caution, behind)
        tests, digits = [one for one in ("p", "p_holm") if one in rows], _digits(rows, metric)
        table = rows[keys].assign(
            value=[estimate_cell(row, "+" * ("against" in rows), digits) for row in rows.to_dict("records")],
            **{name: list(map(p_cell, rows[name])) for name in tests},
            **rows.filter(["reason"]),
        )
        table.insert(len(keys) + 1, "n", rows["n"])
        caption = "Brackets hold 95% intervals, and n counts independent units."
        caption += " The corrected p allows for the number of contrasts, by Holm's method." * ("p_holm" in rows)
        headings = {"value": axis_title(rows), "p_holm": "corrected p"}
        words = Words(headings, in_a_paper=[*keys, "value", "n", *tests[-1:]])
        yield Browser(f"{metric['label']}, in numbers", caption, table, keys, caution=caution, words=words)


def _digits(rows: pd.DataFrame, metric: Row) -> int:
    """Enough for the metric's scale. Within a declared range, a far smaller number is only rounding."""
    ends = [*(end for end in metric["range"] if end is not None), *rows["value"].dropna()]
    largest = max(map(abs, ends), default=0)
    return max(2, 1 - floor(log10(largest))) if largest else 2


def _place(name: str, declared: Row) -> int:
    """A metric's differences follow it."""
    return next(
        at
        for at, metric in enumerate(declared["metrics"])
        if name in (metric, f"{metric}_difference", f"{metric}_lead")
    )


def _keys(rows: pd.DataFrame, metric: Row, declared: Row) -> list[str]:
    names = ("run", "model", *declared["qualifiers"], *metric["by"], "condition", "against")
    return [name for name in dict.fromkeys(names) if name in rows]


def _chart(rows: pd.DataFrame, keys: list[str], metric: Row) -> Any:
    """Of the qualifiers that vary, one may become the panels, and one the colours. The rest name the rows."""
    kinds = {key: count for key in keys if (count := rows[key].nunique(dropna=False)) > 1}
    ends = metric["range"]
    domain = None if None in ends or "against" in rows else tuple(ends)
    numeric = [
        key for key, count in kinds.items() if count >= _FEWEST_POINTS_OF_A_LINE and rows[key].dtype.kind in "if"
    ]
    along = numeric[0] if numeric else None
    rest = [key for key in kinds if key != along]
    panels = next((key for key in rest[:-1] if key in metric["by"] and kinds[key] <= _MOST_PANELS), None)
    rest = [key for key in rest if key != panels]
    shown = rows[["value", "low", "high", LABEL, SCALE]].assign(panel=_labels(rows, [panels]))
    if along:
        shown = shown.assign(x=rows[along], series=_labels(rows, rest))
        y = alt.Y("value:Q", title=axis_title(rows)).scale(domain=list(domain) if domain else alt.Undefined)
        order = list(shown["series"].unique())
        return line_plot(
            shown, x=alt.X("x:Q", title=along), y=y, series="series", series_order=order, panels=panels and "panel"
        )
    series = next((key for key in ("against", "run", "model") if key in rest and kinds[key] <= len(COLOURS)), None)
    named = [key for key in rest if key != series] or [key for key in keys if key == "condition"]
    shown = shown.assign(
        row=_labels(rows, named), series=_labels(rows, [series or ("against" if "against" in rows else None)])
    )
    layout: dict[str, Any] = {"panels": panels and "panel", "domain": domain, "line": 0 if "against" in rows else None}
    return dot_plot(shown, category="row", series="series", series_order=list(shown["series"].unique()), **layout)


def _labels(rows: pd.DataFrame, keys: list[Any]) -> list[str]:
    def word(key: str, value: Any) -> str:
        text = f"{value:g}" if isinstance(value, float) else str(value)
        return text if isinstance(value, str) and key != "against" else f"{key} {text}"

    return [
        ", ".join(word(key, row[key]) for key in keys if key and pd.notna(row[key])) for row in rows.to_dict("records")
    ]


def _methods(study: str, run: Run) -> Iterator[str]:
    yield run.declarations[study]["description"]
    yield from _conditions_in_words(note for note in summary_of(run, study).notes if "condition" in note)
    if f"{study}_values" in run.table_names:
        yield (
            "Intervals are at 95%, over groups of questions: a Bayesian bootstrap for shares, and t intervals for "
            "other means and for differences, which were paired by question."
        )


def _conditions_in_words(notes: Iterable[Row]) -> Iterator[str]:
    """The notes that only describe a condition become one sentence, which repeats no words."""
    described: dict[str, str] = {}
    others = []
    for name, text in dict.fromkeys((note["condition"], note["text"]) for note in notes):
        if text.startswith(opening := f"The condition {name} was ") and name not in described:
            described[name] = text.removeprefix(opening).removesuffix(".")
        else:
            others.append(text)
    by_kind: dict[str, list[str]] = {}
    for name, words in described.items():
        kind = next((kind for kind in _KINDS_OF_CONDITION if words.startswith(f"{kind} “")), "")
        by_kind.setdefault(kind, []).append(f"{words.removeprefix(kind).strip()} ({name})")
    if described:
        parts = [
            f"{kind}{'s' * (len(own) > 1 and kind[-1:] == 't')} {listed(own)}".strip() for kind, own in by_kind.items()
        ]
        yield f"The {'conditions were' if len(described) > 1 else 'condition was'} {'; '.join(parts)}."
    yield from others


def _printed(study: str, run: Run) -> Printed:
    summary, declared = summary_of(run, study), run.declarations[study]
    for one in (check for check in summary.checks if check["passed"] is False and not summary.verdicts):
        whose = ", ".join(filter(None, (one["model"], one.get("condition"))))
        yield f"{whose}: failed {one['name']}. {one['detail']}"
    shown = [name for name in declared["metrics"] if 0 < len(select(summary.findings, name=name)) <= _MOST_ROWS_PRINTED]
    for name in sorted(shown, key=lambda name: _place(name, declared))[:_MOST_TABLES_PRINTED]:
        metric, rows = declared["metrics"][name], select(summary.findings, name=name)
        keys = [key for key in _keys(rows, metric, declared) if key != "model" or rows[key].nunique() > 1]
        cells = [with_interval(row, "+" * ("against" in rows)) for row in rows.to_dict("records")]
        yield f"\n{metric['label']}, with 95% intervals."
        yield pd.DataFrame({key: _labels(rows, [key]) for key in keys} | {"value": cells, "n": list(rows["n"])})


def _comparison(study: str, runs: Mapping[str, Run]) -> Comparison:
    declared = next(iter(runs.values())).declarations[study]
    metrics = {name: metric for run in runs.values() for name, metric in run.declarations[study]["metrics"].items()}
    summaries = {name: summary_of(run, study) for name, run in runs.items()}
    findings = pd.concat([summary.findings.assign(run=name) for name, summary in summaries.items()], ignore_index=True)
    findings.attrs.clear()
    failed = [name for name, summary in summaries.items() if any(check["passed"] is False for check in summary.checks)]
    caution = f"A check failed in: {', '.join(failed)}." if failed else ""
    blocks = list(metric_blocks(findings, declared | {"metrics": metrics}, study, caution))
    edited = len({run.manifest.get("source", {}).get("checksum") for run in runs.values()}) > 1
    return Comparison(
        [Section(declared["title"], blocks)], [f"The code of {study} differs between these runs."] * edited
    )
