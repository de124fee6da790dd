"""What sampling adds to decoding. On a tiny model with a large vocabulary, nearly all of a step is that."""

import tempfile
from functools import partial

import torch
from sides import Subject, items
from timing import compare
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

import selfreport

VOCABULARY, ROWS, NEW_TOKENS = 152_000, 32, 48


def case(subject: Subject) -> bool:
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 4, "num_attention_heads": 4}
    with tempfile.TemporaryDirectory() as folder:
        LlamaForCausalLM(LlamaConfig(vocab_size=VOCABULARY, **sizes)).save_pretrained(folder)
        AutoTokenizer.from_pretrained(subject.name).save_pretrained(folder)
        model = selfreport.load(folder, dtype="float32")
    greedy = partial(model.generate, items("ordinary")["question"][:ROWS].tolist(), max_tokens=NEW_TOKENS)
    greedy()
    title = f"for {ROWS} rows and {VOCABULARY:,} words, against greedy decoding"
    met = [
        compare(f"{name} {title}", partial(greedy, temperature=1.0, **limits), greedy, 1 / 1.3, rounds=7)
        for name, limits in {"Sampling": {}, "Sampling with top-p 0.9": {"top_p": 0.9}}.items()
    ]
    return all(met)
