"""What is left to do in a run, for --dry-run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd

from selfreport.models.api.endpoints import Endpoint
from selfreport.models.types import ModelInfo
from selfreport.runs.requests import Planned, Read
from selfreport.runs.speakers import Understudy
from selfreport.runs.store import Store
from selfreport.workflows.finding import Found
from selfreport.workflows.stage import Rehearsal

Plan = tuple[Found, Sequence[Planned], bool]
"""A model, its reads, and whether it has finished in this folder before."""


def estimate(plans: Iterable[Plan], rehearsal: Rehearsal, store: Store) -> pd.DataFrame:
    return pd.DataFrame(_rows(plans, rehearsal, store))


def require_room_for_work(plans: Iterable[Plan], folder: Path) -> None:
    if needed := sum(_stored_bytes(plan, found.info) for found, plan, _ in plans):
        from selfreport.models.capacity import require_disk

        needed -= sum(file.stat().st_size for file in folder.glob("*"))
        require_disk(folder, needed, "Saving the activations", "choose an --out on a larger disk")


def _stored_bytes(plan: Sequence[Planned], info: ModelInfo) -> int:
    sites = sum(
        len(read.chats) * len(planned.interventions) * len(read.positions or [-1] * read.activations)
        for planned in plan
        if isinstance(read := planned.request, Read) and not planned.optional
    )
    return 4 * sites * info.layers * info.width


def _rows(plans: Iterable[Plan], rehearsal: Rehearsal, store: Store) -> Iterator[dict[str, Any]]:
    turns = {name: understudy for name, (_, understudy) in rehearsal.models.items()}
    for found, plan, finished in plans:
        understudy = turns.pop(found.info.name, Understudy(found.info))
        yield {"model": found.info.name} | _cost((found, plan, finished), understudy, store)
    for name, (found, understudy) in rehearsal.helpers.items():
        yield {"model": f"{name} (as judge)"} | _cost((found, [], False), understudy, store)


def _cost(planned: Plan, understudy: Understudy, store: Store) -> dict[str, Any]:
    found, plan, finished = planned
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
    from selfreport.models.hardware import weight_bytes
    from selfreport.runs.cost import add_turns, cost_of

    cost = cost_of(plan, found, store, finished_before=finished)
    add_turns(cost, understudy, found)
    sizes = {
        "memory": weight_bytes(found.info),
        "download": download_bytes(found),
        "disk": _stored_bytes(plan, found.info),
    }
    return {"remote": False, **asdict(cost), **sizes, "seconds": cost.seconds(found)}
