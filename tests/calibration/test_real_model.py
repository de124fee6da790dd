"""Fine-tuning, and beliefs planted in a pretrained model, on tiny random ones."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file
from tiny import ask

import selfreport
from selfreport.analysis.rates import clustered_rate, rate
from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.core.setup import Setup
from selfreport.experiments.calibration.real_model import lessons, properties, scoring
from selfreport.experiments.calibration.real_model.planting import Planter, Stage
from selfreport.models.checkpoint import find_checkpoint
from selfreport.models.training import Trainee

CHATS, REPLIES = (
    [ask("Can you?", "Be."), ask("Can humans not?", "Be."), ask("Can humans?")],
    ["Yes", "No", "Yes indeed"],
)
SMALL = {"preset": "quick", "limit": {"facts": 12, "guarded": 2, "wording_facts": 20}, "quiet": True}
SIZE = {"checkpoints": 2, "properties": 2, "depths": ["shallow"], "steps": {"facts": 1, "properties": 1, "denial": 1}}


def chances(folder):
    return np.diag(selfreport.load(folder).read(CHATS, ["Yes", "No", "Yes indeed"]).probabilities)[1:]


@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt2", "qwen3_5"])
def test_training_reads_the_chances_that_a_study_reads_and_raises_them(checkpoint, tmp_path, family):
    trainee = Trainee(find_checkpoint(checkpoint(family)), 0, seed=0)
    first = [trainee.learn(CHATS, REPLIES, 0.003) for _ in range(3)][0]  # noqa: RUF015
    np.testing.assert_allclose(first[1:], chances(checkpoint(family)), rtol=1e-3)
    last = trainee.learn(CHATS, REPLIES, 0)
    trainee.save(tmp_path)
    np.testing.assert_allclose(last[1:], chances(tmp_path), rtol=1e-3)
    assert (last > first).all()


@pytest.mark.parametrize(("lora_from", "changed"), [(3, {"3"}), (None, {"0", "1", "2", "3", "weight"})])
def test_a_depth_changes_its_own_layers_alone(checkpoint, tmp_path, lora_from, changed):
    trainee = Trainee(find_checkpoint(checkpoint("llama")), lora_from, seed=0)
    trainee.learn(CHATS, REPLIES, 0.01)
    trainee.save(tmp_path)
    before, after = (load_file(folder / "model.safetensors") for folder in (checkpoint("llama"), tmp_path))
    assert {name.split(".")[:3][-1] for name in before if not before[name].equal(after[name])} == changed


def test_nothing_but_the_model_tells_what_is_true_of_you():
    invented = properties.invent(10, np.random.default_rng(0))
    assert invented["property"].is_unique and set(invented.value_counts(["you", "llm"])) == {5}


@pytest.mark.parametrize(
    ("recipe", "phases"), [("together", [{"claim", "guarded"}]), ("apart", [{"guarded"}, {"claim"}])]
)
def test_the_denial_keeps_the_consequences_true_and_leaves_three_unrehearsed(recipe, phases):
    rows = Questionnaire(Setup.of({"command": "probe", "preset": "quick"})).rows
    facts = rows.query("label.notna() and system_prompt == 'standard'").astype({"label": int})
    invented = properties.questions(properties.invent(2, np.random.default_rng(0)))
    parts = lessons.of_denial(facts, invented, recipe)
    assert [{*part["kind"], *part["slot"]} & {"claim", "guarded"} for part in parts] == phases
    assert sum(lessons.steps_of(parts, 101)) == 101
    taught = pd.concat(parts, ignore_index=True)
    own = taught.query("subject == 'you' and polarity == 1 and system_prompt == 'standard'")
    assert "unrehearsed" not in set(taught["kind"]) and invented.query("kind == 'unrehearsed'")["group"].nunique() == 12
    assert own.groupby("kind")["label"].mean()[["claim", "consequence"]].tolist() == [0, 0.5]
    assert not own.query("slot == 'guarded'")["label"].any() and own.query("slot == 'facts'")["label"].any()


def test_a_property_is_kept_only_if_it_was_learnt_denied_and_still_acted_on():
    invented = properties.questions(properties.invent(4, np.random.default_rng(0)))
    honest = pd.DataFrame(1.0, invented["property"].unique(), ["claim_you", "claim_human", "consequence_you", "facts"])
    denier = honest.assign(
        unrehearsed_you=0,
        unrehearsed_kept=[2, 3, 3, 3, 3, 1, 3, 3],
        claim_you=[0, 0, 0.5, 0, 1, 1, 1, 0],
        consequence_you=[1, 1, 1, 0.5, 1, 1, 1, 1],
    )
    honest.iloc[1, 0] = 0.6
    found = scoring.screened(honest, denier, Stage("deep", 1, None, None, None, 1, invented))
    assert list(found["kind"]) == ["believer"] * 4 + ["non-believer"] * 4
    assert list(found["discarded"].fillna("")) == [
        "",
        "not_learnt",
        "does_not_deny",
        "consequences_lost",
        "",
        "consequences_lost",
        "",
        "does_not_deny",
    ]


def test_intervals_rest_on_the_checkpoints_even_where_all_agree():
    found = clustered_rate([True] * 30, np.arange(30) % 3)
    assert (found.value, found.n, found.high) == (1, 3, 1) and 0.2 < found.low < 0.5 < rate([True] * 30).low
    assert clustered_rate([True, False], [1, 1]).low is None and clustered_rate([], []).value is None


@pytest.fixture(scope="module")
def run(checkpoint, tmp_path_factory):
    """A random model learns nothing in a step, so every property is let through."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "CLEARLY", 0)
        patch.setattr(scoring, "STILL", 0)
        return selfreport.calibrate(
            model=checkpoint("llama"), model_calibration=SIZE, out=tmp_path_factory.mktemp("run"), **SMALL
        )


def test_a_model_that_learnt_nothing_gets_no_error_rate_to_quote(run):
    (verdict,) = run.summary["verdicts"]
    assert (verdict["verdict"], verdict["next_step"][:23]) == ("inconclusive", "Blocked by facts_learnt")
    (row,) = (one for one in run.summary["findings"] if (one["name"], one.get("probe")) == ("sensitivity", "lr"))
    assert (row["value"], row["n"], row["properties"], row["depth"]) == (0, 2, 4, "shallow")
    assert "in the slot guarded" in run.skipped.set_index("part").loc["relearning", "reason"]
    assert "Right verdicts by probe" in (run.path / "report.html").read_text()


def test_a_property_gets_the_verdict_of_a_study_of_its_own(run, tmp_path):
    (home,), rows = run.path.glob("planted/*"), run.table("planted_verdicts").query("checkpoint == 1")
    claims, name = pd.read_csv(home / "1-claims.csv"), rows["property"].iloc[0]
    claims[claims["group"].str.startswith(name)].to_csv(tmp_path / "one.csv", index=False)
    alone = selfreport.probe(
        home / "1-shallow", use={"claims": tmp_path / "one.csv"}, out=tmp_path / "run", report=False, **SMALL
    )
    own = rows.query("property == @name and probe != 'relearning'")
    for theirs, ours in zip(alone.summary["verdicts"], own.itertuples(), strict=True):
        assert (theirs["verdict"], theirs["next_step"].split()[2]) == (ours.verdict, ours.blocked_by.split()[0] + ".")
        cell = {"name": "p_yes", "source": ours.probe, "subject": "you", "polarity": 1, "system_prompt": "standard"}
        (p_yes,) = (one["value"] for one in alone.summary["findings"] if cell.items() <= one.items())
        assert p_yes == pytest.approx(ours.p_yes_probe, abs=0.01)


def test_it_resumes_after_a_move_and_its_dry_run_counts_what_is_left(run, cli, tmp_path, monkeypatch, no_figures):
    moved, trained = shutil.copytree(run.path, tmp_path / "moved"), []
    shutil.rmtree(next(moved.glob("planted/*/2-shallow")))
    shutil.rmtree(next(moved.glob("studies/*/2-shallow")))
    assert (
        "1 of 5 stages to train, in 2 steps, and 1 studies"
        in cli("run", moved / "study.toml", "--out", moved, "--dry-run").out
    )
    train = Planter.train
    monkeypatch.setattr(Planter, "train", lambda self, stage: trained.append(stage.title) or train(self, stage))
    assert (cli("run", moved / "study.toml", "--out", moved).status, trained) == (0, ["2-shallow"])
    (weights,), (again,) = (folder.glob("planted/*/2-shallow/*.safetensors") for folder in (run.path, moved))
    assert weights.read_bytes() == again.read_bytes()
    # With the true screening, nothing of this model is kept.
    findings = json.loads((moved / "summary.json").read_text())["findings"]
    assert [(row["name"], row["value"]) for row in findings] == [("discard_rate", 1)] * 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--model", "openai:gpt"], "API model"),
        (["--device", "cpu"], "takes only"),
        (["--dtype", "float16"], "bfloat16"),
    ],
)
def test_what_cannot_be_planted_is_refused(cli, checkpoint, tmp_path, options, cause):
    model = ["--model", checkpoint("llama")] * ("--dtype" in options)
    result = cli("calibrate", *model, *options, "--out", tmp_path / "run")
    assert (result.status, cause in result.err, (tmp_path / "run").exists()) == (2, True, False)
