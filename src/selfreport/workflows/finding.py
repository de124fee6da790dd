"""Finds the models that a run names, local or behind an API, and loads none."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from selfreport.errors import InputError
from selfreport.models.api.endpoints import Endpoint, find_endpoint, is_api
from selfreport.workflows.settings import Settings

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint

Found: TypeAlias = "Checkpoint | Endpoint"


class Finder:
    def __init__(
        self, settings: Settings, trust_remote_code: bool, loaded: Mapping[str, "Checkpoint"] | None = None
    ) -> None:
        """`loaded` holds the models that were passed from Python."""
        self.settings, self._trust_remote_code, self._loaded = settings, trust_remote_code, loaded or {}
        self._named_servers = {settings.api.base_url, settings.api.judge_url, settings.api.extractor_url}
        if loaded and (settings.workers > 1 or settings.ray.address):
            raise InputError("A loaded model cannot be sent to Ray workers. Save it, and name its folder.")

    def with_settings(self, settings: Settings) -> "Finder":
        """For settings that a run folder has filled in. A server that only they name is still not the user's choice."""
        finder = copy(self)
        finder.settings = settings
        return finder

    def model(self, name: str) -> Found:
        api = self.settings.api
        return self._endpoint(name, api.base_url, api.reasoning) if is_api(name) else self.checkpoint(name)

    def helper(self, name: str) -> Found:
        """A judge reasons as its provider sees fit, whatever is asked of the models under study."""
        api = self.settings.api
        url = (api.extractor_url if name == self.settings.denial.extractor else None) or api.judge_url or api.base_url
        return self._endpoint(name, url, None) if is_api(name) else self.checkpoint(name)

    def checkpoint(self, name: str) -> "Checkpoint":
        if name in self._loaded:
            return self._loaded[name]
        if is_api(name):
            raise InputError(f"{name} is an API model, and this needs its activations. Name a hub id or a folder.")
        # Imported here, so that a run of API models never loads torch.
        from selfreport.models.checkpoint import find_checkpoint

        settings = self.settings
        return find_checkpoint(
            name,
            device="cpu" if settings.ray.address and settings.device == "auto" else settings.device,
            dtype=settings.dtype,
            trust_remote_code=self._trust_remote_code,
            max_memory=settings.max_memory,
            gpus_elsewhere=bool(settings.ray.address and settings.ray.gpus),
        )

    def _endpoint(self, name: str, url: str | None, reasoning: str | None) -> Endpoint:
        endpoint = find_endpoint(name, url, reasoning)
        return replace(endpoint, only_in_folder=endpoint.provider == "api" and url not in self._named_servers)

    def again(self, recorded: Mapping[str, Any], among: Sequence[Found]) -> Found:
        """One of `among` if it is the same under any name; else found again where it was."""
        if is_api(recorded["source"]):
            return self.model(recorded["name"])
        for one in sorted(among, key=lambda one: one.info.name != recorded["name"]):
            if (one.info.revision, one.info.dtype) == (recorded["revision"], recorded["dtype"]):
                return one
        found = self.checkpoint(recorded["source"])
        return replace(found, info=replace(found.info, name=recorded["name"]))


def require_twins(tuned: Found, base: Found) -> None:
    if isinstance(tuned, Endpoint):
        raise InputError(f"{tuned.info.name} is an API model, so it cannot be compared with a base. Give it 'none'.")
    one, other = tuned.info, base.info
    if (one.architecture, one.layers, one.width) != (other.architecture, other.layers, other.width):
        raise InputError(
            f"{other.name} ({other.layers} layers, width {other.width}) cannot be the base of {one.name} "
            f"({one.layers} layers, width {one.width}). Name the checkpoint that it was tuned from."
        )
