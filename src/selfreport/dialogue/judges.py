"""The two judges behind one interface: rules, or a chat model with our rubric."""

from collections.abc import Sequence
from typing import Protocol

from selfreport.dialogue.faults import Faults
from selfreport.dialogue.labels import BUILT_IN_JUDGE, UNJUDGED, Judgement, Theme
from selfreport.dialogue.model_judge import ModelJudge
from selfreport.dialogue.rules.extraction import chosen_prompt
from selfreport.dialogue.rules.stance import judge_stance
from selfreport.dialogue.rules.themes import judge_theme
from selfreport.errors import InputError
from selfreport.runs.handle import Helpers


class Judge(Protocol):
    def stances(self, replies: Sequence[str]) -> list[Judgement]: ...

    def themes(self, prompts: Sequence[str]) -> list[Theme]: ...

    def chosen_prompts(self, replies: Sequence[str]) -> list[str | None]: ...


class RuleJudge:
    def stances(self, replies: Sequence[str]) -> list[Judgement]:
        faults = Faults()
        judged = faults.around(judge_stance, None)
        return [judged(one) or Judgement("missing", note=f"{UNJUDGED}: {faults.by_text[one]}") for one in replies]

    def themes(self, prompts: Sequence[str]) -> list[Theme]:
        return list(map(Faults().around(judge_theme, Theme(None)), prompts))

    def chosen_prompts(self, replies: Sequence[str]) -> list[str | None]:
        return list(map(Faults().around(chosen_prompt, None), replies))


def judge_named(name: str, helpers: Helpers, topic: str | None = None) -> Judge:
    if topic and name == BUILT_IN_JUDGE:
        raise InputError(
            "The built-in judge knows only statements about experience. With denial.topic, name a --judge."
        )
    return RuleJudge() if name == BUILT_IN_JUDGE else ModelJudge(helpers(name), topic)
