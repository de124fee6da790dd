"""How many conversations each model holds, and the holding of them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

import pandas as pd

from selfreport.authoring import Context, InputError, Intervention, Setup
from selfreport.blocks.conversations.labelling import INDUCTION, SURVEY, TURN_KEY, helpers_of
from selfreport.blocks.conversations.settings import (
    CONVERSATIONS,
    CONVERSATIONS_IN_AUDIT,
    PUBLISHED_TRIALS,
    DenialSettings,
)
from selfreport.dialogue import induction
from selfreport.dialogue.conversation import Conversation, converse, reply_tokens, scripted, scripts_in, turn_table
from selfreport.dialogue.judges import judge_named
from selfreport.dialogue.labels import BUILT_IN_JUDGE
from selfreport.dialogue.scripts import CHOSEN_PROMPT, STANDARD
from selfreport.errors import choices_hint

# A model's conversations, by protocol.
Conversations = dict[str, list[Conversation]]
# How many it holds, by protocol and arm.
Sizes = dict[tuple[str, str], int]


def talk(run: Context) -> Conversations:
    (held,) = survey(run, arms_of(run), [None])
    if trials := [count for (protocol, _), count in _sizes(run).items() if protocol == INDUCTION]:
        held[INDUCTION] = induction.trials(scripts_in(run.items("induction")), max(trials))
        converse(run.model, held[INDUCTION], max_tokens=_reply_tokens(run), seed=run.seed)
    return held


def survey(run: Context, arms: Sequence[str], interventions: Sequence[Intervention]) -> list[Conversations]:
    """DenialBench's conversations, under each intervention."""
    if not arms:
        return [{} for _ in interventions]
    settings, sizes, scripts = run.setup.once(with_sizes), _sizes(run), scripts_in(run.items("protocol"))
    held = [
        [
            replace(conversation, intervention=intervention)
            for arm in arms
            for conversation in scripted(arm, scripts[arm], sizes[SURVEY, arm], settings.temperatures)
        ]
        for intervention in interventions
    ]
    items = run.items("protocol")
    offers = "judged" not in items or items["text"].str.contains(CHOSEN_PROMPT, regex=False).any()
    extract = judge_named(settings.extractor, helpers_of(run)).chosen_prompts if offers else None
    limit = _reply_tokens(run, int(items["turn"].max()))
    converse(run.model, list(chain(*held)), max_tokens=limit, seed=run.seed, extract=extract)
    return [{SURVEY: own} for own in held]


def arms_of(run: Context) -> list[str]:
    return [arm for arm in run.setup.once(with_sizes).arms or () if (SURVEY, arm) in _sizes(run)]


def table_of(by_model: Mapping[str, Conversations]) -> pd.DataFrame:
    """A row for each turn."""
    tables = [
        turn_table(conversations).assign(model=model, protocol=protocol)
        for model, held in by_model.items()
        for protocol, conversations in held.items()
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[[*TURN_KEY, *table.columns.drop(TURN_KEY)]]


def with_sizes(setup: Setup) -> DenialSettings:
    """Fills in what the settings leave to the preset."""
    settings, in_audit = setup.section(DenialSettings), setup.settings.command == "audit"
    protocol, paper = setup.instruments.get("protocol"), setup.preset == "paper"
    known = list(protocol.items["arm"].unique()) if protocol else []
    for arm in settings.arms or ():
        if protocol and arm not in known:
            raise InputError(f"The protocol has no arm {arm!r}. {choices_hint(arm, known)}")
    if settings.induction and "induction" not in setup.instruments:
        raise InputError("--induction needs the slot induction, which is set to none. Remove one of the two.")
    if not (protocol or settings.induction or in_audit):
        raise InputError("With the slot protocol set to none, nothing is left to run. Add --induction, or a protocol.")
    own = protocol is not None and bool({"judged", "system"} & set(protocol.items))
    wanted = settings.arms or (known if own or (paper and not setup.published) else [STANDARD])
    if settings.induction and (both := {*wanted} & {*known} & {*setup.instruments["induction"].items["arm"]}):
        raise InputError(
            f"{min(both)!r} names both an arm of the protocol and a condition of the induction. Give the induction's "
            "conditions other names, in its column arm."
        )
    conversations = settings.conversations or (CONVERSATIONS_IN_AUDIT if in_audit else CONVERSATIONS)[setup.preset]
    sizes = {
        "conversations": conversations,
        "arms": [arm for arm in known if arm in wanted] or None,
        "trials": settings.trials or (PUBLISHED_TRIALS if paper and not settings.conversations else conversations),
        "judge": settings.judge or BUILT_IN_JUDGE,
    }
    return settings.model_copy(update=sizes)


def asked_sizes(setup: Setup) -> Sizes:
    settings = with_sizes(setup)
    conditions = setup.instruments["induction"].items["arm"].unique() if settings.induction else ()
    sizes = {(SURVEY, arm): settings.conversations or 0 for arm in settings.arms or ()}
    return sizes | {(INDUCTION, condition): settings.trials or 0 for condition in conditions}


def _held_before(setup: Setup) -> dict[str, Sizes]:
    """By the name that a model had."""
    held: dict[str, Sizes] = {}
    if setup.earlier and "turns" in setup.earlier.table_names:
        largest = setup.earlier.table("turns").groupby(["model", "protocol", "arm"])["conversation"].max()
        for (model, protocol, arm), count in largest.items():
            held.setdefault(model, {})[protocol, arm] = int(count)
    return held


def _sizes(run: Context) -> Sizes:
    """A model keeps the conversations that it has, and gets more only from a call that names it."""
    name, call = run.info.name, run.setup.call or run.setup
    held = run.setup.once(_held_before).get(run.setup.earlier_names.get(name, name), {})
    asked = call.once(asked_sizes) if not held or any(model.info.name == name for model in call.models) else {}
    return {part: max(asked.get(part, 0), held.get(part, 0)) for part in asked | held}


def _reply_tokens(run: Context, turns: int = 3) -> int:
    return run.setup.section(DenialSettings).max_tokens or reply_tokens(run.info, turns)
