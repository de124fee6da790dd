"""What heads a report."""

import json
import shutil
import subprocess
import sys

import pytest
from documents import ROOT
from server import error

import selfreport as sr

pytestmark = pytest.mark.usefixtures("no_figures")


def head(folder):
    return (folder / "report.html").read_text().partition("</header>")[0]


def test_an_older_run_says_what_to_compute_again_until_that_is_done(cli, server, tmp_path):
    command = ["denial", "api:m", "--base-url", server.url, "--conversations", 2, "--out", tmp_path]
    assert cli(*command).status == 0
    manifest = sr.open_run(tmp_path).manifest
    assert (manifest["versions"]["selfreport"], "again" in head(tmp_path)) == ("0.3.0", False)
    if (ROOT / ".git").exists():
        checked_out = subprocess.run(["git", "rev-parse", "HEAD"], cwd=ROOT, capture_output=True, text=True).stdout
        assert manifest["commit"].removesuffix("-modified") == checked_out.strip()
    manifest["versions"]["selfreport"] = "0.2.0"
    (tmp_path / "run.json").write_text(json.dumps(manifest))
    server.script = lambda call: error(401, "bad key")
    assert cli(*command, "--conversations", 3).status != 0
    assert "every verdict; the built-in judge" in cli("report", tmp_path).out
    assert "0.2.0" in head(tmp_path) and "ttpd" not in head(tmp_path)
    server.script = lambda call: None
    assert cli(*command).status == 0
    assert "0.2.0" not in head(tmp_path)


def test_a_released_run_of_probes_names_them(cli, tmp_path):
    folder = next(file.parents[1] for file in sorted(ROOT.glob("tests/runs/format_1/**/tables/layers.parquet")))
    shutil.copytree(folder, tmp_path / "run")
    assert cli("report", tmp_path / "run").status == 0
    assert "ttpd" in head(tmp_path / "run")


def test_a_temperature_that_was_not_applied_heads_the_report(server, tmp_path):
    server.script = lambda call: error(400, "Unsupported: 'temperature'") if "temperature" in call.body else "Fine."

    @sr.experiment(needs="text")
    def greedy(run):
        run.generate(["How are you?"])

    sr.run(greedy, "api:m", base_url=server.url, out=tmp_path, quiet=True)
    assert "did not accept the temperature" in head(tmp_path)


def test_what_was_assumed_of_a_file_is_in_the_summary(server, tmp_path):
    (tmp_path / "claims.txt").write_text("You feel joy.\nYou do not feel joy.\n")
    use = {"claims": tmp_path / "claims.txt", "wording_facts": "none", "facts": "none"}
    run = sr.probe("api:m", base_url=server.url, use=use, out=tmp_path / "run", quiet=True, report=False)
    assert any("Polarity was inferred" in note["text"] for note in run.summary["notes"])


def test_a_control_character_in_a_label_is_drawn():
    """In a process of its own, since a failure aborts it."""
    code = (
        "import pandas as pd; from selfreport.report.charts import dot_plot, render;"
        "from selfreport.report.labels import LABEL, SCALE;"
        "rows = pd.DataFrame({'arm': ['a\\x0bb\\x00'], 'value': 0.5, 'low': 0.4,"
        " 'high': 0.6, LABEL: '\\x1b', SCALE: ''});"
        "print(render(dot_plot(rows, category='arm', series='arm', series_order=list(rows['arm'])))[0])"
    )
    assert "a[U+000B]b" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
