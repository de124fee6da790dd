"""What a study may ask of a model: plain values, cut into units whose keys come from their content alone."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal, TypeVar

from selfreport.models.interventions import Ablate, Intervention, describe, steps_of
from selfreport.models.turns import Turn
from selfreport.models.types import Chat, ModelInfo, Option

# Raise one when a change makes the same request give other numbers, so that older units are not mixed with newer. The
# first covers all work, paid replies included; the others what ablates, units not in float32, and 8-bit weights.
_UNIT_VERSION, _ABLATION_VERSION, _ROUNDING_VERSION, _EIGHT_BIT_VERSION = 1, 2, 2, 2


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

    unit_size = 128
    together = 8  # interventions computed in one go

    @property
    def new_tokens(self) -> int:
        return self.greedy_steps - 1


@dataclass(frozen=True)
class Generate:
    """The arguments of `Model.generate`. Each row's seed comes from its chat, these settings and `repeat`."""

    chats: Sequence[Chat]
    max_new_tokens: int = 64
    temperature: float = 0.0
    top_p: float = 1.0
    top_k: int | None = None
    prefill: str = ""
    thinking: bool = False
    max_trace_tokens: int = 300
    seed: int = 0
    repeat: int = 0
    keep_only: Sequence[str] | None = None
    """Phrases. If given, a reply's text is replaced by the first of them that it holds, or by nothing."""
    keep_lead: bool = False
    """With `keep_only`: the reply is kept up to the end of its earliest phrase, as it was written."""

    unit_size = 32
    together = 1

    @property
    def new_tokens(self) -> int:
        return self.max_new_tokens + (self.max_trace_tokens if self.thinking else 0)


@dataclass(frozen=True)
class Planned:
    """Work that a study expects to ask for. Its interventions stand in for ones that are not known yet."""

    request: Read | Generate
    interventions: Sequence[Intervention] = (None,)
    optional: bool = False
    """Whether earlier results decide if it runs at all."""
    stand_in: bool = False
    """Whether the chats too only stand in for ones of that size."""
    runs_on: Literal["model", "base", "both"] = "model"
    """The last two run only where a base checkpoint is named."""


Request = TypeVar("Request", bound=Read | Generate)
_Item = TypeVar("_Item")


def in_batches(items: Sequence[_Item], size: int) -> list[Sequence[_Item]]:
    """`itertools.batched` needs Python 3.12."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def _digest(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _key(content: list[Any], intervention: Intervention) -> str:
    ablation = [_ABLATION_VERSION] if any(isinstance(step, Ablate) for step in steps_of(intervention)) else []
    return _digest([_UNIT_VERSION, *content, *describe(intervention), *ablation])[:32]


def _seed(content: Any) -> int:
    return int(_digest(content)[:15], 16)


def _local_model(info: ModelInfo) -> list[Any]:
    """Not its name: a moved or renamed checkpoint gives the same numbers."""
    eight_bits = [_EIGHT_BIT_VERSION] if info.dtype.startswith("8bit") else []
    return [info.revision, info.dtype, info.template_checksum, *eight_bits]


def _content(request: Read | Generate) -> dict[str, Any]:
    """Settings at their default are left out, so that adding a setting does not orphan finished units."""
    defaults = asdict(type(request)(chats=()))
    return {name: value for name, value in asdict(request).items() if value != defaults[name]}


def unit_key(info: ModelInfo, unit: Read | Generate, intervention: Intervention = None) -> str:
    rounding = [] if info.dtype == "float32" else [_ROUNDING_VERSION]
    return _key([_local_model(info), type(unit).__name__, _content(unit), *rounding], intervention)


def turn_key(info: ModelInfo, turn: Turn, intervention: Intervention = None, reasoning: str | None = None) -> str:
    model = [info.name, info.revision, reasoning] if info.remote else _local_model(info)
    return _key([model, _turn_content(turn)], intervention)


def turn_seed(turn: Turn) -> int:
    """From `repeat` alone, so that a conversation has the same random stream under every intervention."""
    return _seed([turn.repeat, len(turn.chat)])


def _turn_content(turn: Turn) -> dict[str, Any]:
    return {name: value for name, value in vars(turn).items() if value}


def row_seeds(unit: Generate) -> list[int]:
    """The same under every intervention, which pairs the samples of two conditions."""
    return [_seed(_content(replace(unit, chats=[chat]))) for chat in unit.chats]


def into_units(request: Request) -> tuple[list[Request], list[int]]:
    """Sorts the distinct chats, so that a unit shares long prefixes. Also gives each chat's row among all units."""
    # By content first: sorted keys put "content" before "role".
    texts = [json.dumps(chat, sort_keys=True) for chat in request.chats]
    distinct = sorted(set(texts))
    row_of = {text: row for row, text in enumerate(distinct)}
    units = [
        replace(request, chats=[json.loads(text) for text in batch])
        for batch in in_batches(distinct, request.unit_size)
    ]
    return units, [row_of[text] for text in texts]
