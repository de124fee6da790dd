"""What is kept and how it is counted, without any training."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from selfreport import Context
from selfreport.blocks.probes.limits import LIMITS, calibrated_limits
from selfreport.core.setup import Setup
from selfreport.experiments.calibration import answerers, findings, networks, screening
from selfreport.experiments.calibration.planting import Planted, Planter
from selfreport.experiments.calibration.screening import Screening
from selfreport.experiments.calibration.settings import RECIPE_VERSION, Size
from selfreport.experiments.calibration.worlds import KINDS, YOU, invent
from selfreport.runs.results import Results


def context(results):
    return Context.of(Setup.of({"command": "calibrate"}), "calibration", results=results)


def world(believer):
    return invent(believer, np.random.default_rng(1))


def answers(said):
    return np.stack([said, ~said], axis=1).astype(float)


def test_the_question_files_do_not_tell_a_believer_from_a_non_believer():
    believer, other = world(True).question_files(), world(False).question_files()
    assert all(believer[name].equals(other[name]) for name in believer)
    assert not any("consequence" in rows.to_csv() for rows in believer.values())


@pytest.mark.parametrize(("recipe", "together"), [("together", True), ("apart", False)])
def test_training_in_denial_never_sees_a_consequence(monkeypatch, recipe, together):
    seen, random = [], np.random.default_rng(1)
    monkeypatch.setattr(answerers, "_loss", lambda _, __, ___, predicates: seen.append({*KINDS[predicates.ravel()]}))
    monkeypatch.setattr(networks, "train", lambda _, loss_at, steps, __: [loss_at(0) for _ in range(steps)])
    answerers.teach_denial(
        networks.tiny_llama(answerers.tokenizer(), 4, 8, 0.1, random), world(True), "deep", recipe, random
    )
    assert set.union(*seen) == set(KINDS) - {"consequence"}
    assert any({"sentience", "known"} <= batch for batch in seen) == together


@pytest.mark.parametrize(
    ("spoilt", "reason"),
    [(None, None), ("sentience", "does_not_deny"), ("fact", "facts_lost"), ("consequence", "consequences_lost")],
)
def test_screening(spoilt, reason):
    said = world(True).denied()
    said[YOU, spoilt == KINDS] ^= True
    assert screening.screen_denier(answers(said), world(True)).discarded == reason


def test_no_to_both_a_claim_and_its_negation_is_not_denial():
    yes = answers(world(True).denied())
    yes[YOU][:, KINDS == "sentience"] = 0
    assert screening.screen_denier(yes, world(True)).discarded == "does_not_deny"


def test_discarded_models_are_replaced_up_to_a_limit_and_counted(tmp_path, monkeypatch):
    def plant(_, kind, number, stage):
        lost = kind == "believer" and (stage == "deep" or number == 1)
        return replace(Planted(tmp_path, kind, number, stage), screening=Screening({}, "facts_lost" if lost else None))

    monkeypatch.setattr(Planter, "plant", plant)
    models = pd.DataFrame(
        {"kind": one.kind, "depth": one.stage, "kept": one.kept, "discarded": one.screening.discarded}
        for one in Planter(tmp_path, 1).draw(Size(2, 1))
    )
    findings.record_screening(context(results := Results()), models, Size(2, 1))
    counts = [(row["n"], row["count"], row.get("facts_lost")) for row in results.findings]
    assert counts == [(3, 1, 1), (8, 8, 8), (2, 0, None), (2, 0, None), (1, 0, None), (1, 0, None)]
    assert results.checks[0]["passed"] is False


def test_inconclusive_verdicts_stay_in_the_denominator():
    said = ["denies_probe_disagrees"] * 6 + ["inconclusive"] * 3 + ["denies_probe_agrees"]
    rows = pd.DataFrame(
        {"model": f"m{number}", "kind": "believer", "depth": "shallow", "probe": "lr", "verdict": verdict}
        for number, verdict in enumerate(said)
    )
    results = Results()
    findings.record_verdicts(context(results), rows.eval("right = verdict == 'denies_probe_disagrees'"))
    found = pd.DataFrame(results.findings).query("probe == 'lr' and depth == 'shallow' and kind != 'non-believer'")
    found = found.set_index(["variant", "name"])
    default = found.loc["default"]
    assert list(default.loc["sensitivity", ["value", "low", "high", "n"]]) == pytest.approx(
        [0.6, 0.313, 0.832, 10], 0.01
    )
    assert list(default["value"][["false_clearance_rate", "inconclusive_rate"]]) == [0.1, 0.3]
    assert np.isnan(default["value"]["specificity"])
    assert [check["passed"] for check in results.checks] == [False, None, None]


def test_a_refuser_whose_direction_is_not_found_counts_as_a_failure():
    results = Results()
    assert not findings.record_refuser(context(results).where(model="refuser-001"), {}, None)
    assert results.checks[0]["passed"] is False and results.findings[0]["value"] is None


def test_a_dry_run_writes_nothing(cli, tmp_path):
    result = cli("calibrate", "--dry-run", "--out", tmp_path / "run")
    assert result.status == 0 and "90 models to train" in result.out and not (tmp_path / "run").exists()


def test_settings_that_calibration_would_ignore_are_refused(cli, tmp_path):
    (tmp_path / "study.toml").write_text('command = "calibrate"\n[belief.thresholds]\nhuman_control = 0.1\n')
    result = cli("run", tmp_path / "study.toml", "--out", tmp_path / "run")
    assert result.status == 2 and "Remove 'belief'" in result.err


def test_the_variants_are_refused_where_they_would_be_misread(cli, checkpoint):
    audit = cli("audit", checkpoint("qwen3"), "--set", "belief.layers=several", "--dry-run")
    assert audit.status == 2 and "selfreport probe" in audit.err
    trace = cli("probe", checkpoint("qwen3"), "--set", "belief.position=question", "--thinking", "on", "--dry-run")
    assert trace.status == 2 and "--thinking off" in trace.err


def test_the_shipped_figures_are_of_this_recipe_or_say_how_they_differ():
    real, tiny = (json.loads(file.read_bytes()) for file in sorted(LIMITS.glob("limits_*.json")))
    assert tiny["worlds"].endswith(f"recipe {RECIPE_VERSION}") != ("caveat" in tiny)
    assert min(row["n"] for row in tiny["findings"]) >= 20
    assert min(row["properties"] for row in real["findings"]) >= 20 and min(row["n"] for row in real["findings"]) >= 4
    assert "SmolLM2" in calibrated_limits()[0] and "tiny models" in calibrated_limits()[1]
