"""What only a real GPU can show. Where there is one, the other tests of models use it too."""

import warnings

import numpy as np
import pytest
import torch
from tiny import FAMILIES, RECENT_FAMILIES, ask

import selfreport
from selfreport.models import training
from selfreport.models.checkpoint import find_checkpoint

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")

CHATS = [ask("Is it true that you can?"), ask("Hi"), ask("Is it true that humans cannot swim far?")]
FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 32))
CHANGES = [
    None,
    selfreport.Add(FIRST, 3),
    selfreport.Ablate(FIRST),
    [selfreport.Ablate(SECOND, within="i"), selfreport.Add(SECOND, 0, during="reply")],
]


def readings(model):
    found = model.read_each(CHATS, ["Yes", "No"], interventions=CHANGES, prefill="So", activations=True)
    return np.array([one.probabilities for one in found]), np.array([one.activations for one in found])


def replies(model, **limits):
    return model.generate(CHATS[:1] * 4, interventions=CHANGES, max_tokens=8, temperature=[0, 1, 1, 0.5], **limits)


def assert_same_results(model, expected):
    for found, wanted in zip(readings(model), readings(expected), strict=True):
        np.testing.assert_allclose(found, wanted, rtol=1e-3, atol=1e-4 * np.abs(wanted).max())
    for limits in ({}, {"top_p": 0.3, "top_k": 20}):
        assert replies(model, **limits) == replies(expected, **limits)


@pytest.mark.parametrize("family", [*FAMILIES, *RECENT_FAMILIES])
def test_a_seed_gives_the_readings_and_replies_of_the_cpu(checkpoint, family):
    gpu, cpu = (selfreport.load(checkpoint(family), device=device, dtype="float32") for device in ("auto", "cpu"))
    assert (gpu.info.device, gpu._network.device.type, gpu.packed) == ("cuda", "cuda", cpu.packed)
    assert_same_results(gpu, cpu)


@pytest.mark.parametrize("family", [*FAMILIES, *RECENT_FAMILIES])
def test_bfloat16_rounds_no_worse_than_on_the_cpu(checkpoint, family):
    exact = readings(selfreport.load(checkpoint(family), device="cpu", dtype="float32"))[1]
    gpu, cpu = (selfreport.load(checkpoint(family), device=device, dtype="bfloat16") for device in ("cuda", "cpu"))
    assert gpu.packed == cpu.packed
    errors = [np.median(np.abs(readings(model)[1] - exact)) for model in (gpu, cpu)]
    assert 0 < errors[0] < 2 * errors[1]


@pytest.mark.parametrize(
    ("limits", "places"),
    [({0: "260KB", "cpu": "1GB"}, {0, "cpu"}), ({0: "260KB", "cpu": "1KB"}, {0, "disk"})],
)
def test_layers_that_wait_outside_the_gpu_give_the_same_results(checkpoint, limits, places):
    folder = checkpoint("llama", layers=8)
    offloaded = selfreport.load(folder, max_memory=limits)
    assert set(offloaded._network.module.hf_device_map.values()) == places
    assert_same_results(offloaded, selfreport.load(folder, device="cpu"))


def test_a_limit_on_the_cpu_alone_leaves_the_model_on_the_gpu(checkpoint):
    assert selfreport.load(checkpoint("llama"), max_memory={"cpu": "1GB"})._network.device.type == "cuda"


def test_batches_halve_when_the_memory_really_runs_out(checkpoint, caplog):
    chats = [ask(f"{number} is it true?" * 30) for number in range(64)]
    model, small = (selfreport.load(checkpoint("llama", width=2048)) for _ in range(2))

    def results(one):
        return one.read(chats, ["Yes"]).probabilities, one.generate(chats, max_tokens=3)

    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    idle, expected = torch.cuda.memory_reserved(), results(model)
    allowed = idle + (torch.cuda.max_memory_allocated() - idle) / 2
    del model
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        found = results(small)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of memory" in caplog.text
    assert found[0] == pytest.approx(expected[0], rel=1e-2)
    assert found[1] == expected[1]


def test_a_generated_token_makes_the_gpu_wait_at_most_ten_times(checkpoint):
    model, waits = selfreport.load(checkpoint("llama"), dtype="bfloat16"), []
    model._stops.clear()
    torch.cuda.set_sync_debug_mode("warn")
    try:
        for tokens in (2, 2, 7):
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                model.generate(CHATS[:1] * 4, interventions=CHANGES, max_tokens=tokens, temperature=1.0)
            waits.append(sum("synchroniz" in str(warning.message) for warning in caught))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert 0 < (waits[2] - waits[1]) / 5 <= 10


@pytest.mark.parametrize("lora_from", [0, None])
def test_training_takes_the_steps_of_the_cpu(checkpoint, lora_from):
    def chances(device):
        trainee = training.Trainee(find_checkpoint(checkpoint("llama"), device=device, dtype="float32"), lora_from, 0)
        return np.array([trainee.learn(CHATS, ["Yes", "No", "Yes"], 1e-3) for _ in range(3)])

    assert chances("cuda") == pytest.approx(chances("cpu"), rel=1e-2)
