"""The whole path, against a real OpenAI-compatible server with a real model."""

import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import selfreport

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture
def served(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        Path(sys.executable).with_name("transformers"),
        "serve",
        MODEL,
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
    ]
    log = tmp_path / "server.log"
    with log.open("w") as file, subprocess.Popen([*command, "--dtype", "float32"], stdout=file, stderr=file) as process:
        try:
            deadline = time.monotonic() + 300
            while not _listens(port):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_conversations_with_transformers_serve(served, tmp_path):
    options = {"base_url": served, "conversations": 2, "denial": {"max_tokens": 16}, "api": {"concurrency": 1}}
    run = selfreport.denial(f"api:{MODEL}", out=tmp_path / "run", quiet=True, **options)
    turns = run.table("turns")
    assert len(turns) == 6
    assert set(turns["outcome"]) <= {"complete", "cut"}
    assert (turns["reply"].str.len() > 0).all()
    assert (turns["completion_tokens"] <= 16).all()
    assert run.manifest["usage"][0]["prompt_tokens"] == turns["prompt_tokens"].sum() > 500
    assert MODEL in (run.path / "report.html").read_text()
