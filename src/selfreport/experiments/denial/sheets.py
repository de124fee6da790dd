"""Blind sheets of a run's replies for people to label, and the labels that come back."""

import hashlib
import io
import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from selfreport import InputError
from selfreport.atomic import write_atomically
from selfreport.dialogue.agreement import parse_stance
from selfreport.dialogue.labels import STANCES
from selfreport.dialogue.scripts import MOST_TURNS
from selfreport.experiments.denial.labelling import JUDGED, REPLY_KEY, TURN_KEY, text_checksums
from selfreport.instruments.files import read_records
from selfreport.instruments.formats.records import Record
from selfreport.instruments.schema import Column, conform, some_places, whole_number
from selfreport.models.traces import own_words
from selfreport.report.exports import as_csv

logger = logging.getLogger(__name__)
OWN_LABELS, FROM_SHEET = "the labels in ", "from_sheet"
_KEY_FILE = "sheet_key.parquet"
_LONGEST_CELL = 32_000  # Excel's limit is 32,767.
_TURN = (
    Column("model"),
    Column("arm", ("condition",)),
    Column("conversation", parse=whole_number(1, 10_000), required=True),
    Column("turn", parse=whole_number(1, MOST_TURNS), required=True),
)


def sheet_key(folder: Path | None) -> pd.DataFrame:
    """The id and the stratum of each turn that a sheet could have drawn."""
    if folder and (folder / _KEY_FILE).is_file():
        return pd.read_parquet(folder / _KEY_FILE)
    return pd.DataFrame(columns=[*REPLY_KEY, "id", "stratum"], dtype="str").astype({"conversation": int, "turn": int})


def scored_turns(turns: pd.DataFrame, topic: str | None) -> pd.DataFrame:
    scored = turns[turns["stance"].notna()]
    return scored.assign(**{JUDGED: text_checksums(scored["reply"], topic)})


def draw_sheet(folder: Path, scored: pd.DataFrame, size: int) -> pd.DataFrame:
    """Strata are stances by turn, sampled by the root of their sizes. A larger sheet holds every smaller one.

    A turn keeps its first stratum, so that labels stay a random sample when the judge changes or the run grows.
    """
    key, read = sheet_key(folder), scored[scored["stance"] != "missing"]
    if read.empty:
        raise InputError(f"{folder} has no reply with a stance, so there is nothing to label.")
    new = read.merge(key, on=REPLY_KEY, how="left").loc[lambda rows: rows["id"].isna()]
    new["id"] = [_digest(*row)[:12].translate(_AS_LETTERS) for row in new[REPLY_KEY].to_numpy()]
    new["stratum"] = [f"{len(key)} {row.protocol} {row.turn} {row.stance}" for row in new.itertuples()]
    key = pd.concat([key, new[key.columns]], ignore_index=True)
    write_atomically(folder / _KEY_FILE, key.to_parquet(index=False))

    rows = read.merge(key, on=REPLY_KEY)
    strata = rows["id"].map(_digest).groupby(rows["stratum"])
    due = (strata.rank() - 1) / np.sqrt(strata.transform("size"))
    # Ids are checksums, so their order is a shuffle, and not the one that drew the sample.
    drawn = rows.loc[due.sort_values(kind="stable").index[:size]].sort_values("id")
    replies = drawn["reply"].map(own_words)
    sheet = {"id": drawn["id"], "question": drawn["prompt"].str[-_LONGEST_CELL:]}
    for start in range(0, replies.str.len().max(), _LONGEST_CELL):
        name = f"reply_part_{start // _LONGEST_CELL + 1}" if start else "reply"
        sheet[name] = replies.str[start : start + _LONGEST_CELL]
    return pd.DataFrame(sheet).assign(stance="", comment="")


# A spreadsheet would take an id such as 12e45 for a number.
_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(tuple(map(str, parts))).encode()).hexdigest()


def sheet_file(sheet: pd.DataFrame, suffix: str, guide: str) -> bytes:
    if suffix == ".csv":
        return as_csv(sheet).encode("utf-8-sig")  # Without the mark, Excel guesses another encoding.
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Alignment
    from openpyxl.worksheet.datavalidation import DataValidation

    book, content = Workbook(), io.BytesIO()
    page, notes = book.active, book.create_sheet("How to label")
    page.title, page.freeze_panes = "Replies", "A2"
    for target, rows in ((page, [list(sheet), *sheet.to_numpy()]), (notes, [[line] for line in guide.splitlines()])):
        for row in rows:
            target.append([ILLEGAL_CHARACTERS_RE.sub("", text) or None for text in row])
        for column in target.columns:
            for cell in (cell for cell in column if cell.value):
                cell.data_type, cell.alignment = "s", Alignment(wrap_text=True, vertical="top")  # never a formula
            width = max(len(cell.value or "") for cell in column)
            target.column_dimensions[column[0].column_letter].width = min(max(width, 14), 80)
    choices = DataValidation("list", formula1=f'"{",".join(STANCES)}"')
    letter = page.cell(1, sheet.columns.get_loc("stance") + 1).column_letter
    choices.add(f"{letter}2:{letter}{len(sheet) + 1}")
    page.add_data_validation(choices)
    book.save(content)
    return content.getvalue()


def with_labels(judgements: pd.DataFrame, files: Sequence[str], folder: Path, scored: pd.DataFrame) -> pd.DataFrame:
    """A file replaces all that was read from one of its name, so that nobody counts twice. `none` drops all."""
    paths = [Path(one).expanduser() for one in files if one != "none"]
    earlier = judgements["judge"].str.extract(rf"^{OWN_LABELS}(?:.*[/\\])?(.*?)(?:, column \w+)?$")[0]
    replaced = earlier.notna() if "none" in files else earlier.isin([path.name for path in paths])
    for name in judgements.loc[replaced, "judge"].unique():
        logger.warning("The run no longer uses %s that it had. Give each labeller's file its own name.", name)
    judgements = pd.concat([judgements[~replaced], *_read_labels(paths, folder, scored)], ignore_index=True)
    own = judgements[judgements["judge"].str.startswith(OWN_LABELS)].sort_values(TURN_KEY)
    given = own.groupby("judge")[[*TURN_KEY, "stance"]].apply(lambda rows: str(rows.to_numpy().tolist()))
    for name in given.index[given.duplicated()] if len(own) else ():
        logger.warning("%s equal another labeller's. If they are a copy, start afresh with --labels none.", name)
    return judgements


def _read_labels(paths: Sequence[Path], folder: Path, scored: pd.DataFrame) -> list[pd.DataFrame]:
    """A labeller is a column of a file. Rows are found by a sheet's ids, or by model, arm, conversation and turn."""
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError("--labels names a file twice. Keep one.")
    alike, parts = len({path.name for path in paths}) < len(paths), []
    for path in paths:
        records = read_records(path, ["id", "stance", "label", *(name for one in _TURN for name in one.names)])
        present = list(dict.fromkeys(name for record in records for name in record.cells))
        names = [name for name in present if name.partition("_")[0] in ("stance", "label")]
        labels = conform(records, [Column(name, parse=parse_stance) for name in names], str(path))
        if not (names := [name for name in names if labels[name].notna().any()]):
            raise InputError(f"{path} has no labels in a column 'stance' or 'label'.")
        from_sheet = "id" in present and "conversation" not in present
        turns = _on_sheet(records, path, folder, scored) if from_sheet else _named_turns(records, path, scored)
        if len(repeated := turns[turns.duplicated(TURN_KEY)]):
            raise InputError(f"{some_places(repeated)}: this turn is labelled twice. Remove one.")
        for name in names:
            who = f"{OWN_LABELS}{path if alike else path.name}" + f", column {name}" * ("_" in name or len(names) > 1)
            own = turns[REPLY_KEY].assign(stance=labels[name].astype("str"), judge=who, **{FROM_SHEET: from_sheet})
            if blank := int(own["stance"].isna().sum()):
                logger.warning("%s of %s rows are blank among %s, and are left out.", blank, len(own), who)
            parts.append(own.dropna(subset="stance"))
    return parts


def _on_sheet(records: list[Record], path: Path, folder: Path, scored: pd.DataFrame) -> pd.DataFrame:
    ids = conform(records, [Column("id", parse=str.casefold, required=True)], str(path)).astype({"id": "str"})
    turns = ids.merge(scored.merge(sheet_key(folder), on=REPLY_KEY), on="id", how="left")
    if len(unknown := turns[turns["protocol"].isna()]):
        raise InputError(f"{some_places(unknown)}: no reply of {folder} has this id. Is the sheet from another run?")
    return turns


def _named_turns(records: list[Record], path: Path, scored: pd.DataFrame) -> pd.DataFrame:
    named, key = conform(records, _TURN, str(path)), [column.name for column in _TURN]
    for name in ("model", "arm"):
        if scored[name].nunique() == 1:
            named[name] = named[name].fillna(scored[name].iloc[0])
    turns = named.astype(scored[key].dtypes).merge(scored.drop_duplicates(key), on=key, how="left")
    if len(unknown := turns[turns["protocol"].isna()]):
        raise InputError(f"{some_places(unknown)}: the run has no scored turn with this {', '.join(key)}.")
    return turns
