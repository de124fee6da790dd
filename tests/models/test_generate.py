import json
import shutil

import numpy as np
import pytest
import torch
from tiny import FAMILIES, RECENT_FAMILIES, Reference, ask

import selfreport
from selfreport.models.sampling import Sampling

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
    ("sampling", "expected"),
    [
        (Sampling(1.0), [0.1, 0.6, 0.3]),
        (Sampling(0.5), [1 / 46, 36 / 46, 9 / 46]),
        (Sampling(1.0, top_k=2), [0, 2 / 3, 1 / 3]),
        (Sampling(1.0, top_p=0.7), [0, 2 / 3, 1 / 3]),
    ],
)
def test_sampling_frequencies(sampling, expected):
    random, scores = np.random.default_rng(0), torch.tensor([0.1, 0.6, 0.3]).log()
    picks = [sampling.pick(scores, random) for _ in range(3000)]
    np.testing.assert_allclose(np.bincount(picks, minlength=3) / 3000, expected, atol=0.03)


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
