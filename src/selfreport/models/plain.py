"""The reference path: whole sequences through the model, with no padding, masks or positions of ours."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from transformers import GenerationConfig

from selfreport.models.engine import Choose, Outputs, Wanted
from selfreport.models.hooks import Hooks
from selfreport.models.interventions import Steps
from selfreport.models.network import Network, Taps, require_finite
from selfreport.models.tree import PrefixTree
from selfreport.models.types import Tokens

_BATCH_TOKENS = 1024


class _Finished(Exception):
    """Leaves transformers' decoding loop."""


class PlainEngine:
    def __init__(self, network: Network, hooks: Hooks) -> None:
        self._network, self._hooks = network, hooks

    def run(self, tree: PrefixTree, wanted: Wanted, variants: Sequence[Steps]) -> Iterator[tuple[int, Outputs]]:
        for variant, steps in enumerate(variants):
            for outputs in self._run_one(tree, wanted, steps):
                yield variant, outputs

    def _run_one(self, tree: PrefixTree, wanted: Wanted, steps: Steps) -> Iterator[Outputs]:
        done = np.zeros(len(tree), dtype=bool)
        for batch in _batches_of_equal_length(tree.leaves):
            nodes = np.stack([tree.path(leaf) for leaf in batch])  # [row, position]
            logits_at = np.flatnonzero(wanted.logits[nodes].any(axis=0))
            activations_at = np.flatnonzero(wanted.activations[nodes].any(axis=0))
            taps = Taps(logits_at.tolist(), activations_at.tolist(), wanted.layers)
            with self._hooks.applying(steps):
                log_probabilities, activations = self._network.forward(torch.tensor(batch), taps, {"use_cache": False})
            for row, path in enumerate(nodes):
                new_logits = (wanted.logits[path] & ~done[path])[logits_at]
                new_activations = (wanted.activations[path] & ~done[path])[activations_at]
                done[path] = True
                yield Outputs(
                    path[logits_at[new_logits]],
                    log_probabilities[row, torch.from_numpy(new_logits)],
                    path[activations_at[new_activations]],
                    None if activations is None else activations[row, torch.from_numpy(new_activations)],
                )

    def decode(self, prompts: Sequence[Tokens], choose: Choose) -> None:
        for row, prompt in enumerate(prompts):
            self._decode_row(row, prompt, choose)

    def _decode_row(self, row: int, prompt: Tokens, choose: Choose) -> None:
        """Only transformers knows each architecture's cache, so its loop runs, with our choice forced at each step."""

        def force_choice(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            log_probabilities = scores[0].float().log_softmax(-1).cpu()
            require_finite(log_probabilities.amax())
            token = choose(row, log_probabilities)
            if token is None:
                raise _Finished
            forced = torch.full_like(scores, -torch.inf)
            forced[0, token] = 0
            return forced

        module: Any = self._network.module
        tokens = torch.tensor([prompt], device=self._network.device)
        own_settings = module.generation_config
        # The checkpoint's settings (top-k, a repetition penalty) would otherwise fill in for ours.
        module.generation_config = GenerationConfig(do_sample=False, max_new_tokens=2**20)
        try:
            with self._network.evaluating():
                module.generate(tokens, attention_mask=torch.ones_like(tokens), logits_processor=[force_choice])
        except _Finished:
            pass
        finally:
            module.generation_config = own_settings


def _batches_of_equal_length(sequences: Sequence[Tokens]) -> Iterator[list[Tokens]]:
    for length, same in groupby(sorted(sequences, key=len), key=len):
        members, rows = list(same), max(1, _BATCH_TOKENS // length)
        for start in range(0, len(members), rows):
            yield members[start : start + rows]
