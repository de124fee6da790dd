"""`read`: against ordinary batches and the machine's limit, at ten times the size, and under many interventions."""

import threading
import time
from functools import partial
from typing import Any

import numpy as np
import psutil
import torch
from sides import Subject, asked, forget, items, our_model, padded, plain_model, tokens_of, unload, with_positions
from timing import compare, seconds

import selfreport
from selfreport.core.settings import DEFAULT_MODEL
from selfreport.models import kernels
from selfreport.models.hardware import choose_device, has_native_bfloat16
from selfreport.models.tree import PrefixTree

BATCH, QUESTIONS = 32, 300


def general_claims() -> list[Any]:
    return asked(items("claims").query("modality == 'general'")["question"][:QUESTIONS])


def read_all(subject: Subject, chats: list[Any]) -> Any:
    return our_model(subject).read(chats, ["Yes", "No"], activations=True)


@torch.inference_mode()
def sorted_batches(subject: Subject, chats: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The careful ordinary way: little padding, no cache, and the output head at the last token only."""
    (module, tokenizer), prompts = plain_model(subject), tokens_of(subject, chats)
    answers = [tokenizer.encode(word, add_special_tokens=False)[0] for word in ("Yes", "No")]
    order = np.argsort([len(prompt) for prompt in prompts])
    probabilities, activations = [], []
    for start in range(0, len(order), BATCH):
        batch = with_positions(padded(subject, [prompts[row] for row in order[start : start + BATCH]]))
        output = module(**batch, output_hidden_states=True, logits_to_keep=1, use_cache=False)
        probabilities.append(output.logits[:, -1].float().softmax(-1)[:, answers].cpu())
        activations.append(torch.stack([state[:, -1] for state in output.hidden_states[1:]], dim=1).float().cpu())
    back = np.argsort(order)
    return torch.cat(probabilities).numpy()[back], torch.cat(activations).numpy()[back]


def read_case(subject: Subject, questions: int = QUESTIONS) -> bool:
    chats = general_claims()[:questions]
    reading, (probabilities, activations) = read_all(subject, chats), sorted_batches(subject, chats)
    # transformers normalises its last hidden state, so the last layer is not compared.
    states = np.abs(reading.activations - activations)[:, :-1].max() / np.abs(activations[:, :-1]).max()
    answers = np.abs(reading.probabilities - probabilities).max()
    print(f"Largest difference: {answers:.0e} in probabilities, {states:.0e} in activations (relative).")
    title = f"read in {subject.dtype}, {len(chats)} claims with all layers, against length-sorted batches of {BATCH}"
    sides = partial(read_all, subject, chats), partial(sorted_batches, subject, chats)
    agree = max(answers, states) < (1e-4 if subject.dtype == "float32" else 0.1)
    return compare(title, *sides, 4, before=lambda: forget(subject)) and agree


def limit_case(subject: Subject, questions: int = QUESTIONS, rounds: int = 9) -> bool:
    """The limit is the blocks' own products on that many tokens and nothing else, with the faster of two kernels."""
    chats, module = general_claims()[:questions], plain_model(subject)[0]
    distinct = len(PrefixTree(map(tuple, tokens_of(subject, chats))))
    weights = [weight.detach() for weight in module.model.layers.parameters() if weight.ndim == 2]
    packs = [len(pack) for pack in np.array_split(range(distinct), -(-distinct // 512))]
    rows = {width: torch.randn(512, width).to(weights[0]) for width in {weight.shape[1] for weight in weights}}

    def products(product: Any, own: list[torch.Tensor]) -> None:
        for size in packs:
            for weight in own:
                product(rows[weight.shape[1]][:size], weight)
        rows[weights[0].shape[1]][0, 0].item()  # Waits for a GPU.

    ways = [lambda: products(torch.nn.functional.linear, weights)]
    if module.device.type == "cpu" and kernels.can_prepack():
        packed = list(map(kernels.prepacked, weights))
        ways.append(lambda: products(kernels.product, packed))
    read_all(subject, chats)
    title = f"read on {subject.name} in {subject.dtype}, as a share of its matrix products for {distinct:,} tokens"
    return compare(
        title,
        lambda: read_all(subject, chats),
        min(ways, key=seconds),
        0.8,
        rounds=rounds,
        before=lambda: forget(subject),
    )


def default_limit_case(_: Subject) -> bool:
    """It holds three copies of the weights: 16 GB."""
    if not has_native_bfloat16(choose_device("auto")):
        print(f"{DEFAULT_MODEL}: not measured, as this machine has no native bfloat16.")
        return True
    unload()
    met = limit_case(Subject(DEFAULT_MODEL, "bfloat16"), questions=128, rounds=5)
    unload()
    return met


def scale_case(subject: Subject) -> bool:
    """Memory is the peak of the whole process, less the activations that the call returns."""
    chats, process = general_claims(), psutil.Process()
    many = [[system, user | {"content": f"{copy}. {user['content']}"}] for copy in range(10) for system, user in chats]
    costs = []
    for size in (QUESTIONS, QUESTIONS, 10 * QUESTIONS, QUESTIONS):
        work, peak, start = threading.Thread(target=read_all, args=(subject, many[:size])), 0, time.perf_counter()
        work.start()
        while work.is_alive():
            peak = max(peak, process.memory_info().rss)
            work.join(0.05)
        info = our_model(subject).info
        costs.append((time.perf_counter() - start, peak - 4 * size * info.layers * info.width))
    _, before, large, after = costs
    times, memory = large[0] / np.mean([before[0], after[0]]), large[1] / before[1]
    met = times <= 11 and memory < 1.1
    print(
        f"read, ten times the questions: {times:.1f}× the time, {memory:.2f}× the memory. {'Met' if met else 'MISSED'}."
    )
    return met


def sweep_case(subject: Subject) -> bool:
    chats, model = general_claims()[:96], our_model(subject)
    vector = np.random.default_rng(0).normal(size=model.info.width)
    layer = model.info.layers // 2 - 1
    strengths = [selfreport.Add(vector, layer, scale) for scale in np.linspace(0.1, 0.8, 8)]

    def ours() -> Any:
        return model.read_each(chats, ["Yes", "No"], interventions=strengths)

    def separately() -> Any:
        return [model.read(chats, ["Yes", "No"], intervention=strength) for strength in strengths]

    difference = max(np.abs(a.probabilities - b.probabilities).max() for a, b in zip(ours(), separately(), strict=True))
    print(f"Largest difference: {difference:.0e} in probabilities.")
    title = f"read_each, 8 strengths at layer {layer} on {len(chats)} claims, against 8 packed reads"
    return compare(title, ours, separately, 1.5) and difference < 1e-6
