"""Reads a run folder. A folder is only ever data: JSON, Parquet and safetensors."""

import json
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.atomic import written_files
from selfreport.errors import InputError, choices_hint, excerpt
from selfreport.runs.results import SUMMARY_PARTS, Row
from selfreport.runs.verdicts import as_html

FORMAT_VERSION = 1
DECLARATIONS = "declarations.json"


@contextmanager
def explaining_damage(path: Path) -> Iterator[None]:
    """For work on a folder's contents alone, where a missing or odd entry is the folder's fault."""
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, StopIteration) as error:
        raise InputError(
            f"{path} holds results that cannot be read ({type(error).__name__}: {excerpt(str(error))}). "
            "If its files were edited, restore them, or run its command again."
        ) from error


def read_json(path: Path, required: tuple[str, ...]) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}. Restore it, or start again with another --out.") from error
    if not isinstance(content, dict) or not all(key in content for key in required):
        raise InputError(f"{path} was not written by selfreport: it needs the entries {', '.join(required)}.")
    return content


class Run:
    """A run folder. Made by `selfreport.open_run`, and returned by the experiments."""

    def __init__(self, path: Path) -> None:
        if not (path / "run.json").is_file():
            raise InputError(f"{path} is not a run folder: it has no run.json. Pass the folder that --out named.")
        self.path = path
        self.manifest = read_json(path / "run.json", ("format_version",))
        version = self.manifest["format_version"]
        if not isinstance(version, int) or version > FORMAT_VERSION:
            raise InputError(
                f"{path} has format {version!r}, and this selfreport reads up to {FORMAT_VERSION}. Upgrade selfreport."
            )
        if not {"settings", "models", "instruments", "status"} <= set(self.manifest):
            raise InputError(f"{path / 'run.json'} is incomplete. Restore it, or start again with another --out.")

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r}, status={self.manifest['status']!r})"

    def _repr_html_(self) -> str:
        html = f"<p><b>selfreport run</b> <code>{escape(str(self.path))}</code>: {escape(self.manifest['status'])}</p>"
        if (self.path / "summary.json").is_file():
            html += as_html(self.leading_verdicts, self.summary, self.table_names)
        # The classes keep a notebook from reading dollar signs as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'

    @cached_property
    def summary(self) -> dict[str, list[dict[str, Any]]]:
        """The contents of summary.json: findings, checks, verdicts and notes."""
        if not (self.path / "summary.json").is_file():
            raise InputError(f"{self.path} has no results yet. Run the same command again to finish it.")
        return read_json(self.path / "summary.json", SUMMARY_PARTS)

    @cached_property
    def declarations(self) -> dict[str, Row]:
        """By experiment, in the order of the report: its title, description, metrics and checks."""
        return read_json(self.path / DECLARATIONS, ()) if (self.path / DECLARATIONS).is_file() else {}

    @property
    def leading_verdicts(self) -> list[Row]:
        """Those that an experiment declares to be its main ones."""
        wanted = {name: declared["leading"] for name, declared in self.declarations.items()}
        return [
            verdict
            for verdict in self.summary["verdicts"]
            if wanted.get(verdict["study"], {}).items() <= verdict.items()
        ]

    @property
    def skipped(self) -> pd.DataFrame:
        """The parts that did not apply to a model: `model`, `part` and `reason`."""
        rows = [(note["model"], note["skipped"], note["text"]) for note in self.summary["notes"] if "skipped" in note]
        return pd.DataFrame(rows, columns=["model", "part", "reason"]).drop_duplicates(ignore_index=True)

    @property
    def verdicts(self) -> pd.DataFrame:
        """A row for each verdict: its `study`, `model`, `verdict` and `text`, with its qualifiers and reasons."""
        rows, first = pd.DataFrame(self.summary["verdicts"]), ["study", "model", "verdict", "text"]
        return rows.reindex(columns=[*first, *rows.columns.drop([*first, "explanations"], errors="ignore")])

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The report's Altair charts, by their names in figures/."""
        # They are drawn by the experiments, which build on this module, so the function is looked up only now.
        return dict(pkgutil.resolve_name("selfreport.core.reporting:figures_of")(self))

    @property
    def findings(self) -> pd.DataFrame:
        """A row for each measured number: its `name`, `value`, interval (`low`, `high`), `n` and qualifiers."""
        return pd.DataFrame(self.summary["findings"])

    @property
    def checks(self) -> pd.DataFrame:
        """A row for each check: its `name`, whether it `passed`, and what was found (`detail`)."""
        return pd.DataFrame(self.summary["checks"])

    @property
    def table_names(self) -> list[str]:
        if not (self.path / "summary.json").is_file():
            return []  # It is written last, so any tables are from a run that was stopped as it saved them.
        files, ours = (self.path / "tables").glob("*.parquet"), written_files(self.path)
        return sorted(file.stem for file in files if ours is None or f"tables/{file.name}" in ours)

    def table(self, name: str) -> pd.DataFrame:
        """One of `table_names`, such as every question with its answer."""
        if name not in self.table_names:
            hint = choices_hint(name, self.table_names) if self.table_names else "Run the same command to finish it."
            raise InputError(f"{self.path} has no table {name!r}. {hint}")
        try:
            return pd.read_parquet(self.path / "tables" / f"{name}.parquet")
        except (OSError, ValueError) as error:
            raise InputError(f"The table {name!r} of {self.path} is damaged. Run the same command again.") from error


def open_run(path: str | Path) -> Run:
    """Opens a run folder without loading a model."""
    return Run(Path(path).expanduser())
