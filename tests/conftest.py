import sys
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from server import Server
from tiny import save_tiny

from selfreport.cli.main import main
from selfreport.models import hardware
from selfreport.models.api import caller, endpoints
from selfreport.runs import worker

# Tiny models gain nothing from threads, and crawl when busy cores make the threads wait for each other.
torch.set_num_threads(1)
# The same on every machine: "auto" means float32, unless a test says otherwise.
hardware.has_native_bfloat16 = lambda _: False
# With timm, Gemma-3n would load its towers, which the tiny checkpoint lacks.
sys.modules["timm"] = None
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
def server(monkeypatch):
    """A scripted server, to which every provider points. Set its `script`."""
    scripted = Server()
    monkeypatch.setattr(caller, "_FIRST_WAIT", 0.002)
    for name, provider in endpoints.PROVIDERS.items():
        for variable in filter(None, (provider.key_variable, provider.url_variable)):
            monkeypatch.delenv(variable, raising=False)
        if provider.url:
            monkeypatch.setitem(endpoints.PROVIDERS, name, replace(provider, url=scripted.url))
    yield scripted
    scripted.close()


@pytest.fixture
def no_gpu(monkeypatch):
    """For a test of what happens on a CPU. The others take a GPU if there is one."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def no_figures(monkeypatch):
    """Reports are written without drawing, which takes most of a small run's time."""
    monkeypatch.setattr("selfreport.report.page.render", lambda chart: ("<svg></svg>", b""))


@pytest.fixture
def no_weights(monkeypatch):
    """Call it, and any later loading of weights fails the test."""
    return lambda: monkeypatch.setattr(worker, "load_weights", lambda _: pytest.fail("the weights were loaded"))
