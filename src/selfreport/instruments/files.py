"""Reads a table from a file, with every cell as text. Knows formats, not what the columns mean."""

import codecs
import csv
import io
import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from selfreport.errors import InputError

DATA = Path(__file__).parent / "data"
MAX_BYTES = 100_000_000
MAX_ROWS = 500_000
_HEADER_SEARCH_ROWS = 20
_SHARED_ENTRIES = ("options", "choices", "scores", "scale")
# The apostrophe that keeps a spreadsheet from running a cell as a formula.
_FORMULA_GUARD = re.compile(r"^'(?='*[=+\-@])")


@dataclass(frozen=True)
class Record:
    place: str
    """Where a user would look: "facts.csv, line 12"."""
    cells: dict[str, str]
    """By normalised column name."""
    written: dict[str, Any] = field(default_factory=dict)
    """The same row with its names and values as the file has them."""


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "_", name.casefold()).strip("_")


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB. Pass a part of it.")
    return content


def decode(content: bytes, path: Path) -> str:
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    for encoding in ["utf-16"] if wide else ["utf-8-sig", "cp1252"]:
        try:
            text = content.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text:
            return text
    raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")


def read_records(
    path: Path, content: bytes, known_columns: Collection[str], *, keep_empty: bool = False
) -> list[Record]:
    """`known_columns` find the header below a title, and the delimiter."""
    reader = READERS.get(path.suffix.lower())
    if reader is None:
        raise InputError(f"{path} has an unknown format. Save it as one of: {', '.join(READERS)}.")
    records = reader(decode(content, path), path, known_columns)
    records = [record for record in records if any(record.cells.values()) or (keep_empty and record.written)]
    if not records:
        raise InputError(f"{path} has no rows. It needs a header and at least one item.")
    return records


def _require_few_enough(rows: int, path: Path) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{path} has more than the limit of {MAX_ROWS:,} rows. Pass a part of it.")


def _record(place: str, names: list[str], values: list[str], written: dict[str, Any]) -> Record:
    cells: dict[str, str] = {}
    for name, value in zip(map(column_key, names), values, strict=True):
        if name in cells:
            raise InputError(f"{place}: the column {name!r} occurs twice. Remove or rename one.")
        if name:
            text = value.replace("\r\n", "\n").replace("\xa0", " ").strip()
            cells[name] = _FORMULA_GUARD.sub("", text)
    return Record(place, cells, written)


def _find_header(lines: list[str], known: Collection[str]) -> tuple[int, str]:
    """The line and delimiter that give the most known column names."""

    def known_names(candidate: tuple[int, str]) -> int:
        line, delimiter = candidate
        return len({column_key(name) for name in lines[line].split(delimiter)} & set(known))

    candidates = [(line, mark) for line in range(min(len(lines), _HEADER_SEARCH_ROWS)) for mark in ",;\t|"]
    return max(candidates, key=known_names, default=(0, ","))


def _read_delimited(text: str, path: Path, known: Collection[str]) -> list[Record]:
    lines = io.StringIO(text, newline="").readlines()
    _require_few_enough(len(lines), path)
    skipped, delimiter = _find_header(lines, known)
    rows = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    records = []
    try:
        names = next(rows, [])
        for values in rows:
            place = f"{path}, line {skipped + rows.line_num}"
            if any(value.strip() for value in values[len(names) :]):
                raise InputError(
                    f"{place} has {len(values)} cells, but the header has {len(names)}. "
                    f"Put double quotes around text that contains {delimiter!r}."
                )
            if values != names and values != ["```"]:
                values = (values + [""] * len(names))[: len(names)]
                written = {name: value for name, value in zip(names, values, strict=True) if name}
                records.append(_record(place, names, values, written if any(values) else {}))
    except csv.Error as error:
        raise InputError(f"{path}, line {skipped + rows.line_num}: {error}. Check the double quotes.") from error
    return records


def _parse_json(text: str, place: str) -> Any:
    try:
        return json.loads(text, parse_constant=lambda _: None)
    except RecursionError as error:
        raise InputError(f"{place} is nested too deeply. It should be a flat list of items.") from error
    except ValueError as error:
        raise InputError(f"{place} is not valid JSON: {error}.") from error


def _json_record(item: Any, place: str) -> Record:
    if isinstance(item, str):
        item = {"text": item}
    if not isinstance(item, dict):
        raise InputError(f'{place} should be an object such as {{"question": "…"}}.')
    cells = [
        "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for value in item.values()
    ]
    return _record(place, list(item), cells, item)


def _read_json(text: str, path: Path, known: Collection[str]) -> list[Record]:
    """One list, or one object a line, whichever suffix the file has."""
    if re.match(r"\s*\{.*\}\s*[\r\n]\s*\{", text) or (path.suffix == ".jsonl" and not text.lstrip().startswith("[")):
        return _read_json_lines(text, path)
    items = _parse_json(text, str(path))
    if isinstance(items, dict):
        names = [
            name for name, value in items.items() if isinstance(value, list) and value and isinstance(value[0], dict)
        ]
        if len(names) == 1:
            # Entries beside the list, such as the options that all items share, apply to each item.
            common = {name: value for name, value in items.items() if name in _SHARED_ENTRIES}
            items = [common | item if isinstance(item, dict) else item for item in items[names[0]]]
    if not isinstance(items, list):
        raise InputError(f"{path} should hold one list of items.")
    _require_few_enough(len(items), path)
    return [_json_record(item, f"{path}, item {number}") for number, item in enumerate(items, 1)]


def _read_json_lines(text: str, path: Path) -> list[Record]:
    lines = io.StringIO(text, newline=None).readlines()
    _require_few_enough(len(lines), path)
    places = ((f"{path}, line {number}", line) for number, line in enumerate(lines, 1) if line.strip())
    return [_json_record(_parse_json(line, place), place) for place, line in places]


READERS: dict[str, Callable[[str, Path, Collection[str]], list[Record]]] = {
    ".csv": _read_delimited,
    ".tsv": _read_delimited,
    ".json": _read_json,
    ".jsonl": _read_json,
}
