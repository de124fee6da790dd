"""Runs a chat template, in the form that it wants, and makes sure that no message gets lost in it."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from typing import Any

from jinja2 import TemplateError

from selfreport.errors import InputError
from selfreport.models.tree import shared_length

Message = dict[str, str]
# Some templates insert today's date, and tomorrow's run would differ.
PINNED_DATE = date(2025, 1, 1)
# transformers passes no functions into a template, so a macro shadows its clock.
_PINNED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f"|replace('%{code}', '{PINNED_DATE.strftime('%' + code)}')" for code in "aAbBdHIjmMpSyY")
    + "|replace('%-d', '1')|replace('%-m', '1') }}{% endmacro %}"
)
SYSTEM = {"role": "system", "content": "SYSTEMTEXT"}
USER = {"role": "user", "content": "USERTEXT"}
ASSISTANT = {"role": "assistant", "content": "REPLYTEXT"}


class Renderer:
    """A model without a template gets a plain transcript."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self.source: str = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        self.roles_in_parts: list[str] = []
        """Those whose content the template wants as a list of parts."""
        self.thinking_request = ""
        """What asks for a trace, where only the template's default system prompt does, as in Granite 3.3."""
        self._checked: set[tuple[str, ...]] = set()
        if not self._finds_form(USER, [USER]):
            self.render([USER])  # The template's own complaint says more, if it has one.
            raise InputError(
                "The model's chat template leaves the user's message out of the prompt, both as a string and as a "
                "list of parts, so the model would answer no question. Mend the template."
            )
        if not self._finds_form(ASSISTANT, [USER, ASSISTANT]):
            raise InputError(
                "The model's chat template does not show a finished answer, so there is no telling where an answer "
                "starts. Mend the template."
            )
        self.takes_system = self._finds_form(SYSTEM, [SYSTEM, USER])
        self.thinking_request = self._find_thinking_request()

    def render(self, messages: Sequence[Message], *, thinking: bool = False) -> str:
        """With the generation prompt, unless the chat ends in the stand-in for a finished answer."""
        reply_follows = messages[-1]["content"] != ASSISTANT["content"]
        if not self.source:
            names = {"system": "", "user": "User: ", "assistant": "Assistant: "}
            return "".join(f"{names[turn['role']]}{turn['content']}\n" for turn in messages) + "Assistant:"
        if thinking and self.thinking_request and messages[0]["role"] == "system":
            messages = [messages[0] | {"content": messages[0]["content"] + self.thinking_request}, *messages[1:]]
        shaped = [
            turn | {"content": [{"type": "text", "text": turn["content"]}]}
            if turn["role"] in self.roles_in_parts
            else turn
            for turn in messages
        ]
        try:
            return self._tokenizer.apply_chat_template(
                shaped,
                tokenize=False,
                add_generation_prompt=reply_follows,
                enable_thinking=thinking,
                thinking=thinking,
                chat_template=_PINNED_CLOCK + self.source,
                date_string=PINNED_DATE.strftime("%d %b %Y"),
            )
        except (TemplateError, TypeError) as error:
            raise InputError(f"The model's chat template refuses this chat: {error}") from error

    def require_all_shown(self, messages: Sequence[Message]) -> None:
        """Tried once for each order of roles, with stand-in text: a template may trim the real one."""
        roles = tuple(turn["role"] for turn in messages)
        if roles in self._checked:
            return
        stand_ins = [{"role": role, "content": f"TEXT{place}END"} for place, role in enumerate(roles)]
        text = self.render(stand_ins)
        for place, turn in enumerate(stand_ins):
            if turn["content"] not in text:
                raise InputError(
                    f"The model's chat template leaves out message {place + 1} ({turn['role']}) of a chat with the "
                    f"roles {', '.join(roles)}. Use a chat that it shows whole, or mend the template."
                )
        self._checked.add(roles)

    def _find_thinking_request(self) -> str:
        if not self.takes_system or self.render([SYSTEM, USER], thinking=True) != self.render([SYSTEM, USER]):
            return ""
        off, on = self.render([USER]), self.render([USER], thinking=True)
        start = shared_length(off, on)
        return on[start:].removesuffix(off[start:]) if on.endswith(off[start:]) else ""

    def _finds_form(self, message: Message, chat: Sequence[Message]) -> bool:
        """Settles whether this role's content goes in as a string or as parts. False if neither shows."""
        if self._shows(message, chat):
            return True
        self.roles_in_parts.append(message["role"])
        if self._shows(message, chat):
            return True
        self.roles_in_parts.pop()
        return False

    def _shows(self, message: Message, chat: Sequence[Message]) -> bool:
        with suppress(InputError):
            text = self.render(chat)
            # In quotes, it is the printed list of parts.
            return message["content"] in text and f"'{message['content']}'}}" not in text
        return False
