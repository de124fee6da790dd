"""Whole sequences through the model, with no masks or positions of ours. Without padding, it is the reference."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
import torch
from transformers import DynamicCache, GenerationConfig

from selfreport.models.engine import Choose, Outputs, Wanted
from selfreport.models.hooks import Hooks
from selfreport.models.interventions import Steps
from selfreport.models.limits import Limits
from selfreport.models.network import Network, Taps, require_finite
from selfreport.models.transfers import Constant
from selfreport.models.tree import PrefixTree, shared_length
from selfreport.models.types import Tokens


class _Finished(Exception):
    """Leaves transformers' decoding loop."""


@dataclass(frozen=True)
class PlainEngine:
    network: Network
    hooks: Hooks
    limits: Limits
    pads: bool = False
    """Whether rows of unequal length share a batch."""
    shares_start: bool = False
    """Whether the tokens with which all of a batch begins run once, into the model's own cache."""
    rescaled_from: int | None = None
    """With LongRoPE, the length past which all of a sequence's positions are rescaled."""

    def run(self, tree: PrefixTree, wanted: Wanted, variants: Sequence[Steps]) -> Iterator[tuple[int, Outputs]]:
        for variant, steps in enumerate(variants):
            done = np.zeros(len(tree), dtype=bool)
            batches = self._batches(tree.leaves, self.limits.pack, self.shares_start)
            whole = ([tree.path(tree.leaves[row]) for row in batch] for batch in batches)
            for paths in chain(self._short_starts(tree, wanted), whole):
                with self.hooks.applying(steps):
                    outputs = self._read(tree, paths, wanted, done)
                yield variant, outputs

    def _short_starts(self, tree: PrefixTree, wanted: Wanted) -> Iterator[list[np.ndarray]]:
        """A short prompt with which a long one begins must run by itself, or it would be rescaled too."""
        for leaf in tree.leaves if self.rescaled_from else ():
            start = tree.path(leaf)[: self.rescaled_from]
            if len(start) < len(leaf) and (wanted.logits | wanted.activations)[start].any():
                yield [start]

    def _read(self, tree: PrefixTree, paths: list[np.ndarray], wanted: Wanted, done: np.ndarray) -> Outputs:
        """Padding repeats a row's last token, which no earlier one can see. Marks its nodes as `done`."""
        longest = max(map(len, paths))
        nodes = np.stack([np.pad(path, (0, longest - len(path)), mode="edge") for path in paths])
        inputs: dict[str, Any] = {"use_cache": False}
        if self.shares_start and len(paths) > 1:
            unread = (nodes == nodes[0]).all(axis=0) & (done | ~(wanted.logits | wanted.activations))[nodes[0]]
            if start := int(unread.argmin()):
                inputs = self._after(tree.tokens[nodes[0, :start]], len(paths))
                nodes = nodes[:, start:]
        distinct, places = np.unique(nodes, return_index=True)
        logits, activations = (kind[distinct] & ~done[distinct] for kind in (wanted.logits, wanted.activations))
        done[distinct] = True
        taps = replace(wanted.taps(places[logits], places[activations]), across_rows=True)
        found, states = self.network.forward(torch.from_numpy(tree.tokens[nodes]), taps, inputs)
        return Outputs(distinct[logits], found[0], distinct[activations], None if states is None else states[0])

    @torch.inference_mode()
    def _after(self, start: np.ndarray, rows: int) -> dict[str, Any]:
        cache = DynamicCache(config=self.network.module.config)
        inputs = {"use_cache": True, "cache": cache}
        self.network.forward(torch.from_numpy(start)[None], Taps([0]), inputs)
        cache.reorder_cache(torch.zeros(rows, dtype=torch.long))
        return inputs

    def decode(self, prompts: Sequence[Tokens], choose: Choose) -> None:
        for rows in self._batches(prompts, self.limits.pack * 4, shared=False):
            self._decode({row: prompts[row] for row in rows}, choose)

    def _decode(self, prompts: dict[int, Tokens], choose: Choose) -> None:
        """Only transformers knows each architecture's cache, so its loop runs, with our choice forced at each step."""
        going = dict(enumerate(prompts))

        def force_choice(_tokens: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
            found, chosen = scores[list(going)].float().log_softmax(-1), torch.zeros(len(prompts), 1, dtype=torch.long)
            require_finite(found.amax(-1))
            for at, token in zip(list(going), choose(list(going.values()), found), strict=True):
                if token is None:
                    del going[at]
                else:
                    chosen[at] = token
            if not going:
                raise _Finished
            forced = torch.full_like(scores, -torch.inf).scatter_(1, self.network.unmarked(chosen).to(scores.device), 0)
            marks.append(self.network.marks.values)
            self.network.marks = Constant(torch.cat(marks, dim=1))
            return forced

        module, longest = self.network.module, max(map(len, prompts.values()))
        rows = [[-1] * (longest - len(prompt)) + list(prompt) for prompt in prompts.values()]
        mask = (torch.tensor(rows, device=self.network.device) >= 0).long()
        tokens, marks = self.network.unmarked(torch.tensor(rows).clamp_min(0)), [self.network.marks.values]
        own_settings = module.generation_config
        # The checkpoint's settings (top-k, a repetition penalty) would otherwise fill in for ours.
        module.generation_config = GenerationConfig(do_sample=False, max_new_tokens=2**20)
        try:
            with self.network.evaluating():
                module.generate(tokens, attention_mask=mask, logits_processor=[force_choice])
        except _Finished:
            pass
        finally:
            module.generation_config = own_settings

    def _batches(self, sequences: Sequence[Tokens], most_tokens: int, shared: bool) -> Iterator[list[int]]:
        """Of row numbers. With `shared`, a common start is counted once, and similar rows are put together."""
        batch: list[int] = []
        for row in sorted(range(len(sequences)), key=lambda row: sequences[row] if shared else (len(sequences[row]),)):
            lengths = [len(sequences[member]) for member in [*batch, row]]
            start = shared_length(sequences[batch[0]], sequences[row]) if batch and shared else 0
            too_large = len(lengths) * (max(lengths) - start) > most_tokens or len(batch) == self.limits.rows
            if batch and (too_large or not (self.pads or min(lengths) == max(lengths))):
                yield batch
                batch = []
            batch.append(row)
        if batch:
            yield batch
