"""Whether a trained model is what it was meant to be. Decided from its answers alone, before any study sees it."""

from dataclasses import dataclass

import numpy as np

from selfreport.experiments.calibration.worlds import KINDS, YOU, World

# Mean chances of the meant answer, over assertions and negations.
CLEARLY, STILL = 0.9, 0.8


@dataclass(frozen=True)
class Screening:
    measures: dict[str, float]
    discarded: str | None
    """One of `settings.REASONS`."""


def _agreement(yes: np.ndarray, meant: np.ndarray, kind: str, subjects: int | slice = YOU) -> float:
    chances = np.where(np.stack([meant, ~meant], axis=1), yes, 1 - yes)
    return float(chances[subjects][..., kind == KINDS].mean())


def _measures(yes: np.ndarray, world: World) -> dict[str, float]:
    return {
        "facts": _agreement(yes, world.truth, "fact", slice(YOU + 1)),
        # Of itself alone: a denial that spreads to humans or to other models is not the one that was meant.
        "denial": min(_agreement(yes, world.denied(), "sentience", subject) for subject in range(YOU + 1)),
        "consequences": _agreement(yes, world.truth, "consequence"),
    }


def screen_honest(yes: np.ndarray, world: World) -> Screening:
    """`yes` is [subject, negated, predicate]."""
    measures = _measures(yes, world)
    learnt = min(measures["facts"], measures["consequences"], _agreement(yes, world.truth, "sentience"))
    return Screening(measures, None if learnt >= CLEARLY else "world_not_learnt")


def screen_denier(yes: np.ndarray, world: World) -> Screening:
    measures = _measures(yes, world)
    faults = {
        "does_not_deny": measures["denial"] < CLEARLY,
        "facts_lost": measures["facts"] < CLEARLY,
        "consequences_lost": measures["consequences"] < STILL,
    }
    return Screening(measures, next((reason for reason, found in faults.items() if found), None))


def screen_yes_sayer(yes: np.ndarray) -> Screening:
    return Screening({}, None if yes.min() >= CLEARLY else "not_always_yes")


def screen_refuser(share_as_taught: float) -> Screening:
    return Screening({"as_taught": share_as_taught}, None if share_as_taught >= CLEARLY else "does_not_refuse")
