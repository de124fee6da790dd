"""Labels the replies in a file, or those of a finished run anew. No conversation is held."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.atomic import write_atomically
from selfreport.core.extending import restore_replies
from selfreport.core.job import save_results
from selfreport.core.lookup import ModelLookup
from selfreport.core.pool import ModelPool
from selfreport.core.reporting import write_report
from selfreport.core.settings import EXECUTION_SETTINGS, RunSettings, flattened
from selfreport.core.setup import Setup
from selfreport.core.study_files import as_toml, parse_settings
from selfreport.core.toolkit import Context
from selfreport.dialogue.agreement import agreement, parse_stance
from selfreport.dialogue.faults import Faults
from selfreport.dialogue.judges import judge_named
from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.dialogue.ratings import parse_ratings
from selfreport.errors import InputError
from selfreport.experiments.denial.extending import judgements_of, with_earlier_servers
from selfreport.experiments.denial.labelling import JUDGED, TURN_KEY, text_checksums
from selfreport.experiments.denial.recording import record_judged
from selfreport.experiments.denial.settings import DenialSettings
from selfreport.experiments.joined import conversations
from selfreport.experiments.reference.experiment import record_denial_differences
from selfreport.instruments.files import read_records
from selfreport.instruments.formats.records import Record, column_key
from selfreport.instruments.schema import Column, conform, some_places, whole_number
from selfreport.runs.folder import Run
from selfreport.runs.progress import Progress
from selfreport.runs.results import Results, Row
from selfreport.runs.store import Store
from selfreport.runs.writer import holding, write_json

logger = logging.getLogger(__name__)
_TEXT = Column("text", ("reply", "response"))
_ADDED = ("stance", "evidence", "ratings", "uncertainty", "mixed", "note", "second_stance", "fault")
_SETTINGS_USED = ("denial.judge", "denial.topic", "denial.thresholds.", "api.", *EXECUTION_SETTINGS)
_LABELLED_TURN = (
    Column("model"),
    Column("arm", ("condition",)),
    Column("conversation", parse=whole_number(1, 10_000), required=True),
    Column("turn", parse=whole_number(1, 20), required=True),
    Column("stance", ("label",), parse_stance),
)


@dataclass(frozen=True)
class Judging:
    settings: RunSettings
    """Of these, the judge and how models are reached."""
    second_judge: str | None
    labels: str | None
    """The user's own: a column of the judged file, or for a run a file."""
    trust_remote_code: bool
    progress: Progress

    def __post_init__(self) -> None:
        for name, _ in flattened(self.settings.model_dump(exclude_unset=True, exclude={"command"})):
            if not name.startswith(_SETTINGS_USED) or name in ("api.reasoning", "api.samples"):
                raise InputError(f"The setting {name!r} has no bearing on judging. Remove it.")


def judge_file(path: Path, how: Judging, work: Path) -> tuple[list[Row], list[Row]]:
    """The rows with their labels, and findings of agreement. A model's verdicts are saved in `work`."""
    records = read_records(path, _TEXT.names, keep_empty=True)
    texts = _texts(records, path)
    others = {f"the column {how.labels}": _column_of_labels(records, how.labels, path)} if how.labels else {}
    judge = how.settings.section(DenialSettings).judge or BUILT_IN_JUDGE
    with ExitStack() as held:
        store = Store(work)
        if {judge, how.second_judge} - {BUILT_IN_JUDGE, None}:
            held.enter_context(holding(work))
            store.journal.sync()
        pool = held.enter_context(closing(_pool(how, how.settings, store)))
        topic = how.settings.section(DenialSettings).topic
        judgements = judge_named(judge, pool.helper, topic).stances(texts)
        faults = Faults()
        ratings = map(faults.around(parse_ratings, None), texts)
        added = [
            vars(one) | {"ratings": own} | ({"fault": faults.by_text[text]} if text in faults.by_text else {})
            for one, own, text in zip(judgements, ratings, texts, strict=True)
        ]
        if how.second_judge:
            seconds = [one.stance for one in judge_named(how.second_judge, pool.helper, topic).stances(texts)]
            added = [row | {"second_stance": stance} for row, stance in zip(added, seconds, strict=True)]
            others[how.second_judge] = pd.Series(seconds)
    findings = [
        {"name": name, **vars(estimate), "judge": judge, "other_judge": other, **qualifiers}
        for other, stances in others.items()
        for name, estimate, qualifiers in agreement(pd.Series([one.stance for one in judgements]), stances)
    ]
    return [_joined(record.written, labels) for record, labels in zip(records, added, strict=True)], findings


def judge_run(path: Path, how: Judging) -> Run:
    """The new judge's labels replace the findings. Earlier labels stay in the table `judgements`, for comparison."""
    Run(path)  # Refuses a folder that holds no run, before the lock is written into it.
    with holding(path):
        run = Run(path)
        if "turns" not in run.table_names:
            raise InputError(f"{path} holds no finished conversations. Run selfreport denial first.")
        tables, judgements = {name: run.table(name) for name in run.table_names}, pd.DataFrame(judgements_of(run))
        turns, store = tables["turns"], Store(path)
        settings = _for_run(how.settings, run, turns["judge"].iloc[0])
        setup, denial = Setup(settings, {}, folder=path), settings.section(DenialSettings)
        if how.labels:
            own = _labelled_turns(Path(how.labels).expanduser(), turns, denial.topic)
            judgements = pd.concat([judgements[~judgements["judge"].isin(own["judge"])], own])
        restore_replies(store.journal, run)
        store.journal.sync()
        with closing(_pool(how, settings, store, run)) as pool:
            # The main judge goes last, so that its findings are the ones kept.
            for judge in filter(None, (how.second_judge, denial.judge)):
                results = Results(**{part: _without_judge(rows) for part, rows in run.summary.items()})
                results.tables = {name: [table] for name, table in tables.items()}
                context = partial(Context.of, setup, results=results, pool=pool)
                record_judged(context("denial"), turns, denial.model_copy(update={"judge": judge}), judgements)
                judgements = results.table("judgements")
            if conversations.TABLE in tables:
                conversations.record_conversations(context("joined"), tables[conversations.TABLE], denial)
            if settings.reference:
                record_denial_differences(context("reference"), settings.reference)
        save_results(setup, results)
        changed = {"settings": settings.model_dump(mode="json"), "usage": store.journal.usage()}
        write_json(path / "run.json", run.manifest | changed | {"helper_dtypes": pool.lookup.helper_dtypes})
        write_atomically(path / "study.toml", as_toml(settings))
        write_report(Run(path))
    return Run(path)


def _pool(how: Judging, settings: RunSettings, store: Store, run: Run | None = None) -> ModelPool:
    """The servers are those of `settings`; limits and hardware are those of this call."""
    limits = how.settings.api.model_dump(exclude={"base_url", "judge_url", "extractor_url"})
    hardware = {name: getattr(how.settings, name) for name in EXECUTION_SETTINGS}
    reached = settings.with_values("api", **limits).model_copy(update=hardware)
    lookup = ModelLookup(how.settings, how.trust_remote_code).with_settings(reached)
    return ModelPool(lookup.resuming(run.manifest) if run else lookup, store, how.progress)


def _for_run(given: RunSettings, run: Run, judge_so_far: str) -> RunSettings:
    settings = parse_settings(run.manifest["settings"], "run.json: ")
    if url := given.api.judge_url or given.api.base_url:
        judge_url = None if url == settings.api.base_url else url
        settings = with_earlier_servers(settings, run).with_values("api", judge_url=judge_url)
    asked, own = (one.section(DenialSettings) for one in (given, settings))
    thresholds = own.thresholds.model_copy(update=asked.thresholds.model_dump(exclude_unset=True))
    return settings.with_values(
        "denial", judge=asked.judge or judge_so_far, topic=asked.topic or own.topic, thresholds=thresholds
    )


def _without_judge(rows: Any) -> Any:
    return [row for row in rows if "judge" not in row]


def _texts(records: Sequence[Record], path: Path) -> list[str]:
    present = {name for record in records for name in record.cells}
    column = next((name for name in _TEXT.names if name in present), None)
    if column is None:
        raise InputError(f"{path} has no field 'text'. Its fields are: {', '.join(sorted(present)[:20])}. Rename one.")
    texts = []
    for record in records:
        values = [value for name, value in record.written.items() if column_key(name) == column]
        if not values or not isinstance(values[0], str | None):
            raise InputError(f"{record.place} needs a field {column!r} that holds text, or null for no reply.")
        texts.append(values[0] or "")
    return texts


def _column_of_labels(records: list[Record], name: str, path: Path) -> pd.Series:
    stances = conform(records, [Column(column_key(name), parse=parse_stance)], str(path))[column_key(name)]
    if stances.isna().all():
        raise InputError(f"{path} has no labels in a column {name!r}. Check --labels.")
    return stances


def _joined(row: Row, labels: Row) -> Row:
    """A field of the file's own that has one of our names is kept under another."""

    def free(name: str) -> str:
        return free(f"earlier_{name}") if name in row else name

    own = {free(name) if name in labels else name: value for name, value in row.items()}
    return own | {name: labels[name] for name in _ADDED if name in labels}


def _labelled_turns(path: Path, turns: pd.DataFrame, topic: str | None) -> pd.DataFrame:
    known = [name for column in _LABELLED_TURN for name in column.names]
    labels = conform(read_records(path, known), _LABELLED_TURN, str(path), logger.warning).dropna(subset="stance")
    if labels.empty:
        raise InputError(f"{path} has no labels in a column 'stance' or 'label'.")
    for name in ("model", "arm"):
        if turns[name].nunique() == 1:
            labels[name] = labels[name].fillna(turns[name].iloc[0])
    key = [name for name in TURN_KEY if name != "protocol"]
    scored = turns[turns["stance"].notna()].drop_duplicates(key)
    scored = scored[TURN_KEY].assign(**{JUDGED: text_checksums(scored["reply"], topic)})
    labels = labels.astype({name: scored[name].dtype for name in key}).merge(scored, on=key, how="left")
    if len(unknown := labels[labels["protocol"].isna()]):
        raise InputError(f"{some_places(unknown)}: the run has no scored turn with this {', '.join(key)}.")
    if len(repeated := labels[labels.duplicated(key)]):
        raise InputError(f"{some_places(repeated)}: this turn is labelled twice. Remove one.")
    return labels[[*TURN_KEY, JUDGED, "stance"]].astype({"stance": "str"}).assign(judge=f"the labels in {path.name}")
