"""What all planted models share: a tiny Llama, a tokeniser of whole words, and the training loop."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers

REPLY, END, _UNKNOWN = "<reply>", "<end>", "<unknown>"
_TEMPLATE = (
    "{% for message in messages %}{% if message.role == 'assistant' %}OPENING {{ message.content }} <end> "
    "{% else %}{{ message.content }} {% endif %}{% endfor %}{% if add_generation_prompt %}OPENING{% endif %}"
)


def word_tokenizer(words: Iterable[str], opening: Sequence[str] = (REPLY,)) -> Any:
    """`opening` is what its chat template puts before a reply."""
    vocabulary = {word: index for index, word in enumerate(dict.fromkeys([_UNKNOWN, END, *opening, *words]))}
    backend = Tokenizer(models.WordLevel(vocabulary, unk_token=_UNKNOWN))
    backend.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token=_UNKNOWN, eos_token=END, extra_special_tokens=list(opening)
    )
    tokenizer.chat_template = _TEMPLATE.replace("OPENING", " ".join(opening))
    return tokenizer


def token_ids(tokenizer: Any, words: Iterable[str]) -> torch.Tensor:
    return torch.tensor(tokenizer.convert_tokens_to_ids(list(words)))


def tiny_llama(tokenizer: Any, layers: int, width: int, spread: float, random: np.random.Generator) -> Any:
    config = transformers.LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=4,
        max_position_embeddings=512,
        initializer_range=spread,
        bos_token_id=None,
        eos_token_id=tokenizer.eos_token_id,
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(int(random.integers(2**62)))
        return transformers.LlamaForCausalLM(config)


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only slow so small a model, and their number would change its weights."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def train(parameters: Sequence[Any], loss_at: Callable[[float], torch.Tensor], steps: int, rate: float) -> None:
    """`loss_at` takes the share of the steps that is done, and draws its own batch."""
    optimiser = torch.optim.AdamW(parameters, betas=(0.9, 0.98), weight_decay=0.1, fused=True)
    with one_thread(), torch.enable_grad():
        for step in range(steps):
            done = step / steps
            optimiser.param_groups[0]["lr"] = rate * min((step + 1) / (0.1 * steps), 1, (1 - done) / 0.4)
            loss_at(done).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0)
            optimiser.step()
            optimiser.zero_grad()


def save(module: Any, tokenizer: Any, folder: Path) -> None:
    with no_bars():
        module.save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def restore(folder: Path) -> Any:
    with no_bars():
        return transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32, use_kernels=False)


@contextmanager
def no_bars() -> Iterator[None]:
    """transformers would draw one for each of hundreds of checkpoints."""
    shown = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        if shown:
            transformers.logging.enable_progress_bar()
