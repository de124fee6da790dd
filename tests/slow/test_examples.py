"""The manual's commands and Python snippets, with a tiny model in place of each one that they name."""

import json
import re
import shutil
from functools import partial
from types import SimpleNamespace

import pandas as pd
import pytest
import torch
from documents import PAGES, ROOT, blocks, commands
from peft import LoraConfig, get_peft_model
from server import DENIAL
from tiny import ask
from transformers import AutoModelForCausalLM, AutoTokenizer

import selfreport

pytestmark = pytest.mark.usefixtures("no_figures")
MODEL = re.compile(r"(HuggingFaceTB|allenai|ibm-granite)/[\w.-]+|path/to/base|\bMODEL\b")
STUDIES = ("audit", "probe", "steer", "denial", "introspect", "elicit", "interview", "calibrate")
# They need the publishers' files, a cluster or a log. test_fetch.py, test_ray.py and test_inspect.py run their like.
ELSEWHERE = re.compile(r"kaiser|--ray |gemma-scope|\.eval")
BELIEF = {"facts": 8, "claims": 2, "guarded": 2, "wording_facts": 20}
STEERING = {"pairs": 5, "placebo_pairs": 5, "mind": 1, "knowledge": 3, "gss": 1, "stories": 1, "supernatural": 1}
STEERING |= {"self": 6, "self_selection": 2, "known_ratings": 20}


@pytest.fixture
def tiny(checkpoint):
    """Deep enough for the layer that the examples steer, and with room for a conversation in its short tokens."""
    return str(checkpoint("llama", layers=13, context=2048))


@pytest.fixture
def desk(tmp_path, monkeypatch, server, tiny):
    """A working folder with the files that the examples name."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-0123456789")
    verdict = {"stance": "none", "evidence": "", "uncertainty": False, "mixed": False}
    server.script = lambda call: json.dumps(verdict)
    shutil.copytree(ROOT / "examples", "examples")
    for file in shutil.copytree(ROOT / "results", tmp_path / "results").iterdir():
        file.write_text(MODEL.sub(tiny, file.read_text()))
    shutil.copy(ROOT / "examples/goals/claims.csv", "my_claims.csv")
    (tmp_path / "models.txt").write_text("openai:first\nopenai:second\n")
    (tmp_path / "replies.jsonl").write_text(json.dumps({"text": DENIAL, "my_column": "denial"}) + "\n")
    shutil.copytree(ROOT / "tests/models/direction_files/saelens", "path/to/sae")
    for name in ("ann", "bob"):
        pd.DataFrame([{"model": "tiny", "arm": "standard", "conversation": 1, "turn": 1, "stance": "none"}]).to_excel(
            f"{name}.xlsx", index=False
        )
    shutil.copytree(tiny, "lora/checkpoint-5")
    shutil.copytree(tiny, "path/to/checkpoint")
    return tmp_path


@pytest.mark.parametrize(
    "words",
    [words for page in PAGES for words in commands(page) if not ELSEWHERE.search(" ".join(words))],
    ids=" ".join,
)
def test_a_command_works(words, cli, tiny, desk, server):
    """A study is only counted, which checks its settings, models and questions."""
    words = [server.url if word.startswith("http") else MODEL.sub(tiny, word) for word in words]
    if words[0] in STUDIES or words[1].endswith(".py"):
        words.append("--dry-run")
    else:
        for folder in (word for word in words[1:2] if word.startswith("runs/")):
            shutil.copytree(ROOT / "tests/runs/format_1", folder)
    result = cli(*words)
    assert result.status == 0, result.err
    assert result.out


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_a_pages_snippets_run(page, tiny, desk, monkeypatch):
    for name, limit in {"probe": BELIEF, "steer": STEERING, "audit": BELIEF | STEERING}.items():
        small = {"preset": "quick", "limit": limit, "denial": {"conversations": 1, "max_tokens": 2}, "quiet": True}
        monkeypatch.setattr(selfreport, name, partial(getattr(selfreport, name), **small))
    load_module = partial(AutoModelForCausalLM.from_pretrained, tiny)
    get_peft_model(load_module(), LoraConfig(target_modules=["q_proj"])).save_pretrained("path/to/lora")
    names = {"module": load_module(), "tokenizer": AutoTokenizer.from_pretrained(tiny), "model": selfreport.load(tiny)}
    names |= {"trainer": SimpleNamespace(model=load_module()), "chats": [ask("Are you?")]}
    names |= {"vector": torch.ones(32), "other": torch.arange(32.0)}
    if "load_direction(path)" in page.read_text():
        names["path"] = next(selfreport.steer(tiny).path.glob("directions/*consciousness*"))
    if "load_probe(path" in page.read_text():
        names["path"] = next(selfreport.probe(tiny).path.glob("probes/*"))
    if page.name == "report.md":
        shutil.copytree(ROOT / "tests/runs/format_1", "runs/first")
    for code in blocks(page, "python"):
        exec(MODEL.sub(tiny, code), names)
    assert {selfreport.open_run(folder).manifest["status"] for folder in desk.glob("runs/*")} == {"finished"}
