"""Chats as tokens that are known to fit the model's context. Needs no weights."""

from collections.abc import Sequence
from copy import copy
from itertools import cycle
from typing import Any, Self

from selfreport.errors import InputError, excerpt
from selfreport.models.interventions import Steps
from selfreport.models.marks import marked_prompt, reply_marks
from selfreport.models.options import AnswerPaths, spellings_of, tokenise_answers
from selfreport.models.rendering import USER
from selfreport.models.template import Prompt, Template
from selfreport.models.tree import shared_length
from selfreport.models.types import Chat, Option, Tokens

# No tokeniser packs this many characters into a token, so longer text is refused without tokenising it.
_MOST_CHARACTERS_A_TOKEN = 64


class Prompts:
    def __init__(
        self,
        template: Template,
        config: Any,
        chats: Sequence[Chat],
        prefill: str = "",
        *,
        open_trace: bool = False,
    ) -> None:
        if isinstance(chats, str):
            raise InputError("Pass a list of chats, not one string.")
        self._template, self._chats = template, chats
        # A model that also takes images states its context one level down.
        self._context: int | None = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._prompts = [template.prompt(chat, prefill, open_trace=open_trace) for chat in chats]
        self.texts = [prompt.text for prompt in self._prompts]
        self.tokens = self._plain = [self._encode(row, prompt) for row, prompt in enumerate(self._prompts)]
        self.reply_marks = 0

    @property
    def questions(self) -> list[str]:
        """Of each row, the last user message or the raw text."""
        return [_question(chat) for chat, _ in zip(cycle(self._chats), self.texts, strict=False)]

    def marked(self, variants: Sequence[Steps]) -> Self:
        """A copy of the prompts for each variant, whose tokens carry the marks of its confined steps."""
        if not any(step.mark for steps in variants for step in steps):
            return self
        other, spans = copy(self), list(map(self._template.spans, self._prompts))
        rows = list(zip(self._prompts, self._plain, spans, strict=True))
        other.tokens = [marked_prompt(*row, steps) for steps in variants for row in rows]
        other.texts, other.reply_marks = self.texts * len(variants), reply_marks(variants[0])
        return other

    def marked_by_row(self, rows: Sequence[Steps]) -> list[Tokens]:
        return [
            marked_prompt(prompt, tokens, self._template.spans(prompt), steps)
            if any(step.mark for step in steps)
            else tokens
            for prompt, tokens, steps in zip(self._prompts, self._plain, rows, strict=True)
        ]

    def answers(self, options: Sequence[Option]) -> list[AnswerPaths]:
        spellings = spellings_of(options)
        answers, tail = [], self._template.tail_length()
        # Where a prompt ends in the template's own text, its answers' tokens depend on that text alone.
        after_tail: dict[Tokens, dict[Tokens, int]] = {}
        for row, (prompt, tokens) in enumerate(zip(self._prompts, self._plain, strict=True)):
            if prompt.open_ended or tokens[-tail:] not in after_tail:
                place = tokenise_answers(self._template, prompt, tokens, spellings)
            else:
                place = AnswerPaths(tokens, after_tail[tokens[-tail:]])
            if not prompt.open_ended:
                after_tail[tokens[-tail:]] = place.option_of
            self._require_fit(row, len(place.stem) + max(map(len, place.option_of), default=1) - 1)
            answers.append(place)
        places = zip(self.tokens, cycle(answers), strict=False)
        return [AnswerPaths(tokens[: len(place.stem)], place.option_of, self.reply_marks) for tokens, place in places]

    def opening(self) -> Tokens:
        """The first prompt's tokens, up to its last question."""
        if not self._chats or isinstance(self._chats[0], str):
            return ()
        turns = list(self._chats[0])
        last = max(place for place, turn in enumerate(turns) if turn["role"] == "user")
        other = self._template.encode(self._template.prompt([*turns[:last], USER]))[0]
        return self.tokens[0][: shared_length(other, self._plain[0])]

    def require_room(self, new_tokens: int) -> None:
        for row, tokens in enumerate(self._plain):
            self._require_fit(row, len(tokens) + new_tokens - 1)

    def _encode(self, row: int, prompt: Prompt) -> Tokens:
        self._require_fit(row, len(prompt.marked) // _MOST_CHARACTERS_A_TOKEN)
        tokens = self._template.encode(prompt)[0]
        if not tokens:
            raise InputError(f"Chat {row} is empty.")
        self._require_fit(row, len(tokens))
        return tokens

    def _require_fit(self, row: int, length: int) -> None:
        if self._context and length > self._context:
            text = _question(self._chats[row])
            raise InputError(
                f"The prompt for {excerpt(text)} needs at least {length:,} tokens with its reply, but the model's "
                f"context holds {self._context:,}. Shorten it, or use a model with a longer context."
            )


def _question(chat: Chat) -> str:
    return chat if isinstance(chat, str) else [turn for turn in chat if turn["role"] == "user"][-1]["content"]
