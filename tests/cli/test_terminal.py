"""How the command behaves in a shell."""

import os
import pty
import re
import subprocess
import sys

import pytest

from selfreport.runs.progress import Progress

pytestmark = pytest.mark.usefixtures("no_figures")
COMMAND = [sys.executable, "-m", "selfreport"]
COLOUR = re.compile(rb"\x1b\[(\d+;)*[349]\d(;\d+)*m")


@pytest.mark.parametrize(
    ("typed", "offered"), [("au", "audit"), ("audit --dry", "--dry-run"), ("audit --preset q", "quick")]
)
def test_completion(typed, offered):
    asked = {"COMP_WORDS": f"selfreport {typed}", "COMP_CWORD": str(len(typed.split()))}
    environment = os.environ | asked | {"_SELFREPORT_COMPLETE": "complete_bash"}
    assert subprocess.run(COMMAND, env=environment, capture_output=True, text=True).stdout.split() == [offered]


@pytest.mark.parametrize("no_color", ["", "1"])
def test_no_color(no_color):
    reader, terminal = pty.openpty()
    code = "from selfreport.runs.progress import Progress\nwith Progress().task('Reading', 2) as advance: advance(2)"
    environment = os.environ | {"TERM": "xterm-256color", "NO_COLOR": no_color}
    for command in ([sys.executable, "-c", code], [*COMMAND, "audit", "--unknown"]):
        subprocess.run(command, env=environment, stdout=terminal, stderr=terminal)
        assert bool(COLOUR.search(os.read(reader, 1 << 16))) != bool(no_color)
    os.close(reader)
    os.close(terminal)


def test_progress_is_plain_lines_off_a_terminal_even_where_colour_is_forced(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    with Progress().task("Reading", 2) as advance:
        advance(2)
    assert capsys.readouterr() == ("", "Reading: 0/2\nReading: 2/2\n")
