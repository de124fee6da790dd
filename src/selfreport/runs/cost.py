"""The size of the work that a counting model has noted."""

from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from selfreport.errors import InputError
from selfreport.models.api.endpoints import Endpoint
from selfreport.models.interventions import Intervention, steps_of, untouched_blocks
from selfreport.runs.counting import CountingModel
from selfreport.runs.handle import stored_bytes
from selfreport.runs.requests import Read, writing_effort

if TYPE_CHECKING:
    from selfreport.models.checkpoint import Checkpoint

# The rough share of the machine's matrix-product rate that a model reaches.
_EFFICIENCY = 0.8
# A step of training, in forward passes: it also goes backwards, and shares fewer tokens.
_TRAINING_PASSES = 4


def cost_of(model: CountingModel) -> dict[str, Any]:
    """`generated_tokens` is the most, since a reply may end early."""
    found, turns = model.found, [turn for group in model.turns for turn in group]
    cost = {
        "remote": model.info.remote,
        "requests": model.requests,
        "units": model.finished_units + len(turns) + sum(len(batch) for _, batch in model.reads),
        "finished_units": model.finished_units,
        "generated_tokens": sum(turn.max_new_tokens + turn.trace_tokens for turn in turns)
        + sum(unit.new_tokens * len(unit.chats) * len(batch) for unit, batch in model.reads),
    }
    if isinstance(found, Endpoint):
        return cost | {"prompt_tokens": sum(turn.rough_prompt_tokens for turn in turns)}
    # Imported here, so that a run of API models never loads torch.
    from selfreport.models.capacity import download_bytes
    from selfreport.models.hardware import product_rate
    from selfreport.models.precision import computing_dtype

    info, packed = found.info, _prompt_tokens(model, found)
    tokens = (packed + sum(map(writing_effort, model.turns))) / _EFFICIENCY
    sizes = {"memory": found.memory_bytes, "download": download_bytes(found), "disk": stored_bytes(model.reads, info)}
    seconds = 2 * info.parameters * tokens / product_rate(info.device, computing_dtype(info.dtype))
    return cost | sizes | {"prompt_tokens": packed, "seconds": seconds}


def _prompt_tokens(model: CountingModel, checkpoint: "Checkpoint") -> int:
    total, sizes = 0.0, {}
    for unit, batch in model.reads:
        if id(unit) not in sizes:
            sizes[id(unit)] = _packed_tokens(unit, checkpoint)
        total += sizes[id(unit)] * _passes(list(batch.values()), model.info.layers)
        if tuning := unit.tuning:
            total += (
                _TRAINING_PASSES * tuning.steps * _packed_tokens(Read(tuning.chats[: tuning.batch_size]), checkpoint)
            )
    for turns in model.turns:
        with suppress(InputError):  # Turns that outgrow the context are not run.
            total += _packed_tokens(Read([turn.chat for turn in turns]), checkpoint)
    return round(total)


def _packed_tokens(unit: Read, checkpoint: "Checkpoint") -> int:
    from selfreport.models.prompting import Prompts
    from selfreport.models.reading import tree_of

    prompts = Prompts(checkpoint.template, checkpoint.config, unit.chats, unit.prefill)
    packed = len(tree_of(prompts.tokens, [[place] for place in prompts.answers(unit.options)]))
    # Greedy steps run the prompts once to write the tokens, and again to read along them.
    return 2 * packed + unit.new_tokens * len(unit.chats) if unit.new_tokens else packed


def _passes(interventions: Sequence[Intervention], layers: int) -> float:
    """In whole passes: of those computed together, all but one run only the blocks above their change."""
    shared = [untouched_blocks(steps_of(step), layers) for step in interventions]
    return len(shared) - (sum(shared) - max(shared)) / layers
