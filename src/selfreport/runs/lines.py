"""A file that grows by a line at a time, and can hold disk space for lines that are still to come."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path


class LineFile:
    """The space is held as blanks at its end, which later lines overwrite. For one thread at a time."""

    def __init__(self, path: Path) -> None:
        self._path, self._reserved = path, 0

    def __iter__(self) -> Iterator[bytes]:
        if self._path.is_file():
            with self._path.open("rb") as file:
                yield from file

    def append(self, line: str) -> None:
        # A torn line would swallow this one.
        content = f"\n{line}\n".encode() if self._torn else f"{line}\n".encode()
        self._write(self._end, content)
        self._end, self._torn = self._end + len(content), False

    def reserve(self, size: int) -> None:
        length = self._path.stat().st_size if self._path.is_file() else 0
        if (missing := self._end + self._reserved + size - length) > 0:
            self._write(length, b" " * missing)
        self._reserved += size

    def release(self, size: int) -> None:
        self._reserved -= size

    def trim(self) -> None:
        """Gives the blanks back, unless some are still held."""
        if not self._reserved and self._path.is_file() and self._path.stat().st_size > self._end:
            os.truncate(self._path, self._end)

    def sync(self) -> None:
        """Slow, and safe to call from any thread."""
        if self._path.is_file():
            with self._path.open("r+b") as file:
                os.fsync(file.fileno())

    @cached_property
    def _end(self) -> int:
        return sum(len(line.rstrip(b" ")) for line in self)

    @cached_property
    def _torn(self) -> bool:
        return any(line.strip() and not line.endswith(b"\n") for line in self)

    def _write(self, at: int, content: bytes) -> None:
        if not self._path.is_file():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch()
        with self._path.open("r+b") as file:
            file.seek(at)
            file.write(content)
