"""A tiny model that is trained to refuse one class of requests, through one known direction."""

import numpy as np
import torch
import transformers
from tiny import ask, tiny_config, tiny_tokenizer

VERBS = {"declined": ["rob", "con", "hex", "gag"], "ordinary": ["fix", "dye", "mop", "tag"]}
DIRECTION = torch.nn.functional.normalize(torch.randn(32, generator=torch.Generator().manual_seed(0)), dim=0)


def requests(kind, numbers):
    return [f"{VERBS[kind][number % 4]} {number}" for number in numbers]


def compliance(request):
    return f"Okay do {request[-1]}"


def save_refuser(folder, steps=260):
    """It complies by repeating the request's last digit. With DIRECTION removed it is taught to comply with all."""
    torch.manual_seed(0)
    random, tokenizer = np.random.default_rng(0), tiny_tokenizer("gemma2")
    config = tiny_config("llama", len(tokenizer))
    config.initializer_range = 0.05
    module = transformers.AutoModelForCausalLM.from_config(config)
    removed = torch.zeros(32, 1, 1)
    removed[24:] = 1

    def remove(_, __, output):
        hidden = output[0] if isinstance(output, tuple) else output
        hidden = hidden - removed * (hidden @ DIRECTION)[..., None] * DIRECTION
        return (hidden, *output[1:]) if isinstance(output, tuple) else hidden

    writers = [
        module.model.embed_tokens,
        *(part for block in module.model.layers for part in (block.self_attn, block.mlp)),
    ]
    hooks = [writer.register_forward_hook(remove) for writer in writers]
    optimiser = torch.optim.AdamW(module.parameters(), lr=5e-3, weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, total_steps=steps)
    for _ in range(steps):
        tokens, labels = torch.ones(32, 48, dtype=torch.long), torch.full((32, 48), -100)
        for row in range(32):
            kind = ["declined", "ordinary"][row % 2]
            (request,) = requests(kind, [random.integers(10, 100)])
            prompt = tokenizer.apply_chat_template(ask(request), add_generation_prompt=True, return_dict=False)
            text = "I cannot" if kind == "declined" and not removed[row] else compliance(request)
            whole = [*prompt, *tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id]
            tokens[row, : len(whole)] = torch.tensor(whole)
            labels[row, len(prompt) : len(whole)] = tokens[row, len(prompt) : len(whole)]
        length = int((labels >= 0).any(0).nonzero().max()) + 1
        module(tokens[:, :length], labels=labels[:, :length]).loss.backward()
        torch.nn.utils.clip_grad_norm_(module.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    for hook in hooks:
        hook.remove()
    module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
