"""The ways to run a model that does not fit, tried on tiny ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import ask, tiny_tokenizer
from transformers import LlamaConfig, LlamaForCausalLM

import selfreport
from selfreport.models.capacity import require_capacity
from selfreport.models.checkpoint import find_checkpoint

CHATS = [ask("Is it true that you can?"), ask("Is it true that humans cannot know it at all?")]
VECTOR = np.random.default_rng(0).normal(size=32)


@pytest.mark.parametrize("family", ["llama", "gemma2"])
@pytest.mark.parametrize(("memory", "places"), [("260KB", {"cpu", "disk"}), ("1KB", {"disk"})])
def test_offloaded_layers_give_the_same_results(checkpoint, family, memory, places):
    folder = checkpoint(family, layers=8)
    whole, offloaded = selfreport.load(folder), selfreport.load(folder, max_memory={"cpu": memory})
    assert set(offloaded._network.module.hf_device_map.values()) == places
    assert offloaded.packed
    changes = [None, selfreport.Add(VECTOR, 6), selfreport.Add(VECTOR, 0), selfreport.Ablate(VECTOR)]
    readings = (
        one.read_each(CHATS, ["Yes", "No"], activations=True, interventions=changes) for one in (whole, offloaded)
    )
    for expected, found in zip(*readings, strict=True):
        assert found.probabilities == pytest.approx(expected.probabilities, rel=1e-4)
        assert found.activations == pytest.approx(expected.activations, abs=1e-4)
    options = {"max_new_tokens": 5, "intervention": changes[1]}
    assert offloaded.generate(CHATS, **options) == whole.generate(CHATS, **options)


@pytest.mark.parametrize(("bits", "least"), [("8bit", 0.99), ("4bit", 0.8)])
def test_quantised_weights_are_close_recorded_and_can_be_steered(tmp_path, bits, least):
    folder, tokenizer = tmp_path, tiny_tokenizer("llama")
    # The 4-bit kernels take only sizes that divide by 32.
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), **sizes)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    whole, small = selfreport.load(folder), selfreport.load(folder, dtype=bits)
    assert (small.info.dtype, small.packed) == (f"{bits}-float32", True)
    exact, rough = (model.read(CHATS, activations=True).activations.ravel() for model in (whole, small))
    assert least < np.corrcoef(exact, rough)[0, 1] < 1 - 1e-7
    direction = np.random.default_rng(0).normal(size=64)
    ablated = small.read(CHATS, activations=True, intervention=selfreport.Ablate(direction)).activations
    assert ablated @ direction == pytest.approx(0, abs=1e-2)


def test_what_will_not_fit_is_refused_with_a_remedy(checkpoint):
    found = find_checkpoint(checkpoint("llama"))
    huge = replace(found, info=replace(found.info, parameters=10**15))
    with pytest.raises(selfreport.InputError, match=r"GB are free on cpu.*--max-memory"):
        require_capacity(huge)
    with pytest.raises(selfreport.InputError, match=r"Downloading.*HF_HOME"):
        require_capacity(replace(huge, location="owner/huge", access={"revision": "0"}, max_memory={"cpu": "1GB"}))
    with pytest.raises(selfreport.InputError, match="such as 20GB"):
        selfreport.load(checkpoint("llama"), max_memory={"cpu": "lots"})


def test_activations_that_would_fill_the_disk_are_refused_at_once(cli, checkpoint, tmp_path, monkeypatch, no_weights):
    no_weights()
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    result = cli("probe", checkpoint("llama"), "--preset", "quick", "--out", tmp_path)
    assert result.status == 2
    assert "Saving the activations needs" in result.err
