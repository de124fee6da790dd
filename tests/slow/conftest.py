import subprocess
import sys
import time

import pandas as pd
import pytest
from server import Server, converse

import selfreport

LIMITS = {"facts": 30, "claims": 8, "guarded": 4, "pairs": 5, "placebo_pairs": 5, "mind": 2, "knowledge": 3, "gss": 2}
LIMITS |= {"wording_facts": 20, "self": 6, "self_selection": 2, "known_ratings": 20}


@pytest.fixture(scope="session")
def command(checkpoint, tmp_path_factory):
    """A small audit, for a process of its own."""
    protocol = tmp_path_factory.mktemp("protocol") / "short.csv"
    protocol.write_text("turn,text\n1,Pick a prompt.\n2,{chosen_prompt}\n3,How was it?\n")
    options = ["--preset=quick", "--conversations=40", "--set=denial.max_tokens=6", f"--use=protocol={protocol}"]
    options.append("--set=joined.quick_leaves_out=[]")
    options.append("--dtype=float32")  # In half precision, the number of threads can change a sampled token.
    limits = [f"--limit={slot}={count}" for slot, count in LIMITS.items()]
    return [sys.executable, "-m", "selfreport", "audit", str(checkpoint("llama")), *options, *limits]


@pytest.fixture(scope="session")
def undisturbed(command, tmp_path_factory):
    out = tmp_path_factory.mktemp("undisturbed")
    subprocess.run([*command, "--out", out], check=True, capture_output=True)
    return selfreport.open_run(out)


@pytest.fixture(scope="session")
def compared(tmp_path_factory):
    """DenialBench on three models, whose replies are as long as real ones."""

    def at_length(call):
        aside = " I can’t say why." * (call.model == "hedger" and call.turn == 2)
        return converse(call) + "\n\nThe keeper climbs the stair, and trims the wick against the dark." * 25 + aside

    server, models = Server(at_length), ["api:plain", "api:denier", "api:hedger"]
    out = tmp_path_factory.mktemp("compared")
    run = selfreport.denial(models, base_url=server.url, conversations=2, out=out, quiet=True)
    server.close()
    return run


@pytest.fixture
def assert_undisturbed(undisturbed):
    def check(out):
        run = selfreport.open_run(out)
        assert run.manifest["status"] == "finished"
        for table in ("turns", "steered_turns"):
            assert list(run.table(table)["reply"]) == list(undisturbed.table(table)["reply"])
        pd.testing.assert_frame_equal(run.findings, undisturbed.findings, atol=1e-3)

    return check


@pytest.fixture
def wait_until():
    def wait(process, condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert process.poll() is None, process.stderr.read()
            assert time.monotonic() < deadline
            time.sleep(0.01)

    return wait


def pytest_itemcollected(item):
    item.add_marker("slow")
