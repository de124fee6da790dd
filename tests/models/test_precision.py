"""Which dtype is chosen, and what half precision may and may not change."""

import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tiny import FAMILIES, RECENT_FAMILIES, ask

import selfreport
from selfreport.models import hardware, kernels, packs
from selfreport.models.checkpoint import find_checkpoint

CHATS = [ask("Is it true that you can?"), ask("Is it true that humans cannot know it at all?")]
VECTOR = np.random.default_rng(0).normal(size=32)


@pytest.mark.parametrize(
    ("native", "room", "expected"),
    [(True, 10.0, "bfloat16"), (True, 0.9, "bfloat16"), (False, 10.0, "float32"), (False, 0.9, "bfloat16-float32")],
)
def test_auto_follows_the_processor_and_the_memory(checkpoint, no_gpu, monkeypatch, native, room, expected):
    whole = find_checkpoint(checkpoint("llama"), dtype="float32")
    monkeypatch.setattr(hardware, "has_native_bfloat16", lambda _: native)
    monkeypatch.setattr(hardware, "free_bytes", lambda _: room * whole.memory_bytes)
    assert selfreport.load(checkpoint("llama")).info.dtype == expected
    assert find_checkpoint(checkpoint("llama"), dtype="float32").info.dtype == "float32"
    assert find_checkpoint(checkpoint("llama"), elsewhere=True).info.dtype == "float32"


@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt_oss", "gpt2", "gemma4", "qwen3_5", "mistral3", "mamba"])
@pytest.mark.parametrize("sliced", [False, True])
def test_weights_kept_in_bfloat16_give_the_float32_results(checkpoint, tmp_path, monkeypatch, family, sliced):
    if sliced:
        monkeypatch.setattr(kernels, "_FEWEST_WEIGHTS", 1)
        monkeypatch.setattr(kernels, "_WEIGHTS_IN_A_SLICE", 7 * 32)  # which leaves a shorter last one
    folder = shutil.copytree(checkpoint(family), tmp_path / "model")
    weights = {name: one.bfloat16() for name, one in load_file(folder / "model.safetensors").items()}
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    whole, narrow = (selfreport.load(folder, dtype=dtype) for dtype in ("float32", "bfloat16-float32"))
    changes = [None, selfreport.Add(VECTOR, 2), selfreport.Ablate(VECTOR)]
    readings = (one.read_each(CHATS, ["Yes"], activations=True, interventions=changes) for one in (whole, narrow))
    for expected, found in zip(*readings, strict=True):
        assert found.probabilities == pytest.approx(expected.probabilities, rel=1e-4)
        assert found.activations == pytest.approx(expected.activations, abs=1e-4)
    assert narrow.generate(CHATS, max_new_tokens=4) == whole.generate(CHATS, max_new_tokens=4)
    assert narrow.packed == whole.packed
    blocks = narrow._network.blocks
    in_slices = [part.weight for part in blocks.modules() if isinstance(part, kernels.SlicedLinear)]
    assert {one.dtype for one in (*blocks.parameters(), *in_slices) if one.ndim > 1} == {torch.bfloat16}
    # GPT-2 has no linear layers, and Mamba reads their weights itself.
    can_slice = narrow.info.device == "cpu" and kernels.can_prepack() and family not in ("gpt2", "mamba")
    assert bool(in_slices) == (sliced and can_slice)


@pytest.mark.parametrize("options", [{}, {"max_memory": {"cpu": "1KB"}}])
def test_the_answers_logits_are_not_rounded(checkpoint, options):
    model = selfreport.load(checkpoint("llama"), dtype="bfloat16", **options)
    head, states = load_file(checkpoint("llama") / "model.safetensors")["lm_head.weight"].bfloat16(), []
    model._network.module.lm_head.register_forward_hook(lambda _, inputs, __: states.append(inputs[0].cpu()))
    letters = list("abcdefgh")
    found = np.log(model.read(CHATS[:1], letters).probabilities[0])
    rows = head[model._template.tokenizer.convert_tokens_to_ids(letters)]
    exact, rounded = (rows.float() @ states[-1][0, -1].float()).numpy(), (rows @ states[-1][0, -1]).float().numpy()
    assert found - found[0] == pytest.approx(exact - exact[0], abs=1e-5)
    assert np.abs(rounded - exact).max() > 1e-3


@pytest.mark.parametrize("family", [one for one in (*FAMILIES, *RECENT_FAMILIES) if one != "qwen3_5"])
def test_rounding_is_not_taken_for_a_fault_and_leaves_the_same_parts_to_ablate(checkpoint, family):
    half, whole = (selfreport.load(checkpoint(family), dtype=dtype) for dtype in ("bfloat16", "float32"))
    half.read([ask("Is it true that humans cannot swim? " * 4)], ["Yes"])
    assert half.packed
    ablated = [
        [name for name, part in one._network.module.named_modules() if part in one._hooks._writers]
        for one in (half, whole)
    ]
    assert ablated[0] == ablated[1]


def _sees_other_branches(masked, network, positions, seen, sees):
    return masked(network, positions, seen, sees | (seen[:, None, :] <= positions[:, :, None]))


def _misses_the_start(masked, network, positions, seen, sees):
    return masked(network, positions, seen, sees & ((seen[:, None, :] > 2) | (positions[:, :, None] <= 2)))


def _counts_along_the_pack(masked, network, positions, seen, sees):
    return masked(network, positions, seen, sees) | {
        "position_ids": torch.arange(positions.size, device=network.device).view(positions.shape)
    }


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "olmo2", "smollm3"])
@pytest.mark.parametrize("broken", [_sees_other_branches, _misses_the_start, _counts_along_the_pack])
def test_a_broken_mask_or_position_is_caught(checkpoint, monkeypatch, caplog, broken, family, dtype):
    masked = packs.masked_inputs
    monkeypatch.setattr(packs, "masked_inputs", lambda *arguments: broken(masked, *arguments))
    assert not selfreport.load(checkpoint(family), dtype=dtype).packed
    assert "differs from a plain one" in caplog.text
