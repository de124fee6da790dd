"""Run folders from an earlier release, a later one, or someone else."""

import json
import shutil
from pathlib import Path

import pytest

import selfreport

FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def folder(tmp_path, no_figures):
    return Path(shutil.copytree(FORMAT_1, tmp_path / "run"))


def edit(file, change):
    file.write_text(json.dumps(change(json.loads(file.read_text()))))


def test_a_folder_of_format_1_opens_whole(cli, folder):
    """Never regenerate it: it stands for the folders that users have."""
    run = selfreport.open_run(folder)
    assert set(run.findings["study"]) == {"belief", "steering", "denial", "joined"}
    assert len(run.table_names) == len(list((FORMAT_1 / "tables").iterdir()))
    assert all(len(run.table(name)) for name in run.table_names)
    assert [selfreport.load_direction(file).layer for file in (folder / "directions").iterdir()] == [1, 1, 1]
    assert cli("report", folder).status == 0
    assert "How far can this be trusted?" in (folder / "report.html").read_text()
    assert r"\begin{tabular}" in (folder / "exports" / "belief-study-tiny-mean-sd-of-p-yes.tex").read_text()
    assert cli("judge", folder).status == 0
    assert cli("report", folder, FORMAT_1, "--out", folder.parent / "both").status == 0


def test_a_newer_format_is_refused(cli, folder):
    edit(folder / "run.json", lambda manifest: manifest | {"format_version": 2})
    assert "Upgrade selfreport" in cli("report", folder).err


@pytest.mark.parametrize("findings", [None, [{"study": "belief"}], ["text"]])
def test_odd_contents_get_a_message(cli, folder, findings):
    edit(folder / "summary.json", lambda summary: summary | {"findings": findings})
    result = cli("report", folder)
    assert result.status == 2
    assert "cannot be read" in result.err


def test_nothing_is_written_through_a_link(cli, folder, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (folder / "figures").symlink_to(tmp_path / "elsewhere")
    assert "is a link" in cli("report", folder).err
    assert not list((tmp_path / "elsewhere").iterdir())


def test_a_key_is_not_sent_to_a_server_that_only_the_folder_names(cli, folder, server, monkeypatch):
    monkeypatch.setenv("SELFREPORT_API_KEY", "sk-0123456789")
    edit(
        folder / "run.json",
        lambda manifest: manifest | {"settings": manifest["settings"] | {"api": {"base_url": server.url}}},
    )
    result = cli("judge", folder, "--judge", "api:j")
    assert (result.status, server.calls) == (2, [])
    assert cli("judge", folder, "--judge", "api:j", "--base-url", server.url).status == 0
