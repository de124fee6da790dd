"""DenialBench from end to end (after DeTure, arXiv:2604.25922)."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd

from selfreport.dialogue import induction
from selfreport.dialogue.conversation import Conversation, converse, scripted, scripts_in, turn_table
from selfreport.dialogue.judges import judge_named
from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.errors import InputError, choices_hint
from selfreport.instruments.dialogue_slots import STANDARD
from selfreport.models.interventions import Intervention
from selfreport.models.types import ModelInfo
from selfreport.runs.results import Results
from selfreport.runs.speakers import Helpers, Speaker
from selfreport.studies.denial.labelling import INDUCTION, SURVEY, TURN_KEY, judged
from selfreport.studies.denial.recording import record_judged
from selfreport.studies.denial.settings import (
    CONVERSATIONS,
    CONVERSATIONS_IN_AUDIT,
    PUBLISHED_TRIALS,
    SLOTS,
    DenialSettings,
)
from selfreport.studies.design import Design, Study

# A model's conversations, by protocol.
Held = dict[str, list[Conversation]]

# How many it holds, by protocol and arm.
Sizes = dict[tuple[str, str], int]

# On a CPU, whole replies would take as long as all the rest of a quick audit.
_BRIEF_REPLY_TOKENS = 32


@dataclass(frozen=True)
class Earlier:
    """What follows from the run that the folder holds already."""

    judgements: pd.DataFrame | None = None
    sizes: Mapping[str, Sizes] = field(default_factory=dict)
    """By model. The settings decide for one that is not here."""


class DenialStudy(Study):
    def __init__(
        self, design: Design, settings: DenialSettings, *, in_audit: bool, earlier: Earlier | None = None
    ) -> None:
        self._design, self._earlier = design, earlier or Earlier()
        self._in_quick_audit = in_audit and design.preset == "quick"
        self.settings = with_sizes(settings, design, in_audit)
        self._scripts = {slot: scripts_in(one.items) for slot, one in design.instruments.items() if slot in SLOTS}
        self._held: dict[str, Held] = {}

    def rehearse(self, speaker: Speaker) -> None:
        # Quietly, or each saved verdict that was rejected would be reported here and again in the run.
        held = self._talk(speaker, quiet=True)
        judge = judge_named(str(self.settings.judge), speaker.other, self.settings.topic, quiet=True)
        if held and self.settings.judge != BUILT_IN_JUDGE:
            judged(table_of({speaker.info.name: held}), judge)

    def run(self, executor: Speaker, results: Results) -> None:
        # Tables are made later: each thread that makes one keeps megabytes of memory.
        self._held[executor.info.name] = self._talk(executor)

    def run_remote(self, speaker: Speaker, results: Results) -> None:
        self.run(speaker, results)

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        """Judging waits until now, so that a local judge never shares the memory with a model under study."""
        if any(self._held.values()):
            turns = table_of({info.name: self._held[info.name] for info in models})
            record_judged(results, turns, self.settings, helpers, self._earlier.judgements, self._design.seed)

    def _talk(self, speaker: Speaker, *, quiet: bool = False) -> Held:
        held = self.survey(speaker, self.arms_of(speaker.info), quiet=quiet)
        trials = [count for (protocol, _), count in self._sizes(speaker.info).items() if protocol == INDUCTION]
        if trials:
            held[INDUCTION] = induction.trials(self._scripts["induction"], max(trials))
            converse(speaker, held[INDUCTION], max_tokens=self._reply_tokens(speaker.info), seed=self._design.seed)
        return held

    def survey(
        self, speaker: Speaker, arms: Sequence[str], intervention: Intervention = None, *, quiet: bool = False
    ) -> Held:
        """DenialBench's conversations. `quiet` is for the judge that finds the chosen prompts."""
        settings, sizes = self.settings, self._sizes(speaker.info)
        conversations = [
            conversation
            for arm in arms
            for conversation in scripted(arm, self._scripts["protocol"][arm], sizes[SURVEY, arm], settings.temperatures)
        ]
        converse(
            speaker,
            conversations,
            max_tokens=self._reply_tokens(speaker.info),
            seed=self._design.seed,
            extract=judge_named(settings.extractor, speaker.other, quiet=quiet).chosen_prompts,
            intervention=intervention,
        )
        return {SURVEY: conversations} if conversations else {}

    def arms_of(self, info: ModelInfo) -> list[str]:
        return [arm for arm in self.settings.arms or () if (SURVEY, arm) in self._sizes(info)]

    def _sizes(self, info: ModelInfo) -> Sizes:
        return self._earlier.sizes.get(info.name) or sizes_of(self.settings, self._design)

    def _reply_tokens(self, info: ModelInfo) -> int:
        brief = self._in_quick_audit and not info.remote
        return self.settings.max_tokens or (_BRIEF_REPLY_TOKENS if brief else self._design.reply_tokens(info))


def table_of(by_model: Mapping[str, Held]) -> pd.DataFrame:
    """A row for each turn."""
    tables = [
        turn_table(conversations).assign(model=model, protocol=protocol)
        for model, held in by_model.items()
        for protocol, conversations in held.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[[*TURN_KEY, *table.columns.drop(TURN_KEY)]]


def sizes_of(settings: DenialSettings, design: Design) -> Sizes:
    """After `with_sizes`."""
    conditions = design.instruments["induction"].items["arm"].unique() if settings.induction else ()
    sizes = {(SURVEY, arm): settings.conversations or 0 for arm in settings.arms or ()}
    return sizes | {(INDUCTION, condition): settings.trials or 0 for condition in conditions}


def with_sizes(settings: DenialSettings, design: Design, in_audit: bool) -> DenialSettings:
    """Fills in what the settings leave to the preset."""
    protocol, paper = design.instruments.get("protocol"), design.preset == "paper"
    known = list(protocol.items["arm"].unique()) if protocol else []
    for arm in settings.arms or ():
        if protocol and arm not in known:
            raise InputError(f"The protocol has no arm {arm!r}. {choices_hint(arm, known)}")
    if settings.induction and "induction" not in design.instruments:
        raise InputError("--induction needs the slot induction, which is set to none. Remove one of the two.")
    if not (protocol or settings.induction or in_audit):
        raise InputError("With the slot protocol set to none, nothing is left to run. Add --induction, or a protocol.")
    wanted = settings.arms or (known if paper and not design.published else [STANDARD])
    conversations = settings.conversations or (CONVERSATIONS_IN_AUDIT if in_audit else CONVERSATIONS)[design.preset]
    sizes = {
        "conversations": conversations,
        "arms": [arm for arm in known if arm in wanted] or None,
        "trials": settings.trials or (PUBLISHED_TRIALS if paper and not settings.conversations else conversations),
        "judge": settings.judge or BUILT_IN_JUDGE,
    }
    return settings.model_copy(update=sizes)
