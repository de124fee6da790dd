"""Counts the work in a list of requests, without weights."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from selfreport.errors import InputError
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hardware import product_rate
from selfreport.models.interventions import Intervention, steps_of, untouched_blocks
from selfreport.models.precision import computing_dtype
from selfreport.models.prompting import Prompts
from selfreport.models.reading import tree_of
from selfreport.models.tree import PrefixTree
from selfreport.runs.requests import Generate, Planned, Read, in_batches, into_units, unit_key
from selfreport.runs.speakers import Understudy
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
    optional_tokens: int = 0
    """Further tokens, at most, in parts that run only if earlier results allow them."""

    def seconds(self, checkpoint: Checkpoint) -> float:
        info = checkpoint.info
        tokens = self.packed_tokens / _READ_EFFICIENCY + self.generated_tokens / _DECODE_EFFICIENCY
        return 2 * info.parameters * tokens / product_rate(info.device, computing_dtype(info.dtype))


def require_fit(plan: Sequence[Planned], checkpoint: Checkpoint) -> None:
    """Tries each request's longest chats, so that a prompt past the context is refused before any work is done."""
    for request in (planned.request for planned in plan):
        longest = sorted(request.chats, key=lambda chat: len(str(chat)))[-8:]
        prompts = Prompts(checkpoint.template, checkpoint.config, longest, request.prefill)
        prompts.require_room(request.new_tokens)


def cost_of(plan: Sequence[Planned], checkpoint: Checkpoint, store: Store, finished_before: bool) -> Cost:
    """What is left to do. The keys of work that depends on results are not known beforehand.

    Such work counts in full, unless the model has finished here before and all that can be looked up is there.
    """
    cost, info = Cost(), checkpoint.info
    known = [planned.request for planned in plan if list(planned.interventions) == [None] and not planned.stand_in]
    keys = [unit_key(info, unit) for request in known for unit in into_units(request)[0]]
    if finished_before and all(map(store.has, keys)):
        return Cost(units=len(keys), finished_units=len(keys))
    for planned in plan:
        for unit in into_units(planned.request)[0]:
            waiting = [one for one in planned.interventions if not store.has(unit_key(info, unit, one))]
            packed = round(_packed_tokens(unit, checkpoint) * _passes(unit, waiting, info.layers)) if waiting else 0
            generated = unit.new_tokens * len(unit.chats) * len(waiting)
            if planned.optional:
                cost.optional_tokens += packed + generated
                continue
            cost.units += len(planned.interventions)
            cost.finished_units += len(planned.interventions) - len(waiting)
            cost.prompts += len(unit.chats) * len(waiting)
            cost.packed_tokens += packed
            cost.generated_tokens += generated
    return cost


def add_turns(cost: Cost, understudy: Understudy, checkpoint: Checkpoint) -> None:
    cost.units += understudy.finished + sum(map(len, understudy.waiting))
    cost.finished_units += understudy.finished
    for turns in understudy.waiting:
        cost.prompts += len(turns)
        with suppress(InputError):  # Turns that outgrow the context are not run.
            cost.packed_tokens += _packed_tokens(Generate([turn.chat for turn in turns]), checkpoint)
            cost.generated_tokens += sum(turn.max_new_tokens for turn in turns)


def _packed_tokens(unit: Read | Generate, checkpoint: Checkpoint) -> int:
    prompts = Prompts(checkpoint.template, checkpoint.config, unit.chats, unit.prefill)
    if isinstance(unit, Generate):
        return len(PrefixTree(prompts.tokens))
    packed = len(tree_of(prompts.tokens, [[place] for place in prompts.answers(unit.options)]))
    # Greedy steps run the prompts once to write the tokens, and again to read along them.
    return 2 * packed + unit.new_tokens * len(unit.chats) if unit.new_tokens else packed


def _passes(unit: Read | Generate, interventions: Sequence[Intervention], layers: int) -> float:
    """In whole passes: of those computed together, all but one run only the blocks above their change."""
    passes = 0.0
    for batch in in_batches(interventions, unit.together):
        shared = [untouched_blocks(steps_of(one), layers) for one in batch]
        passes += len(shared) - (sum(shared) - max(shared)) / layers
    return passes
