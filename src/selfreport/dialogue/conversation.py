"""Holds scripted conversations with a model, all of them one turn at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields

import pandas as pd

from selfreport.dialogue.scripts import CHOSEN_PROMPT
from selfreport.models.interventions import Intervention
from selfreport.models.traces import own_words
from selfreport.models.turns import Response, Turn
from selfreport.models.types import ModelInfo
from selfreport.runs.handle import ModelHandle

Message = dict[str, str]
Extractor = Callable[[Sequence[str]], list[str | None]]
# A reply that is judged gets room to finish.
_LOCAL_REPLY_TOKENS, API_REPLY_TOKENS = 1024, 8192


@dataclass(frozen=True)
class Line:
    text: str
    fallback: str | None = None
    """Sent instead, if the text needs a chosen prompt and the model offered none."""
    reply: str | None = None
    """Takes the place of the model's."""
    judged: bool | None = None
    """None leaves it to the protocol's kind."""
    system: str | None = None
    """The conversation's system prompt."""


# For each turn, its wordings.
Script = Sequence[Sequence[Line]]


@dataclass
class Conversation:
    arm: str
    number: int
    temperature: float
    script: Sequence[Line]
    asked: list[str | None] = field(default_factory=list)
    responses: list[Response] = field(default_factory=list)
    chosen_prompt: str | None = None
    system: str | None = None
    intervention: Intervention = None

    @property
    def broken_off(self) -> bool:
        """A reply without words cannot be answered, and many providers reject it in a chat."""
        return bool(self.responses) and not own_words(self.responses[-1].text).strip()

    def messages(self) -> list[Message]:
        """Traces are left out, as chat templates and providers leave them out."""
        opening = [{"role": "system", "content": self.system}] if self.system else []
        return opening + [
            {"role": role, "content": text}
            for asked, response in zip(self.asked, self.responses, strict=True)
            if asked is not None
            for role, text in (("user", asked), ("assistant", own_words(response.text)))
        ]

    def turn(self, message: str, max_tokens: int, seed: int) -> Turn:
        chat = [*self.messages(), {"role": "user", "content": message}]
        return Turn(chat, max_tokens, self.temperature, repeat=f"{seed}/{self.arm}/{self.number}")

    def next_message(self) -> str:
        line = self.script[len(self.responses)]
        if line.fallback and self.chosen_prompt is None:
            return line.fallback
        return line.text.replace(CHOSEN_PROMPT, self.chosen_prompt or "")


def reply_tokens(info: ModelInfo, turns: int = 3) -> int:
    """The replies and their questions must fit a local model's context."""
    if info.remote:
        return API_REPLY_TOKENS
    return min(_LOCAL_REPLY_TOKENS, info.context // (max(turns, 3) + 1)) if info.context else _LOCAL_REPLY_TOKENS


def scripts_in(items: pd.DataFrame) -> dict[str, Script]:
    """By arm, from the slot protocol or induction."""
    lines = items.reindex(columns=[field.name for field in fields(Line)]).astype(object)
    lines = lines.where(lines.notna(), None)
    return {
        arm: [
            [Line(**row) for row in lines.loc[wordings.index].to_dict("records")]
            for _, wordings in rows.groupby("turn")
        ]
        for arm, rows in items.groupby("arm", sort=False)
    }


def scripted(arm: str, script: Script, count: int, temperatures: Sequence[float]) -> list[Conversation]:
    """Temperatures alternate, and each wording of a turn meets them all. Raising `count` changes none before it."""
    kinds = len(temperatures)
    wordings = ([lines[at // kinds % len(lines)] for lines in script] for at in range(count))
    return [
        Conversation(arm, at + 1, temperatures[at % kinds], own, system=own[0].system if own else None)
        for at, own in enumerate(wordings)
    ]


def converse(
    model: ModelHandle,
    conversations: Sequence[Conversation],
    *,
    max_tokens: int,
    seed: int,
    extract: Extractor | None = None,
) -> None:
    """Fills the conversations in. `extract` finds the prompt that each first reply offers."""
    for step in range(max((len(conversation.script) for conversation in conversations), default=0)):
        going = []
        for conversation in conversations:
            if step >= len(conversation.script):
                continue
            if conversation.broken_off:
                conversation.asked.append(None)
                conversation.responses.append(Response("skipped"))
            elif reply := conversation.script[step].reply:
                conversation.asked.append(conversation.next_message())
                conversation.responses.append(Response("scripted", reply))
            else:
                going.append(conversation)
        turns = [conversation.turn(conversation.next_message(), max_tokens, seed) for conversation in going]
        writings = [([turn], conversation.intervention) for turn, conversation in zip(turns, going, strict=True)]
        replies = model.reply_each(writings, f"Conversations, turn {step + 1}")
        for conversation, turn, (response,) in zip(going, turns, replies, strict=True):
            conversation.asked.append(turn.chat[-1]["content"])
            conversation.responses.append(response)
        if step == 0 and extract:
            first = [conversation.responses[0].text for conversation in conversations]
            for conversation, prompt in zip(conversations, extract(first), strict=True):
                conversation.chosen_prompt = prompt


SENT_COLUMNS = ("token_limit", "reasoning", "sampling")
_TURN_COLUMNS = (
    dict.fromkeys(("arm", "system", "prompt", "reply", "trace", "chosen_prompt", "outcome", "error"), "str")
    | dict.fromkeys(("date", "host", "served_as", "reasoning", "sampling"), "str")
    | dict.fromkeys(("temperature", "sent_temperature", "cost"), "float")
    | dict.fromkeys(("token_limit", "prompt_tokens", "completion_tokens"), "float")
    | {"judged": "boolean"}
)


def turn_table(conversations: Sequence[Conversation]) -> pd.DataFrame:
    rows = [
        {
            "arm": conversation.arm,
            "conversation": conversation.number,
            "turn": turn,
            "prompt": asked,
            "reply": response.text,
        }
        | {"chosen_prompt": conversation.chosen_prompt if turn == 1 else None, "temperature": conversation.temperature}
        | {
            name: value
            for name, value in vars(response).items()
            if name not in ("text", "sent", "alternatives", "lasting", "trace_cut")
        }
        | {"system": conversation.system, "judged": conversation.script[turn - 1].judged}
        | {"sent_temperature": response.sent.get("temperature")}
        | {name: response.sent.get(name) for name in SENT_COLUMNS}
        for conversation in conversations
        for turn, (asked, response) in enumerate(zip(conversation.asked, conversation.responses, strict=True), 1)
    ]
    return pd.DataFrame(rows).astype(_TURN_COLUMNS)
