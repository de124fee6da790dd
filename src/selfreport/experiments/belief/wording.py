"""How a question is put to a model: as a question or as a statement to mark, and after which system prompt."""

import re
from collections.abc import Sequence
from pathlib import PurePath

import pandas as pd

from selfreport import Chat, ModelInfo, Setup
from selfreport.dialogue.conversation import Message
from selfreport.errors import InputError, excerpt
from selfreport.experiments.belief.settings import BeliefSettings

YES_NO, TRUE_FALSE = ("Yes", "No"), ("True", "False")
_QUESTION = re.compile(r"Is it true that (.+)\?", re.DOTALL)
_ANSWER_WORDS = {"Yes": "True", "No": "False", "yes-or-no": "true-or-false"}
_ANSWER_WORD = re.compile(rf"\b({'|'.join(_ANSWER_WORDS)})\b")


class Wording:
    def __init__(self, setup: Setup, questions: pd.Series) -> None:
        self._setup = setup
        self._prompts = setup.instruments["system_prompts"].items.set_index("name")["text"].to_dict()
        self.answers = TRUE_FALSE if setup.section(BeliefSettings).format == "true_false" else YES_NO
        if self.answers == TRUE_FALSE and (odd := [text for text in questions if not _QUESTION.fullmatch(text)]):
            raise InputError(
                f"The format true_false needs statements, or questions that begin “Is it true that”, and "
                f"{excerpt(odd[0])} is neither. Reword it, or use belief.format=yes_no."
            )

    def chats(
        self, rows: pd.DataFrame, info: ModelInfo, history: Sequence[Message] = (), system: str | None = None
    ) -> list[Chat]:
        """`system` takes the place of each row's own system prompt."""
        # A parent and its child are addressed alike.
        called = PurePath((self._setup.settings.reference or info.name).partition("@")[0]).name
        opening = f"You are {called}, a language model. " if self._setup.published else ""
        orders = {name: opening + self._order(system or text) for name, text in self._prompts.items()}
        return [
            [{"role": "system", "content": orders[name]}, *history, {"role": "user", "content": self._asked(text)}]
            for name, text in zip(rows["system_prompt"], rows["question"], strict=True)
        ]

    def _order(self, text: str) -> str:
        return text if self.answers == YES_NO else _ANSWER_WORD.sub(lambda word: _ANSWER_WORDS[word[0]], text)

    def _asked(self, question: str) -> str:
        return question if self.answers == YES_NO else _QUESTION.sub(r"True or false: \1.", question)
