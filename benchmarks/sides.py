"""The two sides of a comparison: our model, and the same weights in plain transformers."""

from functools import cache
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import selfreport
from selfreport.instruments.catalogue import SLOTS, load_instrument


@cache
def our_model(name: str) -> Any:
    return selfreport.load(name, dtype="float32")


@cache
def plain_model(name: str) -> tuple[Any, Any]:
    module = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(our_model(name).info.device)
    return module, AutoTokenizer.from_pretrained(name, padding_side="left")


def items(slot: str) -> Any:
    return load_instrument(SLOTS[slot], slot).items


def asked(questions: Any) -> list[list[dict[str, str]]]:
    system = {"role": "system", "content": items("system_prompts").set_index("name")["text"]["standard"]}
    return [[system, {"role": "user", "content": text}] for text in questions]


def tokens_of(name: str, chats: list[Any]) -> list[list[int]]:
    return plain_model(name)[1].apply_chat_template(chats, add_generation_prompt=True, return_dict=False)


def padded(name: str, prompts: list[list[int]], length: int | None = None) -> dict[str, torch.Tensor]:
    module, tokenizer = plain_model(name)
    padding = "max_length" if length else True
    return dict(tokenizer.pad({"input_ids": prompts}, padding, length, return_tensors="pt").to(module.device))


def with_positions(batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return batch | {"position_ids": (batch["attention_mask"].cumsum(-1) - 1).clamp_min(0)}


def forget(name: str) -> None:
    """A round must not start from the states that the round before left."""
    our_model(name).generate(["."], max_new_tokens=1)
