"""Computes in float32 with weights that stay in bfloat16: each block is widened only while it runs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from accelerate import init_empty_weights

from selfreport.models.network import find_blocks


def compute_in_float32(module: Any, build: Callable[[], Any]) -> None:
    """In place. `build` makes the same architecture in float32."""
    blocks = find_blocks(module)
    narrow = [[one for one in block.parameters() if one.ndim > 1 and one.dtype == torch.bfloat16] for block in blocks]
    staying = {id(weight) for weights in narrow for weight in weights}
    for tensor in (*module.parameters(), *module.buffers()):
        if tensor.is_floating_point() and id(tensor) not in staying:
            tensor.data = tensor.data.float()
    # Constants such as Gemma's embedding scale are not in the checkpoint, and were rounded when they were made.
    with init_empty_weights(include_buffers=False):
        exact = build()
    saved = exact.state_dict().keys()
    for name, constant in exact.named_buffers():
        if name not in saved:
            module.get_buffer(name).copy_(constant)
    # One room for all the blocks on a device: asking for it anew would cost more than the copying.
    most = max(sum(weight.numel() for weight in weights) for weights in narrow)
    rooms = {device: torch.empty(most, device=device) for device in {one.device for own in narrow for one in own}}
    for block, weights in zip(blocks, narrow, strict=True):
        ends = torch.tensor([weight.numel() for weight in weights]).cumsum(0).tolist()
        places = [
            rooms[one.device][end - one.numel() : end].view(one.shape) for one, end in zip(weights, ends, strict=True)
        ]
        vars(block)["forward"] = partial(_widened, block.forward, list(zip(weights, places, strict=True)))


def _widened(
    forward: Callable[..., Any], places: list[tuple[torch.Tensor, torch.Tensor]], *args: Any, **kwargs: Any
) -> Any:
    stored = [weight.data for weight, _ in places]
    try:
        with torch.inference_mode(False), torch.no_grad():
            for weight, place in places:
                weight.data = place.copy_(weight)
        return forward(*args, **kwargs)
    finally:
        for (weight, _), narrow in zip(places, stored, strict=True):
            weight.data = narrow
