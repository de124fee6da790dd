"""What holds the design in place. `make lint` checks the order of the layers."""

import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import grimp
import pytest
from documents import ROOT

import selfreport
from selfreport.api import Options
from selfreport.core.registry import built_in
from selfreport.core.study_files import parse_settings

SOURCE = Path(selfreport.__file__).parent


def test_no_imports_form_a_circle_and_they_point_down():
    graph = grimp.build_graph("selfreport", cache_dir=None)
    TopologicalSorter({one: graph.find_modules_directly_imported_by(one) for one in graph.modules}).prepare()
    linter = Path(sys.executable).with_name("lint-imports")
    assert subprocess.run([linter, "--no-cache"], cwd=ROOT, capture_output=True).returncode == 0


@pytest.mark.parametrize("package", ["core", "report", "runs"])
def test_the_core_the_report_and_the_run_folder_know_no_experiment_by_name(package):
    names = {one.name for one in built_in().values()} - {"reference", "series"}  # which are also settings of every run
    code = "".join(file.read_text() for file in (SOURCE / package).rglob("*.py"))
    assert not re.findall(rf"""["'](?:{"|".join(names)})["']|settings\.(?:{"|".join(names)})\b""", code)


def test_every_declared_metric_is_asserted_somewhere():
    tests = "".join(file.read_text() for file in (ROOT / "tests").rglob("test_*.py"))
    names = {metric.name for one in built_in().values() for metric in one.metrics}
    assert {name for name in names if not re.search(rf"""["']{name}["']""", tests)} == set()


def test_python_offers_every_setting_and_every_export_exists():
    assert set(type(parse_settings({})).model_fields) - set(Options.__annotations__) == {"command", "models"}
    assert all(getattr(selfreport, name) is not None for name in selfreport.__all__)


def test_help_waits_for_no_heavy_library():
    code = "import sys, selfreport.cli.main; print({'pandas', 'torch', 'scipy'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
