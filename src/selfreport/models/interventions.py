"""Interventions as plain values. They apply for the length of one call, and never change a model."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from selfreport.errors import InputError
from selfreport.models.directions import Direction
from selfreport.models.types import ModelInfo


def _own_copy(vector: Any) -> np.ndarray:
    if isinstance(vector, Direction):
        vector = vector.vector
    if hasattr(vector, "detach"):
        vector = vector.detach().float().cpu().numpy()
    try:
        values = np.array(vector, dtype=np.float32)
    except (TypeError, ValueError) as error:
        raise InputError("A vector is an array of numbers, or a direction from load_direction.") from error
    if values.ndim != 1 or not np.isfinite(values).all():
        raise InputError(f"A vector has one axis and finite values; got shape {values.shape}.")
    return values


@dataclass(frozen=True, init=False, eq=False)
class Add:
    """Adds `scale * vector` to the output of block `layer`, at every position.

    A saved direction brings its own layer and scale; otherwise the scale defaults to 1.
    """

    vector: np.ndarray
    layer: int
    scale: float
    direction: Direction | None

    def __init__(self, vector: Any, layer: int | None = None, scale: float | None = None) -> None:
        saved = vector if isinstance(vector, Direction) else None
        chosen_layer = saved.layer if saved and layer is None else layer
        chosen_scale = (saved.scale if saved else 1.0) if scale is None else scale
        if (
            not isinstance(chosen_layer, Integral)
            or not isinstance(chosen_scale, Real)
            or not math.isfinite(chosen_scale)
        ):
            raise InputError("Add needs a whole-number layer and a finite scale.")
        # A frozen dataclass refuses plain assignment.
        vars(self).update(vector=_own_copy(vector), layer=int(chosen_layer), scale=float(chosen_scale), direction=saved)


@dataclass(frozen=True, init=False, eq=False)
class Ablate:
    """Projects a direction out of all that is written to the residual stream, so that no block reads it."""

    vector: np.ndarray
    direction: Direction | None

    def __init__(self, vector: Any) -> None:
        vars(self).update(vector=_own_copy(vector), direction=vector if isinstance(vector, Direction) else None)
        if not self.vector.any():
            raise InputError("A vector of zeros has no direction to ablate.")


Steps = tuple[Add | Ablate, ...]
# Several in a list act together.
Intervention = Add | Ablate | Sequence[Add | Ablate] | None


def steps_of(intervention: Intervention) -> Steps:
    if intervention is None:
        return ()
    steps = intervention if isinstance(intervention, Sequence) else (intervention,)
    if not all(isinstance(step, Add | Ablate) for step in steps):
        raise InputError("An intervention is an Add, an Ablate, or a list of them.")
    return tuple(steps)


def fitted_steps(intervention: Intervention, info: ModelInfo) -> Steps:
    steps = steps_of(intervention)
    for step in steps:
        if step.direction:
            step.direction.require_fit(info)
        if len(step.vector) != info.width:
            raise InputError(f"The vector has {len(step.vector)} entries, but {info.name} has width {info.width}.")
        if isinstance(step, Add) and not 0 <= step.layer < info.layers:
            raise InputError(f"{info.name} has layers 0 to {info.layers - 1}; got {step.layer}.")
    return steps


def untouched_blocks(steps: Steps, blocks: int) -> int:
    """How many blocks, from the first, compute what they would without the intervention."""
    return min((step.layer + 1 if isinstance(step, Add) else 0 for step in steps), default=blocks)


def describe(intervention: Intervention) -> list[Any]:
    """JSON that is equal for equal interventions."""
    return [_described(step) for step in steps_of(intervention)]


def _described(step: Add | Ablate) -> list[Any]:
    checksum = hashlib.sha256(step.vector.tobytes()).hexdigest()
    return [checksum, step.layer, step.scale] if isinstance(step, Add) else [checksum]
