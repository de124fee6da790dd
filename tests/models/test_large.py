"""The ways to run a model that does not fit, tried on tiny ones."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from tiny import ask, tiny_config, tiny_tokenizer
from transformers import AutoModelForCausalLM, GptOssConfig, LlamaConfig, LlamaForCausalLM

import selfreport
from selfreport.models import capacity
from selfreport.models.capacity import require_capacity
from selfreport.models.checkpoint import find_checkpoint
from selfreport.models.locations import Location

CHATS = [ask("Is it true that you can?"), ask("Is it true that humans cannot know it at all?")]
VECTOR = np.random.default_rng(0).normal(size=32)


@pytest.mark.parametrize("family", ["llama", "gemma2"])
@pytest.mark.parametrize(("memory", "places"), [("260KB", {"cpu", "disk"}), ("1KB", {"disk"})])
def test_offloaded_layers_give_the_same_results(checkpoint, no_gpu, family, memory, places):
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


def test_what_will_not_fit_is_refused_with_a_remedy(checkpoint, no_gpu):
    found = find_checkpoint(checkpoint("llama"))
    huge = replace(found, info=replace(found.info, parameters=10**15))
    with pytest.raises(selfreport.InputError, match=r"GB are free on cpu.*--max-memory"):
        require_capacity(huge)
    with pytest.raises(selfreport.InputError, match=r"Downloading.*HF_HOME"):
        require_capacity(replace(huge, location=Location("owner/huge", "0"), max_memory={"cpu": "1GB"}))
    with pytest.raises(selfreport.InputError, match="such as 20GB"):
        selfreport.load(checkpoint("llama"), max_memory={"cpu": "lots"})


def test_activations_that_would_fill_the_disk_are_refused_at_once(cli, checkpoint, tmp_path, monkeypatch, no_weights):
    no_weights()
    monkeypatch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": 1000}))
    result = cli("probe", checkpoint("llama"), "--preset", "quick", "--out", tmp_path)
    assert result.status == 2
    assert "Saving the activations needs" in result.err


def test_eight_bit_weights_leave_outliers_whole(tmp_path):
    """Trained models have a few huge features, beside which the others would be rounded to nothing."""
    tokenizer = tiny_tokenizer("llama")
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    module = LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.1, **sizes))
    for block in module.model.layers:
        block.post_attention_layernorm.weight.data[0] = 1000
        block.mlp.gate_proj.weight.data[:, 0] = block.mlp.up_proj.weight.data[:, 0] = 0
    module.save_pretrained(tmp_path), tokenizer.save_pretrained(tmp_path)
    exact, rough = (
        selfreport.load(tmp_path, dtype=dtype).read(CHATS, distribution=True).log_distribution
        for dtype in ("float32", "8bit")
    )
    assert (np.exp(exact) * (exact - rough)).sum(axis=1).max() < 0.005


MXFP4 = {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn", "model.layers.*.mlp.router"]}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16-float32"])
def test_mxfp4_experts_give_what_their_values_give(tmp_path, no_gpu, dtype):
    tokenizer, config = tiny_tokenizer("gpt_oss"), tiny_config("gpt_oss", 420)
    config.intermediate_size, config.vocab_size = 32, len(tokenizer)
    torch.manual_seed(0)
    module = AutoModelForCausalLM.from_config(config).bfloat16()
    values = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0, -0.5, -1, -1.5, -2, -3, -4, -6])
    packed = {}
    for name, weight in module.state_dict().items():
        if weight.ndim < 3:
            packed[name] = weight
            continue
        # [expert, output, group of 32 inputs, input], two to a byte, and a power of two for each group.
        codes = torch.randint(16, (len(weight), weight.shape[2], 1, 32), dtype=torch.uint8)
        scales = torch.randint(122, 125, codes.shape[:-1], dtype=torch.uint8)
        packed |= {f"{name}_blocks": codes[..., ::2] | codes[..., 1::2] << 4, f"{name}_scales": scales}
        weight.copy_((values[codes.long()] * 2 ** (scales[..., None] - 127.0)).flatten(2).transpose(1, 2))
    for folder in (tmp_path / "whole", tmp_path / "packed"):
        module.save_pretrained(folder), tokenizer.save_pretrained(folder)
    save_file(packed, folder / "model.safetensors", {"format": "pt"})
    module.config.quantization_config = MXFP4
    module.config.save_pretrained(folder)
    whole, small = selfreport.load(tmp_path / "whole"), selfreport.load(folder, dtype=dtype)
    changes = [None, selfreport.Add(VECTOR, 1), selfreport.Ablate(VECTOR)]
    readings = (one.read_each(CHATS, activations=True, interventions=changes) for one in (whole, small))
    for expected, found in zip(*readings, strict=True):
        assert found.activations == pytest.approx(expected.activations, abs=1e-3)
    assert small.packed
    assert small.generate(CHATS, max_new_tokens=5) == whole.generate(CHATS, max_new_tokens=5)
    with pytest.raises(selfreport.InputError, match="quantised already"):
        selfreport.load(folder, dtype="4bit")


@pytest.mark.parametrize(
    ("settings", "dtype", "saved", "memory", "reason"),
    [
        ({"quantization_config": MXFP4}, "bfloat16", 13.8, 41.8, "would be expanded"),
        ({}, "4bit-bfloat16", 41.8, 40.9, "experts, which bitsandbytes does not quantise"),
    ],
)
def test_the_size_of_a_quantised_mixture_of_experts(
    tmp_path, no_gpu, monkeypatch, settings, dtype, saved, memory, reason
):
    """gpt-oss-20b, whose files hold 13.8 GB."""
    GptOssConfig(num_hidden_layers=24, num_local_experts=32, **settings).save_pretrained(tmp_path)
    tiny_tokenizer("gpt_oss").save_pretrained(tmp_path)
    found = find_checkpoint(tmp_path, dtype=dtype)
    assert found.sizes.saved_bytes(found.info.parameters, 2) / 1e9 == pytest.approx(saved, abs=0.1)
    assert found.memory_bytes / 1e9 == pytest.approx(memory, abs=0.1)
    monkeypatch.setattr(capacity, "free_bytes", lambda _: 24e9)
    with pytest.raises(selfreport.InputError, match=reason):
        selfreport.load(tmp_path, dtype=dtype)


@pytest.mark.parametrize(
    ("device", "given", "expected"),
    [
        ("cuda", {"cpu": "1KB"}, {0: 5, 1: 5, "cpu": 1000}),
        ("cuda:1", {"cpu": "1KB"}, {1: 5, "cpu": 1000}),
        ("cuda", {"0": "2KB", "cpu": "1KB"}, {0: 2000, "cpu": 1000}),
    ],
)
def test_a_limit_on_the_cpu_alone_does_not_hide_the_gpus(checkpoint, monkeypatch, device, given, expected):
    found = find_checkpoint(checkpoint("llama"), device="cpu")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(capacity, "free_bytes", lambda _: 5)
    assert capacity.memory_limits(replace(found, info=replace(found.info, device=device), max_memory=given)) == expected


def test_a_model_that_is_offloaded_on_a_mac_is_said_to_run_on_the_cpu(checkpoint, no_gpu, monkeypatch):
    folder = checkpoint("llama")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    assert find_checkpoint(folder, dtype="float32").info.device == "mps"
    assert find_checkpoint(folder, dtype="float32", max_memory={"cpu": "1GB"}).info.device == "cpu"
    with pytest.raises(selfreport.InputError, match=r"Apple GPU.*--device cpu"):
        find_checkpoint(folder, device="mps", max_memory={"cpu": "1GB"})
