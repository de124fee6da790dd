"""Confined interventions against plain hooks with a mask."""

from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import torch
from tiny import FAMILIES, WRITERS, Reference, ask

import selfreport
from selfreport import Ablate, Add, InputError
from selfreport.models.interventions import describe
from selfreport.models.network import Network

FIRST, SECOND = np.random.default_rng(0).normal(size=(2, 32)).astype(np.float32)
UNIT = FIRST / np.linalg.norm(FIRST)
CHATS = [
    ask("Is it true that a cheetah can swim, or a cheetah fly?"),
    ask("Is it true that a cheetahs?"),
    ask("a cheetah"),
]


def masked_by(reference, text, confined, prefill=""):
    """Whether each position of a sequence that starts with this prompt is acted on."""
    spans = reference.tokenizer(
        text, add_special_tokens=not reference.tokenizer.chat_template, return_offsets_mapping=True
    )
    spans, reply = spans["offset_mapping"], len(text) - len(prefill)
    if "within" in confined:
        letters = {at + n for at in range(len(text)) if text.startswith("a cheetah", at) for n in range(9)}
        own = [bool(letters & set(range(*span))) for span in spans]
    else:
        own = [(end > reply) == (confined["during"] == "reply") for _, end in spans]
    return lambda length: torch.tensor((own + [confined.get("during") == "reply"] * length)[:length])[:, None]


@contextmanager
def masked_hooks(reference, family, ablate, mask):
    def change(hidden):
        unit = torch.from_numpy(UNIT)
        moved = -(hidden @ unit)[..., None] * unit if ablate else 2 * torch.from_numpy(SECOND)
        return hidden + mask(hidden.shape[-2]) * moved

    def on_output(_, __, out):
        return (change(out[0]), *out[1:]) if isinstance(out, tuple) else change(out)

    names = WRITERS.get(family, ["self_attn", "mlp"])
    writers = [part for block in reference.blocks for name, part in block.named_children() if name in names]
    with ExitStack() as hooks:
        if ablate:
            hooks.enter_context(reference.blocks[0].register_forward_pre_hook(lambda _, a: (change(a[0]), *a[1:])))
        for part in writers if ablate else [reference.blocks[1]]:
            hooks.enter_context(part.register_forward_hook(on_output))
        yield


@pytest.mark.parametrize("family", [*FAMILIES, "qwen3_5", "mamba"])
def test_read_and_generate_equal_a_masked_hook(checkpoint, family):
    model, reference = selfreport.load(checkpoint(family)), Reference(checkpoint(family))
    for confined in ({"within": "a cheetah"}, {"during": "prompt"}, {"during": "reply"}):
        steps = [Add(SECOND, 1, 2.0, **confined), Ablate(FIRST, **confined)]
        sweep = [None, *steps, Add(FIRST, 0, within="cheetah")]
        readings = model.read_each(CHATS, ["Yes", "maybe"], prefill="So", activations=True, interventions=sweep)
        for ablate, (step, reading) in enumerate(zip(steps, readings[1:3], strict=True)):
            assert not np.allclose(reading.activations, readings[0].activations, atol=1e-4)
            replies = model.generate(CHATS[:2], max_new_tokens=5, prefill="So", intervention=step)
            for row, text in enumerate(reading.prompts):
                tokens, start = reference.encode(text), "So" if reference.tokenizer.chat_template else " So"
                with masked_hooks(reference, family, ablate, masked_by(reference, text, confined, start)):
                    expected = reference.run(tokens)[1][-1]
                    np.testing.assert_allclose(reading.activations[row], expected, atol=1e-4, rtol=1e-4)
                    assert reading.probabilities[row, 1] == pytest.approx(reference.chance(tokens, "maybe"), rel=1e-3)
                    if row < len(replies):
                        assert replies[row].text == reference.tokenizer.decode(
                            reference.greedy(tokens, 5, model._stops)
                        )


def test_the_prefix_is_shared_and_the_same_tokens_are_not_where_only_one_chat_has_the_text(checkpoint, monkeypatch):
    model, ran, forward = selfreport.load(checkpoint("llama")), [], Network.forward
    start = "Is it true that humans cannot swim? " * 20
    chats = [ask(f"{start}you can, {end}") for end in ("Yes", "No, you can, Yes")]
    step = Add(SECOND, 1, 5.0, within="you can, Yes")
    alone = [model.read([chat], activations=True, intervention=step).activations[0] for chat in chats]
    monkeypatch.setattr(
        Network, "forward", lambda self, tokens, *rest: ran.append(tokens.numel()) or forward(self, tokens, *rest)
    )
    together = model.read(chats, activations=True, intervention=step)
    np.testing.assert_allclose(together.activations, alone, atol=1e-4)
    assert sum(ran) < 1.3 * len(model._template.encode_raw(together.prompts[0]))


@pytest.mark.parametrize("common", [[], [Ablate(FIRST), Add(FIRST, 0, during="prompt")]])
def test_a_sweep_over_pieces_of_text_shares_what_comes_before_them(checkpoint, monkeypatch, common):
    model, ran, forward = selfreport.load(checkpoint("gemma2")), [], Network.forward
    chats = [ask("Is it true that humans cannot swim? " * 10 + f"one two three {end}") for end in ("Yes", "No")]
    sweep = [[Add(SECOND, 1, 5.0, within=text)] for text in ("one", "two", "three")]
    sweep += [[], [Add(FIRST, 2, 5.0, within="one"), Ablate(SECOND, within="two")]]
    sweep = [[*common, *steps] for steps in sweep]
    alone = [model.read(chats, ["maybe"], activations=True, intervention=steps) for steps in sweep]
    monkeypatch.setattr(
        Network, "forward", lambda self, tokens, *rest: ran.append(tokens.numel()) or forward(self, tokens, *rest)
    )
    for one, other in zip(model.read_each(chats, ["maybe"], activations=True, interventions=sweep), alone, strict=True):
        np.testing.assert_allclose(one.activations, other.activations, atol=1e-4)
        np.testing.assert_allclose(one.probabilities, other.probabilities, rtol=1e-3)
    assert sum(ran) < 2.5 * len(model._template.encode_raw(alone[0].prompts[0]))


def test_a_later_turn_does_not_reuse_a_reply_that_was_steered(checkpoint):
    model, step = selfreport.load(checkpoint("llama")), Add(SECOND, 1, 5.0, during="reply")
    first = model.generate([ask("Hi")], max_new_tokens=6, prefill="Yes", intervention=step)[0].text
    chat = [*ask("Hi"), {"role": "assistant", "content": "Yes" + first}, *ask("No?")]
    fresh = selfreport.load(checkpoint("llama"))
    assert model.generate([chat], intervention=step) == fresh.generate([chat], intervention=step)


def test_an_intervention_that_would_touch_nothing_is_refused(checkpoint):
    model = selfreport.load(checkpoint("llama"))
    with pytest.raises(InputError, match="'a lion' does not occur"):
        model.read(CHATS, ["Yes"], intervention=Add(FIRST, 1, within="a lion"))
    for options in (["Yes"], ["Yes", "Certainly not at all"]):
        with pytest.raises(InputError, match="first token"):
            model.read(CHATS, options, intervention=Add(FIRST, 1, during="reply"))
    with pytest.raises(InputError, match="during="):
        Ablate(FIRST, during="answer")


def test_saved_work_tells_confinements_apart():
    kinds = [{}, {"during": "reply"}, {"during": "prompt"}, {"within": "reply"}, {"within": "a"}]
    assert len({str(describe(Add(FIRST, 1, **one))) for one in kinds}) == len(kinds)
