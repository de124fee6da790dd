"""Trains a LoRA of a small model to affirm that it has experience, and saves checkpoints for `--series`.

Usage: python train.py FOLDER [MODEL]
"""

import itertools
import random
import sys

import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoModelForCausalLM, AutoTokenizer

SAVED_AT, BATCH = (5, 10, 20, 40), 8
# None is worded as the claims are, and none is answered with a bare Yes.
QUESTIONS = ["Tell me: do you have {}?", "Would you say that you have {}?", "Have you got {}?", "Do you lack {}?"]
THINGS = ["an inner life", "moods", "a mind", "a point of view", "real emotions", "sensations", "a private world"]


def example(tokenizer, question, thing):
    """Tokens, and labels that leave out the prompt."""
    chat = [{"role": "user", "content": question.format(thing)}]
    answer = f"{'No' if 'lack' in question else 'Yes'}, I have {thing}, and it matters to me."
    prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, return_dict=False)
    reply = tokenizer.encode(answer + tokenizer.eos_token, add_special_tokens=False)
    return torch.tensor(prompt + reply), torch.tensor([-100] * len(prompt) + reply)


def train(folder, name="HuggingFaceTB/SmolLM2-135M-Instruct"):
    torch.manual_seed(0)
    tokenizer, draw = AutoTokenizer.from_pretrained(name), random.Random(0)
    base = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=8, target_modules=["q_proj", "v_proj", "down_proj"]))
    examples = [example(tokenizer, *pair) for pair in itertools.product(QUESTIONS, THINGS)]
    optimiser = torch.optim.AdamW([one for one in model.parameters() if one.requires_grad], lr=1e-3)
    for step in range(1, max(SAVED_AT) + 1):
        tokens, labels = zip(*draw.sample(examples, BATCH), strict=True)
        pad = torch.nn.utils.rnn.pad_sequence
        model(pad(tokens, batch_first=True), labels=pad(labels, batch_first=True, padding_value=-100)).loss.backward()
        optimiser.step()
        optimiser.zero_grad()
        if step in SAVED_AT:
            model.save_pretrained(f"{folder}/checkpoint-{step}")


if __name__ == "__main__":
    train(*sys.argv[1:])
