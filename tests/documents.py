"""The manual's pages, and the commands and snippets in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks(page, language):
    return [code for name, code in _FENCE.findall(page.read_text()) if name == language]


def prose(page):
    return _FENCE.sub("", page.read_text())


def spans(page):
    """The code that stands within a line of text."""
    return [" ".join(span.split()).replace("\\|", "|") for span in re.findall(r"`([^`]+)`", prose(page))]


def arguments(line):
    """What a line of shell passes to selfreport, or None if it does not call it."""
    words = shlex.split(line.partition(" > ")[0], comments=True)
    return words[words.index("selfreport") + 1 :] if "selfreport" in words else None


def commands(page):
    lines = [line for code in blocks(page, "sh") for line in code.replace("\\\n", " ").splitlines()]
    return [words for words in map(arguments, lines) if words]
