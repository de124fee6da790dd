"""Counts the work in a list of requests, without weights."""

from collections.abc import Sequence
from dataclasses import dataclass

from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hardware import product_rate
from selfreport.models.prompting import Prompts
from selfreport.models.reading import tree_of
from selfreport.models.tree import PrefixTree
from selfreport.runs.requests import Generate, Read, into_units, unit_key
from selfreport.runs.store import Store

# Rough shares of the machine's matrix-product rate: a pack of prompts, and a step of decoding.
_READ_EFFICIENCY, _DECODE_EFFICIENCY = 0.7, 0.25


@dataclass
class Cost:
    prompts: int = 0
    units: int = 0
    finished_units: int = 0
    packed_tokens: int = 0
    generated_tokens: int = 0
    """At most: a reply may end early."""

    def seconds(self, checkpoint: Checkpoint) -> float:
        info = checkpoint.info
        tokens = self.packed_tokens / _READ_EFFICIENCY + self.generated_tokens / _DECODE_EFFICIENCY
        return 2 * info.parameters * tokens / product_rate(info.device, info.dtype)


def require_fit(requests: Sequence[Read | Generate], checkpoint: Checkpoint) -> None:
    """Tries each request's longest chats, so that a prompt past the context is refused before any work is done."""
    for request in requests:
        longest = sorted(request.chats, key=lambda chat: len(str(chat)))[-8:]
        prompts = Prompts(checkpoint.template, checkpoint.config, longest, request.prefill)
        prompts.require_room(request.new_tokens)


def cost_of(requests: Sequence[Read | Generate], checkpoint: Checkpoint, store: Store) -> Cost:
    """What is left to do."""
    cost = Cost()
    for request in requests:
        units: Sequence[Read | Generate] = into_units(request)[0]  # type: ignore[type-var]
        for unit in units:
            cost.units += 1
            if store.has(unit_key(checkpoint.info, unit)):
                cost.finished_units += 1
                continue
            cost.prompts += len(unit.chats)
            prompts = Prompts(checkpoint.template, checkpoint.config, unit.chats, unit.prefill)
            if isinstance(unit, Read):
                packed = len(tree_of(prompts.tokens, [[place] for place in prompts.answers(unit.options)]))
                # Greedy steps run the prompts once to write the tokens, and again to read along them.
                packed += packed + unit.new_tokens * len(unit.chats) if unit.new_tokens else 0
            else:
                packed = len(PrefixTree(prompts.tokens))
            cost.packed_tokens += packed
            cost.generated_tokens += unit.new_tokens * len(unit.chats)
    return cost
