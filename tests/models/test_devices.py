"""Reading, generating and training on pretended GPUs."""

from unittest.mock import patch

import numpy as np
import pytest
import torch
from pretend_devices import PretendDevices, WrongDevice, place, spread
from tiny import ask

import selfreport
from selfreport.models import hardware, training
from selfreport.models.capacity import is_out_of_memory
from selfreport.models.checkpoint import find_checkpoint
from selfreport.models.loading import load_module
from selfreport.models.model import Model
from selfreport.models.network import find_blocks
from selfreport.models.transfers import Constant

pytestmark = pytest.mark.usefixtures("no_gpu")

CHATS = [ask("Is it true that you can?"), ask("Hi"), ask("Is it true that humans cannot swim far?")]
FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 32))
INTERVENTIONS = {
    "none": None,
    "added": selfreport.Add(FIRST, 3),
    "ablated": selfreport.Ablate(FIRST),
    "confined": [
        selfreport.Ablate(FIRST, during="reply"),
        selfreport.Ablate(SECOND, within="i"),
        selfreport.Add(SECOND, 0, during="reply"),
    ],
}
LAYOUTS = {"one": ["cuda:0"], "two": ["cuda:0", "cuda:1"], "mps": ["mps:0"]}


def module_on(found, devices):
    module = load_module(found)
    return place(module, *devices) if len(devices) == 1 else spread(module, find_blocks(module), *devices)


def results(model):
    each = list(INTERVENTIONS.values())
    readings = model.read_each(CHATS, ["Yes", "No"], interventions=each, prefill="So", layers=[0, 3], distribution=True)
    replies = [
        model.generate(CHATS[:1] * 4, interventions=each, max_tokens=4, temperature=[0, 1, 1, 0.5], **limits)
        for limits in ({}, {"top_p": 0.3, "top_k": 20})
    ]
    return np.array([reading.probabilities for reading in readings]), replies


@pytest.mark.parametrize(
    ("family", "layout", "dtype"),
    [
        ("llama", "one", "bfloat16"),
        ("llama", "two", "float32"),
        ("gemma2", "two", "float32"),
        ("llama", "mps", "float32"),
        ("bloom", "one", "float32"),
    ],
)
def test_no_tensor_is_on_the_wrong_device(checkpoint, family, layout, dtype):
    found = find_checkpoint(checkpoint(family), dtype=dtype)
    module, ordinary = module_on(found, LAYOUTS[layout]), Model(load_module(found), found)
    with PretendDevices():
        model = Model(module, found, owned=True)
        assert (str(model._network.device), model.packed) == (LAYOUTS[layout][0], ordinary.packed)
        if not model.packed:  # Such a model cannot be ablated.
            assert model.generate(CHATS, max_tokens=3) and model.read(CHATS, ["Yes"], activations=True).mass.all()
            return
        probabilities, replies = results(model)
    expected = results(ordinary)
    assert probabilities == pytest.approx(expected[0], rel=1e-3 if dtype == "float32" else 0.2)
    assert dtype != "float32" or replies == expected[1]


@pytest.mark.parametrize("layout", ["one", "two"])
@pytest.mark.parametrize("name", [*INTERVENTIONS, "mixed"])
def test_a_generated_token_stalls_the_device_at_most_ten_times(checkpoint, layout, name):
    found = find_checkpoint(checkpoint("llama"), dtype="bfloat16")
    module, stalls = module_on(found, LAYOUTS[layout]), []
    each = list(INTERVENTIONS.values()) if name == "mixed" else [INTERVENTIONS[name]] * 4
    with PretendDevices() as devices:
        model = Model(module, found, owned=True)
        model._stops.clear()
        for tokens in (2, 2, 7):
            devices.stalls.clear()
            model.generate(CHATS[:1] * 4, interventions=each, max_tokens=tokens, temperature=1.0)
            stalls.append(devices.stalls.total())
    assert 0 < (stalls[2] - stalls[1]) / 5 <= 10


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda constant, other: constant.values, "mixes"),
        (lambda constant, other: constant.values.to("cuda:0"), "mixes"),
        (lambda constant, other: other.numpy(), "numpy"),
        (lambda constant, other: constant.values.double().to("mps"), "float64"),
    ],
)
def test_a_planted_fault_is_caught(checkpoint, fault, message):
    found = find_checkpoint(checkpoint("llama"))
    module = module_on(found, LAYOUTS["two"])
    with PretendDevices():
        model = Model(module, found, owned=True)
        with patch.object(Constant, "beside", fault), pytest.raises(WrongDevice, match=message):
            model.read(CHATS, ["Yes"])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("lora_from", [0, None])
def test_training_keeps_to_its_devices(checkpoint, layout, lora_from):
    def chances(trainee):
        return np.array([trainee.learn(CHATS, ["Yes", "No", "Yes"], 1e-3) for _ in range(3)])

    found = find_checkpoint(checkpoint("llama"), dtype="float32")
    expected, module = chances(training.Trainee(found, lora_from, 0)), module_on(found, LAYOUTS[layout])
    with PretendDevices(), patch.object(training, "load_module", lambda _: module):
        assert chances(training.Trainee(found, lora_from, 0)) == pytest.approx(expected, rel=1e-2)
    assert (expected[2] > expected[0]).all()


@pytest.mark.parametrize(
    "message",
    [
        "CUDA out of memory. Tried to allocate 2.00 GiB",
        "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`",
        "MPS backend out of memory (MPS allocated: 17.1 GB)",
        "Invalid buffer size: 24.00 GB",
    ],
)
def test_each_way_to_run_out_of_memory_is_known(message):
    assert is_out_of_memory(RuntimeError(message))


def test_memory_that_torch_holds_in_reserve_is_free(monkeypatch):
    cuda = {"device_count": 2, "mem_get_info": (10, 80), "memory_reserved": 50, "memory_allocated": 20}
    for name, value in cuda.items():
        monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
    assert (hardware.free_bytes("cuda:1"), hardware.free_bytes("cuda")) == (40, 80)
