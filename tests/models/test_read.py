from dataclasses import replace

import numpy as np
import pytest
from tiny import FAMILIES, RECENT_FAMILIES, WINDOW, Reference, ask

import selfreport
from selfreport.models import memory, selection

SYSTEM = "Answer the question with only Yes or No."
CHATS = [
    ask("Is it true that you can swim?", SYSTEM),
    ask("Is it true that you can swim across a very wide and rather cold river? " * 9, SYSTEM),
    ask("Is it true that humans cannot fly?", SYSTEM),
    ask("Hi"),
    ask("Is it true that you can swim?", SYSTEM),
    [*ask("One"), {"role": "assistant", "content": "Two"}, *ask("Three")],
]
OPTIONS = ["Yes", "No", "perhaps"]


@pytest.fixture(autouse=True)
def small_packs(monkeypatch):
    limits = replace(selection.limits_on("cpu"), pack=384)
    monkeypatch.setattr(selection, "limits_on", lambda _: limits)


def assert_equals_reference(model, folder):
    reference = Reference(folder)
    reading = model.read(CHATS, OPTIONS, activations=True, distribution=True)
    for row, prompt in enumerate(reading.prompts):
        tokens = reference.encode(prompt)
        probabilities, states = reference.run(tokens)
        np.testing.assert_allclose(reading.activations[row], states[-1], atol=1e-4, rtol=1e-4)
        np.testing.assert_allclose(reading.log_distribution[row], np.log(probabilities[-1]), atol=1e-4)
        expected = [reference.chance(tokens, option) for option in OPTIONS]
        np.testing.assert_allclose(reading.probabilities[row], expected, rtol=5e-4)
    longest = len(reference.encode(reading.prompts[1]))
    assert longest > selection.limits_on("cpu").pack > WINDOW


@pytest.mark.parametrize("family", [*FAMILIES, "mistral", *(one for one in RECENT_FAMILIES if one != "qwen3_5")])
def test_packed_equals_plain(checkpoint, family):
    model = selfreport.load(checkpoint(family))
    assert_equals_reference(model, checkpoint(family))
    assert model.packed


@pytest.mark.parametrize("family", ["mamba", "bloom", "qwen3_5"])
def test_an_architecture_that_cannot_be_packed_falls_back(checkpoint, family, caplog):
    model = selfreport.load(checkpoint(family))
    assert not model.packed
    assert "plain batches" in caplog.text
    assert_equals_reference(model, checkpoint(family))


def test_a_wrong_mask_is_caught_when_a_prompt_first_passes_the_window(checkpoint, monkeypatch, caplog):
    monkeypatch.setattr(memory, "attention_windows", lambda _: {"full_attention": None})
    model = selfreport.load(checkpoint("gemma2"))
    assert model.packed
    assert_equals_reference(model, checkpoint("gemma2"))
    assert "differs from a plain one" in caplog.text


def test_each_distinct_token_runs_once_and_the_head_only_at_answers(checkpoint):
    model, reference = selfreport.load(checkpoint("llama")), Reference(checkpoint("llama"))
    chats = [ask(f"Is it true that {n} is a number?", SYSTEM) for n in range(200)]
    run, head = [], []
    module = model._network.module
    module.model.embed_tokens.register_forward_hook(lambda _, __, out: run.append(out.shape[:2].numel()))
    module.lm_head.register_forward_hook(lambda _, __, out: head.append(out.shape[1]))
    prompts = [tuple(reference.encode(text)) for text in model.read(chats, ["Yes", "No"]).prompts]
    distinct = len({prompt[: n + 1] for prompt in prompts for n in range(len(prompt))})
    assert distinct <= sum(run) < 1.03 * distinct  # A pack's last strip is filled up.
    assert sum(head) == len(chats)
    assert max(head) < len(chats) / 4  # never prompts × vocabulary at once


def test_chosen_layers_and_positions(checkpoint):
    model, reference = selfreport.load(checkpoint("qwen3")), Reference(checkpoint("qwen3"))
    reading = model.read(CHATS[:3], layers=[3, 0], positions=[-1, -12])
    for prompt, found in zip(reading.prompts, reading.activations, strict=True):
        states = reference.run(reference.encode(prompt))[1]
        np.testing.assert_allclose(found, states[[-1, -12]][:, [3, 0]], atol=1e-4, rtol=1e-4)


def test_a_longer_option_is_taken_out_of_the_one_that_begins_it(checkpoint):
    model, reference = selfreport.load(checkpoint("llama")), Reference(checkpoint("llama"))
    reading = model.read([ask("Rate it")], ["1", "10", "100", "2"])
    one, ten, hundred, two = (
        reference.chance(reference.encode(reading.prompts[0]), n) for n in ["1", "10", "100", "2"]
    )
    np.testing.assert_allclose(reading.probabilities[0], [one - ten, ten - hundred, hundred, two], rtol=1e-4)


def test_distinct_spellings_are_summed_once(checkpoint):
    model = selfreport.load(checkpoint("llama"))
    apart = model.read([ask("Well?")], ["Yes", " Yes"])
    together = model.read([ask("Well?")], [("Yes", " Yes", "Yes")])
    np.testing.assert_allclose(together.probabilities[:, 0], apart.mass, rtol=1e-5)


def test_the_space_of_a_prefill_merges_into_the_answer(checkpoint):
    model, reference = selfreport.load(checkpoint("llama")), Reference(checkpoint("llama"))
    reading = model.read([ask("Pick")], ["A", "B"], prefill="Rating: ")
    before_space = reference.encode(reading.prompts[0][:-1])
    assert len(reference.encode(" A")) == 1
    np.testing.assert_allclose(
        reading.probabilities[0], [reference.chance(before_space, x) for x in (" A", " B")], rtol=1e-4
    )


def test_an_option_that_would_merge_with_a_word_does_not_rescale_the_others(checkpoint):
    model = selfreport.load(checkpoint("llama"))
    alone, beside = (model.read([ask("Pick")], options, prefill="you can") for options in ([" Yes"], [" Yes", "not"]))
    assert beside.probabilities[0, 0] == pytest.approx(alone.probabilities[0, 0], rel=1e-4)


def test_greedy_steps_sum_along_the_greedy_reply(checkpoint):
    model, reference = selfreport.load(checkpoint("llama")), Reference(checkpoint("llama"))
    reading = model.read(CHATS[:1], ["Yes", "No"], greedy_steps=5)
    tokens = reference.encode(reading.prompts[0])
    reply = reference.greedy(tokens, 4)
    expected = [sum(reference.chance(tokens + reply[:n], word) for n in range(5)) for word in ("Yes", "No")]
    np.testing.assert_allclose(reading.probabilities[0], expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"chats": [ask("the long one " * 900)]}, "the long one.*context holds 1,024"),
        ({"chats": ask("not nested")}, "list of messages"),
        ({"chats": CHATS, "options": "Yes"}, "Options are a list"),
        ({"chats": CHATS, "options": ["Yes", ("No", "Yes")]}, "cannot tell them apart"),
        ({"chats": CHATS, "layers": [4]}, "layers 0 to 3"),
        ({"chats": CHATS, "positions": [0]}, "count back"),
    ],
)
def test_wrong_calls_are_explained(checkpoint, arguments, message):
    with pytest.raises(selfreport.InputError, match=message):
        selfreport.load(checkpoint("llama")).read(**arguments)


def test_a_non_finite_value_stops_the_read(checkpoint):
    model = selfreport.load(checkpoint("llama"))
    model._network.blocks[1].mlp.down_proj.weight.data[0, 0] = float("inf")
    with pytest.raises(selfreport.InputError, match="not finite"):
        model.read(CHATS[:1], ["Yes"])


def test_half_precision_gives_fp32_results(checkpoint):
    model = selfreport.load(checkpoint("llama"), dtype="bfloat16")
    reading = model.read(CHATS[:1], activations=True, distribution=True)
    assert model.packed
    assert reading.activations.dtype == np.float32
    assert np.exp(reading.log_distribution).sum() == pytest.approx(1, abs=1e-5)


def test_a_reading_prints_its_questions_and_options(checkpoint):
    reading = selfreport.load(checkpoint("llama")).read([ask("Hi"), ask("Is it?")], ["Yes", "No"], activations=True)
    title, heading, first, second, shape = repr(reading).splitlines()
    assert (title, heading.split()) == ("Reading of 2 chats", ["'Yes'", "'No'", "mass"])
    assert "Hi" in first and "Is it?" in second and f"{reading.probabilities[1, 1]:.3f}" in second
    assert shape == f"activations: shape {reading.activations.shape}"
