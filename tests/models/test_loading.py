import json
import shutil

import pytest
import torch
import transformers
from huggingface_hub import errors as hub_errors
from safetensors.torch import load_file, save_file
from tiny import ask, real_template, save_tiny, tiny_tokenizer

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


def test_a_checkpoints_own_dtype_does_not_decide(folder):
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

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    assert remedy in refusal("owner/name")


def test_wrong_names(tmp_path, folder):
    assert "no config.json" in refusal(tmp_path)
    assert "neither a folder nor a hub id" in refusal(tmp_path / "absent")
    assert "Did you mean 'float32'" in refusal(folder, dtype="flaot32")
    assert "Unknown device" in refusal(folder, device="gpu")


def test_a_template_that_is_saved_with_the_processor_is_found(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint("qwen2_5_vl"), tmp_path / "model")
    (folder / "chat_template.json").write_text(json.dumps({"chat_template": real_template("smolvlm")}))
    (folder / "chat_template.jinja").unlink()
    prompt = selfreport.load(folder).read([ask("Are you?")]).prompts[0]
    assert prompt.endswith("User: Are you?<end_of_utterance>\nAssistant:")


def test_a_model_that_opens_a_trace_of_which_its_template_gives_no_sign_is_refused(checkpoint):
    module = transformers.AutoModelForCausalLM.from_pretrained(checkpoint("qwen3"))
    tokenizer = tiny_tokenizer("qwen3")
    tokenizer.chat_template = real_template("qwen2_5")
    assert selfreport.load(module, tokenizer=tokenizer).packed
    module.lm_head.bias = torch.nn.Parameter(torch.zeros(len(tokenizer)))
    module.lm_head.bias.data[tokenizer.convert_tokens_to_ids("<think>")] = 20
    assert "writes '<think>'" in refusal(module, tokenizer=tokenizer)


def test_a_stack_of_streams_with_no_main_one_is_refused(checkpoint):
    module = transformers.AutoModelForCausalLM.from_pretrained(checkpoint("llama"))
    module.model.layers[-1].register_forward_hook(lambda _, __, hidden: torch.stack([hidden] * 2, dim=2))
    assert "not one residual stream" in refusal(module)


def test_a_model_whose_own_code_fails_on_text_is_refused(checkpoint):
    module = transformers.AutoModelForCausalLM.from_pretrained(checkpoint("llama"))
    module.model.layers[0].register_forward_hook(lambda _, __, hidden: hidden[99])
    assert "cannot run on text alone" in refusal(module)


def test_no_kernels_are_fetched_from_the_hub(checkpoint, monkeypatch):
    monkeypatch.setattr("transformers.modeling_utils.kernelize", lambda *_, **__: pytest.fail("kernels were sought"))
    assert not selfreport.load(checkpoint("llama"))._network.module.use_kernels
