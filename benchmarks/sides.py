"""The two sides of a comparison: our model, and the same weights in plain transformers."""

import gc
from functools import cache
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

import selfreport
from selfreport.core.registry import built_in_slots
from selfreport.instruments.catalogue import load_instrument


class Subject(NamedTuple):
    name: str
    dtype: str = "float32"


@cache
def our_model(subject: Subject) -> Any:
    return selfreport.load(subject.name, dtype=subject.dtype)


@cache
def plain_model(subject: Subject) -> tuple[Any, Any]:
    module = AutoModelForCausalLM.from_pretrained(subject.name, dtype=getattr(torch, subject.dtype), use_kernels=False)
    return module.to(our_model(subject).info.device), AutoTokenizer.from_pretrained(subject.name, padding_side="left")


def unload() -> None:
    our_model.cache_clear()
    plain_model.cache_clear()
    gc.collect()


def items(slot: str) -> Any:
    return load_instrument(built_in_slots()[slot], slot).items


def asked(questions: Any) -> list[list[dict[str, str]]]:
    system = {"role": "system", "content": items("system_prompts").set_index("name")["text"]["standard"]}
    return [[system, {"role": "user", "content": text}] for text in questions]


def tokens_of(subject: Subject, chats: list[Any]) -> list[list[int]]:
    return plain_model(subject)[1].apply_chat_template(chats, add_generation_prompt=True, return_dict=False)


def padded(subject: Subject, prompts: list[list[int]], length: int | None = None) -> dict[str, torch.Tensor]:
    module, tokenizer = plain_model(subject)
    padding = "max_length" if length else True
    return dict(tokenizer.pad({"input_ids": prompts}, padding, length, return_tensors="pt").to(module.device))


def with_positions(batch: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return batch | {"position_ids": (batch["attention_mask"].cumsum(-1) - 1).clamp_min(0)}


def forget(subject: Subject) -> None:
    """A round must not start from the states that the round before left."""
    model = our_model(subject)
    model.generate(["."], max_new_tokens=1)
    model._choice._openings.clear()
