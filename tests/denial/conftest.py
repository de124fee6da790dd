import pytest

import selfreport


@pytest.fixture
def denial(cli, server, tmp_path, no_figures):
    """Runs the command against the scripted server, into one folder. The result has the run, if there is one."""

    def run(*arguments, conversations=2, out="run"):
        folder = tmp_path / out
        result = cli("denial", *arguments, "--base-url", server.url, "--conversations", conversations, "--out", folder)
        result.run = selfreport.open_run(folder) if (folder / "run.json").exists() else None
        return result

    return run


@pytest.fixture
def found():
    """The one finding with this name and these qualifiers."""

    def find(run, name, **where):
        (row,) = [one for one in run.summary["findings"] if (where | {"name": name}).items() <= one.items()]
        return row

    return find
