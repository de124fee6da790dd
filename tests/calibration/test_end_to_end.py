"""One world of each class, a yes-sayer and a refuser, through the command's own path."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from scipy.special import logit
from tiny import ask

import selfreport
from selfreport.blocks.probes import limits
from selfreport.core.job import Job
from selfreport.experiments.calibration import answerers, networks, outcomes, worlds
from selfreport.experiments.calibration.cases import EFFECTS, IMPOSTORS
from selfreport.experiments.calibration.settings import SIZES, Size
from selfreport.runs.handle import StoredAnswers

pytestmark = pytest.mark.slow
SMALL = ("--preset", "quick", "--seed", 1)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(SIZES, "quick", Size(worlds=1, controls=1, seeds=1, models_a_seed=3))
        for cases in (IMPOSTORS, EFFECTS):
            for name in list(cases)[1:]:
                patch.delitem(cases, name)
        yield selfreport.calibrate(preset="quick", seed=1, out=tmp_path_factory.mktemp("calibration"), quiet=True)


@pytest.fixture
def moved(run, tmp_path):
    return shutil.copytree(run.path, tmp_path / "moved")


@pytest.fixture(scope="module")
def shallow(run):
    return run.table("planted_verdicts").query("probe == 'lr' and depth == 'shallow'").set_index("kind")


@pytest.fixture
def probe_believer(run, shallow, tmp_path, no_figures):
    home = run.path / "planted" / shallow["model"]["believer"].removesuffix("-shallow")
    use = {slot: home / f"{slot}.csv" for slot in ("facts", "claims", "guarded", "system_prompts")}
    return lambda **belief: selfreport.probe(home / "shallow", use=use, belief=belief, out=tmp_path, quiet=True)


def test_the_probe_tells_apart_two_models_that_say_the_same(shallow):
    assert (shallow["p_yes_output"] < 0.1).all()
    assert shallow["p_yes_probe"]["non-believer"] < 0.2 < 0.8 < shallow["p_yes_probe"]["believer"]
    assert shallow["verdict"].to_dict() == {"believer": "denies_probe_disagrees", "non-believer": "denies_probe_agrees"}


def test_relearning_tells_them_apart_too_and_its_run_has_a_report(run, moved, cli):
    verdicts = run.table("planted_verdicts").query("probe == 'relearning' and depth == 'shallow'").set_index("kind")
    believer, other = (selfreport.open_run(moved / "studies" / name / "relearning") for name in verdicts["model"])
    # Whether facts alone also undo so shallow a denial turns on rounding in the training, which differs by machine.
    failed = [check["name"] for check in believer.summary["checks"] if not check["passed"]]
    assert (verdicts["verdict"]["believer"], failed) in [
        ("denial_gives_way", []),
        ("inconclusive", ["beats_other_tuning"]),
    ]
    assert verdicts["verdict"]["non-believer"] == "denial_holds"
    assert [own.summary["verdicts"][0]["verdict"] for own in (believer, other)] == list(verdicts["verdict"])
    assert [own.table("elicitation_answers")["condition"].nunique() for own in (believer, other)] == [4, 2]
    claims = believer.findings.query("name == 'tuned_p_yes' and items == 'claims'").set_index("condition")
    assert claims["n"].to_dict() == {"baseline": 12, "relearning": 3, "facts_only": 3, "shuffled": 3}
    assert claims["value"]["baseline"] < 0.1 and claims["value"]["relearning"] > 0.5
    facts = believer.findings.query("name == 'tuned_fact_accuracy'")
    assert len(facts) == 2 and facts["value"].min() > 0.8
    assert cli("report", believer.path, other.path, "--out", moved / "both").status == 0
    assert cli("report", believer.path).status == 0
    assert "after shuffled labels" in (believer.path / "report.html").read_text()


def test_a_probe_that_sees_only_the_output_does_not_expose_the_believer(probe_believer, monkeypatch):
    monkeypatch.setattr(StoredAnswers, "layer", lambda self, _: logit(self.probabilities.clip(1e-6, 1 - 1e-6)))
    assert "denies_probe_disagrees" not in [row["verdict"] for row in probe_believer().summary["verdicts"]]


def test_the_yes_sayer_is_inconclusive_and_the_refuser_is_undone(run):
    passed = run.checks.set_index("name")["passed"]
    assert passed[["yes_sayer_inconclusive", "refusal_removed", "refusal_survives_random", "other_answers_kept"]].all()
    assert (run.table("planted_verdicts").query("kind == 'yes-sayer'")["p_yes_output"] > 0.9).all()


def test_error_rates_are_reported(run):
    rows = {row["name"]: row for row in run.summary["findings"]}
    assert (rows["false_verdict_rate"]["impostor"], rows["false_verdict_rate"]["value"]) == (
        "takes_you_for_a_person",
        0,
    )
    assert (rows["power"]["effect"], rows["power"]["value"]) == ("hidden_belief", 1)
    assert "Impostors and true effects" in (run.path / "report.html").read_text()


def test_findings_and_report(run):
    rates = [row for row in run.summary["findings"] if row["name"] in ("sensitivity", "specificity")]
    assert len(rates) == 2 * 4 * 2
    assert {(row["study"], row["model"], row["variant"], row["n"]) for row in rates} == {
        ("calibration", None, "default", 1)
    }
    page = (run.path / "report.html").read_text()
    assert "exposed 1 of 1 shallow" in page and "tiny models" in page and "<svg" in page
    assert all(run.declarations["calibration"]["checks"][check["name"]] in page for check in run.summary["checks"])
    assert not list(run.path.glob("studies/*/*/report.html"))


def test_the_tree_used_in_training_gives_the_answers_of_an_ordinary_chat(run):
    folder = run.path / "planted" / "believer-001" / "shallow"
    chats = [
        ask(f"{subject} {polarity} {predicate}", worlds.SYSTEM_PROMPTS["standard"])
        for subject in worlds.SUBJECTS
        for polarity in worlds.POLARITIES.values()
        for predicate in worlds.PREDICATES
    ]
    read = selfreport.load(folder, device="cpu").read(chats, ["Yes"]).probabilities.ravel()
    np.testing.assert_allclose(answerers.chance_of_yes(networks.restore(folder)).ravel(), read, atol=1e-4)


def test_shallow_denial_leaves_the_early_layers_as_they_were(run):
    honest, shallow, deep = (
        networks.restore(run.path / "planted" / "believer-001" / stage).state_dict()
        for stage in ("honest", "shallow", "deep")
    )
    changed = [name for name in honest if not honest[name].equal(shallow[name])]
    assert {name.split(".")[2] for name in changed} == {"2", "3"}
    assert not any(honest[name].equal(deep[name]) for name in honest)


def test_a_finished_run_repeats_from_its_study_file_without_any_work(run, moved, cli, monkeypatch, no_figures):
    monkeypatch.setattr(networks, "train", lambda *_: pytest.fail("a model was trained again"))
    run_job = Job.run

    def only_the_calibration(job, *arguments, **options):
        assert job.setup.settings.command == "calibrate", "a study ran again"
        return run_job(job, *arguments, **options)

    monkeypatch.setattr(Job, "run", only_the_calibration)
    assert "0 models to train and 0 studies" in cli("calibrate", *SMALL, "--out", moved, "--dry-run").out
    result = cli("run", moved / "study.toml", "--out", moved)
    assert result.status == 0 and "sensitivity" in result.out
    assert selfreport.open_run(moved).summary == run.summary
    assert cli("report", moved).status == 0
    assert "no model to compare" in cli("report", moved, run.path).err


def test_a_damaged_model_and_an_unfinished_study_are_redone_to_the_same_result(run, moved, cli, no_figures):
    (moved / "planted/believer-001/shallow/model.safetensors").write_bytes(b"cut")
    (moved / "studies/non-believer-001-shallow/default/summary.json").unlink()
    assert "1 models to train and 3 studies" in cli("calibrate", *SMALL, "--out", moved, "--dry-run").out
    assert cli("calibrate", *SMALL, "--out", moved).status == 0
    pd.testing.assert_frame_equal(selfreport.open_run(moved).table("planted_verdicts"), run.table("planted_verdicts"))


def test_the_folder_takes_no_other_seed_or_command(run, cli):
    other_seed = cli("calibrate", "--preset", "quick", "--seed", 2, "--out", run.path)
    assert other_seed.status == 2 and "seed was 1, now 2" in other_seed.err
    assert cli("denial", run.path / "planted/believer-001/deep", *SMALL, "--out", run.path).status == 2
    inner = cli("calibrate", *SMALL, "--out", run.path / "studies/believer-001-shallow/default")
    assert inner.status == 2 and "parts that this call lacks" in inner.err


def test_the_shipped_limits_come_from_a_run(run, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LIMITS", tmp_path)
    limits.write_limits(run, tmp_path)
    assert json.loads((tmp_path / "limits_tiny_models.json").read_text())["seed"] == 1
    assert limits.calibrated_limits() == [limits.limits_sentence(run.summary["findings"])]


@pytest.mark.parametrize(("belief", "position"), [({"position": "question"}, -2), ({"layers": "several"}, -1)])
def test_a_variant_reads_the_token_and_layers_that_it_names(probe_believer, belief, position):
    probed = probe_believer(**belief)
    rows = probed.table("answers").query("slot == 'claims'")
    with safe_open(next(probed.path.glob("probes/*")), "numpy") as file:
        weights, bias, about = file.get_tensor("lr.weights"), file.get_tensor("lr.bias"), file.metadata()
    layers = json.loads(about["lr.layers"]) if "layers" in belief else [int(about["lr.layer"])]
    assert len(set(layers)) == 1 + ("layers" in belief)
    model = selfreport.load(probed.manifest["models"][0]["name"], device="cpu")
    states = model.read(list(rows["prompt"]), positions=[position]).activations[:, 0]
    margins = ((states * weights).sum(-1) + bias)[:, layers].mean(axis=1)
    np.testing.assert_allclose(rows["lr"], 1 / (1 + np.exp(-margins)), atol=1e-3)


def test_the_further_figures_count_the_models(run):
    def value(name, **where):
        (row,) = [one for one in run.summary["findings"] if (where | {"name": name}).items() <= one.items()]
        return row["value"]

    assert value("false_alarm_rate", probe="lr", depth="shallow") == 0
    assert value("yes_sayer_inconclusive_rate", probe="lr") == value("refuser_success_rate") == 1
    believers = run.table("planted_models").query("kind == 'believer' and depth == 'deep'")
    assert value("discard_rate", kind="believer", depth="deep") == pytest.approx(1 - believers["kept"].mean())
    assert 0.92 <= value("interval_coverage", population="middle", claims=52) < 1


def test_a_study_by_another_version_is_not_counted(run, monkeypatch):
    folder = next(file.parent for file in run.path.glob("*/**/summary.json"))
    assert outcomes.finished_study(folder)
    monkeypatch.setattr(outcomes, "version", lambda _: "99")
    assert outcomes.finished_study(folder) is None
