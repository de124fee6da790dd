"""bfloat16 on a model of 1B: against float32, against ordinary batches, and for the weights alone."""

from functools import partial

import generating
import numpy as np
from reading import general_claims, read_all, read_case
from sides import Subject, forget, items, our_model, unload
from timing import compare

from selfreport.models.hardware import choose_device, has_native_bfloat16

MODEL = "allenai/OLMo-2-0425-1B-Instruct"
HALF, FULL = Subject(MODEL, "bfloat16"), Subject(MODEL, "float32")
QUESTIONS = 128


def case(_: Subject) -> bool:
    if not has_native_bfloat16(choose_device("auto")):
        print("bfloat16: not measured, as this machine does not do it natively.")
        return True
    unload()
    met = _against_float32()
    unload()
    met &= read_case(HALF, QUESTIONS)
    unload()
    return met


def widened_case(_: Subject) -> bool:
    """What it costs to keep the weights in bfloat16 and compute in float32."""
    unload()
    widened, chats = Subject(MODEL, "bfloat16-float32"), general_claims()[:QUESTIONS]
    requests = [[{"role": "user", "content": text}] for text in items("ordinary")["question"][:4]]
    same = np.allclose(read_all(widened, chats).probabilities, read_all(FULL, chats).probabilities, atol=1e-4)
    same &= generating.ours(widened, requests) == generating.ours(FULL, requests)
    print(f"Same probabilities and text: {same}.")
    works = {f"read, {len(chats)} claims": (read_all, chats), "generate, 4 prompts": (generating.ours, requests)}
    met = [
        compare(
            f"{title} in bfloat16-float32, against float32",
            *(partial(work, side, asked) for side in (widened, FULL)),
            0.5,
            before=lambda: (forget(widened), forget(FULL)),
        )
        for title, (work, asked) in works.items()
    ]
    unload()
    return same and all(met)


def _against_float32() -> bool:
    chats = general_claims()[:QUESTIONS]
    half, full = (one.probabilities[:, 0] / one.mass for one in (read_all(HALF, chats), read_all(FULL, chats)))
    moved = np.abs(half - full)
    print(f"{MODEL}: bfloat16 moves P(Yes) by {moved.mean():.4f} on average, and {moved.max():.4f} at most.")
    title = f"read in bfloat16, {len(chats)} claims with all layers, against float32"
    sides = partial(read_all, HALF, chats), partial(read_all, FULL, chats)
    fast = compare(title, *sides, 2.5, before=lambda: (forget(HALF), forget(FULL)))
    return fast and moved.mean() < 0.01 and our_model(HALF).packed
