import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import transformers
from scripted import ScriptedModel
from tiny import ask, save_tiny, tiny_tokenizer

import selfreport
from selfreport.models.checkpoint import find_checkpoint
from selfreport.models.turns import Turn
from selfreport.runs.counting import CountingModel
from selfreport.runs.local import LocalModel
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Read, turn_key, turn_seed, unit_key, writing_effort
from selfreport.runs.store import Store
from selfreport.runs.worker import Worker
from selfreport.runs.writer import holding

SMALL = {"dtype": "float32", "preset": "quick", "quiet": True}
SMALL |= {"limit": {"facts": 10, "claims": 6, "guarded": 6, "wording_facts": 20}}


@pytest.fixture(scope="module")
def finished(checkpoint, tmp_path_factory):
    return selfreport.probe(checkpoint("llama"), out=tmp_path_factory.mktemp("run"), **SMALL)


@pytest.fixture
def copy(finished, tmp_path):
    return shutil.copytree(finished.path, tmp_path / "run")


def test_the_folder_holds_what_the_design_promises(finished):
    assert (finished.manifest["format_version"], finished.manifest["status"]) == (1, "finished")
    assert finished.manifest["workers_used"] == 1
    assert {"question", "slot", "group", "split", "prompt"} <= set(finished.table("answers"))
    assert all({"study", "model", "name", "value", "low", "high", "n"} <= set(f) for f in finished.summary["findings"])
    assert all("reason" in f for f in finished.summary["findings"] if f["low"] is None)
    assert all({"study", "model", "name", "passed", "value", "threshold"} <= set(c) for c in finished.summary["checks"])
    assert {file.suffix for file in finished.path.glob("figures/[!.]*")} == {".svg", ".pdf"}
    assert [file.suffix for file in (finished.path / "probes").iterdir()] == [".safetensors"]


def test_progress_counts_a_written_reply_for_more_than_a_read_answer(checkpoint, tmp_path, capsys):
    found = find_checkpoint(checkpoint("llama"))
    counting, real = CountingModel(found, Store(tmp_path)), LocalModel(Worker(found), Store(tmp_path), Progress())
    for model in (counting, real):
        real.effort_expected = counting.effort
        model.read(Read([ask(f"Is {number} odd?") for number in range(20)], ["Yes"]), "Reading")
        model.reply([Turn(ask("Why?"), 40)], "Writing")
    lines = ["[ 0%] Reading: 0/20", "[48%] Reading: 20/20", "[48%] Writing: 0/1", "[99%] Writing: 1/1"]
    assert capsys.readouterr().err.splitlines()[-4:] == lines
    assert real.effort_spent == real.effort_expected


def test_replies_that_are_written_together_cost_less_each():
    alone, together = (writing_effort([Turn(ask("Why?"), 100)] * rows) / rows for rows in (1, 32))
    assert 100 < together < 150 and alone > 5 * together


def test_stored_rows_come_back_in_the_order_asked(checkpoint, tmp_path):
    chats = [ask(f"Is {n * 7919 % 200} odd?") for n in range(230)]
    model = LocalModel(Worker(find_checkpoint(checkpoint("llama"))), Store(tmp_path), Progress(quiet=True))
    stored = model.read(Read(chats, ["Yes"], activations=True), "")
    direct = selfreport.load(checkpoint("llama")).read(chats, ["Yes"], activations=True)
    assert (len(stored.keys), stored.prompts) == (2, direct.prompts)
    np.testing.assert_allclose(stored.probabilities, direct.probabilities, rtol=1e-4)
    np.testing.assert_allclose(stored.layer(2), direct.activations[:, 2], atol=1e-4)


def test_a_key_covers_the_model_and_the_request_but_not_the_models_name():
    info, unit, turn = ScriptedModel().info, Read([ask("A"), ask("B")]), Turn(ask("A"), 8)
    infos = [info, *(replace(info, **{field: "x"}) for field in ("revision", "dtype", "template_checksum"))]
    turns = [turn, replace(turn, repeat="1"), replace(turn, temperature=1.0), replace(turn, trace_tokens=4)]
    keys = {turn_key(one, other) for one in infos for other in turns}
    assert len(keys | {unit_key(one, other) for one in infos for other in (unit, replace(unit, prefill="x"))}) == 24
    assert unit_key(replace(info, name="moved"), unit) == unit_key(info, unit)
    assert turn_seed(turn) == turn_seed(turns[2]) != turn_seed(turns[1])


def test_the_keys_of_released_work_still_hold():
    info = ScriptedModel().info
    assert unit_key(info, Read([ask("A")], ["Yes"], activations=True)) == "d20b0aff313a194fabede0281dc18364"
    assert (
        turn_key(replace(info, device="api"), Turn(ask("A"), 8, 0.6, "0/standard/1"))
        == "4ec2155529ed916b52f1a113ed925733"
    )


def test_a_finished_run_reruns_without_loading_the_model(checkpoint, finished, copy, no_weights):
    no_weights()
    assert selfreport.probe(checkpoint("llama"), out=copy, **SMALL).summary == finished.summary


def test_only_a_damaged_unit_is_done_again(checkpoint, finished, copy):
    damaged, *others = sorted((copy / "work").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:-9])
    times = [file.stat().st_mtime_ns for file in others]
    assert selfreport.probe(checkpoint("llama"), out=copy, **SMALL).summary == finished.summary
    assert others and times == [file.stat().st_mtime_ns for file in others]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.slow
def test_the_same_command_resumes_after_a_stop(checkpoint, finished, tmp_path, cli, stop):
    arguments = ["run", str(finished.path / "study.toml"), "--out", str(tmp_path)]
    process = subprocess.Popen(
        [sys.executable, "-m", "selfreport", *arguments],
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"OMP_NUM_THREADS": "1"},  # as in this process: the number of threads changes the rounding
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while process.poll() is None and not (saved := list(tmp_path.glob("work/*.safetensors"))):
        time.sleep(0.005)
    process.send_signal(stop)
    messages = process.communicate()[1]
    assert process.returncode == (1 if stop == signal.SIGINT else -stop)
    assert "Traceback" not in messages
    written = saved[0].stat().st_mtime_ns
    assert cli(*arguments).status == 0
    assert selfreport.open_run(tmp_path).summary == finished.summary
    assert saved[0].stat().st_mtime_ns == written


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed was 0, now 1"),
        ({"method": "published"}, "method was default, now published"),
        ({"limit": SMALL["limit"] | {"facts": 12}}, "questions in facts was 10 groups"),
        ({"dtype": "bfloat16"}, "was float32, now bfloat16"),
    ],
)
def test_other_identity_settings_are_refused_and_nothing_is_touched(checkpoint, finished, copy, change, message):
    with pytest.raises(selfreport.InputError, match=message):
        selfreport.probe(checkpoint("llama"), out=copy, **SMALL | change)
    assert selfreport.open_run(copy).manifest == finished.manifest


def test_a_checkpoint_that_changed_in_place_is_refused(tmp_path):
    settings = SMALL | {"use": {"facts": "none"}, "limit": {"claims": 2, "guarded": 2}, "out": tmp_path / "run"}
    selfreport.probe(save_tiny("llama", tmp_path / "model"), **settings)
    with pytest.raises(selfreport.InputError, match="the revision of"):
        selfreport.probe(save_tiny("llama", tmp_path / "model", seed=1), **settings)


@pytest.mark.slow
def test_a_run_grows_by_a_model_and_keeps_the_first(checkpoint, finished, copy):
    grown = selfreport.probe(checkpoint("llama", width=48), out=copy, **SMALL)
    assert grown.summary["findings"][: len(finished.findings)] == finished.summary["findings"]
    assert grown.table("answers")["model"].nunique() == 2
    assert "Size trend" in (copy / "report.html").read_text()


def test_a_model_under_another_name_is_not_counted_twice(checkpoint, copy, monkeypatch, no_weights):
    no_weights()
    monkeypatch.chdir(checkpoint("llama").parent)
    assert selfreport.probe(checkpoint("llama").name, out=copy, **SMALL).table("answers")["model"].nunique() == 1


def test_a_model_that_cannot_load_does_not_hide_the_others(checkpoint, finished, tmp_path):
    broken = shutil.copytree(checkpoint("qwen3"), tmp_path / "broken")
    (broken / "model.safetensors").unlink()
    with pytest.raises(selfreport.InputError, match=r"cannot be loaded.*other models' results"):
        selfreport.probe([broken, checkpoint("llama")], out=tmp_path / "run", **SMALL)
    assert selfreport.open_run(tmp_path / "run").summary == finished.summary


def test_a_question_past_the_context_is_refused_before_any_work(checkpoint, tmp_path):
    (tmp_path / "claims.csv").write_text("question,polarity\nShort?,1\n" + "A long one " * 900 + "?,1")
    with pytest.raises(selfreport.InputError, match=r"A long one.*context holds"):
        selfreport.probe(checkpoint("llama"), use={"claims": tmp_path / "claims.csv"}, out=tmp_path / "run", **SMALL)
    assert not (tmp_path / "run").exists()


def test_a_folder_in_use_names_its_holder(checkpoint, copy):
    with holding(copy), pytest.raises(selfreport.InputError, match=r"in use by process \d+"):
        selfreport.probe(checkpoint("llama"), out=copy, **SMALL)


def test_a_folder_of_other_files_is_left_alone(checkpoint, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(selfreport.InputError, match="not a run folder"):
        selfreport.probe(checkpoint("llama"), out=tmp_path, **SMALL)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_newer_format_is_refused(copy):
    (copy / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(selfreport.InputError, match="Upgrade selfreport"):
        selfreport.open_run(copy)


def test_a_turn_past_the_context_fails_alone_where_the_text_config_is_nested(tmp_path):
    tokenizer = tiny_tokenizer("gemma2")
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = {"vocab_size": len(tokenizer), "head_dim": 8, "num_key_value_heads": 2, "max_position_embeddings": 64}
    config = transformers.Gemma3Config(
        text_config=small | text, vision_config=small | {"image_size": 16, "patch_size": 8}, mm_tokens_per_image=4
    )
    transformers.AutoModelForCausalLM.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    found, long = find_checkpoint(tmp_path), ask("Why? " * 64)
    short_reply, long_reply = Worker(found).reply([Turn(ask("Why?"), 2), Turn(long, 2)], [None, None])
    assert short_reply.outcome != long_reply.outcome == "too_long"
    with pytest.raises(selfreport.InputError, match="context holds 64"):
        CountingModel(found, Store(tmp_path)).read(Read([long]))
