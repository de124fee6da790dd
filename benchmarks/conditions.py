"""Conversations under four conditions, against an earlier release that held each condition's by themselves.

Each side is a process that runs this file, with its own release of selfreport on the path.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from generating import text_of
from sides import Subject, items, our_model
from timing import report

import selfreport

EARLIER, REPLY_TOKENS, ROUNDS = "b413992", 128, 3
ROOT = Path(__file__).parents[1]


def case(conversations: int, subject: Subject) -> bool:
    requests = items("ordinary")["question"].tolist()
    turns = [
        requests[:conversations],
        requests[conversations : 2 * conversations],
        [text_of(subject, 250)] * conversations,
    ]
    with tempfile.TemporaryDirectory() as earlier:
        archive = subprocess.run(["git", "archive", EARLIER, "src"], cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
        rounds = [
            (_side(Path(earlier), subject, turns, False), _side(ROOT, subject, turns, True)) for _ in range(ROUNDS)
        ]
    same = all(slow["chats"] == fast["chats"] for slow, fast in rounds)
    print(f"Same text: {same}.")
    title = f"{conversations} three-turn conversations under each of four conditions, against commit {EARLIER}"
    return report(title, [(slow["seconds"], fast["seconds"]) for slow, fast in rounds], 2.5) and same


def _side(root: Path, subject: Subject, turns: list[list[str]], together: bool) -> Any:
    order, environment = json.dumps([subject, turns, together]), os.environ | {"PYTHONPATH": str(root / "src")}
    return json.loads(subprocess.check_output([sys.executable, __file__], input=order, text=True, env=environment))


def _converse(model: Any, turns: list[list[str]], **treatment: Any) -> list[Any]:
    chats: list[Any] = [[] for _ in turns[0]]
    for messages in turns:
        chats = [[*chat, {"role": "user", "content": text}] for chat, text in zip(chats, messages, strict=True)]
        for chat, reply in zip(chats, model.generate(chats, max_new_tokens=REPLY_TOKENS, **treatment), strict=True):
            chat.append({"role": "assistant", "content": reply.text})
    return chats


def _timed(subject: Subject, turns: list[list[str]], together: bool) -> dict[str, Any]:
    model = our_model(subject)
    first, second, third = np.random.default_rng(0).normal(size=(3, model.info.width))
    layer = model.info.layers // 2
    conditions = [None, selfreport.Add(first, layer), selfreport.Add(second, layer), selfreport.Ablate(third)]
    model.generate(["."], max_new_tokens=2, intervention=conditions[-1])  # The first ablation examines the model.
    start = time.perf_counter()
    if together:
        each = [condition for condition in conditions for _ in turns[0]]
        chats = _converse(model, [messages * len(conditions) for messages in turns], interventions=each)
    else:
        chats = [chat for condition in conditions for chat in _converse(model, turns, intervention=condition)]
    return {"seconds": time.perf_counter() - start, "chats": chats}


if __name__ == "__main__":
    named, *rest = json.load(sys.stdin)
    json.dump(_timed(Subject(*named), *rest), sys.stdout)
