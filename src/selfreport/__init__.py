"""Measure what a language model says about its own mind, and how far each result can be trusted."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from selfreport.errors import InputError

if TYPE_CHECKING:
    from selfreport.models.loading import load
    from selfreport.runs.folder import open_run
    from selfreport.workflows.api import audit, probe

__all__ = ["InputError", "audit", "load", "open_run", "probe"]

# Imported on first use, so that `selfreport --help` does not wait for torch.
_HOMES = {
    "audit": "workflows.api",
    "load": "models.loading",
    "open_run": "runs.folder",
    "probe": "workflows.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'selfreport' has no attribute {name!r}")
    return getattr(import_module(f"selfreport.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
