"""Reads a direction from our own files and from those of other tools. No code in a file ever runs."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open

from selfreport.errors import InputError, first_line
from selfreport.models.directions import Direction

_SUFFIXES = (".safetensors", ".npy", ".npz", ".pt", ".pth", ".gguf")
# Those of SAELens, sparsify and the two Gemma Scopes.
_AUTOENCODER_FILES = ("sae_weights.safetensors", "sae.safetensors", "params.npz", "params.safetensors")
_CONFIGS = ("cfg.json", "config.json")
_DECODERS = ("W_dec", "w_dec", "decoder_linear.weight")
_BLOCK = re.compile(r"(?:[\w.]*\.)?(?:blocks|layers|h)\.(\d+)(?:\.(.+))?")
_NOT_RESIDUAL = re.compile(r"gemma-scope\S*-(?:mlp|att|transcoders)\b|^(?:mlp_out|attn_out|transcoder|crosscoder|clt)")


def load_direction(path: str | Path, feature: int | None = None, layer: int | None = None) -> Direction:
    """Opens a direction of ours or of another tool. `Add` and `Ablate` take the result.

    Args:
        path: A file, an autoencoder's folder, or "owner/repository/path" on the hub, with "@revision" if you like.
        feature: Of an autoencoder, the feature whose decoder direction is wanted.
        layer: The block, from 0, to whose output it belongs. Needed where the file does not say, or holds several.
    """
    for name, value in (("feature", feature), ("layer", layer)):
        if value is not None and not (isinstance(value, Integral) and value >= 0):
            raise InputError(f"The {name} of a direction is a whole number from 0; got {value!r}.")
    file = _file_of(str(path))
    try:
        if feature is None and (own := Direction.saved_in(file)):
            _agreed(own.layer, layer, path)
            return own
        vector, layer, what = _read(file, path, feature, layer)
    except InputError:
        raise
    except Exception as error:  # Each library fails on a damaged file in its own way.
        raise InputError(f"{path} is not a saved direction, or is damaged: {first_line(error)}") from error
    if not (np.isfinite(vector).all() and vector.any()):
        raise InputError(f"{path}: {what} is zero or not finite, so it is no direction.")
    origin = f"{what} of {path}, checksum {hashlib.sha256(vector.tobytes()).hexdigest()[:12]}"
    direction = Direction(vector, layer, 1.0, origin)
    # These two tools name their files so. Any other stack of rows waits for the model's depth.
    if vector.ndim == 2 and (
        named := re.search("(_(?:prompt_avg|response_avg|prompt_last)_diff)$|assistant.axis", file.stem)
    ):
        return direction.at_depth(len(vector) - bool(named[1]))
    return direction


def _read(file: Path, path: str | Path, feature: int | None, layer: int | None) -> tuple[np.ndarray, int, str]:
    arrays = _arrays(file)
    if decoder := next((name for name in _DECODERS if name in arrays), None):
        rows = arrays[decoder].T if decoder == "decoder_linear.weight" else arrays[decoder]
        if feature is None or feature >= len(rows):
            raise InputError(f"{path} is an autoencoder with the features 0 to {len(rows) - 1}. Give one as `feature`.")
        return _as_vector(rows[feature]), _agreed(_layer_of(file, path), layer, path), f"feature {feature}"
    if feature is not None:
        raise InputError(f"{path} holds no autoencoder's decoder, so it has no feature {feature}. Leave that out.")
    if by_layer := {int(name[10:]): one for name, one in arrays.items() if re.fullmatch(r"direction\.\d+", name)}:
        layer = min(by_layer) if layer is None and len(by_layer) == 1 else layer
        if layer is None or layer not in by_layer:
            raise InputError(f"{path} has a direction for the layers {sorted(by_layer)}. Give one as `layer`.")
        return _as_vector(by_layer[layer]), layer, "the control vector"
    if len(arrays) != 1:
        raise InputError(
            f"{path} should hold one array or a decoder, but holds: {', '.join(list(arrays)[:8]) or 'none'}."
        )
    vector = _as_vector(*arrays.values())
    if vector.ndim not in (1, 2):
        raise InputError(f"{path} should hold one vector, or one for each layer, but has the shape {vector.shape}.")
    return vector, _agreed(None, layer, path), "the vector"


def _as_vector(values: Any) -> np.ndarray:
    return np.array(values.detach().float().numpy() if hasattr(values, "detach") else values, np.float32).squeeze()


def _arrays(file: Path) -> Mapping[str, Any]:
    if file.suffix == ".gguf":
        from gguf import GGUFReader, dequantize

        wanted = (one for one in GGUFReader(file).tensors if one.name.startswith("direction."))
        return {one.name: dequantize(one.data, one.tensor_type) for one in wanted}
    if file.suffix not in (".npy", ".npz", ".pt", ".pth"):
        with safe_open(file, "pt") as opened:
            names = opened.keys()
            return {name: opened.get_tensor(name) for name in set(names) & set(_DECODERS) or names[:1000]}
    if file.suffix in (".npy", ".npz"):
        found = np.load(file, allow_pickle=False)
        return found if isinstance(found, Mapping) else {"": found}
    import pickle

    import torch

    try:
        found = torch.load(file, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError:
        raise InputError(f"{file} holds more than tensors, and opening it could run code. Save it as .npy.") from None
    entries = found.items() if isinstance(found, Mapping) else [("", found)]
    return {str(name): one for name, one in entries if isinstance(one, torch.Tensor)}


def _layer_of(file: Path, path: str | Path) -> int | None:
    """From the autoencoder's configuration, or else from its path. Only the residual stream will do."""
    beside = next((one for name in _CONFIGS if (one := file.with_name(name)).is_file()), None)
    config = json.loads(beside.read_bytes()) if beside else {}
    config |= config.get("metadata") or {}
    keys = ("hook_name", "hook_point", "hook_name_out", "hf_hook_point_in", "hf_hook_point_out")
    points = {config[key] for key in keys if config.get(key)} or set(filter(_BLOCK.fullmatch, [file.parent.name]))
    parts = [] if points else file.absolute().parts[-7:-1]
    block = _BLOCK.fullmatch(min(points, default=""))
    numbers = [int(found[1]) for part in parts[-3:] if (found := re.match(r"layer_(\d+)", part))]
    layer = int(block[1]) - (block[2] == "hook_resid_pre") if block else max(numbers, default=None)
    after_block = block and block[2] in (None, "output", "hook_resid_post", "hook_resid_pre") and layer != -1
    if config.get("transcode") or any(map(_NOT_RESIDUAL.search, parts)) or len(points) > bool(after_block):
        where = f" (it is at {' and '.join(sorted(points))})" if points else ""
        raise InputError(f"{path} is not an autoencoder of the residual stream after a block{where}. Use one that is.")
    return layer


def _agreed(stated: int | None, given: int | None, path: str | Path) -> int:
    if stated is None and given is None:
        raise InputError(f"{path} does not say which layer it is for. Give `layer`: the block, counted from 0.")
    if None not in (stated, given) and stated != given:
        raise InputError(f"{path} belongs to the output of block {stated}, not to layer {given}. Leave `layer` out.")
    return int(given if stated is None else stated)  # type: ignore[arg-type]


def _file_of(name: str) -> Path:
    local = Path(name).expanduser()
    if local.is_dir():
        files = [local / one for one in _AUTOENCODER_FILES if (local / one).is_file()]
        files = files or [one for one in local.iterdir() if one.suffix in _SUFFIXES]
        if len(files) != 1:
            raise InputError(f"The folder {name} holds {len(files)} files of directions. Name one file, or its folder.")
        return files[0]
    if local.is_file():
        return local
    if local.is_absolute() or len(local.parts) < 2 or Path(local.parts[0]).exists() or not (file := _downloaded(name)):
        raise InputError(f"The direction {name} does not exist, here or on the hub. Check the path.")
    return file


def _downloaded(name: str) -> Path | None:
    from huggingface_hub import hf_hub_download

    place, _, revision = name.removeprefix("hf://").partition("@")
    owner, repository, *inside = place.removeprefix("datasets/").rstrip("/").split("/")

    def fetched(path: Path) -> Path | None:
        kind = "dataset" if place.startswith("datasets/") else None
        with suppress(OSError, ValueError):
            return Path(
                hf_hub_download(f"{owner}/{repository}", path.as_posix(), revision=revision or None, repo_type=kind)
            )
        return None

    wanted = Path(*inside)
    for path in [wanted] if wanted.suffix in _SUFFIXES else [wanted / one for one in _AUTOENCODER_FILES]:
        if file := fetched(path):
            for config in _CONFIGS:
                fetched(path.with_name(config))
            return file
    return None
