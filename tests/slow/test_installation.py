"""The product as users install it: in an environment of its own, away from the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import selfreport

ROOT = Path(__file__).parents[2]


def call(*command, cwd=None):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    call(sys.executable, "-m", "venv", folder)
    yield folder
    shutil.rmtree(folder)


def wheel(folder):
    """Built from a copy, since leftovers of an earlier build could stand in for files that are left out."""
    shutil.copytree(ROOT / "src", folder / "source/src", ignore=shutil.ignore_patterns("*.egg-info", "__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder / "source")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, folder / "source")
    return next(folder.glob("*.whl"))


def repository(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    return f"git+{ROOT.as_uri()}"


def files_in(package):
    return {file.relative_to(package) for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc"}


@pytest.mark.parametrize("source", [wheel, repository])
def test_an_installation_has_every_file_and_runs_the_audit(source, environment, command, assert_undisturbed, tmp_path):
    """With no extra, so it also shows that the declared dependencies suffice."""
    pip = environment / "bin/pip"
    call(pip, "uninstall", "--yes", "selfreport")
    call(pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", source(tmp_path))
    (package,) = environment.glob("lib/*/site-packages/selfreport")
    assert files_in(package) == files_in(Path(selfreport.__file__).parent)
    assert (package / "py.typed").is_file()
    output = call(environment / "bin/selfreport", *command[command.index("audit") :], "--out", "run", cwd=tmp_path)
    assert "Report: run/report.html" in output
    assert_undisturbed(tmp_path / "run")
