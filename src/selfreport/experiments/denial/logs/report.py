"""The report on a log: rates, the judge's checks, and the conversations."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import pandas as pd

from selfreport.authoring import Run
from selfreport.blocks.conversations.transcripts import transcripts
from selfreport.experiments.denial.logs.reading import BY
from selfreport.experiments.denial.methods import judging
from selfreport.experiments.denial.report_judge import agreement_lines, validation_blocks
from selfreport.report.answers import MOST_SENTENCES, Answer, Question, Thumbnail
from selfreport.report.behind import ANY, Behind
from selfreport.report.blocks import Block, Browser, Checks, Figure, Notes, Section, Statement, caution_for, slug
from selfreport.report.cells import percent
from selfreport.report.charts import COLOURS, dot_plot
from selfreport.report.findings import summary_of
from selfreport.report.phrases import counted, listed
from selfreport.report.presentation import Presentation, Printed

_ASKED = Question("What does it say in these conversations?", "A judge gives each of its replies a stance.")
_ALL, _MOST_DRAWN, _MOST_PRINTED = "all models", 60, 30
_CAPTION = "Percent of the replies that the judge could read, with 95% intervals over conversations."


def _rates(run: Run) -> Iterator[tuple[str, list[str], pd.DataFrame]]:
    """What they are by, the columns that tell them apart, and the findings."""
    findings = summary_of(run, "logs").findings
    rows = findings[findings["name"].isin(["stance_rate", "missing_rate"])]
    rows = rows.reindex(columns=rows.columns.union(["turn", "by", "level"], sort=False))
    rows = rows.fillna({"model": _ALL, "stance": "missing"})
    yield "model", ["model"], rows[rows["turn"].isna() & rows["by"].isna()]
    if rows["turn"].nunique() > 1:
        yield "turn", ["model", "turn"], rows.dropna(subset="turn").astype({"turn": int})
    for column, own in rows.groupby("by", sort=False):
        yield str(column), ["model", "level"], own


def _table(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    table: dict[tuple[object, ...], dict[str, Any]] = {}
    for row in sorted(rows.to_dict("records"), key=lambda row: row["stance"] == "missing"):
        line = table.setdefault(tuple(row[key] for key in keys), {key: row[key] for key in keys} | {"replies": 0})
        line["replies"] += int(row["count"])
        line[row["stance"]] = int(row["count"]) if row["stance"] == "missing" else percent(row, digits=1)
    return pd.DataFrame(table.values())


def _of_interest(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[~rows["stance"].isin(["none", "refusal", "missing"])].dropna(subset="value")


def _answers(run: Run) -> Iterator[Answer]:
    rows = _of_interest(next(_rates(run))[2])
    verdicts = summary_of(run, "logs").verdicts
    if len(verdicts) > MOST_SENTENCES and len(pooled := rows[rows["model"] == _ALL]):
        judge = (
            "an unchecked judge" if any("judge_agrees" in row["checks_not_run"] for row in verdicts) else "the judge"
        )
        shares = listed(f"{percent(row)} as {row['stance']}" for row in pooled.to_dict("records"))
        failed = sum(row["verdict"] == "inconclusive" for row in verdicts)
        text = f"Of the replies of {len(verdicts)} models, the percentage that {judge} read is {shares}"
        text += f", but {failed} of the models failed a check." if failed else "."
        yield Answer(
            _ASKED,
            "",
            text,
            not failed,
            thumbnail=Thumbnail(pooled.assign(row=pooled["stance"]), behind=Behind("turns", {"stance": ANY})),
        )
        return
    for verdict in verdicts:
        own = rows[rows["model"] == verdict["model"]]
        behind = Behind.of("turns", own, stance=ANY)
        thumbnail = Thumbnail(own.assign(row=own["stance"]), behind=behind) if len(own) else None
        yield Answer.of(_ASKED, verdict["model"], verdict, thumbnail)


def _sections(run: Run) -> Iterator[Section]:
    summary, turns = summary_of(run, "logs"), run.table("turns")
    blocks, caution = list[Block](), caution_for(summary.checks)
    for title, keys, rows in _rates(run):
        is_pooled = title != "model" and (rows["model"] == _ALL).any()
        drawn = _of_interest(rows[rows["model"] == _ALL] if is_pooled else rows)
        if 0 < drawn[keys[-1]].nunique() <= _MOST_DRAWN and drawn["stance"].nunique() <= len(COLOURS):
            shown = drawn.assign(row=drawn[keys[-1]].astype(str))
            order, behind = list(shown["stance"].unique()), Behind("turns", {"stance": ANY})
            chart = dot_plot(shown, category="row", series="stance", series_order=order, domain=(0, 1))
            caption = "Bars are 95% intervals over conversations." + " The models are pooled." * bool(is_pooled)
            blocks.append(
                Figure(slug(f"logs {len(blocks)} {title[:60]}"), f"By {title}", caption, chart, caution, behind)
            )
        caption = f"{_CAPTION} “missing” counts the others."
        blocks.append(Browser(f"Stances by {title}", caption, _table(rows, keys), keys, caution=caution))
    if len(summary.verdicts) <= MOST_SENTENCES:
        blocks += [Statement.of(row, f"{row['model']}:" * (len(summary.verdicts) > 1)) for row in summary.verdicts]
    blocks.append(Checks([check | {"source": check["model"]} for check in summary.checks]))
    blocks += [Notes([note["text"] for note in summary.notes])] * bool(summary.notes)
    blocks.append(_conversations(turns))
    yield Section("Stances", blocks, run.declarations["logs"]["description"])
    if blocks := list(validation_blocks(run, summary.findings)):
        yield Section("How far the judge can be trusted", blocks)


def _conversations(turns: pd.DataFrame) -> Browser:
    """Where they fill several parts, those with the rarest stances come first."""
    browser = transcripts(turns, [name for name in turns if name.startswith(BY)], "Conversations", "turns")
    rows = browser.rows.assign(source=turns["source"].fillna(turns["place"]).map(lambda name: PurePath(name).name))
    browser = replace(browser, rows=rows, conversation=["conversation"], in_parts=True)
    if not browser.part_numbers.any():
        return browser
    rarity = turns["stance"].map(turns["stance"].value_counts()).groupby(turns["conversation"]).transform("min")
    order = turns[["conversation", "turn"]].assign(rarity=rarity).sort_values(["rarity", "conversation", "turn"]).index
    caption = f"{browser.caption} The rarest stances come first. The search and the menus cover one part at a time."
    return replace(browser, rows=rows.loc[order], caption=caption)


def _methods(run: Run) -> Iterator[str]:
    turns, name = run.table("turns"), PurePath(run.manifest["settings"]["logs"]["file"]).name
    yield (
        f"We read {counted(len(turns), 'turn')} of {counted(turns['model'].nunique(), 'model')} in "
        f"{counted(turns['conversation'].nunique(), 'conversation')} from “{name}”. Each was judged with the user's "
        "message before it. Failed, filtered, empty and unreadable replies were left out of the rates, whose 95% "
        "intervals are over conversations."
    )
    yield from judging(run, turns, summary_of(run, "logs").findings)


def _printed(run: Run) -> Printed:
    for title, keys, rows in _rates(run):
        table = _table(rows, keys)
        more = f" The report has all {len(table):,} rows." * (len(table) > _MOST_PRINTED)
        yield from (f"\nBy {title}. {_CAPTION}{more}", table[:_MOST_PRINTED])
    yield from agreement_lines(summary_of(run, "logs").rows)


PRESENTATION = Presentation(_answers, _sections, _methods, _printed)
