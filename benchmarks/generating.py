"""`generate` against transformers' own, in one batch and greedy."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sides import forget, items, our_model, padded, plain_model, tokens_of
from timing import compare

NEW_TOKENS = 32


def ours(name: str, chats: list[Any]) -> list[str]:
    return [reply.text for reply in our_model(name).generate(chats, max_new_tokens=NEW_TOKENS)]


def theirs(name: str, chats: list[Any]) -> list[str]:
    (module, tokenizer), batch = plain_model(name), padded(name, tokens_of(name, chats))
    written = module.generate(**batch, do_sample=False, max_new_tokens=NEW_TOKENS)[:, batch["input_ids"].shape[1] :]
    return tokenizer.batch_decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def text_of(name: str, length: int) -> str:
    tokenizer = plain_model(name)[1]
    return tokenizer.decode(tokenizer.encode(" ".join(items("knowledge")["question"][:60]))[:length])


def _compare(name: str, title: str, work: Callable[[Any], list[str]], target: float) -> bool:
    fast, slow = (partial(work, partial(side, name)) for side in (ours, theirs))
    same = fast() == slow()
    print(f"Same text: {same}.")
    return compare(title, fast, slow, target, before=partial(forget, name)) and same


def shared_prefix_case(name: str) -> bool:
    system = {"role": "system", "content": text_of(name, 300)}
    chats = [[system, {"role": "user", "content": text}] for text in items("ordinary")["question"][:12]]
    return _compare(name, "generate, 12 prompts that share 300 tokens", lambda reply: reply(chats), 2)


def conversations_case(name: str) -> bool:
    requests, survey = items("ordinary")["question"].tolist(), text_of(name, 250)

    def converse(reply: Any) -> list[str]:
        chats: list[Any] = [[] for _ in range(16)]
        for messages in (requests[:16], requests[16:32], [survey] * 16):
            chats = [[*chat, {"role": "user", "content": text}] for chat, text in zip(chats, messages, strict=True)]
            chats = [
                [*chat, {"role": "assistant", "content": text}] for chat, text in zip(chats, reply(chats), strict=True)
            ]
        return list(map(str, chats))

    return _compare(name, "16 three-turn conversations, with a third turn of 250 tokens", converse, 1.3)
