import json
import shutil
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
import torch
from tiny import FAMILIES, RECENT_FAMILIES, Reference, ask

import selfreport
from selfreport.models import selection
from selfreport.models.memory import Memory, bytes_per_token
from selfreport.models.sampling import Sampler, Sampling

CHATS = [ask("Is it true that you can?"), ask("Hi"), ask("Is it true that humans cannot swim far?"), ask("Hi")]


@pytest.mark.parametrize("family", [*FAMILIES, *RECENT_FAMILIES, "mamba", "bloom"])
def test_greedy_text_equals_uncached_decoding_while_rows_finish_apart(checkpoint, family):
    model, reference = selfreport.load(checkpoint(family)), Reference(checkpoint(family))
    prompts = [reference.encode(text) for text in model.read(CHATS).prompts]
    model._stops.add(reference.greedy(prompts[0], 5)[-1])
    expected = [reference.greedy(prompt, 20, model._stops) for prompt in prompts]
    replies = model.generate(CHATS, max_new_tokens=20)
    assert [reply.text for reply in replies] == [reference.tokenizer.decode(tokens) for tokens in expected]
    assert [reply.cut for reply in replies] == [len(tokens) == 20 for tokens in expected]
    assert not replies[0].cut


def test_a_rows_sample_depends_on_its_seed_and_not_on_its_neighbours(checkpoint):
    model = selfreport.load(checkpoint("llama"))
    together = model.generate(CHATS, max_new_tokens=12, temperature=1.0, seed=[5, 6, 7, 8])
    assert model.generate(CHATS[2:3], max_new_tokens=12, temperature=1.0, seed=[7]) == together[2:3]
    assert together[1] != together[3]
    one_seed = model.generate(CHATS, max_new_tokens=12, temperature=1.0, seed=1)
    assert one_seed[1] != one_seed[3]


@pytest.mark.parametrize("family", ["llama", "bloom"])
def test_the_checkpoints_sampling_settings_are_ignored(checkpoint, tmp_path, family):
    folder = shutil.copytree(checkpoint(family), tmp_path / "model")
    opinions = {"do_sample": True, "top_k": 1, "repetition_penalty": 9.0, "eos_token_id": 1}
    (folder / "generation_config.json").write_text(json.dumps(opinions))
    ours, theirs = (
        selfreport.load(path).generate(CHATS, max_new_tokens=20, temperature=0.7)
        for path in (checkpoint(family), folder)
    )
    assert ours == theirs


@pytest.mark.parametrize(
    ("temperature", "limits", "expected"),
    [
        (1.0, {}, [0.1, 0.4, 0, 0.2, 0.3]),
        (0.5, {}, [1, 16, 0, 4, 9]),
        (1e-50, {}, [0, 1, 0, 0, 0]),
        (1e50, {}, [1, 1, 0, 1, 1]),
        (1.0, {"top_k": 2}, [0, 4, 0, 0, 3]),
        (1.0, {"top_k": 99}, [1, 4, 0, 2, 3]),
        (1.0, {"top_p": 0.75}, [0, 4, 0, 2, 3]),
        (1.0, {"top_p": 0.5}, [0, 4, 0, 0, 3]),
        (1.0, {"top_p": 1e-50}, [0, 1, 0, 0, 0]),
        (1.0, {"top_p": 0.75, "top_k": 3}, [0, 4, 0, 0, 3]),
    ],
)
def test_sampling_frequencies(temperature, limits, expected):
    rows, scores = np.arange(4000), torch.tensor([0.1, 0.4, 0, 0.2, 0.3]).log()
    sampler = Sampler(Sampling([temperature] * len(rows), **limits), rows[:, None])
    picks = sampler.pick(rows, scores.expand(len(rows), -1))
    shares, expected = np.bincount(picks, minlength=5) / len(rows), np.divide(expected, sum(expected))
    np.testing.assert_allclose(shares, expected, atol=0.025)
    assert list(shares > 0) == list(expected > 0)


@pytest.mark.parametrize("limits", [{}, {"top_p": 0.4}, {"top_k": 5}])
def test_a_draw_is_the_same_alone_and_among_other_temperatures(limits):
    scores = torch.randn(6, 1000, generator=torch.Generator().manual_seed(0)).log_softmax(-1)
    rows, sampling = np.arange(6), Sampling([0, 0.5, 1, 2, 0, 1], **limits)
    together, alone = Sampler(sampling, rows[:, None]), Sampler(sampling, rows[:, None])
    for _ in range(20):
        picks = together.pick(rows, scores)
        assert list(picks) == [alone.pick(rows[[row]], scores[[row]])[0] for row in rows]
        assert picks[0] == scores[0].argmax()


def mixed_interventions(width=32):
    first, second = np.random.default_rng(0).normal(size=(2, width))
    return [
        None,
        selfreport.Add(first, 0, 2.0),
        selfreport.Ablate(first),
        [selfreport.Ablate(first), selfreport.Ablate(second, during="reply")],
        selfreport.Add(second, 1, 2.0, during="reply"),
        selfreport.Add(second, 0, 2.0, during="prompt"),
        [selfreport.Add(second, 0, 3.0, within="i"), selfreport.Ablate(first)],
    ]


@pytest.mark.parametrize("family", ["llama", "gpt2", "gemma2", "gpt_oss", "gemma3n", "gemma4", "qwen3_5"])
def test_rows_with_different_interventions_share_a_batch_and_say_what_they_would_alone(checkpoint, family):
    model, mixed = selfreport.load(checkpoint(family)), mixed_interventions()
    options = {"max_tokens": 8, "temperature": 0.3}
    alone = [model.generate(CHATS[:2], intervention=own, seed=[1, 2], **options) for own in mixed]
    each = [own for own in mixed for _ in range(2)]
    together = model.generate(CHATS[:2] * len(mixed), interventions=each, seed=[1, 2] * len(mixed), **options)
    assert together == [reply for replies in alone for reply in replies]
    assert len({tuple(replies) for replies in alone}) > 3


def test_more_interventions_than_marks_are_written_in_parts(checkpoint):
    model, vectors = selfreport.load(checkpoint("llama")), np.random.default_rng(0).normal(size=(45, 32))
    each = [selfreport.Add(vector, 0) for vector in vectors]
    together = model.generate(CHATS[:1] * 45, max_tokens=2, interventions=each)
    assert together == [model.generate(CHATS[:1], max_tokens=2, intervention=own)[0] for own in each]
    with pytest.raises(selfreport.InputError, match="one for each of 4"):
        model.generate(CHATS, interventions=each)


@pytest.mark.parametrize("family", ["llama", "gpt2", "gpt_oss"])
def test_a_finished_rows_place_is_filled_at_once(checkpoint, family):
    model, sizes = selfreport.load(checkpoint(family)), []
    chats = [ask(f"Is {number} odd?" * (1 + number % 5)) for number in range(24)]
    model._stops.update(range(0, model.info.vocabulary, 12))
    options = {"max_tokens": 80, "temperature": 1.0}
    alone = [model.generate([chat], seed=[seed], **options)[0] for seed, chat in enumerate(chats)]
    model._choice._limits = replace(model._choice._limits, rows=4)
    pick = Sampler.pick
    with patch.object(Sampler, "pick", lambda own, rows, scores: sizes.append(len(rows)) or pick(own, rows, scores)):
        assert model.generate(chats, seed=range(24), **options) == alone
    assert sizes[0] == 4 and sizes == sorted(sizes, reverse=True)


@pytest.mark.parametrize("family", ["llama", "gpt2", "qwen3"])
def test_long_conversations_stay_within_the_free_memory(checkpoint, no_gpu, monkeypatch, family):
    def converse(model):
        chats, held, step = [ask(f"Is {number} odd?") for number in range(24)], [], Memory.step

        def weighing(memory, tokens):
            kept = [pair for states in model._writer._past.sequences.values() for pair in states]
            held.append(sum(part.nbytes for pair in [*kept, *(own.room for own in memory._layers)] for part in pair))
            return step(memory, tokens)

        with patch.object(Memory, "step", weighing):
            for _ in range(2):
                replies = model.generate(chats, max_tokens=100, temperature=1.0)
                answers = [{"role": "assistant", "content": reply.text} for reply in replies]
                chats = [[*chat, answer, *ask("Why?")] for chat, answer in zip(chats, answers, strict=True)]
        return chats, max(held)

    roomy = selfreport.load(checkpoint(family, context=1024))
    expected, most = converse(roomy)
    free = 3000 * bytes_per_token(roomy._choice._network)
    monkeypatch.setattr(selection, "free_bytes", lambda _: free)
    chats, held = converse(selfreport.load(checkpoint(family, context=1024)))
    assert chats == expected and free / 3 < held < free < most


def test_in_half_precision_a_reply_does_not_depend_on_what_the_model_wrote_before(checkpoint):
    model, fresh = (selfreport.load(checkpoint("llama"), dtype="bfloat16") for _ in range(2))
    options = {"max_tokens": 30, "temperature": 1.0}
    chats = [
        [*chat, {"role": "assistant", "content": reply.text}, *ask("Why?")]
        for chat, reply in zip(CHATS, model.generate(CHATS, **options), strict=True)
    ]
    seen, pick = [], Sampler.pick
    with patch.object(Sampler, "pick", lambda own, rows, scores: seen.append(scores) or pick(own, rows, scores)):
        assert model.generate(chats, **options) == fresh.generate(chats, **options)
    assert torch.equal(*torch.cat(seen).chunk(2))


@pytest.mark.parametrize("family", ["qwen3", "gpt_oss", "gemma4", "olmo3"])
def test_a_trace_is_closed_by_force_and_the_answer_follows_it(checkpoint, family):
    model = selfreport.load(checkpoint(family))
    reply = model.generate(CHATS[:1], thinking=True, max_trace_tokens=6, max_new_tokens=4)[0]
    assert reply.trace and reply.trace_cut
    resumed = [*CHATS[0], {"role": "assistant", "content": "", "thinking": reply.trace}]
    assert model.generate([resumed], max_new_tokens=4)[0].text == reply.text


def test_a_reply_that_cannot_fit_is_refused(checkpoint):
    with pytest.raises(selfreport.InputError, match="context holds"):
        selfreport.load(checkpoint("gpt2")).generate(CHATS, max_new_tokens=2000)
