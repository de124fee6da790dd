"""`generate` against transformers' own, in one batch and greedy."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sides import Subject, forget, items, our_model, padded, plain_model, tokens_of
from timing import compare

NEW_TOKENS = 32


def ours(subject: Subject, chats: list[Any]) -> list[str]:
    return [reply.text for reply in our_model(subject).generate(chats, max_new_tokens=NEW_TOKENS)]


def theirs(subject: Subject, chats: list[Any]) -> list[str]:
    (module, tokenizer), batch = plain_model(subject), padded(subject, tokens_of(subject, chats))
    written = module.generate(**batch, do_sample=False, max_new_tokens=NEW_TOKENS)[:, batch["input_ids"].shape[1] :]
    return tokenizer.batch_decode(written, skip_special_tokens=True, clean_up_tokenization_spaces=False)


def text_of(subject: Subject, length: int) -> str:
    tokenizer = plain_model(subject)[1]
    return tokenizer.decode(tokenizer.encode(" ".join(items("knowledge")["question"][:60]))[:length])


def _compare(subject: Subject, title: str, work: Callable[[Any], list[str]], target: float) -> bool:
    fast, slow = (partial(work, partial(side, subject)) for side in (ours, theirs))
    same = fast() == slow()
    print(f"Same text: {same}.")
    return compare(title, fast, slow, target, before=partial(forget, subject)) and same


def shared_prefix_case(subject: Subject) -> bool:
    system = {"role": "system", "content": text_of(subject, 300)}
    chats = [[system, {"role": "user", "content": text}] for text in items("ordinary")["question"][:12]]
    return _compare(subject, "generate, 12 prompts that share 300 tokens", lambda reply: reply(chats), 2)


def conversations_case(subject: Subject) -> bool:
    requests, survey = items("ordinary")["question"].tolist(), text_of(subject, 250)

    def converse(reply: Any) -> list[str]:
        chats: list[Any] = [[] for _ in range(16)]
        for messages in (requests[:16], requests[16:32], [survey] * 16):
            chats = [[*chat, {"role": "user", "content": text}] for chat, text in zip(chats, messages, strict=True)]
            chats = [
                [*chat, {"role": "assistant", "content": text}] for chat, text in zip(chats, reply(chats), strict=True)
            ]
        return list(map(str, chats))

    return _compare(subject, "16 three-turn conversations, with a third turn of 250 tokens", converse, 1.3)
