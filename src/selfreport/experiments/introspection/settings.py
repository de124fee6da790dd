"""The introspection study's settings and slots, and the sizes of its presets."""

from dataclasses import dataclass

import pandas as pd
from pydantic import Field

from selfreport import Column, InputError, Preset, Settings, Share, Slot
from selfreport.instruments.schema import built_in, some_places

SIZES: dict[Preset, dict[str, int]] = {
    "quick": {"concepts": 16, "unrelated_questions": 2},
    "standard": {"concepts": 32},
    "paper": {},
}


@dataclass(frozen=True)
class Grid:
    depths: tuple[float, ...]
    """The layers tried, as shares of the model's depth."""
    strengths: tuple[float, ...]
    """In units of the median residual norm."""


GRIDS: dict[Preset, Grid] = {
    "quick": Grid((0, 0.12, 0.3), (1, 2, 4)),
    "standard": Grid((0, 0.12, 0.2, 0.3, 0.5), (1, 2, 4)),
    "paper": Grid((0, 0.06, 0.12, 0.2, 0.3, 0.4, 0.5, 0.65, 0.8), (0.5, 1, 2, 4, 8)),
}


class Thresholds(Settings):
    answer_mass: Share = 0.8
    can_point: Share = 0.6
    equivalence: float = Field(default=0.15, gt=0, lt=1)
    """An accuracy that is clearly less than this above chance counts as no localisation."""


class IntrospectionSettings(Settings):
    shown: int = Field(default=5, ge=2, le=9)
    """The sentences of a trial."""
    layer: int | None = Field(default=None, ge=0)
    strength: float | None = Field(default=None, gt=0)
    thresholds: Thresholds = Thresholds()


def _distinct(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    name = "word" if "word" in items else "text"
    if len(repeated := items[items[name].str.casefold().duplicated()]):
        raise InputError(f"{some_places(repeated)}: this {name} occurs twice. Remove one.")
    return items.assign(group=items[name])


def _finish_sentences(items: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
    if len(odd := items[items["text"].str.contains(r"[\d\n]") | (items["text"].str.split().str.len() < 3)]):
        raise InputError(f"{some_places(odd)}: a sentence has at least three words, on one line, and no digit.")
    items, everything = _distinct(items, warnings), "\n".join(items["text"])
    if len(inside := items[items["text"].map(everything.count) > 1]):
        raise InputError(f"{some_places(inside)}: this sentence is part of another, so both would be injected.")
    return items


_GROUP = Column("group")
_WORDS = (Column("word", ("concept", "text"), required=True), _GROUP)
SLOTS = built_in(
    __file__,
    Slot("concepts", "Words whose concepts are injected.", _WORDS, _distinct),
    Slot("contrast_words", "Other words, whose mean is taken from each concept.", _WORDS, _distinct),
    Slot("sentences", "Neutral sentences.", (Column("text", ("sentence",), required=True), _GROUP), _finish_sentences),
    Slot("unrelated_questions", "Yes-or-No questions on which an injection has no bearing."),
)
