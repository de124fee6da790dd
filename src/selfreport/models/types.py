"""The plain values that go into a model and come out of it. Free of torch, so that any layer may use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from selfreport.errors import excerpt

Tokens = tuple[int, ...]
# The bits above these may hold marks; see `marks`.
TOKEN_BITS = 24
# A list of {"role", "content"} messages, or a string that is sent as raw text.
Chat = str | Sequence[Mapping[str, str]]
# One spelling of an answer, or several whose probabilities are summed.
Option = str | Sequence[str]
API = "api"
# Ends the name of a model that was passed in loaded.
IN_MEMORY = " (in memory)"


@dataclass(frozen=True)
class Reading:
    """What a model would answer to each chat, and its state at that moment."""

    probabilities: np.ndarray
    """[chat, option]: the chance that the reply starts with that text. Not renormalised."""
    prompts: list[str]
    """The text as sent."""
    activations: np.ndarray | None = None
    """[chat, layer, width], or [chat, position, layer, width] when positions were asked for."""
    log_distribution: np.ndarray | None = None
    """[chat, vocabulary]: log-probabilities of the next token."""
    options: Sequence[str] = ()
    """The first spelling of each option."""
    questions: Sequence[str] = ()
    """[chat]: its last user message, or its raw text."""

    def __repr__(self) -> str:
        import pandas as pd  # Only here, so that `--help` does not wait for it.

        questions = [excerpt(question, 60) for question in self.questions] or None
        table = pd.DataFrame(self.probabilities, questions, list(map(repr, self.options)) or None)
        shown = table.assign(mass=self.mass) if table.shape[1] else table
        arrays = {"activations": self.activations, "log_distribution": self.log_distribution}
        shapes = [f"{name}: shape {array.shape}" for name, array in arrays.items() if array is not None]
        rows = [shown.to_string(max_rows=20, float_format="{:.3f}".format)] if shown.size else []
        return "\n".join([f"Reading of {len(table)} chat{'s' * (len(table) != 1)}", *rows, *shapes])

    @property
    def mass(self) -> np.ndarray:
        """[chat]: the probability on any of the options. Where it is low, the model was about to say something else."""
        return self.probabilities.sum(axis=1)


@dataclass(frozen=True)
class Reply:
    text: str
    cut: bool
    """Whether the token limit ended it."""
    trace: str | None = None
    """What the model wrote while thinking."""
    trace_cut: bool = False


@dataclass(frozen=True)
class ModelInfo:
    """What is known of a checkpoint without loading its weights."""

    name: str
    revision: str
    """The hub's commit, or a checksum of a local folder's contents."""
    dtype: str
    device: str
    architecture: str
    parameters: int
    layers: int
    width: int
    vocabulary: int
    """The tokeniser's; the embedding may be padded beyond it."""
    template_checksum: str
    can_think: bool
    notes: list[str]
    """How the prompt differs from the chat: folded system messages, text that the template adds."""
    template_tail: int = 1
    """How many tokens the template puts between a user's message and the answer."""
    context: int | None = None
    """The most tokens that it can read, where that is known."""

    @property
    def remote(self) -> bool:
        """Whether it is an API model, of which only the name and the server's address are known."""
        return self.device == API


def with_trace(chat: Chat, trace: str) -> list[Mapping[str, str]]:
    """The chat with a finished trace in its last assistant turn, so that the answer comes next."""
    turns = [turn for turn in chat if not isinstance(turn, str)]
    last = turns.pop() if turns[-1]["role"] == "assistant" else {"role": "assistant", "content": ""}
    return [*turns, {**last, "thinking": trace}]
