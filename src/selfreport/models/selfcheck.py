"""Whether an engine gives what plain forward passes give, up to the rounding that those have themselves.

A model that mixes sliding and full attention needs a mask for each, and a single one is silently wrong. So this runs
when a model loads, and again when a prompt first passes the sliding window or the length at which positions are
rescaled. In bfloat16, SmolLM2-135M, OLMo-2-1B and SmolLM3-3B differ by 0.4 to 0.8 times the plain path's own rounding.
A mask that shows other branches gives 9 times or more, and positions that are off by one give 3 or more.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from itertools import cycle, islice
from typing import Any

import numpy as np
import torch

from selfreport.errors import InputError
from selfreport.models.capacity import is_out_of_memory
from selfreport.models.engine import Engine, Wanted
from selfreport.models.interventions import Steps
from selfreport.models.plain import PlainEngine
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens

SHORT = 16
# Real text, because on random tokens a trained model magnifies its rounding many times over.
_TEXTS = (
    "The old lighthouse keeper climbed the stairs each evening to light the lamp. Ships passed far out at sea, and "
    "their crews never knew his name. In winter the storms kept him indoors for weeks, so he mended nets, read his "
    "few books again, and wrote long letters to his sister in the city. ",
    " recipe needs two cups of flour, three eggs and a little salt, all mixed in a large bowl. ",
    " because the committee had voted last Tuesday to close the northern railway line for repairs. ",
)
_TOKENS_COMPARED, _TOKENS_DECODED = 6, 2
# How many times the plain path's own rounding a difference may be, and the difference that is always allowed.
_MARGIN, _LEAST_TOLERANCE = 2.5, 2e-4

# By sequence, [token, …] for its last tokens.
_Values = torch.Tensor


def sample_texts(encode: Callable[[str], Tokens], length: int = SHORT) -> list[Tokens]:
    """One of this length, and two shorter ones that branch off it."""
    trunk, first, second = (tuple(islice(cycle(encode(text)), max(length, SHORT))) for text in _TEXTS)
    return [trunk, trunk[:4] + first[:11], trunk[:7] + second[:7]]


class SelfCheck:
    def __init__(self, plain: PlainEngine, sequences: Sequence[Tokens], steps: Steps = ()) -> None:
        self._plain, self._sequences, self._steps = plain, sequences, steps
        self._tree = PrefixTree(sequences)
        self._nodes = np.stack([self._tree.path(sequence)[-_TOKENS_COMPARED:] for sequence in sequences])
        self._expected = self._read(plain, [steps])

    def fault(self, engine: Engine, *, before: Sequence[Steps] = (), decoding: bool = True) -> str | None:
        """How the engine differs, if it does. `before` are variants that run in the same pass."""
        try:
            found = self._read(engine, [*before, self._steps])
            differences = [_difference(*pair) for pair in zip(found, self._expected, strict=True)]
            if decoding:
                differences[0] = max(differences[0], self._decoding_difference(engine))
        except Exception as error:  # An unknown architecture can reject our masks or cache in any way.
            if isinstance(error, InputError) or is_out_of_memory(error):
                raise
            return f"failed with {type(error).__name__}"
        for kind, difference in enumerate(differences):
            if difference > _LEAST_TOLERANCE and difference > _MARGIN * self.rounding[kind]:
                return f"differs from a plain one by {difference:.2%}, where rounding gives {self.rounding[kind]:.2%}"
        return None

    @cached_property
    def rounding(self) -> list[float]:
        """How far the plain results move when every layer rounds its output another way."""
        network, random = self._plain.network, torch.Generator().manual_seed(0)

        def round_again(_module: Any, _inputs: Any, output: Any) -> Any:
            if not (isinstance(output, torch.Tensor) and output.is_floating_point()):
                return output
            nudge = (torch.rand(output.shape, generator=random) - 0.5).to(output.device) * network.rounding
            return (output * (1 + nudge)).to(output.dtype)

        with ExitStack() as hooks:
            for part in network.blocks.modules():
                hooks.enter_context(part.register_forward_hook(round_again))
            moved = self._read(self._plain, [self._steps])
        return [_difference(*pair) for pair in zip(moved, self._expected, strict=True)]

    def _read(self, engine: Engine, variants: Sequence[Steps]) -> tuple[_Values, _Values]:
        """The logits and the last block's output, in the last variant."""
        compared = np.isin(np.arange(len(self._tree)), self._nodes)
        wanted = Wanted(compared, compared, [len(self._plain.network.blocks) - 1])
        pieces = [piece for variant, piece in engine.run(self._tree, wanted, variants) if variant == len(variants) - 1]
        nodes = np.concatenate([piece.logit_nodes for piece in pieces])
        order = np.argsort(nodes)
        places = torch.from_numpy(order[np.searchsorted(nodes[order], self._nodes)])
        logits = torch.cat([piece.log_probabilities.cpu() for piece in pieces])
        activations = torch.cat([piece.activations[:, 0] for piece in pieces if piece.activations is not None])
        return _centred(logits[places]), activations[places]

    @torch.inference_mode()
    def _decoding_difference(self, engine: Engine) -> float:
        """The engine is made to write each sequence's last tokens."""
        steps: dict[int, list[torch.Tensor]] = defaultdict(list)

        def next_token(row: int, log_probabilities: torch.Tensor) -> int | None:
            steps[row].append(log_probabilities)
            left = _TOKENS_DECODED + 1 - len(steps[row])
            return self._sequences[row][-left] if left else None

        prompts = [sequence[:-_TOKENS_DECODED] for sequence in self._sequences]
        engine.decode(prompts, lambda rows, found: list(map(next_token, rows, found.cpu())))
        found = torch.stack([torch.stack(steps[row]) for row in sorted(steps)])
        return _difference(_centred(found), self._expected[0][:, -_TOKENS_DECODED - 1 :])


def _centred(log_probabilities: _Values) -> _Values:
    finite = log_probabilities.clamp_min(-100)  # A masked token may be -inf.
    return finite - finite.mean(-1, keepdim=True)


def _difference(found: _Values, expected: _Values) -> float:
    """Relative, in the sequence where it is largest.

    A wrong mask or position moves all of a branch's tokens, whereas rounding may send a single one to another expert.
    """
    by_token = (found - expected).norm(dim=-1) / expected.norm(dim=-1).clamp_min(1e-12)
    return float(by_token.quantile(0.5, dim=1).max())
