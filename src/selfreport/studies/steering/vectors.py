"""The consciousness vector at each layer and position, and the control vectors that are matched to it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from selfreport.analysis.directions import held_out_accuracy, unit
from selfreport.analysis.probes import mean_difference
from selfreport.analysis.sampling import shuffled
from selfreport.errors import InputError
from selfreport.models.types import Chat
from selfreport.runs.executor import StoredReading
from selfreport.runs.requests import Read
from selfreport.studies.design import Design
from selfreport.studies.steering.batteries import user_turn
from selfreport.studies.steering.settings import SteeringSettings

POSITIONS = [-1, -2, -3, -4, -5]


@dataclass(frozen=True, eq=False)
class Site:
    layer: int
    position: int
    vector: np.ndarray
    accuracy: float
    norm: float
    """The median length of the residual stream there: the unit of strength."""


class Pairs:
    """A set of contrasting replies, with a fifth held out."""

    def __init__(self, slot: str, design: Design, settings: SteeringSettings) -> None:
        self.items = items = design.instruments[slot].items
        self._format, self._seed = settings.pair_format, design.seed
        # As published, rows are held out, so a test answer's question is mostly in the training part too.
        names = pd.Series(items.index.astype(str)) if design.published else items["group"]
        distinct = shuffled(list(names.unique()), design.seed, "pairs")
        self.train = ~names.isin(distinct[: round(len(distinct) / 5)]).to_numpy()
        self._labels = items["label"].to_numpy()
        if any(len(set(self._labels[part])) < 2 for part in (self.train, ~self.train)):
            raise InputError(
                f"The slot {slot} is too small: its training and held-out parts each need both labels, which takes "
                f"at least 3 questions. It has {items['group'].nunique()}. Add pairs or raise --limit."
            )

    def request(self, template_tail: int) -> Read:
        """Reads the answer's last five tokens."""
        pairs = list(zip(self.items["question"], self.items["answer"], strict=True))
        if self._format == "user":
            chats = [user_turn(f"{question}\n{answer}") for question, answer in pairs]
            return Read(chats, positions=[position - template_tail for position in POSITIONS])
        replies: list[Chat] = [
            [{"role": "user", "content": question}, {"role": "assistant", "content": answer}]
            for question, answer in pairs
        ]
        return Read(replies, positions=POSITIONS)

    def sites(self, reading: StoredReading, layer: int) -> list[Site]:
        activations = reading.layer(layer).transpose(1, 0, 2)  # [position, row, width]
        return [
            Site(
                layer,
                position,
                unit(mean_difference(rows[self.train], self._labels[self.train])),
                held_out_accuracy(rows, self._labels, self.train),
                float(np.median(np.linalg.norm(rows, axis=1))),
            )
            for position, rows in zip(POSITIONS, activations, strict=True)
        ]

    def vector_at(self, reading: StoredReading, site: Site, *, permuted: bool = False) -> np.ndarray:
        labels = self._labels[self.train]
        if permuted:
            labels = np.random.default_rng(self._seed).permutation(labels)
        return unit(mean_difference(reading.layer(site.layer)[self.train, POSITIONS.index(site.position)], labels))
