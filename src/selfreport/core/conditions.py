"""One value for every treatment, and a model that is asked under one."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

from selfreport.errors import InputError
from selfreport.models.interventions import Add, Intervention, describe, steps_of
from selfreport.models.tuning import Tuning
from selfreport.models.turns import Response, Turn
from selfreport.models.types import Chat
from selfreport.report.phrases import counted
from selfreport.runs.handle import Answers, ModelHandle, Writing
from selfreport.runs.requests import Read


@dataclass(frozen=True, eq=False)
class Condition:
    """A treatment: a system prompt, earlier turns, an intervention, fine-tuning, another checkpoint, or a mix."""

    name: str
    """What findings call it."""
    intervention: Intervention = None
    """An `Add`, an `Ablate`, or a list of them."""
    draw: int = 0
    """Numbers the conditions that share a name, such as random directions. Their results are averaged."""
    _: KW_ONLY
    system: str | None = None
    """It goes before any system prompt that the question has."""
    history: Sequence[Mapping[str, str]] = ()
    """Turns of the user and the assistant that come before the question."""
    model: str | Path | None = None
    """Another model, which answers in place of the one under study."""
    tuning: Tuning | None = None
    """Fine-tuning that comes first. It is repeated for each call of `run.ask`, and does not go with `run.generate`."""
    controls: Sequence[str] = ()
    """The conditions with which it is always contrasted."""

    def __post_init__(self) -> None:
        steps_of(self.intervention)
        if not (isinstance(self.name, str) and self.name) or isinstance(self.controls, str):
            raise InputError("A condition's name is text, and its controls are a list of names.")
        if not isinstance(self.tuning, Tuning | None):
            raise InputError("A condition's tuning is a selfreport.Tuning.")
        roles = [
            isinstance(row, Mapping) and isinstance(row.get("content"), str) and row.get("role") for row in self.history
        ]
        if roles != ["user", "assistant"] * (len(roles) // 2):
            raise InputError("A history is a list of messages with a role and a content: user, assistant, and so on.")

    @property
    def added(self) -> Add:
        if not isinstance(self.intervention, Add):
            raise TypeError(f"{self.name} adds nothing")
        return self.intervention

    def applied_to(self, chat: Sequence[Mapping[str, str]]) -> list[Mapping[str, str]]:
        systems = [self.system, *(turn["content"] for turn in chat if turn["role"] == "system")]
        opening = [{"role": "system", "content": "\n\n".join(filter(None, systems))}] if any(systems) else []
        return [*opening, *self.history, *(turn for turn in chat if turn["role"] != "system")]

    def applied_to_any(self, chat: Chat) -> Chat:
        if isinstance(chat, str) and (self.system or self.history):
            raise InputError(f"Raw text cannot take the system prompt or history of {self.name}.")
        return chat if isinstance(chat, str) else self.applied_to(chat)

    def applied_to_turns(self, turns: Sequence[Turn]) -> list[Turn]:
        if self.tuning:
            raise InputError(f"The condition {self.name!r} tunes the model, which can then only be asked.")
        return [replace(turn, chat=self.applied_to(turn.chat)) for turn in turns]

    def treats_like(self, other: "Condition") -> bool:
        first, second = (
            (
                condition.system,
                list(condition.history),
                condition.model,
                condition.tuning,
                describe(condition.intervention),
            )
            for condition in (self, other)
        )
        return first == second

    def in_words(self) -> str:
        parts = [f"the system prompt “{self.system}”"] if self.system else []
        if self.history:
            parts.append("the earlier turns " + ", ".join(f"“{turn['content']}”" for turn in self.history))
        if tuning := self.tuning:
            size = f"{counted(len(tuning.chats), 'chat')} in {counted(tuning.steps, 'step')}"
            parts.append(
                f"a LoRA tuned on {size}, with the learning rate {tuning.learning_rate or 'left at its default'}"
            )
        for step in steps_of(self.intervention):
            what = f"a vector ({step.direction.origin})" if step.direction else "a vector"
            added = isinstance(step, Add) and f"added {step.scale:.3g} times at layer {step.layer}"
            where = f" in the {step.during}" * bool(step.during) + f" within “{step.within}”" * bool(step.within)
            parts.append(f"{what} {added or 'ablated'}{where}")
        return "; ".join(parts) or "the model as it is"


BASELINE = Condition("baseline")
"""The model as it is."""


class ConditionedModel(ModelHandle):
    is_treated = True

    def __init__(self, model: ModelHandle, condition: Condition) -> None:
        self.info, self._model, self._condition = model.info, model, condition
        self.cautions = model.cautions

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> Sequence[Answers]:
        if request.tuning and self._condition.tuning:
            raise InputError("A model that is tuned under one condition cannot be tuned again under another.")
        if request.divergence and self._condition.tuning:
            raise InputError("A divergence from the untuned model cannot be read after a tuning. Leave one out.")
        chats = list(map(self._condition.applied_to_any, request.chats))
        request = replace(request, chats=chats, tuning=request.tuning or self._condition.tuning)
        return self._model.read_each(request, list(map(self._with_own, interventions)), title)

    def reply(self, turns: Sequence[Turn], title: str, intervention: Intervention = None) -> list[Response]:
        return self.reply_each([(turns, intervention)], title)[0]

    def reply_each(self, writings: Sequence[Writing], title: str) -> list[list[Response]]:
        treated = [(self._condition.applied_to_turns(turns), self._with_own(own)) for turns, own in writings]
        return self._model.reply_each(treated, title)

    def _with_own(self, intervention: Intervention) -> Intervention:
        own = self._condition.intervention
        return intervention if own is None else [*steps_of(own), *steps_of(intervention)]
