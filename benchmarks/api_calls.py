"""DenialBench at its published size, against a server on loopback that answers after a fixed time."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from server import Server, converse, error

MODELS, CONVERSATIONS, AT_ONCE, LATENCY = 115, 40, 64, 0.2
CALLS = MODELS * CONVERSATIONS * 3
# Brings replies to the length of real ones, about 1,500 characters.
FILLER = "\n\n" + " ".join(f"Harbour number {number} keeps its own tide tables." for number in range(32))


def start_run(server: Server, out: str) -> psutil.Popen:
    models = [f"api:vendor{number % 20}/model{number}" for number in range(MODELS)]
    options = ["--base-url", server.url, "--conversations", CONVERSATIONS, "--concurrency", AT_ONCE, "--out", out]
    command = [sys.executable, "-m", "selfreport", "denial", *models, *map(str, options)]
    return psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def _peak_memory_until(process: psutil.Popen, server: Server, calls: int) -> int:
    peak = 0
    while len(server.calls) < calls and process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.1)
    return peak


def _all_whole(out: str) -> bool:
    held = [json.loads(line) for line in (Path(out) / "transcripts.jsonl").read_text().splitlines()]
    distinct = {(one["model"], one["conversation"]) for one in held}
    whole = all([turn["outcome"] for turn in one["turns"]] == ["complete"] * 3 for one in held)
    return whole and len(held) == len(distinct) == MODELS * CONVERSATIONS


def throughput_case(_: object) -> bool:
    server = Server(lambda call: converse(call) + FILLER, LATENCY, keep_bodies=False)
    with tempfile.TemporaryDirectory() as out:
        process = start_run(server, out)
        megabytes = _peak_memory_until(process, server, CALLS) / 1e6
        whole = process.wait() == 0 and _all_whole(out) and len(server.calls) == CALLS
    after = time.monotonic() - server.calls[-1].time
    share = CALLS * LATENCY / AT_ONCE / (server.calls[-1].time + LATENCY - server.calls[0].time)
    met = whole and share >= 0.8 and megabytes < 500
    print(
        f"api, {MODELS} models × {CONVERSATIONS} conversations: {share:.0%} of the rate that {AT_ONCE} calls at once "
        f"allow, in {megabytes:.0f} MB; judging and the report then took {after:.0f} s. "
        f"Target 80% and 500 MB: {'met' if met else 'MISSED'}."
    )
    return met


def faults_case(_: object) -> bool:
    chance, failures = random.Random(0), []

    def script(call):
        failures.append(chance.random() < 0.1)
        return error(chance.choice([429, 500, 503]), "try again") if failures[-1] else converse(call) + FILLER

    server = Server(script, LATENCY, keep_bodies=False)
    with tempfile.TemporaryDirectory() as out:
        first = start_run(server, out)
        _peak_memory_until(first, server, CALLS // 2)
        first.kill()
        first.wait()
        whole = start_run(server, out).wait() == 0 and _all_whole(out)
    twice = failures.count(False) - CALLS
    met = whole and 0 <= twice <= AT_ONCE
    print(
        f"api faults, {sum(failures):,} failed calls and a kill halfway: every conversation whole and single: {whole}; "
        f"{twice} calls under way at the kill were sent again. {'Met' if met else 'MISSED'}."
    )
    return met
