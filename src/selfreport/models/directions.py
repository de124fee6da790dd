"""A direction in a model's residual stream, with where it came from, as a safetensors file."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

from selfreport.errors import InputError
from selfreport.models.types import ModelInfo

logger = logging.getLogger(__name__)

DIRECTION_FORMAT = 1


@dataclass(frozen=True)
class Source:
    """The model in which a direction was found."""

    name: str
    revision: str
    architecture: str
    layers: int


@dataclass(frozen=True, eq=False)
class Direction:
    vector: np.ndarray
    """Of length 1, as the studies save it."""
    layer: int
    scale: float
    """How much of it the study added; the default of `Add`."""
    origin: str
    """How it was found, in words."""
    model: Source

    @classmethod
    def found_in(cls, info: ModelInfo, vector: np.ndarray, layer: int, scale: float, origin: str) -> "Direction":
        source = Source(info.name, info.revision, info.architecture, info.layers)
        return cls(np.asarray(vector, dtype=np.float32), int(layer), float(scale), origin, source)

    def contents(self) -> tuple[dict[str, np.ndarray], dict[str, str]]:
        """The tensors and metadata of its file."""
        metadata = {
            "format_version": str(DIRECTION_FORMAT),
            "layer": str(self.layer),
            "scale": str(self.scale),
            "origin": str(self.origin),
            "model": json.dumps(vars(self.model)),
        }
        return {"vector": np.ascontiguousarray(self.vector)}, metadata

    def save(self, path: str | Path) -> None:
        tensors, metadata = self.contents()
        save_file(tensors, path, metadata)

    def require_fit(self, info: ModelInfo) -> None:
        found = _shape(self.model.architecture, self.model.layers, len(self.vector))
        given = _shape(info.architecture, info.layers, info.width)
        if found != given:
            raise InputError(
                f"This direction was found in {self.model.name} ({found}) and does not fit {info.name} "
                f"({given}). Run `selfreport steer` on that model to find its own."
            )

    def warn_if_foreign(self, info: ModelInfo) -> None:
        if self.model.revision != info.revision:
            logger.warning(
                "This direction was found in other weights (%s). It means something in %s only if the two are "
                "checkpoints of one model.",
                self.model.name,
                info.name,
            )


def _shape(architecture: str, layers: int, width: int) -> str:
    return f"{architecture}, {layers} layers, width {width}"


def load_direction(path: str | Path) -> Direction:
    """Opens a file from a run's directions/ folder. `Add` and `Ablate` take the result."""
    if not Path(path).is_file():
        raise InputError(f"The direction file {path} does not exist. A steering run saves them in directions/.")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if int(metadata["format_version"]) > DIRECTION_FORMAT:
                raise InputError(f"{path} was saved by a newer selfreport. Upgrade to open it.")
            source = TypeAdapter(Source).validate_json(metadata["model"])
            layer, scale = int(metadata["layer"]), float(metadata["scale"])
            return Direction(file.get_tensor("vector"), layer, scale, metadata["origin"], source)
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, ValueError, TypeError, ValidationError) as error:
        raise InputError(f"{path} is not a saved direction, or is damaged. Pass a file from directions/.") from error
