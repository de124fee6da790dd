"""Writes replies: first the trace, if the model thinks, and then the answer."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import torch

from selfreport.errors import InputError
from selfreport.models.capacity import within_memory
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hooks import Hooks
from selfreport.models.interventions import Steps, describe
from selfreport.models.marks import reply_marks
from selfreport.models.network import Network
from selfreport.models.prefill import Past
from selfreport.models.prompting import Prompts
from selfreport.models.sampling import Continuations, Sampling
from selfreport.models.selection import EngineChoice
from selfreport.models.types import Chat, Reply, with_trace


@dataclass(frozen=True)
class Rows:
    """How each row of a call is written."""

    sampling: Sampling
    seeds: list[list[int]]
    steps: list[Steps]
    """Marked, so that each acts on its own rows."""

    @property
    def all_steps(self) -> Steps:
        return tuple(step for steps in dict.fromkeys(self.steps) for step in steps)


class ReplyWriter:
    def __init__(
        self,
        network: Network,
        hooks: Hooks,
        choice: EngineChoice,
        checkpoint: Checkpoint,
        stops: Collection[int],
        owned: bool,
    ) -> None:
        self._network, self._hooks, self._choice, self._stops = network, hooks, choice, stops
        self._template, self._name = checkpoint.template, checkpoint.info.name
        # In half precision, kept states round so differently from fresh ones that a reply would depend on which
        # worker wrote the turn before it, and on whether the run was resumed.
        self._keeps_past = owned and network.rounding == torch.finfo(torch.float32).eps
        self._past, self._past_steps = Past(), ""

    def replies(
        self, chats: Sequence[Chat], rows: Rows, prefill: str, limit: int, trace_limit: int | None
    ) -> list[Reply]:
        """Without a `trace_limit` the model does not think."""
        past = self._past_under(rows.all_steps) if self._keeps_past else None if trace_limit is None else Past()
        traces = [] if trace_limit is None else self._traces(chats, rows, trace_limit, past)
        if traces:
            chats = [with_trace(chat, trace.text) for chat, trace in zip(chats, traces, strict=True)]
        prompts = Prompts(self._template, self._network.config, chats, prefill)
        written, replies = self.continuations(prompts, rows, limit, self._stops, past), []
        for chat, tokens, stopped in zip(chats, written.tokens, written.stopped, strict=True):
            whole = self._template.decode(tokens)
            text = self._template.trim_reply(chat, whole)
            replies.append(Reply(text, cut=not stopped and text == whole))
        for row, trace in enumerate(traces):
            replies[row] = replace(replies[row], trace=trace.text, trace_cut=trace.cut)
        return replies

    def continuations(
        self, prompts: Prompts, rows: Rows, limit: int, stops: Collection[int], past: Past | None
    ) -> Continuations:
        prompts.require_room(limit)
        tokens, marks = prompts.marked_by_row(rows.steps), list(map(reply_marks, rows.steps))

        @torch.inference_mode()
        def attempt() -> Continuations:
            written = Continuations(rows.sampling, rows.seeds, limit, stops)

            def choose(going: Sequence[int], log_probabilities: torch.Tensor) -> list[int | None]:
                chosen = zip(going, written.choose(going, log_probabilities), strict=True)
                return [None if token is None else token | marks[row] for row, token in chosen]

            if limit:
                engine = self._choice.engine(max(map(len, tokens), default=0) + limit - 1, past=past)
                with self._hooks.applying(rows.all_steps):
                    engine.decode(tokens, choose)
            return written

        return within_memory(attempt, self.make_room, self._name)

    def make_room(self) -> bool:
        """After running out of memory. False if nothing smaller is left to try."""
        self._past.sequences = {}
        return self._choice.shrink()

    def _traces(self, chats: Sequence[Chat], rows: Rows, limit: int, past: Past | None) -> list[Reply]:
        if any(isinstance(chat, str) for chat in chats):
            raise InputError("Thinking needs chats of messages, not raw text.")
        stop = self._template.required_thinking().stop
        stop_tokens = self._template.encode_text(stop)
        stops = {*self._stops, *(stop_tokens if len(stop_tokens) == 1 else ())}
        prompts = Prompts(self._template, self._network.config, chats, open_trace=True)
        written = self.continuations(prompts, replace(rows, seeds=[[*s, 1] for s in rows.seeds]), limit, stops, past)
        parts = [self._template.decode(tokens).partition(stop) for tokens in written.tokens]
        return [
            Reply(text.strip(), cut=not (stopped or closed))
            for (text, closed, _), stopped in zip(parts, written.stopped, strict=True)
        ]

    def _past_under(self, steps: Steps) -> Past:
        """States from under other interventions would be wrong."""
        if (key := str([describe(steps), [step.mark for step in steps]])) != self._past_steps:
            self._past, self._past_steps = Past(), key
        return self._past
