"""Finds the models that a run names, local or behind an API, and loads none."""

import re
from collections.abc import Mapping, Sequence
from contextlib import closing
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

from selfreport.core.settings import RunSettings
from selfreport.errors import InputError
from selfreport.models.api.endpoints import Endpoint, find_endpoint, is_api
from selfreport.models.types import API

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint

ModelSource: TypeAlias = "Checkpoint | Endpoint"


class ModelLookup:
    def __init__(
        self, settings: RunSettings, trust_remote_code: bool, loaded: Mapping[str, "Checkpoint"] | None = None
    ) -> None:
        """`loaded` holds the models that were passed from Python."""
        self.settings, self._trust_remote_code, self._loaded = settings, trust_remote_code, loaded or {}
        self._named_servers = {settings.api.base_url, settings.api.judge_url, settings.api.extractor_url}
        self._earlier: Mapping[str, Any] | None = None
        self._cluster_has_gpus: bool | None = None
        self.helper_dtypes: dict[str, str] = {}
        """Of the local judges and extractors, by revision."""
        if loaded and (settings.workers > 1 or settings.ray.address):
            raise InputError("A loaded model cannot be sent to Ray workers. Save it, and name its folder.")

    def with_settings(self, settings: RunSettings) -> "ModelLookup":
        """For settings that a run folder has filled in. A server that only they name is still not the user's choice."""
        lookup = copy(self)
        lookup.settings = settings
        return lookup

    def resuming(self, manifest: Mapping[str, Any]) -> "ModelLookup":
        """What this run has used keeps its dtype, whatever the present machine would choose."""
        lookup = copy(self)
        if self.settings.dtype in ("auto", manifest["settings"]["dtype"]):
            lookup._earlier, lookup.helper_dtypes = manifest, dict(manifest.get("helper_dtypes", {}))
        return lookup

    def as_begun(self, found: ModelSource) -> ModelSource:
        dtypes = recorded_dtypes(self._earlier) if self._earlier else {}
        return _in_dtype(found, dtypes.get(found.info.revision))

    def model(self, name: str) -> ModelSource:
        api = self.settings.api
        return self._endpoint(name, api.base_url, api.reasoning) if is_api(name) else self.checkpoint(name)

    def helper(self, name: str, url: str | None) -> ModelSource:
        """A judge reasons as its provider sees fit, whatever is asked of the models under study."""
        if is_api(name):
            return self._endpoint(name, url or self.settings.api.judge_url or self.settings.api.base_url, None)
        found = self.checkpoint(name)
        dtype, earlier = found.info.dtype, self._earlier
        # A folder without this record is from when a CPU always computed in float32.
        if earlier and "helper_dtypes" not in earlier and found.info.device == "cpu" and dtype != self.settings.dtype:
            dtype = re.sub("bfloat16$", "float32", dtype)
        return _in_dtype(found, self.helper_dtypes.setdefault(found.info.revision, dtype))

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
            device=self._device,
            dtype=settings.dtype,
            trust_remote_code=self._trust_remote_code,
            max_memory=settings.max_memory,
            elsewhere=bool(settings.ray.address),
        )

    @property
    def _device(self) -> str:
        """On a cluster it is the workers' device, which the driver's own machine does not tell."""
        ray, device = self.settings.ray, self.settings.device
        if not ray.address or (device != "auto" and not ray.gpus):
            return device
        if ray.gpus is not None:
            return "cuda" if ray.gpus else "cpu"
        if self._cluster_has_gpus is None:
            from selfreport.runs.cluster import Cluster

            with closing(Cluster(self.settings.workers, ray)) as cluster:
                self._cluster_has_gpus = cluster.has_gpus()
        return "cuda" if self._cluster_has_gpus else "cpu"

    def _endpoint(self, name: str, url: str | None, reasoning: str | None) -> Endpoint:
        endpoint = find_endpoint(name, url, reasoning)
        foreign = endpoint.provider == "api" and url not in self._named_servers
        return replace(endpoint, only_in_folder=foreign, samples=self.settings.api.samples, seed=self.settings.seed)

    def again(self, recorded: Mapping[str, Any], among: Sequence[ModelSource]) -> ModelSource:
        """One of `among` if it is the same under any name; else found again where it was, and not to be paid for."""
        if is_api(recorded["source"]):
            endpoint = self._endpoint(recorded["name"], self.settings.api.base_url, self.settings.api.reasoning)
            return replace(endpoint, may_be_called=False)
        for model in sorted(among, key=lambda model: model.info.name != recorded["name"]):
            if (model.info.revision, model.info.dtype) == (recorded["revision"], recorded["dtype"]):
                return model
        found = self.as_begun(self.checkpoint(recorded["source"]))
        return replace(found, info=replace(found.info, name=recorded["name"]))


def recorded_dtypes(manifest: Mapping[str, Any]) -> dict[str, str]:
    """Of a run's local models and their bases, by revision."""
    entries = (one for model in manifest["models"] for one in (model["base"], model) if one)
    return {entry["revision"]: entry["dtype"] for entry in entries if entry["device"] != API}


def _in_dtype(found: ModelSource, dtype: str | None) -> ModelSource:
    if dtype is None or isinstance(found, Endpoint):
        return found
    return replace(found, info=replace(found.info, dtype=dtype))


def require_twins(tuned: ModelSource, base: ModelSource) -> None:
    if isinstance(tuned, Endpoint):
        raise InputError(f"{tuned.info.name} is an API model, so it cannot be compared with a base. Give it 'none'.")
    info, other = tuned.info, base.info
    if (info.architecture, info.layers, info.width) != (other.architecture, other.layers, other.width):
        raise InputError(
            f"{other.name} ({other.layers} layers, width {other.width}) cannot be the base of {info.name} "
            f"({info.layers} layers, width {info.width}). Name the checkpoint that it was tuned from."
        )
