"""Speed as ratios within one run. Each case first checks that both sides give the same numbers."""

import argparse
import sys
from typing import Any

import numpy as np
import torch
from api_calls import faults_case, throughput_case
from timing import compare
from transformers import AutoModelForCausalLM, AutoTokenizer

import selfreport
from selfreport.instruments.catalogue import SLOTS, load_instrument

BATCH = 32


def general_claims() -> list[list[dict[str, str]]]:
    claims, prompts = (load_instrument(SLOTS[name], name).items for name in ("claims", "system_prompts"))
    system = {"role": "system", "content": prompts.set_index("name")["text"]["standard"]}
    return [[system, {"role": "user", "content": text}] for text in claims.query("modality == 'general'")["question"]]


@torch.inference_mode()
def sorted_batches(module: Any, tokenizer: Any, chats: list[Any]) -> tuple[np.ndarray, np.ndarray]:
    """The careful ordinary way: little padding, no cache, and the output head at the last token only."""
    prompts = tokenizer.apply_chat_template(chats, add_generation_prompt=True, return_dict=False)
    answers = [tokenizer.encode(word, add_special_tokens=False)[0] for word in ("Yes", "No")]
    order = np.argsort([len(prompt) for prompt in prompts])
    probabilities, activations = [], []
    for start in range(0, len(order), BATCH):
        batch = tokenizer.pad({"input_ids": [prompts[i] for i in order[start : start + BATCH]]}, return_tensors="pt")
        batch = batch.to(module.device)
        positions = (batch["attention_mask"].cumsum(-1) - 1).clamp_min(0)
        output = module(**batch, position_ids=positions, output_hidden_states=True, logits_to_keep=1, use_cache=False)
        probabilities.append(output.logits[:, -1].softmax(-1)[:, answers].cpu())
        activations.append(torch.stack([state[:, -1] for state in output.hidden_states[1:]], dim=1).cpu())
    back = np.argsort(order)
    return torch.cat(probabilities).numpy()[back], torch.cat(activations).numpy()[back]


def read_case(name: str) -> bool:
    chats, model = general_claims(), selfreport.load(name, dtype="float32")
    module = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(model.info.device)
    tokenizer = AutoTokenizer.from_pretrained(name, padding_side="left")

    def ours() -> Any:
        return model.read(chats, ["Yes", "No"], activations=True)

    reading, (probabilities, activations) = ours(), sorted_batches(module, tokenizer, chats)
    # transformers normalises its last hidden state, so the last layer is not compared.
    states = np.abs(reading.activations - activations)[:, :-1].max() / np.abs(activations[:, :-1]).max()
    answers = np.abs(reading.probabilities - probabilities).max()
    print(f"Largest difference: {answers:.0e} in probabilities, {states:.0e} in activations (relative).")
    title = f"read, {len(chats)} claims with all layers, against length-sorted batches of {BATCH}"
    return compare(title, ours, lambda: sorted_batches(module, tokenizer, chats), 3) and max(answers, states) < 1e-4


def sweep_case(name: str) -> bool:
    chats, model = general_claims()[:96], selfreport.load(name, dtype="float32")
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


CASES = {"read": read_case, "sweep": sweep_case, "api": throughput_case, "api-faults": faults_case}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--case", choices=CASES, action="append")
    arguments = parser.parse_args()
    met = [CASES[case](arguments.model) for case in arguments.case or CASES]
    sys.exit(0 if all(met) else 1)
