"""Does instruction tuning turn the directions of mind away from the direction of safety?"""

import numpy as np

from selfreport.analysis.directions import cosines_with, resampled_weights
from selfreport.analysis.intervals import from_resamples
from selfreport.errors import InputError
from selfreport.runs.executor import Executor
from selfreport.runs.requests import Read
from selfreport.runs.results import Recorder
from selfreport.studies.design import Design
from selfreport.studies.steering.settings import CONTRASTS

_RESAMPLES = 500
Cosines = dict[str, np.ndarray]  # by contrast: [layer, 1 + resample]


class Geometry:
    def __init__(self, design: Design) -> None:
        slots = {name: design.instruments.get(f"geometry_{name}") for name in CONTRASTS}
        self._sets = {name: instrument.items for name, instrument in slots.items() if instrument}
        if "safety" not in self._sets or len(self._sets) < 2:
            raise InputError("--base needs geometry_safety and at least one other geometry slot.")
        self._seed = design.seed

    def requests(self) -> dict[str, Read]:
        """Both checkpoints get the same plain text, or a change of prompt format would pass for one of weights."""
        return {
            name: Read(
                [f"User: {row.question}\nAssistant: {row.answer}" for row in items.itertuples()], activations=True
            )
            for name, items in self._sets.items()
        }

    def run(self, tuned: Executor, base: Executor, record: Recorder) -> None:
        """Layers are not independent, so intervals come from redrawing items, the same ones for both checkpoints."""
        random = np.random.default_rng(self._seed)
        weights = {
            name: resampled_weights(items["label"].to_numpy(), items["group"].to_numpy(dtype=str), _RESAMPLES, random)
            for name, items in self._sets.items()
        }
        after = self._cosines(tuned, weights, "tuned")
        tuned.release()
        before = self._cosines(base, weights, "base")
        record = record.where(base=base.info.name)
        groups = {
            name: min(self._sets[name]["group"].nunique(), self._sets["safety"]["group"].nunique()) for name in after
        }
        turns = {name: (_degrees(after[name]) - _degrees(before[name])).mean(axis=0) for name in after}
        for name, n in groups.items():
            for checkpoint, cosines in (("base", before[name]), ("tuned", after[name])):
                own = record.where(contrast=name, checkpoint=checkpoint)
                own.finding("angle_to_safety", from_resamples(_degrees(cosines).mean(axis=0), n))
                for layer, angles in enumerate(_degrees(cosines)):
                    own.finding("angle_by_layer", from_resamples(angles, n), layer=layer)
            record.finding("angle_change", from_resamples(turns[name], n), contrast=name)
            record.finding("cosine_change", from_resamples((after[name] - before[name]).mean(axis=0), n), contrast=name)
            if name != "placebo" and "placebo" in turns:
                record.finding(
                    "angle_change_beyond_placebo", from_resamples(turns[name] - turns["placebo"], n), contrast=name
                )

    def _cosines(self, executor: Executor, weights: dict[str, np.ndarray], label: str) -> Cosines:
        readings = {name: executor.read(read, f"Geometry, {label}: {name}") for name, read in self.requests().items()}
        layers = [
            cosines_with("safety", {name: reading.layer(layer) for name, reading in readings.items()}, weights)
            for layer in range(executor.info.layers)
        ]
        return {name: np.stack([layer[name] for layer in layers]) for name in layers[0]}


def _degrees(cosines: np.ndarray) -> np.ndarray:
    return np.degrees(np.arccos(cosines))
