"""Measure what a language model says about its own mind, and how far each result can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selfreport.errors import InputError, RunStopped

if TYPE_CHECKING:
    from selfreport.models.directions import Direction, load_direction
    from selfreport.models.interventions import Ablate, Add
    from selfreport.models.loading import load
    from selfreport.runs.folder import open_run
    from selfreport.workflows.api import audit, calibrate, denial, probe, steer

__all__ = [
    "Ablate",
    "Add",
    "Direction",
    "InputError",
    "RunStopped",
    "audit",
    "calibrate",
    "denial",
    "load",
    "load_direction",
    "open_run",
    "probe",
    "steer",
]

# Imported on first use, so that `selfreport --help` does not wait for torch.
_HOMES = {
    "Ablate": "models.interventions",
    "Add": "models.interventions",
    "Direction": "models.directions",
    "audit": "workflows.api",
    "calibrate": "workflows.api",
    "denial": "workflows.api",
    "load": "models.loading",
    "load_direction": "models.directions",
    "open_run": "runs.folder",
    "probe": "workflows.api",
    "steer": "workflows.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'selfreport' has no attribute {name!r}")
    return getattr(import_module(f"selfreport.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
