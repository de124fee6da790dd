"""Does one unit of work on a model, which it loads when first needed."""

import gc
import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from selfreport.errors import InputError
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hardware import empty_caches
from selfreport.models.interventions import Intervention
from selfreport.models.loading import load_weights
from selfreport.models.model import Model
from selfreport.models.prompting import Prompts
from selfreport.models.training import tuned_model
from selfreport.models.turns import Response, Turn, outcome_of, today
from selfreport.models.types import Reading, Reply
from selfreport.runs.requests import Read, turn_seed
from selfreport.runs.store import UnitResult
from selfreport.runs.tasks import Task


class Worker:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @cached_property
    def model(self) -> Model:
        return load_weights(self.checkpoint)

    def prepare(self, tunes: bool) -> None:
        if not tunes:
            self.model  # noqa: B018

    def each(self, task: Task, units: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        return enumerate(getattr(self, task)(*arguments) for arguments in units)

    def unload(self) -> None:
        if vars(self).pop("model", None):
            _free_memory()

    def read(self, unit: Read, interventions: Sequence[Intervention]) -> list[UnitResult]:
        """One result for each intervention."""
        if unit.tuning:
            self.unload()  # Training needs the weights in their ordinary layout, and there may be no room for both.
            try:
                return _read(tuned_model(self.checkpoint, unit.tuning), unit, interventions)
            finally:
                _free_memory()
        return _read(self.model, unit, interventions)

    def reply(self, turns: Sequence[Turn], interventions: Sequence[Intervention]) -> list[Response]:
        """A turn that has outgrown the context fails alone, and is never cut."""
        problems = {row: problem for row, turn in enumerate(turns) if (problem := self._misfit(turn))}
        fitting = [turn for row, turn in enumerate(turns) if row not in problems]
        replies = iter(
            self.model.generate(
                [turn.chat for turn in fitting],
                max_new_tokens=turns[0].max_new_tokens,
                temperature=[turn.temperature for turn in fitting],
                top_p=turns[0].top_p or 1.0,
                top_k=turns[0].top_k,
                thinking=bool(turns[0].trace_tokens),
                max_trace_tokens=turns[0].trace_tokens,
                seed=list(map(turn_seed, fitting)),
                interventions=[own for row, own in enumerate(interventions) if row not in problems],
            )
        )
        return [
            Response("too_long", error=problems[row]) if row in problems else _response(turn, next(replies))
            for row, turn in enumerate(turns)
        ]

    def _misfit(self, turn: Turn) -> str | None:
        try:
            prompts = Prompts(self.checkpoint.template, self.checkpoint.config, [turn.chat])
            prompts.require_room(turn.max_new_tokens + turn.trace_tokens)
        except InputError as error:
            return str(error)
        return None


def _free_memory() -> None:
    gc.collect()
    empty_caches()


def _read(model: Model, unit: Read, interventions: Sequence[Intervention]) -> list[UnitResult]:
    arguments = {
        name: value for name, value in vars(unit).items() if name not in ("divergence", "greedy_steps", "tuning")
    }
    if unit.greedy_steps > 1:
        readings = [
            model.read(**arguments, greedy_steps=unit.greedy_steps, intervention=step) for step in interventions
        ]
    elif unit.divergence:
        unmodified, *readings = model.read_each(**arguments, distribution=True, interventions=[None, *interventions])
        return [_stored(reading, divergence=_divergence(unmodified, reading)) for reading in readings]
    else:
        readings = model.read_each(**arguments, interventions=interventions)
    return [_stored(reading) for reading in readings]


def _response(turn: Turn, reply: Reply) -> Response:
    reasoning = "on" if turn.trace_tokens else "off"
    sent = {"temperature": turn.temperature, "token_limit": turn.max_new_tokens, "reasoning": reasoning}
    kept = _up_to_a_phrase if turn.keep_lead else _first_phrase
    text, outcome = (
        kept(reply.text, turn.keep_only) if turn.keep_only else reply.text,
        outcome_of(reply.text, reply.cut),
    )
    return Response(outcome, text, reply.trace, date=today(), host="local", sent=sent, trace_cut=reply.trace_cut)


def _first_phrase(text: str, phrases: Sequence[str]) -> str:
    plain = text.replace("’", "'").casefold()
    return next((phrase for phrase in phrases if phrase.casefold() in plain), "")


def _up_to_a_phrase(text: str, phrases: Sequence[str]) -> str:
    found = re.search("|".join(map(re.escape, phrases)), text.replace("’", "'"), re.IGNORECASE)
    return text[: found.end()] if found else ""


def _divergence(first: Reading, second: Reading) -> np.ndarray:
    p, q = (np.asarray(reading.log_distribution, dtype=float).clip(min=-1e4) for reading in (first, second))
    return (np.exp(p) * (p - q)).sum(axis=1)


def _stored(reading: Reading, **further: np.ndarray) -> UnitResult:
    tensors = {"probabilities": reading.probabilities, **further}
    if reading.activations is not None:
        for layer in range(reading.activations.shape[-2]):
            tensors[f"layer.{layer}"] = reading.activations[..., layer, :]
    return UnitResult(tensors, reading.prompts)
