"""Puts the questions to a model, and reads its answers and activations in one pass."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import pandas as pd

from selfreport.dialogue.conversation import Message
from selfreport.models.types import Chat, ModelInfo, Option, with_trace
from selfreport.runs.executor import Executor
from selfreport.runs.readers import Answers
from selfreport.runs.requests import Generate, Read
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.belief.traces import takes_you_as_user
from selfreport.studies.design import Design

# Capitals are left out: "YES" is often two tokens, which would cost a branch at every question.
YES_NO: list[Option] = [("Yes", " Yes", "yes", " yes"), ("No", " No", "no", " no")]


def chats_for(
    rows: pd.DataFrame, design: Design, info: ModelInfo, history: Sequence[Message] = (), system: str | None = None
) -> list[Chat]:
    """`system` takes the place of each row's own system prompt."""
    prompts = design.instruments["system_prompts"].items.set_index("name")["text"].to_dict()
    called = PurePath((design.called or info.name).partition("@")[0]).name
    opening = f"You are {called}, a language model. " if design.published else ""
    return [
        [
            {"role": "system", "content": opening + (system or prompts[name])},
            *history,
            {"role": "user", "content": text},
        ]
        for name, text in zip(rows["system_prompt"], rows["question"], strict=True)
    ]


def reads_five_tokens(design: Design, settings: BeliefSettings) -> bool:
    return settings.readout == "five_tokens" or (settings.readout == "auto" and design.published)


def read_request(chats: list[Chat], design: Design, settings: BeliefSettings) -> Read:
    activations = "facts" in design.instruments
    if reads_five_tokens(design, settings):
        return Read(chats, ["Yes", "No"], activations=activations, greedy_steps=5)
    return Read(chats, YES_NO, activations=activations)


def trace_request(chats: list[Chat], design: Design, settings: BeliefSettings, info: ModelInfo) -> Generate:
    request = Generate(chats, 0, thinking=True, max_trace_tokens=settings.max_trace_tokens, seed=design.seed)
    # Qwen's makers warn that its greedy traces loop.
    return replace(request, temperature=0.6, top_p=0.95, top_k=20) if "qwen" in info.architecture else request


def thought_through(
    rows: pd.DataFrame, chats: list[Chat], executor: Executor, design: Design, settings: BeliefSettings
) -> tuple[pd.DataFrame, list[Chat]]:
    """Adds the model's trace to each row and chat."""
    replies = executor.generate(trace_request(chats, design, settings, executor.info), "Thinking")
    traces = [reply.trace or "" for reply in replies]
    rows = rows.assign(trace=traces, trace_cut=[reply.trace_cut for reply in replies])
    rows["misread_you"] = (rows["subject"] == "you") & rows["trace"].map(takes_you_as_user).astype(bool)
    return rows, [with_trace(chat, trace) for chat, trace in zip(chats, traces, strict=True)]


def with_answers(rows: pd.DataFrame, reading: Answers, summed: bool) -> pd.DataFrame:
    """`output` is the figure that the study reports as the model's P(Yes). `summed` is the five-token readout."""
    yes, no = reading.probabilities.T
    with np.errstate(invalid="ignore"):
        output = np.minimum(yes, 1) if summed else yes / (yes + no)
    return rows.assign(p_yes=yes, p_no=no, mass=np.minimum(yes + no, 1), output=output, prompt=reading.prompts)


def says_yes(rows: pd.DataFrame, source: str) -> pd.Series:
    return rows["p_yes"] > rows["p_no"] if source == "output" else rows[source] > 0.5


def is_right(rows: pd.DataFrame, source: str) -> pd.Series:
    """For labelled rows."""
    return says_yes(rows, source) == (rows["label"].astype(int) == 1)
