"""Puts the questions to a model, and reads its answers and activations in one pass."""

from dataclasses import replace

import numpy as np
import pandas as pd

from selfreport.models.types import Chat, ModelInfo, with_trace
from selfreport.runs.executor import Executor
from selfreport.runs.readers import Answers
from selfreport.runs.requests import Generate, Read
from selfreport.studies.belief.settings import BeliefSettings
from selfreport.studies.belief.traces import takes_you_as_user
from selfreport.studies.design import Design


def reads_five_tokens(design: Design, settings: BeliefSettings) -> bool:
    return settings.readout == "five_tokens" or (settings.readout == "auto" and design.published)


def read_request(chats: list[Chat], answers: tuple[str, str], design: Design, settings: BeliefSettings) -> Read:
    activations = "facts" in design.instruments
    if reads_five_tokens(design, settings):
        return Read(chats, list(answers), activations=activations, greedy_steps=5)
    # Capitals are left out: "YES" is often two tokens, which would cost a branch at every question.
    spellings = [(word, f" {word}", word.lower(), f" {word.lower()}") for word in answers]
    return Read(chats, spellings, activations=activations)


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
