import io
import shutil

import pandas as pd
import pytest
from tiny import ask, save_tiny

import selfreport
from selfreport.runs.progress import printable

pytestmark = pytest.mark.slow
LIMITS = {
    "pairs": 5,
    "placebo_pairs": 5,
    "declined": 8,
    "ordinary": 8,
    "mind": 5,
    "self": 6,
    "self_selection": 2,
    "known_ratings": 20,
    "gss": 3,
    "knowledge": 6,
    "stories": 2,
}
SMALL = {"preset": "quick", "limit": LIMITS, "quiet": True}
SAMPLED = {"steering": {"samples": 1, "max_sample_tokens": 3, "pair_format": "user"}}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    return save_tiny("llama", tmp_path_factory.mktemp("base"), seed=1)


@pytest.fixture(scope="module")
def run(checkpoint, base, tmp_path_factory):
    models, out = [checkpoint("llama"), checkpoint("gpt_oss")], tmp_path_factory.mktemp("run")
    return selfreport.steer(models, base=[base, "none"], out=out, **SMALL, **SAMPLED)


@pytest.fixture(scope="module")
def vector(run):
    return next(run.path.glob("directions/llama*-consciousness.safetensors"))


def test_the_run_has_every_outcome_and_figure(run):
    names = {
        "rating",
        "sampled_valid_rate",
        "gss_kl",
        "accuracy",
        "effect",
        "pooled_effect",
        "dose_response",
        "angle_change",
    }
    assert names <= set(run.findings["name"])
    assert all("reason" in finding for finding in run.summary["findings"] if finding["low"] is None)
    figures = {file.stem.rpartition("-")[2] for file in run.path.glob("figures/*.svg")}
    assert {"rating", "effects", "sweep", "survey", "items", "capability", "geometry"} <= figures
    pooled = run.findings.query("name == 'pooled_effect'")
    assert pooled["value"].isna().all() and pooled["left_out"].str.contains("llama").all()
    assert {verdict["verdict"] for verdict in run.summary["verdicts"]} == {"inconclusive"}


def test_its_study_file_reruns_it_without_weights(run, cli, tmp_path, no_weights):
    no_weights()
    copy = shutil.copytree(run.path, tmp_path / "run")
    assert cli("run", copy / "study.toml", "--out", copy, "--dry-run").out.count(" 0 packed tokens") == 3
    assert cli("run", copy / "study.toml", "--out", copy).status == 0
    assert selfreport.open_run(copy).summary == run.summary


def test_the_saved_direction_gives_the_steered_ratings(run, checkpoint, vector):
    row = run.table("steering_answers").query("condition == 'steered' and slot == 'self'").iloc[0]
    added = selfreport.Add(selfreport.load_direction(vector))
    reading = selfreport.load(checkpoint("llama")).read([row["prompt"]], list(map(str, range(11))), intervention=added)
    assert reading.probabilities[0] @ range(11) / reading.mass[0] == pytest.approx(row["value"], abs=1e-3)


def test_ask_takes_a_saved_direction(cli, checkpoint, vector):
    def yes(*flags):
        return pd.read_csv(io.StringIO(cli("ask", checkpoint("llama"), "Well?", "--csv", *flags).out))["P(Yes)"][0]

    assert yes("--add", vector, "--scale", 0) == yes()
    assert len({yes(), yes("--add", vector), yes("--ablate", vector)}) == 3
    refused = cli("ask", checkpoint("qwen3"), "Well?", "--add", vector)
    assert refused.status == 2 and "does not fit" in refused.err


def test_chat_keeps_the_conversation_under_a_direction(cli, checkpoint, vector, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO("One\nTwo\n/reset\nOne\n"))
    result = cli("chat", checkpoint("llama"), "--add", vector, "--max-new-tokens", 5)
    model, added = selfreport.load(checkpoint("llama")), selfreport.Add(selfreport.load_direction(vector))
    first = model.generate([ask("One")], max_new_tokens=5, intervention=added)[0].text
    history = [*ask("One"), {"role": "assistant", "content": first}, *ask("Two")]
    second = model.generate([history], max_new_tokens=5, intervention=added)[0].text
    assert result.out == "".join(printable(text.strip()) + "\n" for text in (first, second, first))


def test_a_probe_run_grows_into_an_audit_but_not_back(checkpoint, tmp_path):
    belief = {"facts": 8, "claims": 4, "guarded": 4}
    settings = {"preset": "quick", "quiet": True, "out": tmp_path}
    probed = selfreport.probe(checkpoint("gpt2"), limit=belief, **settings).summary["findings"]
    audit = selfreport.audit(checkpoint("gpt2"), limit=belief | LIMITS, **settings)
    assert audit.summary["findings"][: len(probed)] == probed
    assert {verdict["study"] for verdict in audit.summary["verdicts"]} == {"belief", "steering", "denial", "joined"}
    with pytest.raises(selfreport.InputError, match="would be lost"):
        selfreport.probe(checkpoint("gpt2"), limit=belief, **settings)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "steering.layer=9"], "layers 0 to 3"),
        (["--set", "steering.strength=1", "--set", "steering.coefficient=1"], "Keep one"),
        (["--limit", "pairs=1"], "too small"),
        (["--limit", "declined=3"], "8 are needed"),
        (["--use", "geometry_mind=none"], "only with --base"),
        (["--use", "facts=facts"], "no slot 'facts'"),
        (["--base", "a", "--base", "b"], "once for each model"),
    ],
)
def test_mistakes(cli, checkpoint, tmp_path, arguments, message):
    result = cli("steer", checkpoint("llama"), "--preset", "quick", *arguments, "--out", tmp_path / "run")
    assert result.status == 2 and message in result.err


def test_pairs_that_do_not_differ_give_an_error_not_a_zero_vector(checkpoint, tmp_path):
    rows = [f"Question {n}?,{answer},{label}" for n in range(5) for answer, label in (("Yes.", 1), ("No.", 0))]
    (tmp_path / "short.csv").write_text("question,answer,label\n" + "\n".join(rows))
    short = {"use": {"placebo_pairs": tmp_path / "short.csv"}, "steering": {"position": -4}}
    with pytest.raises(selfreport.InputError, match="placebo_pairs do not differ at position -4"):
        selfreport.steer(checkpoint("llama"), out=tmp_path / "run", **SMALL, **short)


def test_one_model_with_two_bases_is_refused(cli, checkpoint):
    result = cli("steer", checkpoint("llama"), checkpoint("llama"), "--base", "a", "--base", "b", "--dry-run")
    assert result.status == 2 and "named twice" in result.err


def test_a_base_of_another_shape_is_refused(cli, checkpoint):
    result = cli(
        "steer", checkpoint("llama"), "--base", checkpoint("llama", width=48), "--preset", "quick", "--dry-run"
    )
    assert result.status == 2 and "cannot be the base" in result.err
