from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from tiny import save_tiny

from selfreport.cli.main import main
from selfreport.runs import worker

# Tiny models gain nothing from threads, and crawl when busy cores make the threads wait for each other.
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a tiny model, by family. Shared between tests: copy it before changing it."""

    @cache
    def folder(family, **size):
        return save_tiny(family, tmp_path_factory.mktemp(family), **size)

    return folder


@pytest.fixture(scope="session")
def reference_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("other people's data is not beside this checkout (../shared/data)")
    return folder


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stop.value.code, out=out, err=err)

    return run


@pytest.fixture
def no_weights(monkeypatch):
    """Call it, and any later loading of weights fails the test."""
    return lambda: monkeypatch.setattr(worker, "load_weights", lambda _: pytest.fail("the weights were loaded"))
