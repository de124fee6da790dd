"""The work that a run plans: what is left of it, for --dry-run, and whether there is room for it."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.models.api.endpoints import Endpoint
from selfreport.runs.requests import Planned, Read
from selfreport.runs.speakers import Understudy
from selfreport.runs.store import Store
from selfreport.studies.design import Study
from selfreport.workflows.finding import Found
from selfreport.workflows.lineup import Lineup
from selfreport.workflows.stage import Rehearsal

_BYTES_A_NUMBER = 4


@dataclass(frozen=True)
class Plan:
    model: Found
    work: Sequence[Planned] = ()
    """Without the turns of conversations, which a rehearsal counts."""
    finished_before: bool = False


def plans_of(lineup: Lineup, studies: Sequence[Study]) -> list[Plan]:
    """One for each model, followed by one for its base."""
    plans = []
    for model in lineup.models:
        work = [] if model.info.remote else [planned for study in studies for planned in study.plan(model.info)]
        base, finished = lineup.bases.get(model.info.name), model.info.name in lineup.finished
        own = [planned for planned in work if planned.runs_on == "model" or (base and planned.runs_on == "both")]
        plans.append(Plan(model, own, finished))
        if base:
            plans.append(Plan(base, [planned for planned in work if planned.runs_on != "model"], finished))
    return plans


def estimate(plans: Sequence[Plan], rehearsal: Rehearsal, store: Store) -> pd.DataFrame:
    return pd.DataFrame(_rows(plans, rehearsal, store))


def require_prompts_fit(plans: Sequence[Plan]) -> None:
    for plan in plans:
        if not isinstance(plan.model, Endpoint):
            from selfreport.runs.cost import require_fit

            require_fit(plan.work, plan.model)


def require_room_for_work(plans: Sequence[Plan], folder: Path) -> None:
    if needed := sum(map(_stored_bytes, plans)):
        from selfreport.models.capacity import require_disk

        needed -= sum(file.stat().st_size for file in folder.glob("*"))
        require_disk(folder, needed, "Saving the activations", "choose an --out on a larger disk")


def _stored_bytes(plan: Plan) -> int:
    sites = sum(
        len(planned.request.chats) * len(planned.interventions) * _stored_positions(planned.request)
        for planned in plan.work
        if isinstance(planned.request, Read) and not planned.optional
    )
    return _BYTES_A_NUMBER * sites * plan.model.info.layers * plan.model.info.width


def _stored_positions(read: Read) -> int:
    if read.positions:
        return len(read.positions)
    return 1 if read.activations else 0


def _rows(plans: Sequence[Plan], rehearsal: Rehearsal, store: Store) -> Iterator[dict[str, Any]]:
    understudies = {name: understudy for name, (_, understudy) in rehearsal.models.items()}
    for plan in plans:
        # A model may also be another's base, and its turns count once.
        understudy = understudies.pop(plan.model.info.name, Understudy(plan.model.info))
        yield {"model": plan.model.info.name} | _cost(plan, understudy, store)
    for name, (found, understudy) in rehearsal.helpers.items():
        yield {"model": f"{name} (as judge)"} | _cost(Plan(found), understudy, store)


def _cost(plan: Plan, understudy: Understudy, store: Store) -> dict[str, Any]:
    found = plan.model
    if isinstance(found, Endpoint):
        turns = [turn for group in understudy.waiting for turn in group]
        return {
            "remote": True,
            "prompts": len(turns),
            "units": len(turns) + understudy.finished,
            "finished_units": understudy.finished,
            "packed_tokens": sum(turn.rough_prompt_tokens for turn in turns),
            "generated_tokens": sum(turn.max_new_tokens for turn in turns),
            "optional_tokens": 0,
        }
    from selfreport.models.capacity import download_bytes
    from selfreport.runs.cost import add_turns, cost_of

    cost = cost_of(plan.work, found, store, plan.finished_before)
    add_turns(cost, understudy, found)
    sizes = {
        "memory": found.memory_bytes,
        "download": download_bytes(found),
        "disk": _stored_bytes(plan),
    }
    return {"remote": False, **asdict(cost), **sizes, "seconds": cost.seconds(found)}
