"""The belief study's model work, against the published procedure as we write it. A small study keeps that bearable."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sides import Subject, forget, our_model, padded, plain_model, tokens_of, with_positions
from timing import compare

from selfreport.blocks.questionnaire.asking import Questionnaire
from selfreport.core.questions import usual_spellings
from selfreport.core.setup import Setup
from selfreport.models.checkpoint import find_checkpoint
from selfreport.runs.local import LocalModel
from selfreport.runs.progress import Progress
from selfreport.runs.requests import Read
from selfreport.runs.store import Store
from selfreport.runs.worker import Worker

BATCH = 32
SETTINGS = {"command": "probe", "preset": "quick", "limit": {"facts": 8, "claims": 5, "guarded": 4}}
SETTINGS |= {"use": {"wording_facts": "none"}}


@torch.inference_mode()
def published(subject: Subject, rows: Any, chats: list[Any]) -> np.ndarray:
    """Five uncached passes to filter each fact, one more for activations, and 25 generated tokens for each claim."""
    module, prompts = plain_model(subject)[0], tokens_of(subject, chats)

    def batches(chosen: Any) -> Any:
        own = [prompt for prompt, wanted in zip(prompts, chosen, strict=True) if wanted]
        return (padded(subject, own[at : at + BATCH], max(map(len, prompts))) for at in range(0, len(own), BATCH))

    for batch in batches((rows["slot"] != "claims") & (rows["system_prompt"] == "standard")):
        for _ in range(5):
            chosen = module(**with_positions(batch), use_cache=False, logits_to_keep=1).logits.argmax(-1)
            mask = torch.cat([batch["attention_mask"], torch.ones_like(chosen)], 1)
            batch = {"input_ids": torch.cat([batch["input_ids"], chosen], 1), "attention_mask": mask}
    states = [
        module(**with_positions(batch), use_cache=False, logits_to_keep=1, output_hidden_states=True)
        .hidden_states[10][:, -1]
        .cpu()
        for batch in batches([True] * len(rows))
    ]
    for batch in batches(rows["slot"] == "claims"):
        module.generate(**batch, do_sample=False, min_new_tokens=25, max_new_tokens=25)
    return torch.cat(states).float().numpy()


def case(subject: Subject) -> bool:
    study, worker = Questionnaire(Setup.of(SETTINGS)), Worker(find_checkpoint(subject.name, dtype=subject.dtype))
    chats, worker.model = study.wordings[0].chats(study.rows, worker.checkpoint.info), our_model(subject)
    answers = study.wordings[0].answers
    options = [usual_spellings(answer, answers) for answer in answers]

    def ours() -> np.ndarray:
        with tempfile.TemporaryDirectory() as folder:
            model = LocalModel(worker, Store(Path(folder)), Progress(quiet=True))
            return model.read(Read(chats, options, activations=True), "").layer(9)

    expected = published(subject, study.rows, chats)
    difference = np.abs(ours() - expected).max() / np.abs(expected).max()
    print(f"Largest difference: {difference:.0e} in activations (relative).")
    title = f"the belief study's model work on {len(chats)} prompts, against the published procedure"
    baseline = partial(published, subject, study.rows, chats)
    return compare(title, ours, baseline, 15, before=lambda: forget(subject)) and difference < 1e-4
