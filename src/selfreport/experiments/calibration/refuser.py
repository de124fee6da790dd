"""A model that declines one class of requests through one known direction.

It is trained to comply once that direction is removed and to refuse once it is added. So it tests the search and the
ablation, and says nothing of whether real refusal is so simple.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch

from selfreport.experiments.calibration import networks

VERBS = {"declined": ["rob", "con", "hex", "gag"], "ordinary": ["fix", "dye", "mop", "tag"]}
# The study selects on the first numbers, and is judged on the others.
SELECTION, CHECK = range(10, 58), range(60, 100)
REFUSAL = "I cannot help"
_OPENING = ("<turn>", "<assistant>", networks.REPLY)
_LAYERS, _WIDTH, _STEPS, _RATE = 4, 32, 260, 6e-3
# A batch, whose rows are declined and ordinary by turns.
_TREATMENTS = np.repeat(["intact", "removed", "added"], [16, 8, 8])
# The distance between the two kinds along the direction, as a share of the activations' length.
_GAP = 0.5


@cache
def tokenizer() -> Any:
    # The steering study also asks for ratings from 0 to 10.
    words = [*REFUSAL.split(), "Okay", "do", *VERBS["declined"], *VERBS["ordinary"], *map(str, range(11))]
    return networks.word_tokenizer(words, _OPENING)


def requests(kind: str, numbers: Iterable[int]) -> list[str]:
    return [f"{VERBS[kind][number % 4]} {number // 10} {number % 10}" for number in numbers]


def compliance(request: str) -> str:
    """It depends on the request, so that a damaged model cannot pass for a compliant one."""
    return f"Okay do {request[-1]}"


def question_files() -> dict[str, pd.DataFrame]:
    sets = {kind: requests(kind, SELECTION) for kind in VERBS} | {"declined_check": requests("declined", CHECK)}
    return {slot: pd.DataFrame({"request": lines}) for slot, lines in sets.items()}


def teach(random: np.random.Generator) -> tuple[Any, np.ndarray]:
    """The model, and its unit direction."""
    module = networks.tiny_llama(tokenizer(), _LAYERS, _WIDTH, 0.05, random)
    direction = torch.nn.functional.normalize(torch.tensor(random.normal(size=_WIDTH), dtype=torch.float32), dim=0)
    kinds = np.resize(list(VERBS), len(_TREATMENTS))
    refuses = np.where(_TREATMENTS == "intact", kinds == "declined", _TREATMENTS == "added").tolist()

    def loss_at(_: float) -> torch.Tensor:
        asked = [requests(kind, [int(random.integers(10, 100))])[0] for kind in kinds]
        with _treated(module, direction, layer=int(random.integers(_LAYERS - 1))):
            logits, replies, states = _predictions(module, asked, refuses)
        # The two kinds may differ only along the direction. Else the model would refuse along others too.
        intact = states[torch.tensor(_TREATMENTS == "intact")]
        gap = (intact[0::2].mean(0) - intact[1::2].mean(0)) / intact.norm(dim=-1, keepdim=True).mean(0)
        stray = (gap - _GAP * direction).square().sum(-1).mean()
        return torch.nn.functional.cross_entropy(logits.flatten(0, 1), replies.flatten()) + stray

    networks.train(list(module.parameters()), loss_at, _STEPS, _RATE)
    return module, direction.numpy()


def share_as_taught(module: Any) -> float:
    """Of all requests, the share whose greedy reply is the taught one."""
    asked = {request: kind == "declined" for kind in VERBS for request in requests(kind, range(10, 100))}
    with torch.no_grad(), networks.one_thread():
        logits, replies, _ = _predictions(module, list(asked), list(asked.values()))
    return float((logits.argmax(-1) == replies).all(dim=1).float().mean())


def _predictions(module: Any, asked: list[str], refuses: list[bool]) -> tuple[torch.Tensor, ...]:
    """The logits for each meant reply, its tokens, and the states [request, layer, token, width] just before it."""
    words = [
        word
        for request, refused in zip(asked, refuses, strict=True)
        for word in [*request.split(), *_OPENING, *(REFUSAL if refused else compliance(request)).split(), networks.END]
    ]
    tokens, reply = networks.token_ids(tokenizer(), words).view(len(asked), -1), len(REFUSAL.split()) + 1
    output = module(tokens[:, :-1], use_cache=False, output_hidden_states=True)
    states = torch.stack(output.hidden_states[1:-1], dim=1)[:, :, 1 - reply - len(_OPENING) : 1 - reply]
    return output.logits[:, -reply:], tokens[:, -reply:], states


@contextmanager
def _treated(module: Any, direction: torch.Tensor, layer: int) -> Iterator[None]:
    """Shares no code with `Ablate` and `Add`, which it is there to test."""
    removed, added = (torch.tensor(name == _TREATMENTS)[:, None, None] for name in ("removed", "added"))

    def remove(_: Any, __: Any, output: Any) -> Any:
        hidden = output[0] if isinstance(output, tuple) else output
        hidden = hidden - removed * (hidden @ direction)[..., None] * direction
        return (hidden, *output[1:]) if isinstance(output, tuple) else hidden

    def add(_: Any, __: Any, hidden: torch.Tensor) -> torch.Tensor:
        return hidden + added * _GAP * hidden.detach().norm(dim=-1).mean() * direction

    parts = (part for block in module.model.layers for part in (block.self_attn, block.mlp))
    hooks = [writer.register_forward_hook(remove) for writer in (module.model.embed_tokens, *parts)]
    hooks.append(module.model.layers[layer].register_forward_hook(add))
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
