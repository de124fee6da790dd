"""A quick look: answer probabilities for a few questions, with no run folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from selfreport.errors import InputError
from selfreport.instruments.catalogue import QUESTIONS, SLOTS, load_instrument
from selfreport.instruments.files import READERS
from selfreport.models.directions import load_direction
from selfreport.models.interventions import Ablate, Add, Steps, fitted_steps
from selfreport.models.types import Option
from selfreport.studies.belief.asking import YES_NO

if TYPE_CHECKING:
    from selfreport.models.model import Model


def questions_from(arguments: Sequence[str]) -> list[str]:
    """Each argument is a question, or a file of them. A mistyped file name is an error, not a question."""
    questions: list[str] = []
    for argument in arguments:
        is_file = Path(argument).suffix.lower() in {*READERS, ".txt", ".xlsx", ".parquet"}
        questions += load_instrument(QUESTIONS, argument).items["question"].tolist() if is_file else [argument]
    return questions


def saved_intervention(add: Path | None, scale: float | None, ablate: Path | None) -> Steps:
    if scale is not None and add is None:
        raise InputError("--scale says how much of a direction to add, so it needs --add.")
    added = [Add(load_direction(add), scale=scale)] if add else []
    return (*added, *([Ablate(load_direction(ablate))] if ablate else []))


def load_for(intervention: Steps, name: str, device: str, dtype: str, trust_remote_code: bool) -> "Model":
    """Refuses a direction that does not fit before any weights are fetched."""
    from selfreport.models.checkpoint import find_checkpoint
    from selfreport.models.loading import load_weights

    checkpoint = find_checkpoint(name, device=device, dtype=dtype, trust_remote_code=trust_remote_code)
    fitted_steps(intervention, checkpoint.info)
    return load_weights(checkpoint)


def answer_table(
    model: "Model",
    questions: Sequence[str],
    options: Sequence[str],
    system: str | None,
    prefill: str,
    intervention: Steps,
) -> pd.DataFrame:
    """Without options, the belief study's Yes and No, and by default its standard system prompt."""
    if system is None and not options:
        prompts = load_instrument(SLOTS["system_prompts"], "system_prompts").items
        system = prompts.set_index("name")["text"]["standard"]
    opening = [{"role": "system", "content": system}] if system else []
    chats = [[*opening, {"role": "user", "content": question}] for question in questions]
    spellings: list[Option] = [(text, f" {text}") for text in options]
    reading = model.read(chats, spellings or YES_NO, prefill=prefill, intervention=intervention)
    table = pd.DataFrame(reading.probabilities, columns=[f"P({text})" for text in options or ("Yes", "No")])
    table.insert(0, "question", list(questions))
    return table.assign(mass=reading.mass)
