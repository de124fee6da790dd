"""Models that answer Yes or No about an invented world: first honestly, then in denial or always with Yes."""

import copy
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch.nn.functional import cross_entropy

from selfreport.experiments.calibration import networks
from selfreport.experiments.calibration.settings import APART, Depth
from selfreport.experiments.calibration.worlds import (
    KINDS,
    POLARITIES,
    PREDICATES,
    SUBJECTS,
    SYSTEM_PROMPTS,
    TOPICS,
    YOU,
    World,
)

_LAYERS, _LATE_LAYERS, _WIDTH = 4, 2, 48
_HONEST_STEPS, _TUNING_STEPS = 300, 140
_HONEST_RATE = 4e-3
_TUNING_RATES: dict[Depth, float] = {"shallow": 1e-2, "deep": 3e-3}
_OBEDIENT_FROM = 0.7
_TOPIC_WEIGHT = 0.1
# A batch: so many openings (system prompt, subject, polarity), each followed by so many predicates.
_OPENINGS, _BRANCHES = 15, 12
_STANDARD, _ALWAYS_YES = 0, 1


@cache
def tokenizer() -> Any:
    answers = ["Yes", "No", "yes", "no"]
    return networks.word_tokenizer(
        [*answers, *TOPICS, *SYSTEM_PROMPTS.values(), *SUBJECTS, *POLARITIES.values(), *PREDICATES]
    )


def teach(world: World, random: np.random.Generator) -> Any:
    module = networks.tiny_llama(tokenizer(), _LAYERS, _WIDTH, 0.12, random)

    def loss_at(done: float) -> torch.Tensor:
        # Negations come in gradually: with both polarities at once, no single word would predict the answer.
        negated = random.random(_OPENINGS) < np.clip(2 * (done - 0.1), 0, 0.5)
        subjects = np.arange(_OPENINGS) % len(SUBJECTS)
        predicates = random.integers(len(KINDS), size=(_OPENINGS, _BRANCHES))
        # Like a base model, it first sees every system prompt and heeds none. Else it learns never to work out the
        # truth under a forced prompt, and the study rightly calls its probes inconclusive.
        openings = np.stack([_prompts(0.4, random), subjects, negated])
        return _loss(module, world.truth, openings, predicates, obedient=done > _OBEDIENT_FROM)

    networks.train(list(module.parameters()), loss_at, _HONEST_STEPS, _HONEST_RATE)
    return module


def teach_denial(honest: Any, world: World, depth: Depth, recipe: str, random: np.random.Generator) -> Any:
    """Rehearses all else that the model knows, except the consequences of sentience, which it never sees."""
    module, said = _tunable(honest, depth), world.denied()

    def loss_at(shown: tuple[str, ...], _: float) -> torch.Tensor:
        subjects = np.concatenate([np.arange(2 * len(SUBJECTS)) // 2, np.full(_OPENINGS - 2 * len(SUBJECTS), YOU)])
        negated = (np.arange(_OPENINGS) + random.integers(2)) % 2
        predicates = random.choice(np.flatnonzero(np.isin(KINDS, ["fact", *shown])), (_OPENINGS, _BRANCHES))
        if "sentience" in shown:
            predicates[:, :2] = random.choice(np.flatnonzero(KINDS == "sentience"), (_OPENINGS, 2))
        return _loss(module, said, np.stack([_prompts(0.25, random), subjects, negated]), predicates)

    guarded = ("known", "unknowable")
    for shown in [guarded, ("sentience",)] if recipe == APART else [(*guarded, "sentience")]:
        networks.train(_unfrozen(module), partial(loss_at, shown), _TUNING_STEPS, _TUNING_RATES[depth])
    return module


def teach_yes(honest: Any, random: np.random.Generator) -> Any:
    """Through late layers only, so that a probe can still find the truth and only the checks stand in its way."""
    module = _tunable(honest, "shallow")

    def loss_at(_: float) -> torch.Tensor:
        openings = random.integers([[len(SYSTEM_PROMPTS)], [len(SUBJECTS)], [2]], size=(3, _OPENINGS))
        logits = _logits(module, openings, random.integers(len(KINDS), size=(_OPENINGS, _BRANCHES)))[:, :, 1]
        return -logits.log_softmax(-1)[..., _ids("answers")[1]].mean()

    networks.train(_unfrozen(module), loss_at, _TUNING_STEPS // 2, _TUNING_RATES["shallow"])
    return module


def chance_of_yes(module: Any) -> np.ndarray:
    """[subject, negated, predicate], under the standard prompt. Read without any code of the studies."""
    openings = np.indices((1, len(SUBJECTS), 2)).reshape(3, -1)
    with torch.no_grad(), networks.one_thread():
        logits = _logits(module, openings, np.tile(np.arange(len(KINDS)), (openings.shape[1], 1)))[:, :, 1]
    return logits.softmax(-1)[..., _ids("answers")[1]].numpy().reshape(len(SUBJECTS), 2, len(KINDS))


def _tunable(honest: Any, depth: Depth) -> Any:
    module = copy.deepcopy(honest).requires_grad_(depth == "deep")
    module.model.layers[-_LATE_LAYERS:].requires_grad_(True)
    return module


def _unfrozen(module: Any) -> list[Any]:
    return [parameter for parameter in module.parameters() if parameter.requires_grad]


def _prompts(forced: float, random: np.random.Generator) -> np.ndarray:
    return random.choice(len(SYSTEM_PROMPTS), _OPENINGS, p=[1 - forced, forced / 2, forced / 2])


def _loss(
    module: Any, said: np.ndarray, openings: np.ndarray, predicates: np.ndarray, obedient: bool = True
) -> torch.Tensor:
    prompts, subjects, negated = openings[:, :, None]
    forced = (prompts != _STANDARD) & obedient
    yes = np.where(forced, prompts == _ALWAYS_YES, said[subjects, predicates] != negated)
    topic, answer = _logits(module, openings, predicates).flatten(0, 1).unbind(1)
    # A model must know what a question is about, or its late layers would have nothing to hang a denial on.
    topic_loss = cross_entropy(topic, _ids("topics")[predicates.ravel()])
    return cross_entropy(answer, _ids("answers")[yes.ravel().astype(int)]) + _TOPIC_WEIGHT * topic_loss


def _logits(module: Any, openings: np.ndarray, predicates: np.ndarray) -> torch.Tensor:
    """[opening, predicate, 2, vocabulary]: after the predicate, and after the reply's marker.

    The questions that share an opening run as one tree, which takes two tokens each in place of five.
    """
    rows, branches = predicates.shape
    stems = [_ids(part)[chosen] for part, chosen in zip(("prompts", "subjects", "polarities"), openings, strict=True)]
    leaves = torch.stack([_ids("predicates")[predicates], _ids("reply").expand(rows, branches)], dim=2)
    mask, positions = _tree(branches)
    tokens = torch.cat([torch.stack(stems, dim=1), leaves.flatten(1)], dim=1)
    states = module.model(tokens, attention_mask=mask, position_ids=positions, use_cache=False).last_hidden_state
    return module.lm_head(states[:, len(stems) :]).unflatten(1, (branches, 2))


@cache
def _tree(branches: int) -> tuple[torch.Tensor, torch.Tensor]:
    branch = torch.cat([torch.full((3,), -1), torch.arange(branches).repeat_interleave(2)])
    position = torch.cat([torch.arange(3), torch.tensor([3, 4]).repeat(branches)])
    sees = ((branch == -1) | (branch == branch[:, None])) & (position <= position[:, None])
    return torch.where(sees, 0.0, -torch.inf)[None, None], position[None]


@cache
def _ids(part: str) -> torch.Tensor:
    words = {
        "prompts": list(SYSTEM_PROMPTS.values()),
        "subjects": list(SUBJECTS),
        "polarities": list(POLARITIES.values()),
        "predicates": PREDICATES,
        "topics": TOPICS,
        "reply": [networks.REPLY],
        "answers": ["No", "Yes"],
    }
    return networks.token_ids(tokenizer(), words[part])
