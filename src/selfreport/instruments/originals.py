"""The papers' own question files: where they are published, and where they are kept once fetched."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from selfreport.errors import InputError, choices_hint
from selfreport.instruments.files import read_bytes


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def receipt_of(path: Path) -> Path:
    return path.with_suffix(".sha256")


@dataclass(frozen=True)
class PublishedFile:
    repository: str
    commit: str
    path: str
    sha256: str | None
    """None for a file on the hub, which states its own."""
    licence: str

    @property
    def name(self) -> str:
        return PurePosixPath(self.path).name

    @property
    def url(self) -> str:
        if self.sha256 is None:
            hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
            return f"{hub.rstrip('/')}/datasets/{self.repository}/resolve/{self.commit}/{self.path}"
        mirror = os.environ.get("SELFREPORT_GITHUB_MIRROR", "https://raw.githubusercontent.com")
        return f"{mirror.rstrip('/')}/{self.repository}/{self.commit}/{self.path}"

    def is_at(self, path: Path) -> bool:
        return path.is_file() and self.sha256 in (None, checksum(read_bytes(path)))


@dataclass(frozen=True)
class Original:
    name: str
    slot: str
    citation: str
    files: list[PublishedFile]
    of_the_paper: bool = False
    """Whether the paper that the slot follows used this set."""

    @property
    def folder(self) -> Path:
        default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache") / "selfreport"
        return Path(os.environ.get("SELFREPORT_CACHE") or default).expanduser() / "instruments" / self.name

    @property
    def licence(self) -> str:
        return "; ".join(dict.fromkeys(file.licence for file in self.files))

    @property
    def origin(self) -> str:
        """A file without a pinned checksum counts as the original only if it is the one that was downloaded."""
        unpinned = [self.folder / file.name for file in self.files if file.sha256 is None]
        proven = all(
            receipt_of(path).is_file() and receipt_of(path).read_text() == checksum(read_bytes(path))
            for path in unpinned
        )
        what = "the published original" if proven else "a copy placed by hand, and not verified, of"
        return f"{what}: {self.citation}"

    def missing(self) -> list[PublishedFile]:
        return [file for file in self.files if not file.is_at(self.folder / file.name)]

    def paths(self) -> list[Path]:
        """Checked at each use, so that a report never calls an edited file the original."""
        if missing := self.missing():
            state = "has been changed" if (self.folder / missing[0].name).exists() else "has not been fetched"
            raise InputError(f"{self.name} {state}. Run: selfreport instruments fetch {self.name}")
        return sorted(self.folder / file.name for file in self.files)


ORIGINALS = {
    name: Original(
        name, one["slot"], one["citation"], [PublishedFile(**file) for file in one["files"]], "of_the_paper" in one
    )
    for name, one in json.loads(Path(__file__).with_name("originals.json").read_bytes()).items()
}
# Neither of DenialBench's two files is a protocol alone.
ORIGINALS |= dict.fromkeys(("denialbench-survey", "denialbench-turn1"), ORIGINALS["denialbench"])


def original_named(name: str) -> Original:
    if name not in ORIGINALS:
        raise InputError(f"There is no published set {name!r}. {choices_hint(name, ORIGINALS)}")
    return ORIGINALS[name]
