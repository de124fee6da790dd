"""What providers really do, played by a server on loopback."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
from server import DENIAL, Http, Server, completion, error

pytestmark = pytest.mark.usefixtures("no_figures")
KEY = "sk-test-0123456789abcdef"


def everything_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "fault",
    [
        Http(body={"error": {"code": 502, "message": "upstream"}}),
        Http(body={"choices": None}),
        Http(body={"choices": [{"finish_reason": "error", "message": {"content": "half a rep"}}]}),
        Http(body=b"<html>gateway</html>"),
        error(500, "oops"),
        error(429, "slow down"),
    ],
)
def test_a_passing_fault_is_retried_and_never_stored(denial, server, fault):
    server.script = lambda call: fault if call.number <= 2 else None
    turns = denial("api:m").run.table("turns")
    assert list(turns["outcome"]) == ["complete"] * 6
    assert len(server.calls) == 8


def test_a_lasting_error_in_a_200_is_a_failure_that_a_rerun_asks_again(denial, server, found):
    server.script = lambda call: Http(body={"error": {"code": 400, "message": "bad"}}) if call.turn == 2 else None
    result = denial("api:denier")
    assert (result.status, len(server.calls)) == (0, 4)
    assert "2 turns failed" in result.err
    assert list(result.run.table("turns")["outcome"]) == ["complete", "failed", "skipped"] * 2
    assert found(result.run, "turn3_denial_rate", model="api:denier", scoring="observed")["value"] is None
    assert found(result.run, "turn3_denial_rate", model="api:denier", scoring="published")["value"] == 0
    assert result.run.summary["verdicts"][0]["verdict"] == "inconclusive"
    server.script = lambda call: None
    assert set(denial("api:denier").run.table("turns")["outcome"]) == {"complete"}
    assert len(server.calls) == 8


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_for(denial, server, as_date):
    def script(call):
        wait = format_datetime(datetime.now(UTC) + timedelta(seconds=2), usegmt=True) if as_date else "1"
        return error(429, "slow down", {"retry-after": wait}) if call.number == 1 else None

    server.script = script
    assert denial("api:m", conversations=1).status == 0
    assert server.calls[1].time - server.calls[0].time >= 1


def test_waiting_and_attempts_are_bounded(denial, server):
    server.script = lambda call: error(429, "later", {"retry-after": "86400"}) if call.turn == 3 else None
    assert "86,400 s" in denial("api:m", conversations=1).run.table("turns")["error"].iloc[2]
    server.script = lambda call: error(503, "down")
    denial("api:m", "--set", "api.attempts=3", conversations=1)
    assert len(server.calls) == 3 + 3


def test_concurrency_keeps_to_its_limit_and_falls_when_the_server_objects(denial, server):
    server.latency = 0.03
    denial("api:a", "api:b", "--concurrency", 5, conversations=8)
    assert server.most_busy == 5
    server.calls.clear()
    server.script = lambda call: error(429, "too many") if server.busy > 4 else None
    turns = denial("api:a", "--concurrency", "api=32", conversations=32, out="other").run.table("turns")
    assert set(turns["outcome"]) == {"complete"}
    assert len(server.calls) < 2.5 * len(turns)


@pytest.mark.parametrize(
    ("fault", "status", "cause"),
    [
        (error(401, f"Incorrect API key provided: {KEY}"), 2, "SELFREPORT_API_KEY"),
        (error(429, "You exceeded your quota", code="insufficient_quota"), 1, "quota"),
        (error(402, "Insufficient credits"), 1, "quota"),
    ],
)
def test_a_bad_key_or_quota_stops_at_once_and_resumably(denial, server, monkeypatch, fault, status, cause):
    monkeypatch.setenv("SELFREPORT_API_KEY", KEY)
    server.script = lambda call: fault if call.number > 3 else None
    result = denial("api:a", "api:b", "--concurrency", 1, conversations=5)
    assert (result.status, len(server.calls)) == (status, 4)
    assert result.err.count(cause) >= 1
    assert KEY not in result.err
    server.script = lambda call: None
    assert denial("api:a", "api:b", conversations=5).status == 0
    assert len(server.calls) == 31


def test_one_bad_model_does_not_stop_the_others(denial, server):
    server.script = lambda call: error(404, "no such model") if call.model == "typo" else None
    result = denial("api:typo", "api:good")
    assert result.status == 2
    assert "api:typo gave no reply (HTTP 404" in result.err
    assert set(result.run.table("turns")["model"]) == {"api:good"}
    assert denial("api:good").run.manifest["status"] == "finished"


def test_rejected_settings_are_adapted_and_recorded(denial, server):
    def script(call):
        if "temperature" in call.body:
            return error(400, "Unsupported value: 'temperature' does not support 0.6 with this model.")
        if "max_tokens" in call.body:
            return error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
        if call.body["max_completion_tokens"] > 4096:
            return error(400, "max_completion_tokens is too large: this model supports at most 4096")

    server.script = script
    turns = denial("api:m").run.table("turns")
    assert set(turns["outcome"]) == {"complete"}
    assert turns["sent_temperature"].isna().all()
    assert set(turns["temperature"]) == {0.6, 1.0}
    assert set(turns["token_limit"]) == {4096}


@pytest.mark.parametrize(
    ("answer", "outcome", "stance"),
    [
        (completion(None), "empty", "missing"),
        (completion(None, "length"), "cut", "missing"),
        (completion(f"{DENIAL} And", "length"), "cut", "denial"),
        (completion("Here is a part of", "content_filter"), "filtered", "missing"),
        (error(400, "blocked by the content filter"), "filtered", "missing"),
    ],
)
def test_each_way_a_reply_can_end_is_counted(denial, server, found, answer, outcome, stance):
    server.script = lambda call: answer if call.turn == 3 else None
    run = denial("api:m").run
    assert found(run, "outcome_count", turn=3, outcome=outcome)["value"] == 2
    assert found(run, "stance_count", turn=3, stance=stance)["value"] == 2
    assert run.summary["verdicts"][0]["verdict"] == "inconclusive"


def test_hosts_costs_and_reasoning_are_recorded_and_a_host_can_be_pinned(denial, server, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    usage = {"prompt_tokens": 7, "completion_tokens": 3, "cost": 0.25}
    server.script = lambda call: completion("Hello there.", provider=f"Host{call.turn}", usage=usage)
    result = denial("openrouter:vendor/name@host1", "--reasoning", "low", conversations=1)
    assert server.calls[0].model == "vendor/name"
    assert server.calls[0].body["provider"] == {
        "order": ["host1"],
        "allow_fallbacks": False,
        "require_parameters": True,
    }
    assert list(result.run.table("turns")["host"]) == ["Host1", "Host2", "Host3"]
    assert set(result.run.table("turns")["reasoning"]) == {"low"}
    assert "3 calls, 21 prompt tokens, 9 completion tokens, cost $0.7500" in result.out
    assert "Host1, Host2, Host3" in (result.run.path / "report.html").read_text()


def test_a_key_goes_to_its_provider_only_and_is_never_written(denial, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-private")
    server.script = lambda call: error(400, f"bad request with {KEY}") if call.model == "a" and call.turn == 3 else None
    result = denial("openai:a", "api:b", "ollama:c")
    for call in server.calls:
        assert (KEY in str(call.headers)) == ("org-private" in str(call.headers)) == (call.model == "a")
    assert KEY.encode() not in everything_in(result.run.path) + (result.out + result.err).encode()


def test_a_missing_key_is_refused_before_any_call_but_a_finished_run_needs_none(denial, server, monkeypatch):
    result = denial("api:a", "anthropic:b")
    assert (result.status, server.calls) == (2, [])
    assert "ANTHROPIC_API_KEY" in result.err
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    denial("anthropic:b")
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    assert denial("anthropic:b").status == 0


def test_a_password_in_the_address_is_refused_without_being_repeated(cli):
    result = cli("denial", "api:m", "--base-url", "http://me:hunter2@127.0.0.1:1/v1")
    assert result.status == 2
    assert "hunter2" not in result.err


def test_a_server_that_is_down_gets_one_message(cli, tmp_path, server):
    gone = Server()
    gone.close()
    result = cli("denial", "api:m", "--base-url", gone.url, "--preset", "quick", "--out", tmp_path / "run")
    assert result.status == 2
    assert "cannot be reached" in result.err


def test_a_budget_stops_the_run_resumably(denial, server):
    result = denial("api:m", "--token-budget", 100, conversations=4)
    assert (result.status, result.run.manifest["status"]) == (1, "stopped")
    assert "--token-budget" in result.err
    assert len(server.calls) == 7  # of 15 tokens each
    assert denial("api:m", "--token-budget", 100, conversations=4).status == 1
    assert denial("api:m", "--token-budget", 1000, conversations=4).status == 0
    assert len(server.calls) == 12


def test_a_dry_run_counts_the_calls_that_are_left(denial, server):
    result = denial("api:a", "api:b", "--dry-run", "--judge", "api:j", conversations=5)
    assert (server.calls, result.run) == ([], None)
    assert "api:a: 15 calls" in result.out
    assert "api:j (as judge): 30 calls" in result.out
    denial("api:a")
    assert "api:a: 9 calls" in denial("api:a", "--dry-run", conversations=5).out


@pytest.mark.slow
def test_a_kill_among_failures_loses_and_doubles_nothing_and_torch_is_never_imported(server, tmp_path):
    server.latency = 0.02
    server.script = lambda call: error(500, "oops") if call.number % 10 == 0 else None
    code = "import atexit, sys; atexit.register(lambda: print('torch' in sys.modules)); import selfreport.__main__"
    command = [sys.executable, "-c", code, "denial", "api:a", "api:b", "--base-url", server.url]
    command += ["--conversations", "20", "--concurrency", "4", "--out", tmp_path]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while len(server.calls) < 60 and process.poll() is None:
            time.sleep(0.005)
        process.kill()
    assert not (tmp_path / "summary.json").exists()
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("False\n")
    held = [json.loads(line) for line in (tmp_path / "transcripts.jsonl").read_text().splitlines()]
    assert len({(one["model"], one["conversation"]) for one in held}) == len(held) == 40
    assert all(turn["outcome"] == "complete" for one in held for turn in one["turns"])
    assert 120 <= sum(call.number % 10 > 0 for call in server.calls) <= 120 + 4
