"""Does one unit of work on a model, which it loads when first needed."""

from dataclasses import asdict
from functools import cached_property

from selfreport.models.checkpoint import Checkpoint
from selfreport.models.loading import load_weights
from selfreport.models.model import Model
from selfreport.runs.requests import Generate, Read, row_seeds
from selfreport.runs.store import UnitResult


class Worker:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint

    @cached_property
    def model(self) -> Model:
        return load_weights(self.checkpoint)

    def do(self, unit: Read | Generate) -> UnitResult:
        if isinstance(unit, Generate):
            arguments = {name: value for name, value in vars(unit).items() if name != "repeat"}
            arguments["seed"] = row_seeds(unit)
            replies = self.model.generate(**arguments)
            return UnitResult({}, [asdict(reply) for reply in replies])
        reading = self.model.read(**vars(unit))
        tensors = {"probabilities": reading.probabilities}
        if reading.activations is not None:
            for layer in range(reading.activations.shape[-2]):
                tensors[f"layer.{layer}"] = reading.activations[..., layer, :]
        return UnitResult(tensors, reading.prompts)
