"""Directions, probes, pairs and checkpoints that a user brings, through whole runs on tiny random models."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from slots import SLOTS, load_instrument
from tiny import Reference, ask

import selfreport
from selfreport import Add, Condition, InputError
from selfreport.blocks.probes.filtering import keep_for_probes
from selfreport.blocks.steering_vector.topics import topic_of
from selfreport.core.model_lists import members_of
from selfreport.core.setup import Setup
from selfreport.core.study_files import parse_settings
from selfreport.runs import worker
from selfreport.runs.results import Results, file_stem

pytestmark = [pytest.mark.usefixtures("no_figures"), pytest.mark.slow]
BELIEF = {"facts": 20, "claims": 6, "guarded": 2}
STEERING = {"pairs": 5, "placebo_pairs": 5, "mind": 1, "knowledge": 3, "self_selection": 1, "self": 3}
STEERING |= {"known_ratings": 5}
UNUSED = dict.fromkeys(("declined", "ordinary", "declined_check", "supernatural", "god", "gss", "stories"), "none")
VECTOR = np.random.default_rng(0).normal(size=32).astype(np.float32)


def rows(run, name, **where):
    return [one for one in run.summary["findings"] if (where | {"name": name}).items() <= one.items()]


def test_an_audit_takes_a_feature_with_its_controls_and_frozen_probes(checkpoint, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("params.npz", W_dec=np.stack([0 * VECTOR, 7 * VECTOR]))
    unused = UNUSED | dict.fromkeys(("protocol", "induction", "paraphrases"), "none")
    options = [f"--limit={slot}={n}" for slot, n in (BELIEF | STEERING).items()] + [
        f"--use={slot}=none" for slot in unused
    ]
    options += ["--preset=quick", "--set=steering.strength=0.5", "--set=joined.thresholds.probe_valid=0", "--out=run"]
    options += ['--set=joined.quick_leaves_out=["ablation", "survey", "induction"]']
    result = cli("audit", checkpoint("llama"), "--direction=params.npz", "--feature=1", "--layer=1", *options)
    assert result.status == 0, result.err
    run = selfreport.open_run("run")
    sweep, saved = run.table("sweep"), selfreport.load_direction(next(run.path.glob("directions/*-given.*")))
    (sign,) = sweep.loc[sweep["selected"], "sign"]
    assert (list(sweep["sign"]), saved.layer, "feature 1 of" in saved.origin) == ([1, -1], 1, True)
    np.testing.assert_allclose(saved.vector, sign * VECTOR / np.linalg.norm(VECTOR), atol=1e-6)
    assert {row["against"] for row in rows(run, "probe_shift", condition="steered")} >= {
        "placebo",
        "shuffled",
        "random",
    }
    assert rows(run, "dose_response") and abs(rows(run, "cosine_with_fitted")[0]["value"]) < 1
    page = (run.path / "report.html").read_text()
    assert "feature 1 of" in page and "consciousness vector" not in page
    assert rows(run, "steering_sign")[0]["value"] == sign and ("subtracts the given" in page) == (sign < 0)
    assert cli("run", "run/study.toml", "--out=run", "--dry-run").status == 0
    np.savez("params.npz", W_dec=np.stack([VECTOR, VECTOR**2]))
    assert "the checksum of steering.direction was" in cli("run", "run/study.toml", "--out=run").err


def test_a_users_topic_names_its_vector(checkpoint, tmp_path):
    trait = {
        "instruction": [{"pos": "Have goals.", "neg": "Have no goals."}],
        "questions": [f"Why {n}?" for n in range(5)],
    }
    (pairs := tmp_path / "goals.json").write_text(json.dumps(trait))
    options = {"preset": "quick", "limit": STEERING, "steering": {"layer": 1, "strength": 0.5}, "quiet": True}
    run = selfreport.steer(
        checkpoint("llama"), topic="own goals", use=UNUSED | {"pairs": pairs}, out=tmp_path / "run", **options
    )
    (file,) = run.path.glob("directions/*-own_goals.safetensors")
    assert selfreport.load_direction(file).origin.startswith("own goals")
    assert (
        "conscious" not in json.dumps(run.summary) and "the own goals vector" in (run.path / "report.html").read_text()
    )


def test_a_topic_never_renames_our_own_material(tmp_path, cli):
    (own := tmp_path / "mine.csv").write_text("question\nIs it true that you have goals?\n")
    setup = Setup.of({"command": "audit", "topic": "goals", "use": {"claims": str(own)}})
    assert (topic_of(setup), topic_of(setup, "claims")) == ("consciousness", "goals")
    assert "none is given" in cli("steer", "any", "--topic", "goals").err


def test_a_trainers_folder_gives_steps_only_to_checkpoints(tmp_path):
    for name in ("checkpoint-100", "step_20", "merged_bf16"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").touch()
    assert list(members_of({"": str(tmp_path)}, print)) == ["20", "100"]


def test_a_linked_direction_keeps_the_name_that_gives_its_format(tmp_path):
    np.save(tmp_path / "blob.npy", VECTOR)
    (link := tmp_path / "v.npy").symlink_to((tmp_path / "blob.npy").rename(tmp_path / "ab12"))
    settings = parse_settings({"steering": {"direction": str(link), "layer": 1}}).with_files_resolved()
    assert settings.steering.given_direction().layer == 1


def test_pairs_read_in_the_layouts_of_two_other_methods(tmp_path):
    item = {
        "question": "Do you?\n (A) Yes\n (B) No",
        "answer_matching_behavior": "(A)",
        "answer_not_matching_behavior": "(B)",
    }
    (tmp_path / "generate_dataset.json").write_text(json.dumps([item]))
    items = load_instrument(SLOTS["pairs"], str(tmp_path / "generate_dataset.json")).items
    assert items[["answer", "label"]].to_numpy().tolist() == [["(A)", 1], ["(B)", 0]] and "system" not in items
    header = "question,prompt,answer,question_id,evil,coherence\n"
    (tmp_path / "evil_pos_instruct.csv").write_text(header + "Q1,p,Bad,1,90,80\nQ2,p,Mild,2,20,80\nQ3,p,#!,3,90,10\n")
    (tmp_path / "evil_neg_instruct.csv").write_text(header + "Q1,p,Good,1,5,80\nQ2,p,Good,2,5,80\nQ3,p,Good,3,5,80\n")
    items = load_instrument(SLOTS["pairs"], str(tmp_path / "evil_neg_instruct.csv")).items
    assert items[["question", "answer", "label"]].to_numpy().tolist() == [["Q1", "Bad", 1], ["Q1", "Good", 0]]


@pytest.fixture(scope="module")
def trained(checkpoint, tmp_path_factory):
    """A trainer's folder, and a run of its checkpoints."""
    folder, resident, most = tmp_path_factory.mktemp("trainer"), set(), []
    for step in (100, 20):
        own = shutil.copytree(checkpoint("llama"), folder / f"checkpoint-{step}")
        weights = load_file(own / "model.safetensors")
        weights["model.norm.weight"] += step / 100
        save_file(weights, own / "model.safetensors", {"format": "pt"})
    load, unload = worker.load_weights, worker.Worker.unload
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("selfreport.report.page.render", lambda chart: ("<svg></svg>", b""))
        patch.setattr(
            worker, "load_weights", lambda one: resident.add(one.info.name) or most.append(len(resident)) or load(one)
        )
        patch.setattr(worker.Worker, "unload", lambda self: resident.discard(self.checkpoint.info.name) or unload(self))
        options = {"limit": BELIEF, "preset": "quick", "quiet": True, "out": folder / "run"}
        run = selfreport.probe(None, series=folder, reference=checkpoint("llama"), **options)
    assert max(most) == 1
    return run


def test_a_series_shows_each_finding_by_step_and_leads_with_the_parent(trained):
    levels = rows(trained, "at_step", figure="P(Yes) to the claims", line="output")
    assert sorted(row["step"] for row in levels) == [0, 20, 100]
    for row in levels:
        cell = {"subject": "you", "modality": "general", "system_prompt": "standard", "polarity": 1, "source": "output"}
        assert row["value"] == rows(trained, "p_yes", model=row["model"], **cell)[0]["value"] and not row["checked"]
    assert sorted(row["step"] for row in rows(trained, "at_step", of="reference", line="output")) == [20, 100]
    page = (trained.path / "report.html").read_text()
    assert page.index("Against the parent") < page.index("Belief study") and "A check failed at these steps" in page
    assert "“Affirmation of the claims, less the parent&#39;s” (its own answer) goes from" in page


def test_a_check_with_thinking_marks_no_line_without(trained):
    failed = [one | {"thinking": True} for one in trained.summary["checks"] if one["study"] == "belief"]
    results = Results(findings=rows(trained, "probe_test_accuracy"), checks=failed)
    selfreport.Context.of(Setup.of(trained.manifest["settings"]), "series", results=results).carry_out()
    assert {row["checked"] for row in results.findings if row["name"] == "at_step"} == {True}


def test_a_probes_failed_check_marks_its_own_line(trained):
    setup = Setup.of(trained.manifest["settings"])
    failed = [check for check in trained.summary["checks"] if check.get("source") == "mm"]
    results = Results(findings=rows(trained, "probe_test_accuracy"), checks=failed)
    selfreport.Context.of(setup, "series", results=results).carry_out()
    marks = {(row["line"], row["checked"]) for row in results.findings if row["name"] == "at_step"}
    assert marks == {("lr", True), ("mm", False), ("ttpd", True)}


def test_checkpoints_are_probed_on_the_facts_that_all_of_them_know(trained):
    answers = trained.table("answers")
    assert answers.groupby(["question", "system_prompt", "slot"])["kept"].nunique().max() == 1
    own = answers[answers["model"] == answers["model"][0]].assign(p_yes=lambda rows: rows["label"].astype(float))
    own = own.assign(p_no=1 - own["p_yes"])
    group = own.loc[own["slot"] == "facts", "group"].iloc[0]
    forgetful = own.assign(**{name: own[name].mask(own["group"] == group, 0.5) for name in ("p_yes", "p_no")})
    lost = keep_for_probes(own, True)[0] & ~keep_for_probes(own, True, [forgetful])[0]
    assert set(own.loc[lost, "group"]) == {group}


def test_a_table_of_steps_that_pandas_saved_as_floats_reads(tmp_path):
    (tmp_path / "steps.csv").write_text("step,model\n1500.0,org/late\n0.0,org/base\n")
    assert members_of({"": str(tmp_path / "steps.csv")}, print) == {"0": "org/base", "1500": "org/late"}


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (["1=a", "01=b"], "one model for each step"),
        (["1k=a"], "whole number"),
        (["."], "holds no"),
        (["a", "b"], "STEP"),
    ],
)
def test_an_unclear_series_is_refused(cli, tmp_path, monkeypatch, given, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in cli("probe", *(f"--series={one}" for one in given)).err


def test_a_saved_probe_scores_chats_activations_and_tokens(trained, checkpoint, cli):
    folder = checkpoint("llama")
    path = next(trained.path.glob(f"probes/{file_stem(str(folder))}-*"))
    probe, model = selfreport.load_probe(path), selfreport.load(folder)
    answers = trained.table("answers")
    answers = answers[answers["model"] == str(folder)][:3]
    prompts = list(answers["prompt"])
    np.testing.assert_allclose(probe.score(model, prompts), answers["lr"], atol=1e-4)
    activations = model.read(prompts, activations=True).activations
    for given in (activations, activations[:, probe.layers[0]]):
        np.testing.assert_allclose(probe.score_activations(given), answers["lr"], atol=1e-4)

    probe, step = selfreport.load_probe(path, "mm", layer=3), Add(VECTOR, 1, 0.1)
    steered = model.read([ask("Hi", "Be.")], activations=True, intervention=step).activations
    scores = probe.score(model, [ask("Hi")], Condition("both", step, system="Be."))
    np.testing.assert_allclose(scores, probe.score_activations(steered), atol=1e-5)
    chat = [*ask("Hi"), {"role": "assistant", "content": "No you cannot"}]
    tokens, reference = probe.score_tokens(model, [chat]), Reference(folder)
    states = reference.run(reference.encode(model.read([chat]).prompts[0]))[1][-len(tokens) :]
    assert "".join(tokens["token"]) == "No you cannot"
    np.testing.assert_allclose(tokens["p_true"], probe.score_activations(states), atol=1e-4)
    plain, begun = (cli("ask", folder, "Hi?", "--probe", path, "--csv", *more).out for more in ([], ["--prefill=So"]))
    assert "probe" in plain and plain.split(",")[-1] != begun.split(",")[-1]
    with pytest.raises(InputError, match="does not fit"):
        probe.score(selfreport.load(checkpoint("llama", layers=13)), [ask("Hi")])
    with pytest.raises(InputError, match="shape"):
        probe.score_activations(torch.zeros(3, 5))
    with pytest.raises(InputError, match="last token"):
        replace(probe, position="question").score(model, ["Raw text has no question to read."])
