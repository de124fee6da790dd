"""What a local model needs of those who do its units: one worker in this process, or many through Ray."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol

from pydantic import Field

from selfreport.strict import Flag, Settings

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint

# A method of `Worker`.
Task = Literal["read", "reply"]
PANEL = "Large models and clusters"


class RaySettings(Settings):
    address: Annotated[str | None, Flag("Join this Ray cluster.", "ADDRESS", "ray", PANEL)] = None
    """None starts Ray on this machine, if there is more than one worker."""
    gpus: Annotated[float | None, Field(ge=0), Flag("GPUs for each worker.", "N", "gpus-per-worker", PANEL)] = None
    """None shares out the GPUs of this machine, or of the cluster."""
    cpus: int | None = Field(default=None, ge=1)
    """For each worker. None shares them out."""


class Workers(Protocol):
    checkpoint: "Checkpoint"

    def prepare(self, tunes: bool) -> None:
        """Called before the first unit, so that loading is kept out of the estimate of time left.

        Units that tune the model load it themselves.
        """

    def each(self, task: Task, units: Sequence[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
        """Each unit's index and result, in the order in which they finish."""

    def unload(self) -> None: ...
