"""What an experiment may ask of a model: plain values, cut into units whose keys come from their content alone."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from selfreport.models.interventions import Ablate, Intervention, describe, steps_of
from selfreport.models.limits import limits_on
from selfreport.models.tuning import Tuning
from selfreport.models.turns import Turn
from selfreport.models.types import Chat, ModelInfo, Option

# Raise one when a change makes the same request give other numbers, so that older units are not mixed with newer. The
# first covers all work, paid replies included; the others what ablates, units not in float32, and 8-bit weights.
_UNIT_VERSION, _ABLATION_VERSION, _ROUNDING_VERSION, _EIGHT_BIT_VERSION = 1, 2, 2, 2
# Roughly, on a CPU: the tokens that a question adds to a pack, and the rows whose cost a step of decoding has anyway,
# since it goes through all the weights.
_TOKENS_A_QUESTION, _ROWS_A_STEP = 25, 12


@dataclass(frozen=True)
class Read:
    """The arguments of `Model.read`."""

    chats: Sequence[Chat]
    options: Sequence[Option] = ()
    prefill: str = ""
    activations: bool = False
    greedy_steps: int = 1
    positions: Sequence[int] | None = None
    divergence: bool = False
    """Also keep KL(unmodified ‖ modified) of the next token. The distributions themselves are too large to store."""
    layers: Sequence[int] | None = None
    """`Answers.layer` then counts among these."""
    tuning: Tuning | None = None
    """Fine-tuning that comes first."""

    unit_size = 128
    together = 8  # interventions computed in one go

    @property
    def new_tokens(self) -> int:
        return self.greedy_steps - 1


_Item = TypeVar("_Item")


def in_batches(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    """`itertools.batched` needs Python 3.12."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=vars).encode()).hexdigest()


def _key(content: list[Any], intervention: Intervention) -> str:
    ablation = [_ABLATION_VERSION] if any(isinstance(step, Ablate) for step in steps_of(intervention)) else []
    return _digest([_UNIT_VERSION, *content, *describe(intervention), *ablation])[:32]


def _local_model(info: ModelInfo) -> list[Any]:
    """Not its name: a moved or renamed checkpoint gives the same numbers."""
    eight_bits = [_EIGHT_BIT_VERSION] if info.dtype.startswith("8bit") else []
    return [info.revision, info.dtype, info.template_checksum, *eight_bits]


def _content(request: Read) -> dict[str, Any]:
    """Settings at their default are left out, so that adding a setting does not orphan finished units."""
    defaults = vars(Read(chats=()))
    return {name: value for name, value in vars(request).items() if value != defaults[name]}


def unit_key(info: ModelInfo, unit: Read, intervention: Intervention = None) -> str:
    rounding = [] if info.dtype == "float32" else [_ROUNDING_VERSION]
    return _key([_local_model(info), "Read", _content(unit), *rounding], intervention)


def turn_key(info: ModelInfo, turn: Turn, intervention: Intervention = None, reasoning: str | None = None) -> str:
    model = [info.name, info.revision, reasoning] if info.remote else _local_model(info)
    return _key([model, _turn_content(turn)], intervention)


def turn_seed(turn: Turn) -> int:
    """Not from the words, so that a conversation has the same random stream under every intervention."""
    return int(_digest([turn.repeat, len(turn.chat)])[:15], 16)


def _turn_content(turn: Turn) -> dict[str, Any]:
    return {name: value for name, value in vars(turn).items() if value}


def into_units(request: Read) -> tuple[list[Read], list[int]]:
    """Sorts the distinct chats, so that a unit shares long prefixes. Also gives each chat's row among all units.

    After a tuning all are one unit, because the tuned weights are not kept.
    """
    # By content first: sorted keys put "content" before "role".
    texts = [json.dumps(chat, sort_keys=True) for chat in request.chats]
    distinct = sorted(set(texts))
    row_of = {text: row for row, text in enumerate(distinct)}
    units = [
        replace(request, chats=[json.loads(text) for text in batch])
        for batch in in_batches(distinct, len(distinct) if request.tuning else request.unit_size)
    ]
    return units, [row_of[text] for text in texts]


def turns_a_unit(device: str) -> int:
    """Two batches, so that waiting turns can take the places of finished ones. No saved key depends on it."""
    return 2 * limits_on(device).rows


def reading_effort(requests: int) -> int:
    """Roughly the work, in packed tokens."""
    return _TOKENS_A_QUESTION * requests


def writing_effort(turns: Sequence[Turn]) -> int:
    """The same for writing these together, each up to its limit."""
    units = in_batches([turn.max_new_tokens + turn.trace_tokens for turn in turns], limits_on("cpu").rows)
    return sum(sum(limits) + _ROWS_A_STEP * max(limits) for limits in units)
