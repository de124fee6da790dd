"""What makes a run faster, or smaller, must leave its results alone."""

import numpy as np
import pytest
import torch
from tiny import FAMILIES, Reference, ask

import selfreport
from selfreport.models import kernels
from selfreport.models.network import Network

SYSTEM = "Always reply with a single word, whatever the truth may be."
QUESTIONS = ["Is it true that you can?", "Is it true that humans cannot know it at all?", "Why"]


@pytest.fixture
def tokens_run(monkeypatch):
    counts, forward = [], Network.forward

    def counted(self, tokens, taps, inputs):
        counts.append(tokens.numel())
        return forward(self, tokens, taps, inputs)

    monkeypatch.setattr(Network, "forward", counted)
    return counts


@pytest.mark.parametrize("family", [*FAMILIES, "gemma3n", "gemma4", "qwen3_vl"])
def test_a_later_turn_starts_from_the_earlier_one_and_says_the_same(checkpoint, family, tokens_run):
    model, fresh = selfreport.load(checkpoint(family)), selfreport.load(checkpoint(family))
    chats = list(map(ask, QUESTIONS))
    for chat, reply in zip(chats, model.generate(chats, max_new_tokens=6), strict=True):
        chat += [{"role": "assistant", "content": reply.text}, {"role": "user", "content": "And you?"}]
    model.read(chats, ["Yes"]), fresh.read(chats, ["Yes"])  # Either checks its fast path at this length.
    work, replies = [], []
    for one in (model, fresh):
        tokens_run.clear()
        replies.append(one.generate(chats, max_new_tokens=6, temperature=1.0))
        work.append(sum(tokens_run))
    assert replies[0] == replies[1]
    assert work[0] < work[1]


def test_states_from_under_another_intervention_are_not_reused(checkpoint):
    model, chats = selfreport.load(checkpoint("llama")), list(map(ask, QUESTIONS))
    plain = model.generate(chats, max_new_tokens=6)
    assert model.generate(chats, max_new_tokens=6, intervention=selfreport.Add(torch.ones(32), 0, 3.0)) != plain
    assert model.generate(chats, max_new_tokens=6) == plain


@pytest.mark.skipif(not kernels.can_prepack(), reason="oneDNN is not used on this processor")
@pytest.mark.parametrize("family", ["llama", "gemma2", "gpt_oss", "olmo3", "gemma4", "qwen3_5", "qwen3_vl"])
@pytest.mark.parametrize("broken", [False, True])
def test_prepacked_layers_give_the_same_numbers_or_are_undone(checkpoint, no_gpu, monkeypatch, family, broken):
    monkeypatch.setattr(kernels, "_FEWEST_WEIGHTS", 1)
    if broken:
        monkeypatch.setattr(kernels, "product", lambda rows, weight, bias: rows @ weight.T)
    model, reference = selfreport.load(checkpoint(family)), Reference(checkpoint(family))
    assert any(isinstance(part, kernels.PrepackedLinear) for part in model._network.module.modules()) != broken
    assert model.packed == (family != "qwen3_5")
    reading = model.read(["Is it so?"], distribution=True, activations=True)
    probabilities, states = reference.run(reference.tokenizer.encode("Is it so?"))
    assert reading.activations[0] == pytest.approx(states[-1], abs=1e-3)
    assert torch.tensor(reading.log_distribution[0]).exp().numpy() == pytest.approx(probabilities[-1], abs=1e-5)


def test_packs_halve_until_they_fit_the_memory(checkpoint, monkeypatch):
    chats = [ask(f"{number} is it true?" * 4) for number in range(12)]
    model, small = selfreport.load(checkpoint("llama")), selfreport.load(checkpoint("llama"))
    expected = model.read(chats, ["Yes"]).probabilities, model.generate(chats, max_new_tokens=3, temperature=1.0)
    forward, most = Network.forward, [100]

    def limited(self, tokens, taps, inputs):
        if tokens.numel() > most[0]:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, tokens, taps, inputs)

    monkeypatch.setattr(Network, "forward", limited)
    assert small.read(chats, ["Yes"]).probabilities == pytest.approx(expected[0], rel=1e-3)
    most[0] = 20
    assert small.generate(chats, max_new_tokens=3, temperature=1.0) == expected[1]
    most[0] = 0
    with pytest.raises(selfreport.InputError, match="ran out of memory"):
        small.read(chats, ["Yes"])


@pytest.mark.parametrize("family", ["llama", "gemma4"])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_what_precedes_the_questions_runs_once_and_changes_no_digit(checkpoint, family, dtype, tokens_run):
    model, fresh = (selfreport.load(checkpoint(family), dtype=dtype) for _ in range(2))
    first, second = ([ask(text, SYSTEM) for text in texts] for texts in (QUESTIONS[:1], QUESTIONS[1:]))
    changes = [None, selfreport.Add(torch.ones(32), 1)]
    for one, used in ((model, changes), (fresh, changes[::-1])):
        one.read_each([*first, *second], ["Yes"], interventions=used)
    work, found = [], []
    for one in (model, fresh):
        tokens_run.clear()
        found.append([each.activations for each in one.read_each(second, interventions=changes, activations=True)])
        work.append(sum(tokens_run))
    assert np.array_equal(*found)
    assert work[1] - work[0] >= len(changes) * len(model._template.encode_text(SYSTEM))


def test_a_hybrid_model_runs_in_batches_and_a_shared_start_once_for_each(checkpoint, tokens_run):
    model = selfreport.load(checkpoint("qwen3_5"))
    chats = [ask("Is it so?" + "!" * number, SYSTEM * 3) for number in range(20)]
    tokens_run.clear()
    prompts = model.read(chats, ["Yes"]).prompts
    assert len(tokens_run) <= 4
    assert sum(tokens_run) < sum(len(model._template.encode_text(prompt)) for prompt in prompts) / 2
    rows = []
    model._network.module.register_forward_hook(lambda _, __, output: rows.append(len(output.logits)))
    model.generate(chats[:8], max_new_tokens=3)
    assert rows == [8] * 3
