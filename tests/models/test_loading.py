import json
import shutil

import pytest
import torch
import transformers
from huggingface_hub import errors as hub_errors
from safetensors.torch import load_file, save_file
from tiny import save_tiny

import selfreport
from selfreport.models import capacity
from selfreport.models import checkpoint as checkpoints


@pytest.fixture
def folder(checkpoint, tmp_path):
    return shutil.copytree(checkpoint("llama"), tmp_path / "model")


def refusal(name, **settings):
    with pytest.raises(selfreport.InputError) as caught:
        selfreport.load(name, **settings)
    return str(caught.value)


def test_a_bf16_checkpoint_runs_in_fp32_on_the_cpu(folder):
    transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).save_pretrained(folder)
    model = selfreport.load(folder, device="cpu")
    assert (model.info.dtype, model._network.dtype) == ("float32", torch.float32)


def test_a_folders_revision_follows_its_contents(folder, checkpoint):
    before = checkpoints.find_checkpoint(folder).info.revision
    assert before == checkpoints.find_checkpoint(checkpoint("llama")).info.revision
    assert before != checkpoints.find_checkpoint(save_tiny("llama", folder, seed=1)).info.revision


def test_an_encoder_is_refused(folder):
    transformers.BertConfig().save_pretrained(folder)
    assert "encoder" in refusal(folder)


def test_remote_code_needs_the_flag(folder):
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}))
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    assert "--trust-remote-code" in refusal(folder)
    assert not (folder / "ran").exists()


def test_missing_weights_are_not_left_random(folder):
    weights = load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    assert "lm_head.weight" in refusal(folder)


def test_damaged_weights(folder):
    (folder / "model.safetensors").write_bytes(b"cut")
    assert "cannot be loaded" in refusal(folder)


def test_too_little_memory(folder, monkeypatch):
    monkeypatch.setattr(capacity, "free_bytes", lambda _: 10)
    assert "--max-memory" in refusal(folder)


@pytest.mark.parametrize(
    ("failure", "remedy"),
    [
        (hub_errors.GatedRepoError, "Accept its terms"),
        (hub_errors.RepositoryNotFoundError, "Check the spelling"),
        (hub_errors.LocalEntryNotFoundError, "cannot be reached"),
    ],
)
def test_hub_failures_name_their_remedy(monkeypatch, failure, remedy):
    def fail(*_, **__):
        raise failure.__new__(failure)

    monkeypatch.setattr(checkpoints, "hf_hub_download", fail)
    assert remedy in refusal("owner/name")


def test_wrong_names(tmp_path, folder):
    assert "no config.json" in refusal(tmp_path)
    assert "neither a folder nor a hub id" in refusal(tmp_path / "absent")
    assert "Did you mean 'float32'" in refusal(folder, dtype="flaot32")
    assert "Unknown device" in refusal(folder, device="gpu")
