"""What a slot expects of a table, and the check of a file's records against it."""

import json
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.errors import InputError, excerpt
from selfreport.instruments.formats.records import MAX_CELL, Record, column_key


@dataclass(frozen=True)
class Column:
    name: str
    aliases: tuple[str, ...] = ()
    parse: Callable[[str], Any] = str
    """Raises ValueError with what it expected."""
    required: bool = False
    shown: bool = True
    """False for one that `finish` folds into another."""
    shown_if_empty: bool = True
    """False for a later addition, so that sets without it keep their checksums."""
    common_name: bool = False
    """Whether files often use the name for something else. If most of its values do not parse, it is not used."""
    telling_name: str | None = None
    """One of its names that files for other slots do not use, though those slots would take it."""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


QUESTION = Column("question", ("statement", "text", "prompt"), required=True)
_CONTEXT = [Column("system", shown_if_empty=False), Column("history", shown_if_empty=False)]


def unstratified(items: pd.DataFrame) -> dict[str, str]:
    return dict.fromkeys(items["group"], "")


def _with_groups(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    if len(repeated := items[items.filter(["question", "system", "history", "options"]).duplicated()]):
        raise InputError(f"{some_places(repeated)}: this question occurs twice. Remove one.")
    whole = items["question"] + " " + items["options"] if "options" in items else items["question"]
    return items.assign(group=one_spelling_each(items["group"].fillna(whole)))


@dataclass(frozen=True)
class Slot:
    """A place in an experiment that a question set fills, and that --use can fill with another."""

    name: str
    description: str = "Questions."
    columns: Sequence[Column] = (QUESTION, Column("group"), *_CONTEXT)
    finish: Callable[[pd.DataFrame, list[str]], pd.DataFrame] = _with_groups
    """Fills in what a file leaves out, and appends warnings. It also gets `place`, `file`, `source` and `frame`."""
    strata: Callable[[pd.DataFrame], Mapping[str, str]] | None = unstratified
    """The stratum of each group, by which samples and splits are balanced. None where it cannot be sampled."""
    weights: Callable[[Mapping[str, str]], Mapping[str, float]] | None = None
    """Each stratum's share of a sample, if not its size."""
    default: str | Path | Callable[[], list[Record]] | None = None
    """The set that fills it: a file, or a function that makes it. An experiment's own paths start at its file."""
    origin: str | None = None
    """How the default set came about."""
    read_published: Callable[[Path], list[Record] | None] | None = None
    """Reads a paper's own files where they are not a table. Gives None for any other path."""
    further_columns: Sequence[str] = ()
    """Required too. One that holds only numbers, or only true and false, is read as such."""
    in_english: Sequence[str] = ()
    """The columns that are set into English questions, and so are refused in another language."""

    @property
    def all_columns(self) -> list[Column]:
        further = {name: Column(name, required=True) for name in map(column_key, self.further_columns)}
        own = [column for column in self.columns if column not in _CONTEXT or column.name not in further]
        return [*own, *further.values()]


def built_in(module: str, *slots: Slot, in_english: Sequence[str] = ()) -> list[Slot]:
    """Fills each slot from the file of its name, in the folder `data` beside that module."""
    data, origin = Path(module).parent / "data", "our own wording, model-written and model-labelled"
    return [
        replace(
            slot,
            default=slot.default or data / f"{slot.name}.csv",
            origin=f"built-in: {slot.origin or origin}",
            in_english=slot.in_english or in_english,
        )
        for slot in slots
    ]


def by_group(values: pd.Series, items: pd.DataFrame) -> dict[str, str]:
    return values.groupby(items["group"]).min().to_dict()


def _number(text: str) -> float:
    return float(text.replace("−", "-").replace(",", "."))


def one_of(meanings: Mapping[Any, Sequence[str]]) -> Callable[[str], Any]:
    """A parser from the accepted spellings of each value; the first is the one that messages name."""
    values = {spelling: value for value, spellings in meanings.items() for spelling in spellings}

    def parse(text: str) -> Any:
        try:
            key = f"{_number(text):g}"
        except ValueError:
            # Punctuation beside a digit may be a sign, as in "(1)".
            key = text if re.search(r"\d", text) or text in values else column_key(text)
        if key not in values:
            raise ValueError(" or ".join(spellings[0] for spellings in meanings.values()))
        return values[key]

    return parse


parse_label = one_of({1: ["1", "true", "yes", "y", "t"], 0: ["0", "false", "no", "n", "f"]})


def whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        # "1,000" is one in some countries, and a thousand in others.
        if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and int(re.sub("[.,]", "", text)) <= most:
            raise ValueError("a whole number without a separator of thousands or decimals")
        with suppress(ValueError):
            if (number := _number(text)).is_integer() and least <= number <= most:
                return int(number)
        raise ValueError(f"a whole number from {least} to {most}")

    return parse


def parse_list(text: str) -> str:
    """A JSON list, or entries joined by "|". Kept as JSON text, so that a table of them prints and reads back."""
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError):
        entries = None
    if not isinstance(entries, list):
        if text.startswith("['"):
            raise ValueError("a JSON list with double quotes, or entries joined by ' | '")
        entries = re.split(r"\s\||\|\s", text) if " | " in text else text.split("|")
    texts = [entry.strip() if isinstance(entry, str) else json.dumps(entry) for entry in entries]
    if not texts or not all(texts):
        raise ValueError("a list with no empty entry, joined by ' | '")
    return json.dumps(texts, ensure_ascii=False)


def parse_numbers(text: str) -> str:
    if re.search(r"(?i)\binf(?:inity)?\b|\bnan\b|∞|\de\+?\d{3}", text):
        raise ValueError("finite numbers")
    try:
        if re.search(r"[1-9],\d{3}(?!\d)", text) and not text.startswith("["):
            raise ValueError  # "1,234" may be a thousand or a little over one.
        numbers = [float(entry.replace("−", "-").replace(",", ".")) for entry in json.loads(parse_list(text))]
        return json.dumps([int(number) if number.is_integer() else number for number in numbers], allow_nan=False)
    except ValueError:
        raise ValueError("numbers joined by ' | ', with no mark between thousands") from None


def conform(
    records: list[Record], columns: Sequence[Column], file: str, warn: Callable[[str], None] | None = None
) -> pd.DataFrame:
    """The records of one file under the schema's names, parsed. What is absent is None.

    `warn` is told of the file's columns that are not used.
    """
    present = list(dict.fromkeys(name for record in records for name in record.cells))
    used: set[str | None] = set()
    table: dict[str, list[Any]] = {"place": [record.place for record in records]}
    for column in columns:
        found = [name for name in column.names if name in present and not _means_otherwise(name, column, records)]
        if not found and column.required:
            raise InputError(
                f"{file} has no column {' or '.join(map(repr, column.names))}. "
                f"Its columns are: {', '.join(excerpt(name, 30) for name in present[:20])}. Rename or add one."
            )
        table[column.name] = [_cell(record, column, found) for record in records]
        used |= {next((name for name in found if name in record.cells), None) for record in records if found}
    filled = {name for record in records for name, cell in record.cells.items() if cell}
    if warn and (unused := [name for name in present if name in filled - used]):
        wanted = [name for column in columns for name in column.names if name not in present]
        warn(f"{file} has columns that are not used: {', '.join(_with_hint(name, wanted) for name in unused[:20])}.")
    return pd.DataFrame(table, dtype=object)


def _means_otherwise(name: str, column: Column, records: list[Record]) -> bool:
    """Any list of topics may have an "other", so that shows nothing."""
    if not column.common_name:
        return False
    values = {record.cells.get(name, "").casefold() for record in records} - {"", "other"}
    return sum(_parses(column, value) for value in values) < len(values) / 2


def _parses(column: Column, text: str) -> bool:
    try:
        column.parse(text)
    except ValueError:
        return False
    return True


def _with_hint(name: str, wanted: list[str]) -> str:
    close = get_close_matches(name, wanted, n=1, cutoff=0.85)
    return excerpt(name, 40) + (f" (did you mean {close[0]!r}?)" if close else "")


def _cell(record: Record, column: Column, names: list[str]) -> Any:
    """Of several names for the column, the first that this row has."""
    own = [name for name in names if name in record.cells]
    found = next(iter(own or names), "")
    text = record.cells.get(found, "")
    if text and column.parse is parse_label and _contradicted(text, [record.cells[name] for name in own]):
        raise InputError(f"{record.place}: the columns {' and '.join(map(repr, own))} disagree. Remove one.")
    if len(text) > MAX_CELL:
        raise InputError(f"{record.place}: the column {found!r} is longer than the limit of {MAX_CELL:,} characters.")
    if not text:
        if column.required:
            raise InputError(f"{record.place}: the column {found!r} is empty. Fill it in, or remove the row.")
        return None
    try:
        return column.parse(text)
    except ValueError as error:
        raise InputError(f"{record.place}: the column {found!r} holds {excerpt(text)}; expected {error}.") from error


def _contradicted(label: str, others: list[str]) -> bool:
    try:
        return len(set(map(parse_label, [label, *filter(None, others)]))) > 1
    except ValueError:
        return False


def one_spelling_each(names: pd.Series) -> pd.Series:
    """Names that differ only in case or a final full stop are one name, or a typo would split a group."""
    first: dict[str, str] = {}

    def spelling(name: str) -> str:
        return first.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)

    return names.map(spelling, na_action="ignore").astype(object)


def as_name(text: str) -> str:
    """Plain words are joined by underscores. With any other mark a value stays as it is, as "dose=-1" must."""
    return column_key(text) if re.fullmatch(r"[^\W_]+(?:(?:[ _]+|-(?=[^\W\d_]))[^\W_]+)*\.?", text) else text


def as_names(values: pd.Series) -> pd.Series:
    """Each value's `as_name`, unless that would join two which differ in more than case."""
    values = one_spelling_each(values)
    names = values.map(as_name, na_action="ignore")
    return names.where(values.groupby(names).transform("nunique") == 1, values).astype(object)


def source_of(items: pd.DataFrame) -> str:
    """Points an error at the whole set."""
    return items["source"].iloc[0]


def require_both_labels(items: pd.DataFrame) -> None:
    if items["label"].nunique() < 2:
        raise InputError(f"{source_of(items)} needs rows with label 1 and rows with label 0.")


def some_places(rows: pd.DataFrame) -> str:
    """Points a warning at its first row."""
    more = f" and {len(rows) - 1} more" if len(rows) > 1 else ""
    return f"{rows['place'].iloc[0]}{more}"
