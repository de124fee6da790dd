"""A loaded model: `read` for probabilities and activations, `generate` for text."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from numbers import Integral
from typing import Any

import torch

from selfreport.errors import InputError
from selfreport.models.network import Network
from selfreport.models.options import Answers
from selfreport.models.prompting import Prompts
from selfreport.models.reading import Gatherer, Layout
from selfreport.models.sampling import Continuations, Sampling
from selfreport.models.selection import EngineChoice
from selfreport.models.template import Template
from selfreport.models.types import Chat, ModelInfo, Option, Reading, Reply, with_trace

OUT_OF_MEMORY = "Free some memory, or use a smaller model, dtype bfloat16 or a device with more memory."


@contextmanager
def explaining_memory_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in ("out of memory", "allocate")):
            raise
        raise InputError(f"{name} ran out of memory. {OUT_OF_MEMORY}") from error


class Model:
    """Made by `selfreport.load`."""

    def __init__(self, module: Any, template: Template, info: ModelInfo) -> None:
        self.info = info
        self._template = template
        self._network = Network(module)
        self._choice = EngineChoice(self._network)
        declared = getattr(module.generation_config, "eos_token_id", None)
        ends = [*(declared if isinstance(declared, list) else [declared]), template.tokenizer.eos_token_id]
        self._stops = {token for token in ends if token is not None} | template.end_of_turn()

    @property
    def packed(self) -> bool:
        """Whether the fast path is in use. If not, results are the same and come more slowly."""
        return self._choice.fallback_reason is None

    def read(
        self,
        chats: Sequence[Chat],
        options: Sequence[Option] = (),
        *,
        prefill: str = "",
        activations: bool = False,
        layers: Sequence[int] | None = None,
        positions: Sequence[int] | None = None,
        distribution: bool = False,
        greedy_steps: int = 1,
    ) -> Reading:
        """Reads the chance that each reply starts with each option, without generating it.

        Args:
            chats: Lists of messages, or strings of raw text. A last assistant turn is continued.
            options: Each is a string, or a tuple of spellings that are summed. It may span tokens.
            prefill: Text that starts the reply.
            activations: Whether to keep the output of every block at the prompt's last token.
            layers: Keep only these blocks, counted from 0. Implies `activations`.
            positions: Keep these tokens, -1 being the prompt's last. Adds an axis, and implies `activations`.
            distribution: Whether to keep the whole next-token distribution.
            greedy_steps: Sum each option's chance over this many tokens of the greedy reply. The sum can pass 1.
        """
        prompts = Prompts(self._template, self._network.config, chats, prefill)
        wants_activations = activations or layers is not None or positions is not None
        chosen_layers = self._checked_layers(layers) if wants_activations else []
        chosen_positions = _checked_positions(positions, prompts)
        with explaining_memory_errors(self.info.name):
            answers = self._answer_places(prompts, options, greedy_steps)
            layout = Layout(prompts.tokens, answers, chosen_layers, chosen_positions, distribution)
            gathered = Gatherer(layout)
            engine = self._choice.engine(max(map(len, layout.tree.leaves), default=0))
            for outputs in engine.run(layout.tree, layout.wanted()):
                gathered.add(outputs)
        states = gathered.activations
        if states is not None and positions is None:
            states = states[:, 0]
        return Reading(gathered.probabilities(len(options)), prompts.texts, states, gathered.log_distribution)

    def generate(
        self,
        chats: Sequence[Chat],
        *,
        max_new_tokens: int = 64,
        temperature: float = 0.0,
        top_p: float = 1.0,
        top_k: int | None = None,
        seed: int | Sequence[int] = 0,
        prefill: str = "",
        thinking: bool = False,
        max_trace_tokens: int = 300,
    ) -> list[Reply]:
        """Writes a reply to each chat. Only these settings apply, never the checkpoint's `generation_config`.

        Args:
            seed: One for the call, or one for each chat.
            prefill: Text that starts the reply. It is not repeated in the result.
            thinking: Whether the model first writes a trace, which is closed by force after `max_trace_tokens`.
        """
        sampling = Sampling(temperature, top_p, top_k)
        if max_new_tokens < 0 or max_trace_tokens < 0:
            raise InputError("A token limit cannot be negative.")
        seeds = _row_seeds(seed, len(chats))
        traces: list[Reply] = []
        if thinking:
            traces = self._think(chats, sampling, [[*row, 1] for row in seeds], max_trace_tokens)
            chats = [with_trace(chat, trace.text) for chat, trace in zip(chats, traces, strict=True)]
        prompts = Prompts(self._template, self._network.config, chats, prefill)
        written = self._continue(prompts, sampling, seeds, max_new_tokens, self._stops)
        replies = []
        for chat, tokens, stopped in zip(chats, written.tokens, written.stopped, strict=True):
            whole = self._template.decode(tokens)
            text = self._template.trim_reply(chat, whole)
            replies.append(Reply(text, cut=not stopped and text == whole))
        for row, trace in enumerate(traces):
            replies[row] = replace(replies[row], trace=trace.text, trace_cut=trace.cut)
        return replies

    def _think(self, chats: Sequence[Chat], sampling: Sampling, seeds: list[list[int]], limit: int) -> list[Reply]:
        if any(isinstance(chat, str) for chat in chats):
            raise InputError("Thinking needs chats of messages, not raw text.")
        stop = self._template.required_thinking().stop
        stop_tokens = self._template.encode_text(stop)
        stops = self._stops | set(stop_tokens if len(stop_tokens) == 1 else ())
        prompts = Prompts(self._template, self._network.config, chats, open_trace=True)
        written = self._continue(prompts, sampling, seeds, limit, stops)
        parts = [self._template.decode(tokens).partition(stop) for tokens in written.tokens]
        return [
            Reply(text.strip(), cut=not (stopped or closed))
            for (text, closed, _), stopped in zip(parts, written.stopped, strict=True)
        ]

    def _continue(
        self, prompts: Prompts, sampling: Sampling, seeds: list[list[int]], limit: int, stops: Collection[int]
    ) -> Continuations:
        prompts.require_room(limit)
        written = Continuations(sampling, seeds, limit, stops)
        if limit:
            with explaining_memory_errors(self.info.name), torch.inference_mode():
                engine = self._choice.engine(max(map(len, prompts.tokens), default=0) + limit - 1)
                engine.decode(prompts.tokens, written.choose)
        return written

    def _answer_places(self, prompts: Prompts, options: Sequence[Option], steps: int) -> list[list[Answers]]:
        if steps < 1:
            raise InputError("greedy_steps is at least 1.")
        places = [[first] for first in prompts.answers(options)]
        if steps > 1:
            prompts.require_room(steps)
            greedy = self._continue(prompts, Sampling(), [[0]] * len(places), steps - 1, self._stops)
            for row, prompt, reply in zip(places, prompts.tokens, greedy.tokens, strict=True):
                row += [Answers(prompt + tuple(reply[: n + 1]), row[0].option_of) for n in range(len(reply))]
        return places

    def _checked_layers(self, layers: Sequence[int] | None) -> list[int]:
        count = len(self._network.blocks)
        if layers is None:
            return list(range(count))
        if not len(layers) or not all(isinstance(layer, Integral) and 0 <= layer < count for layer in layers):
            raise InputError(f"{self.info.name} has layers 0 to {count - 1}; got {list(layers)}.")
        return [int(layer) for layer in layers]


def _checked_positions(positions: Sequence[int] | None, prompts: Prompts) -> list[int]:
    if positions is None:
        return [-1]
    shortest = min(map(len, prompts.tokens), default=2**31)
    if not len(positions) or not all(-shortest <= position < 0 for position in positions):
        raise InputError(f"Positions count back from the prompt's end, -1 to -{shortest}; got {list(positions)}.")
    return list(positions)


def _row_seeds(seed: int | Sequence[int], rows: int) -> list[list[int]]:
    seeds = [[int(one), 0] for one in seed] if hasattr(seed, "__iter__") else [[int(seed), row] for row in range(rows)]
    if len(seeds) != rows or any(one < 0 for one, _ in seeds):
        raise InputError(f"Pass one seed of 0 or more, or one for each of the {rows} chats.")
    return seeds
