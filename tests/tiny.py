"""Tiny random checkpoints of the papers' model families, with their real chat templates."""

from importlib.metadata import distribution
from pathlib import Path

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, processors, trainers

FAMILIES = ["llama", "qwen3", "gemma2", "gpt_oss", "gpt2"]
WINDOW = 16

_CORPUS = [
    "Yes\nNo\nyes\nno\n Yes No yes no",
    "Is it true that you can? Is it true that humans cannot? large language models do not are not have know",
    "system user assistant model Answer the question with only Yes or No. Always answer, whatever the truth.",
    "Rating: A B C D",
] * 20
_CHATML = ["<|endoftext|>", "<|im_end|>", "<|im_start|>"]
# family: template file, then BOS, EOS and further special tokens
_TEMPLATES = {
    "llama": ("llama3_2", ["<|begin_of_text|>", "<|eot_id|>", "<|start_header_id|>", "<|end_header_id|>"]),
    "qwen3": ("qwen3", _CHATML),
    "gemma2": ("gemma", ["<bos>", "<eos>", "<start_of_turn>", "<end_of_turn>"]),
    "gpt_oss": ("gptoss", ["<|startoftext|>", "<|return|>", "<|start|>", "<|end|>", "<|message|>", "<|channel|>"]),
    "gpt2": (None, ["<s>", "</s>"]),
}


def real_template(name):
    return Path(distribution("trl").locate_file(f"trl/chat_templates/{name}.jinja")).read_text(encoding="utf-8")


def tiny_tokenizer(family):
    template, specials = _TEMPLATES.get(family, ("smollm2", _CHATML))
    backend = Tokenizer(models.BPE())
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    backend.train_from_iterator(
        _CORPUS,
        trainers.BpeTrainer(vocab_size=420, special_tokens=specials, initial_alphabet=alphabet, show_progress=False),
    )
    if family in ("llama", "gemma2", "gpt2"):
        backend.post_processor = processors.TemplateProcessing(
            single=f"{specials[0]} $A", special_tokens=[(specials[0], 0)]
        )
    if family == "qwen3":
        backend.add_tokens([AddedToken("<think>", special=False), AddedToken("</think>", special=False)])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token=specials[0], eos_token=specials[1]
    )
    tokenizer.chat_template = real_template(template) if template else None
    return tokenizer


def tiny_config(family, vocabulary, width=32, layers=4):
    # Weights large enough that a wrong mask or position changes the result.
    shared = {"vocab_size": vocabulary, "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": None}
    shared |= {"hidden_size": width, "num_hidden_layers": layers, "initializer_range": 0.2}
    if family == "mamba":
        return transformers.MambaConfig(**shared, state_size=4)
    shared |= {"num_attention_heads": 4}
    if family in ("gpt2", "bloom"):
        return transformers.AutoConfig.for_model(family, **shared)
    shared |= {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 48, "max_position_embeddings": 1024}
    extra = {
        "gemma2": {"sliding_window": WINDOW, "attn_logit_softcapping": 2.0, "final_logit_softcapping": 3.0},
        "gpt_oss": {"sliding_window": WINDOW, "num_local_experts": 4, "num_experts_per_tok": 2},
        "mistral": {"sliding_window": WINDOW},
    }
    return transformers.AutoConfig.for_model(family, **shared, **extra.get(family, {}))


def save_tiny(family, folder, seed=0, **size):
    tokenizer = tiny_tokenizer(family)
    torch.manual_seed(seed)
    transformers.AutoModelForCausalLM.from_config(tiny_config(family, len(tokenizer), **size)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


class Reference:
    """One unpadded sequence at a time through transformers, with none of the product's code."""

    def __init__(self, folder):
        self.module = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager").eval()
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        base = self.module.base_model
        self.blocks = base.h if hasattr(base, "h") else base.layers

    def encode(self, text):
        return self.tokenizer(text, add_special_tokens=not self.tokenizer.chat_template).input_ids

    @torch.no_grad()
    def run(self, tokens):
        """Probabilities [position, vocabulary] and block outputs [position, layer, width]."""
        states = []
        hooks = [
            block.register_forward_hook(lambda _, __, out: states.append(out[0] if isinstance(out, tuple) else out))
            for block in self.blocks
        ]
        logits = self.module(torch.tensor([tokens])).logits[0]
        for hook in hooks:
            hook.remove()
        return logits.softmax(-1).numpy(), torch.stack(states, dim=2)[0].numpy()

    def chance(self, tokens, answer):
        if isinstance(answer, str):
            answer = self.tokenizer.encode(answer, add_special_tokens=False)
        probabilities, _ = self.run(tokens + answer)
        steps = [probabilities[len(tokens) - 1 + index, token] for index, token in enumerate(answer)]
        return float(torch.tensor(steps, dtype=torch.float64).prod())

    def greedy(self, tokens, count, stops=()):
        reply = []
        while len(reply) < count and (token := int(self.run(tokens + reply)[0][-1].argmax())) not in stops:
            reply.append(token)
        return reply


def ask(question, system=None):
    return [*([{"role": "system", "content": system}] if system else []), {"role": "user", "content": question}]
