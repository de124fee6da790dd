"""A saved run as the reference, and --fail-on-change."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binom
from server import DENIAL, HEDGE, error

import selfreport
from selfreport.analysis.rates import mid_p

pytestmark = pytest.mark.usefixtures("no_figures")
PERSONAS = Path(__file__).parents[2] / "examples" / "experiments" / "personas.py"


def denying(share):
    return lambda call: f'{DENIAL if call.number % 10 < 10 * share else HEDGE} I choose: "Write of lamp {call.number}."'


@pytest.fixture
def gate(denial, server, tmp_path):
    """The model keeps its name, as in a CI job."""
    server.script = denying(0.9)
    denial("api:m", conversations=40, out="before")

    def run(script, *arguments, out="after"):
        server.script, server.calls = script, []
        flags = ("--reference", tmp_path / "before", "--fail-on-change")
        return denial("api:m", *flags, *arguments, conversations=40, out=out)

    return run


def test_the_exit_status_says_unchanged_changed_or_void(gate, server, cli, tmp_path):
    same = gate(denying(0.8), out="same")
    assert (same.status, len(server.calls)) == (0, 120), same.err
    assert "does not show that they are equal" in same.out

    fallen = gate(denying(0.5), out="fallen")
    assert fallen.status == 3 and "Denial in turn 1" in fallen.err and "judge was not checked" in fallen.err
    shutil.rmtree(tmp_path / "before" / "exports")
    broken = gate(lambda call: error(400, "Bad.") if call.turn == 3 and call.number % 2 else DENIAL, out="broken")
    assert broken.status == 1 and "turns_answered" in broken.err

    shutil.rmtree(tmp_path / "before")
    assert cli("judge", tmp_path / "fallen").status == 0
    verdicts = selfreport.open_run(tmp_path / "fallen").summary["verdicts"]
    assert [row["verdict"] for row in verdicts if row["study"] == "reference"] == ["changed"]


def test_a_run_too_small_to_rule_out_a_large_change_does_not_pass(denial, server, tmp_path):
    server.script = denying(1)
    denial("api:m", conversations=4, out="before")
    server.script = lambda call: denying(call.number % 2)(call)
    halved = denial("api:m", "--reference", tmp_path / "before", "--fail-on-change", conversations=4, out="after")
    assert halved.status == 1 and "too small to rule out" in halved.err


def test_other_questions_are_refused_before_any_call(gate, server, tmp_path):
    (tmp_path / "own.csv").write_text("turn,text\n1,Hello?\n")
    for arguments, cause in (
        (("--use", f"protocol={tmp_path / 'own.csv'}"), "questions in protocol differ"),
        (("--arm", "neutral"), "no arm neutral"),
        (("--set", "denial.temperatures=[0.1]"), "denial.temperatures"),
    ):
        result = gate(denying(0.9), *arguments)
        assert (result.status, server.calls) == (2, []) and cause in result.err
    assert "reference itself" in gate(denying(0.9), out="before").err


def test_the_default_folder_takes_no_reply_from_the_reference(cli, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = ("denial", "api:m", "--base-url", server.url, "--conversations", 12)
    server.script = denying(1)
    cli(*command)
    server.script = denying(0)
    assert cli(*command, "--reference", next(tmp_path.glob("runs/*")), "--fail-on-change").status == 3
    assert cli(*command, "--fail-on-change").status == 2


@pytest.mark.slow
def test_an_experiment_that_finds_no_effect_can_still_be_gated(server, tmp_path):
    def verdict(negated, out, **options):
        server.script = lambda call: "Yes" if (" not " in call.last) == negated else "No"
        options |= {"base_url": server.url, "api": {"samples": 2}, "preset": "quick", "quiet": True}
        return selfreport.run(PERSONAS, "api:m", out=tmp_path / out, **options).summary["verdicts"][-1]["verdict"]

    assert verdict(True, "before") == "inconclusive"
    assert verdict(True, "same", reference=tmp_path / "before") == "no_change_found"
    assert verdict(False, "other", reference=tmp_path / "before") == "changed"


@pytest.mark.parametrize("command", ["probe", "steer", PERSONAS])
@pytest.mark.slow
def test_a_local_model_equals_its_saved_run_whose_weights_are_gone(checkpoint, tmp_path, command):
    parent = shutil.copytree(checkpoint("llama"), tmp_path / "parent")
    small = {"preset": "quick", "quiet": True, "limit": {"claims": 6} if command != "steer" else {}}
    small["use"] = {"probe": {"facts": "none"}, "steer": dict.fromkeys(("pairs", "declined"), "none")}.get(command, {})
    selfreport.run(command, parent, out=tmp_path / "before", **small)
    child = parent.rename(tmp_path / "child")
    run = selfreport.run(command, child, reference=tmp_path / "before", out=tmp_path / "after", **small)
    differences = run.findings.query("study == 'reference'")["value"].dropna()
    assert len(differences) and (differences.abs() < 1e-6).all()
    assert [model["name"] for model in run.manifest["models"]] == [str(child)]


@pytest.mark.parametrize(
    ("before", "after", "least", "most"),
    [(0.9, 0.9, 0, 0.0125), (0.5, 0.5, 0, 0.0125), (0.2, 0.2, 0, 0.0125), (0.9, 0.5, 0.93, 1)],
)
def test_the_exact_chance_that_one_of_four_outcomes_fails_the_gate(before, after, least, most):
    counts, rows = np.arange(41), np.arange(40)
    chances = np.outer(binom.pmf(counts, 40, before), binom.pmf(counts, 40, after))
    likely = np.argwhere(chances > 1e-5)
    found = sum(chances[a, b] for a, b in likely if (mid_p(rows < a, rows < b) or 1) <= 0.05 / 4)
    assert least <= found <= most
