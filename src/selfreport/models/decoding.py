"""Generation on the fast path: prompts run once as a tree, then each row goes on alone and leaves when it is done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial

import numpy as np
import torch

from selfreport.models.engine import Choose
from selfreport.models.memory import Memory, States, picked
from selfreport.models.network import Network, Taps
from selfreport.models.packs import Strips, TreeMemory
from selfreport.models.tree import PrefixTree, in_packs, shared_length
from selfreport.models.types import Tokens


@dataclass(frozen=True)
class Limits:
    """How much runs at once."""

    pack: int
    rows: int
    cached_tokens: int
    """Rows × the longest prompt, in one batch."""
    strip: int = 32
    """The least; see `Strips`."""

    def halved(self) -> "Limits":
        return Limits(*(max(1, size // 2) for size in astuple(self)))


@dataclass
class Past:
    """What the last call wrote, with its keys and values. A conversation's next turn starts from there."""

    sequences: dict[Tokens, States] = field(default_factory=dict)

    def longest_start_of(self, prompt: Tokens) -> tuple[int, States]:
        """Only tokens that really match count, since a template may rewrite earlier turns. The last must run anyway."""
        matches = ((shared_length(tokens, prompt[:-1]), states) for tokens, states in self.sequences.items())
        return max(matches, key=lambda match: match[0], default=(0, []))


def decode(network: Network, limits: Limits, prompts: Sequence[Tokens], choose: Choose, past: Past | None) -> None:
    written = None if past is None else Past()
    for rows in _batches(prompts, limits):
        batch = _Batch(network, [prompts[row] for row in rows])
        first = batch.prefill(limits, past or Past())
        for tokens, states in batch.go_on(first, rows, choose):
            if written is not None and sum(map(len, written.sequences)) < limits.cached_tokens:
                written.sequences[tokens] = states()
    if past is not None and written is not None:
        past.sequences = written.sequences


def _batches(prompts: Sequence[Tokens], limits: Limits) -> Iterator[list[int]]:
    batch: list[int] = []
    for row in sorted(range(len(prompts)), key=prompts.__getitem__):
        cached = (len(batch) + 1) * max(len(prompts[member]) for member in [*batch, row])
        if batch and (len(batch) == limits.rows or cached > limits.cached_tokens):
            yield batch
            batch = []
        batch.append(row)
    if batch:
        yield batch


class _Batch:
    def __init__(self, network: Network, prompts: list[Tokens]) -> None:
        self._network, self._prompts = network, prompts
        self._lengths = np.array(list(map(len, prompts)))
        self._states: States = []
        """A prompt's token stands at its position; shorter prompts leave a gap."""

    def prefill(self, limits: Limits, past: Past) -> torch.Tensor:
        """Runs each distinct token that the past lacks. Returns each prompt's next-token log-probabilities."""
        tree = PrefixTree(self._prompts)
        paths = [tree.path(prompt) for prompt in self._prompts]
        rows, nodes = np.repeat(np.arange(len(paths)), self._lengths), np.concatenate(paths)
        home = np.empty(len(tree), dtype=np.int64)  # a row that holds the node
        home[nodes] = rows
        last_nodes, done = np.array([path[-1] for path in paths]), np.zeros(len(tree), dtype=bool)
        for row, prompt in enumerate(self._prompts):
            known, states = past.longest_start_of(prompt)
            if known:
                self._store(np.full(known, row), np.arange(known), states, np.arange(known))
                done[paths[row][:known]] = True
                home[paths[row][:known]] = row
        done[last_nodes] = False
        after: dict[int, torch.Tensor] = {}
        for pack in in_packs(np.flatnonzero(~done), limits.pack):
            seen = tree.sees(pack, np.arange(pack[-1] + 1)).any(axis=0)
            earlier = np.setdiff1d(np.flatnonzero(seen), pack)
            memory = TreeMemory(self._network, picked(self._states, home[earlier], tree.depths[earlier]))
            at = np.flatnonzero(np.isin(pack, last_nodes))
            found, _ = memory.run(Strips.of(self._network, tree, earlier, pack, limits.strip), Taps(at.tolist()))
            after.update(zip(pack[at].tolist(), found[0], strict=True))
            new = np.isin(nodes, pack)
            self._store(
                rows[new], tree.depths[nodes[new]], memory.states, len(earlier) + np.searchsorted(pack, nodes[new])
            )
        return torch.stack([after[node] for node in last_nodes])

    def go_on(
        self, log_probabilities: torch.Tensor, call_rows: list[int], choose: Choose
    ) -> Iterator[tuple[Tokens, Callable[[], States]]]:
        """Yields, as each row ends, the tokens that it has run and a way to copy their states.

        `call_rows` are the rows' numbers in the whole call.
        """
        places = np.arange(self._lengths.max())
        memory = Memory(self._network, self._states, np.tile(places, (len(self._prompts), 1)))
        self._states = []
        rows, positions, sees = np.arange(len(self._prompts)), self._lengths, places < self._lengths[:, None]
        sequences = list(self._prompts)
        while True:
            chosen = [
                choose(call_rows[row], found) for row, found in zip(rows.tolist(), log_probabilities.cpu(), strict=True)
            ]
            going = np.array([token is not None for token in chosen])
            for at in np.flatnonzero(~going):
                yield sequences[rows[at]], partial(picked, memory.states, [int(at)], np.flatnonzero(sees[at]))
            if not going.any():
                return
            memory.keep_rows(going)
            rows, positions, tokens = rows[going], positions[going], [token for token in chosen if token is not None]
            sees = np.pad(sees[going], ((0, 0), (0, 1)), constant_values=True)
            for row, token in zip(rows, tokens, strict=True):
                sequences[row] += (token,)
            found, _ = memory.extend(np.array(tokens)[:, None], positions[:, None], sees[:, None], Taps([0]))
            log_probabilities, positions = found[:, 0], positions + 1

    def _store(self, rows: np.ndarray, positions: np.ndarray, source: States, places: np.ndarray) -> None:
        """Copies tokens from the one row of `source`."""

        def room_for(tensor: torch.Tensor) -> torch.Tensor:
            return tensor.new_zeros(len(self._prompts), tensor.shape[1], self._lengths.max(), tensor.shape[3])

        self._states = self._states or [(room_for(keys), room_for(values)) for keys, values in source]
        for targets, origins in zip(self._states, source, strict=True):
            for target, origin in zip(targets, origins, strict=True):
                row, position, place = (
                    torch.as_tensor(index, device=target.device) for index in (rows, positions, places)
                )
                target[row, :, position] = origin[0].transpose(0, 1)[place]
