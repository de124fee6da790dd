"""Fine-tunes a model to start its replies in given ways."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from selfreport.models.capacity import explaining_memory_errors
from selfreport.models.checkpoint import Checkpoint
from selfreport.models.hardware import has_native_bfloat16
from selfreport.models.loading import load_module
from selfreport.models.lora import Lora, default_learning_rate
from selfreport.models.memory import masked_inputs
from selfreport.models.model import Model
from selfreport.models.network import Network, require_finite
from selfreport.models.opening import quiet_transformers
from selfreport.models.precision import DTYPES
from selfreport.models.prompting import Prompts
from selfreport.models.tree import PrefixTree
from selfreport.models.tuning import Tuning, require_tunable
from selfreport.models.types import Chat, Tokens

# Attention over a tree costs the square of its size.
_CHATS_A_PASS = 16


def rate_share(step: int, steps: int) -> float:
    """Of the learning rate: it warms up, holds, and falls."""
    return min((step + 1) / (0.05 * steps), 1, (1 - step / steps) / 0.3)


class Trainee:
    def __init__(self, checkpoint: Checkpoint, lora_from: int | None, seed: int) -> None:
        """A LoRA on the blocks from `lora_from` up, or with None all weights."""
        self._checkpoint, self._dtype = checkpoint, DTYPES[checkpoint.info.dtype]
        if lora_from is None:  # In bfloat16 most updates would be rounded away.
            checkpoint = replace(checkpoint, info=replace(checkpoint.info, dtype="float32"))
        self._module = module = load_module(checkpoint).eval()
        self._network = Network(module, owned=False)
        if self._network.device.type == "cpu":  # Its fused attention is three times as slow at going backwards.
            module.set_attn_implementation("eager")
        self.model, self._lora = Model(module, checkpoint), None
        self.default_rate = default_learning_rate(self._network.blocks, checkpoint.info.width)
        """Of a LoRA."""
        if lora_from is not None:
            self._lora = Lora(self._network.blocks[lora_from:], seed)
            module.requires_grad_(False)
        self._weights = self._lora.weights if self._lora else list(module.parameters())
        self._optimiser = torch.optim.AdamW(self._weights, betas=(0.9, 0.98), weight_decay=0, fused=True)

    def learn(self, chats: Sequence[Chat], replies: Sequence[str], rate: float) -> np.ndarray:
        """One step. Returns the chance of each reply before it."""
        sequences, chances = self._sequences(chats, replies), np.empty(len(chats))
        with explaining_memory_errors(self._checkpoint.info.name), torch.enable_grad():
            for rows in _passes(sequences):
                with self._computing():
                    logs = self._log_probabilities([sequences[row] for row in rows])
                require_finite(logs)
                (-logs.sum() / len(chats)).backward()
                chances[rows] = logs.detach().exp().cpu().numpy()
            torch.nn.utils.clip_grad_norm_(self._weights, 1.0)
            self._optimiser.param_groups[0]["lr"] = rate
            self._optimiser.step()
            self._optimiser.zero_grad()
        return chances

    def save(self, folder: Path) -> None:
        """As a whole model, in the dtype that it came in. Training ends here."""
        if self._lora:
            self._lora.merge()
        with quiet_transformers():
            self._module.to(self._dtype).save_pretrained(folder)
        self._checkpoint.template.tokenizer.save_pretrained(folder)

    def _sequences(self, chats: Sequence[Chat], replies: Sequence[str]) -> list[tuple[Tokens, Tokens]]:
        prompts, options = Prompts(self._checkpoint.template, self._network.config, chats), sorted(set(replies))
        return [
            (place.stem, next(path for path, option in place.option_of.items() if options[option] == reply))
            for place, reply in zip(prompts.answers(options), replies, strict=True)
        ]

    def _computing(self) -> AbstractContextManager[Any]:
        device = self._network.device.type
        return torch.autocast(device, torch.bfloat16, self._dtype == torch.bfloat16 and has_native_bfloat16(device))

    def _log_probabilities(self, sequences: Sequence[tuple[Tokens, Tokens]]) -> torch.Tensor:
        """Of each reply after its prompt."""
        running = [stem + reply[:-1] for stem, reply in sequences]
        if self.model.packed:
            tree = PrefixTree(running)
            nodes, depths, paths = np.arange(len(tree)), tree.depths[None], list(map(tree.path, running))
            inputs = masked_inputs(self._network, depths, depths, tree.sees(nodes, nodes)[None])
            tokens = torch.from_numpy(tree.tokens[None])
        else:  # Padding that follows a row is never seen by it.
            tokens, inputs = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, running)), batch_first=True), {}
            paths = [row * tokens.shape[1] + np.arange(len(one)) for row, one in enumerate(running)]
        places = np.concatenate([path[-len(reply) :] for path, (_, reply) in zip(paths, sequences, strict=True)])
        head = self._network.module.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, given: given[0].flatten(0, 1)[None, places]):
            logits = self._module(input_ids=tokens.to(self._network.device), **inputs | {"use_cache": False}).logits[0]
        wanted = [token for _, reply in sequences for token in reply]
        logs = logits.float().log_softmax(-1)[range(len(wanted)), wanted]
        return torch.stack([own.sum() for own in logs.split([len(reply) for _, reply in sequences])])


def tuned_model(checkpoint: Checkpoint, tuning: Tuning) -> Model:
    """The LoRA stays apart from the weights, since merging so small a change into bfloat16 would round it away."""
    require_tunable(checkpoint)
    trainee = Trainee(checkpoint, 0, tuning.seed)
    rate = tuning.learning_rate or trainee.default_rate
    for step in range(tuning.steps):
        batch = slice(step * tuning.batch_size, (step + 1) * tuning.batch_size)
        trainee.learn(tuning.chats[batch], tuning.replies[batch], rate * rate_share(step, tuning.steps))
    return trainee.model


def _passes(sequences: Sequence[tuple[Tokens, Tokens]]) -> list[np.ndarray]:
    """Sorted, so that the rows of a pass share long prefixes."""
    order = sorted(range(len(sequences)), key=sequences.__getitem__)
    return np.array_split(order, -(-len(order) // _CHATS_A_PASS))
