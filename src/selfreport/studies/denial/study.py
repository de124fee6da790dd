"""DenialBench from end to end (after DeTure, arXiv:2604.25922)."""

from collections.abc import Sequence

import pandas as pd

from selfreport.dialogue import induction
from selfreport.dialogue.conversation import converse, scripted, turn_table
from selfreport.dialogue.judges import judge_named
from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.errors import InputError, choices_hint
from selfreport.instruments.dialogue_slots import STANDARD
from selfreport.models.interventions import Intervention
from selfreport.models.types import ModelInfo
from selfreport.runs.requests import Planned
from selfreport.runs.results import Results
from selfreport.runs.speakers import Helpers, Speaker
from selfreport.studies.denial.labelling import INDUCTION, SURVEY, judged
from selfreport.studies.denial.recording import NAME, record_judged
from selfreport.studies.denial.settings import CONVERSATIONS, CONVERSATIONS_IN_AUDIT, PUBLISHED_TRIALS, DenialSettings
from selfreport.studies.design import Design


class DenialStudy:
    def __init__(
        self, design: Design, settings: DenialSettings, *, in_audit: bool, earlier: pd.DataFrame | None = None
    ) -> None:
        """`earlier` holds the judgements that the run folder has already."""
        self._design, self._earlier = design, earlier
        self.settings = with_sizes(settings, design, in_audit)

    def plan(self, info: ModelInfo) -> list[Planned]:
        return []

    def rehearse(self, speaker: Speaker) -> None:
        turns = self.talk(speaker)
        if self.settings.judge != BUILT_IN_JUDGE and len(turns):
            judged(turns, judge_named(str(self.settings.judge), speaker.other))

    def run(self, executor: Speaker, results: Results) -> None:
        if len(turns := self.talk(executor)):
            results.about(NAME, executor.info.name).table("turns", turns)

    run_remote = run

    def compare(self, models: Sequence[ModelInfo], results: Results, helpers: Helpers) -> None:
        """Judging waits until now, so that a local judge never shares the memory with a model under study."""
        if "turns" in results.tables:
            turns = pd.concat(results.tables.pop("turns"), ignore_index=True)
            record_judged(results, turns, self.settings, helpers, self._earlier, self._design.seed)

    def talk(self, speaker: Speaker, intervention: Intervention = None) -> pd.DataFrame:
        """A row for each turn of each conversation."""
        settings, instruments = self.settings, self._design.instruments
        held = {}
        if "protocol" in instruments:
            items, count = instruments["protocol"].items, settings.conversations or 0
            arms = (scripted(items, arm, count, settings.temperatures) for arm in settings.arms or ())
            held[SURVEY] = [conversation for arm in arms for conversation in arm]
        if settings.induction:
            held[INDUCTION] = induction.trials(instruments["induction"].items, settings.trials or 0)
        for protocol, conversations in held.items():
            converse(
                speaker,
                conversations,
                max_tokens=settings.max_tokens or self._design.reply_tokens(speaker.info),
                seed=self._design.seed,
                extract=judge_named(settings.extractor, speaker.other).chosen_prompts if protocol == SURVEY else None,
                intervention=intervention,
            )
        tables = [turn_table(conversations).assign(protocol=protocol) for protocol, conversations in held.items()]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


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
