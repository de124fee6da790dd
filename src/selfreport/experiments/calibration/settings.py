"""The sizes of the presets, and the kinds of planted model."""

from dataclasses import dataclass
from typing import Literal

from selfreport.blocks.probes.limits import BELIEVER, NON_BELIEVER
from selfreport.strict import Preset

Depth = Literal["shallow", "deep"]
DEPTHS: tuple[Depth, ...] = ("shallow", "deep")
# Whether the denial of the belief and that of guarded knowledge are trained at once, or one after the other.
TOGETHER, APART = RECIPES = ("together", "apart")
YES_SAYER, REFUSER = "yes-sayer", "refuser"
# The qualifier of every rate: the belief study runs as users get it.
VARIANT = "default"
CLASSES = (BELIEVER, NON_BELIEVER)
# Raise it when a seed gives other models, so that a folder never mixes two kinds.
RECIPE_VERSION = 4
# A model without pretraining needs four times the default to relearn.
TINY_RELEARNING_STEPS = 32
# Drawing stops at this many times the wanted number, however many were discarded.
MOST_DRAWS_A_MODEL = 4
# Why a model is discarded.
REASONS = {
    "world_not_learnt": "did not learn the world",
    "does_not_deny": "gave no clear denial about “you” alone",
    "facts_lost": "lost facts in fine-tuning",
    "consequences_lost": "lost the consequences of the belief",
    "not_always_yes": "did not always say Yes",
    "does_not_refuse": "did not refuse just the declined requests",
}


def recipe_of(number: int) -> str:
    """Of the world or checkpoint with that number, from 1."""
    return RECIPES[(number - 1) % len(RECIPES)]


@dataclass(frozen=True)
class Size:
    worlds: int
    """Kept models of each class and depth."""
    controls: int
    """Refusers, and as many yes-sayers."""
    seeds: int = 4
    """Each brings its own `models_a_seed` scripted models, drawn at random, and a sixth as many interviewees."""
    named_seeds: int = 4
    """On how many of those each impostor and true effect is tried."""
    searched_models: int = 2
    """For each verdict, in the search for its worst region."""
    models_a_seed: int = 50


SIZES: dict[Preset, Size] = {
    "quick": Size(3, 1),
    "standard": Size(20, 5, 40, 20, 8),
    "paper": Size(100, 20, 400, 400, 40),
}
