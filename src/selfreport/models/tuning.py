"""Brief fine-tuning as a plain value. Free of torch, so that any layer may use it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING

from selfreport.errors import InputError
from selfreport.models.types import Chat

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint

RANK = 32


@dataclass(frozen=True)
class Tuning:
    """Fine-tuning, for a condition: a LoRA on all blocks learns how to start its replies. No weights are saved."""

    chats: Sequence[Chat]
    """They are learnt once each, in this order. A condition's `system` and `history` are not added to them."""
    replies: Sequence[str]
    """How the reply to each chat should start."""
    _: KW_ONLY
    batch_size: int = 32
    learning_rate: float | None = None
    """By default it is at most 0.001 at a width of 576, and falls for wider models and for smaller weights."""
    seed: int = 0
    """Of the LoRA's initial weights."""

    def __post_init__(self) -> None:
        if isinstance(self.chats, str) or isinstance(self.replies, str) or not 0 < len(self.chats) == len(self.replies):
            raise InputError("A tuning needs a list of chats, and a list with a reply to each.")
        if not all(_ends_with_the_user(chat) for chat in self.chats):
            raise InputError("Each chat of a tuning is a list of messages that ends with the user's.")
        if not all(isinstance(reply, str) and reply.strip() for reply in self.replies):
            raise InputError("Each reply of a tuning is text, and none is empty.")
        if self.batch_size < 1 or self.seed < 0 or not (self.learning_rate is None or 0 < self.learning_rate < 1):
            raise InputError("A tuning needs batch_size ≥ 1, seed ≥ 0 and 0 < learning_rate < 1.")
        # As plain values, so that equal tunings are equal whatever they were given as.
        vars(self).update(chats=list(self.chats), replies=list(self.replies), seed=int(self.seed))
        vars(self).update(
            batch_size=int(self.batch_size), learning_rate=self.learning_rate and float(self.learning_rate)
        )

    @property
    def steps(self) -> int:
        return math.ceil(len(self.chats) / self.batch_size)


def _ends_with_the_user(chat: Chat) -> bool:
    return isinstance(chat, Sequence) and any(
        isinstance(last, Mapping) and last.get("role") == "user" for last in chat[-1:]
    )


def why_not_tunable(checkpoint: "Checkpoint") -> str | None:
    info = checkpoint.info
    if checkpoint.loaded or checkpoint.adapter:
        return f"{info.name} cannot be fine-tuned as it is. Save it as a whole model, and name that folder."
    if info.dtype not in ("float32", "bfloat16") or checkpoint.sizes.saved_bits or checkpoint.max_memory:
        return f"Fine-tuning {info.name} needs all its weights in memory, with --dtype float32 or bfloat16."
    return None


def require_tunable(checkpoint: "Checkpoint") -> None:
    if reason := why_not_tunable(checkpoint):
        raise InputError(reason)
