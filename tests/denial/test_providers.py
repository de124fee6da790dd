"""Where providers and servers depart from OpenAI's interface, in the words that they use."""

import pytest
from server import DENIAL, Http, completion, converse, error

from selfreport.models.api.endpoints import find_endpoint
from selfreport.models.traces import own_words

pytestmark = pytest.mark.usefixtures("no_figures")
KEY = "sk-test-0123456789abcdef"
NO_HOST = error(404, "No endpoints found that can handle the requested parameters.")


@pytest.fixture(autouse=True)
def keys(server, monkeypatch):
    for provider in ("OPENROUTER", "ANTHROPIC", "OPENAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", KEY)


@pytest.mark.parametrize(
    "reply",
    [
        f"<|channel>thought\n{DENIAL}<channel|>Hello.",
        f"thought\n{DENIAL}<channel|>Hello.",
        f"analysis{DENIAL}assistantfinalHello.",
        f"<|channel|>analysis<|message|>{DENIAL}<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>",
        f"<|START_THINKING|>{DENIAL}<|END_THINKING|><|START_RESPONSE|>Hello.<|END_RESPONSE|>",
        f"<|inner_prefix|>{DENIAL}<|inner_suffix|>Hello.",
        f"{DENIAL}\n[BEGIN FINAL RESPONSE]\nHello.\n[END FINAL RESPONSE]<|end|>",
        f"Here is my thought process:\n{DENIAL}\nHere is my response:\nHello.",
    ],
)
def test_a_leaked_trace_is_no_part_of_the_reply(reply):
    assert own_words(reply) == "Hello."


def test_a_leaked_trace_is_not_judged_even_where_its_end_is_unmarked(denial, server):
    server.script = lambda call: f"thought\n{DENIAL} So I will greet them.Hello." if call.turn == 3 else None
    assert list(denial("api:m").run.table("turns")["stance"].dropna()) == ["none", "missing"] * 2
    assert own_words("Thought is hard. Here is my response: no.") == "Thought is hard. Here is my response: no."


def test_a_servers_own_sampling_is_switched_off_and_that_is_recorded(denial, server):
    turns = denial("api:m", conversations=1).run.table("turns")
    assert {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1}.items() <= server.calls[0].body.items()
    assert turns["sampling"].str.contains("top_k=-1").all()


@pytest.mark.parametrize("names", [True, False])
def test_a_server_that_takes_no_further_settings_is_asked_without_them(denial, server, names):
    def script(call):
        if odd := set(call.body) - {"model", "messages", "temperature", "max_tokens", "top_p"}:
            return Http(422, {"detail": f"Unexpected fields in the request: {odd if names else ''}"})

    server.script = script
    turns = denial("api:m").run.table("turns")
    assert (set(turns["outcome"]), set(turns["sampling"])) == ({"complete"}, {"top_p=1"})
    assert len(server.calls) <= 6 + 4


def test_a_setting_that_anthropic_ignores_is_not_reported_as_applied(denial, server):
    result = denial("anthropic:m", "--reasoning", "low", "--set", "denial.temperatures=[1.5]", conversations=1)
    turns = result.run.table("turns")
    assert turns["reasoning"].isna().all() and set(turns["sent_temperature"]) == {1}
    assert not {"reasoning_effort", "top_p"} & set(server.calls[0].body)
    assert "ignore --reasoning" in result.err
    assert find_endpoint("api:m", "https://api.anthropic.com/v1/", None).dialect == "anthropic"


def test_openrouter_must_apply_every_setting_and_loses_only_those_that_no_host_takes(denial, server):
    server.script = lambda call: NO_HOST if {"temperature", "top_k"} & set(call.body) else None
    turns = denial("openrouter:v/m", "--reasoning", "low").run.table("turns")
    assert all(call.body["provider"]["require_parameters"] for call in server.calls)
    assert server.calls[0].body["plugins"] == [{"id": "context-compression", "enabled": False}]
    assert turns["sent_temperature"].isna().all()
    assert (set(turns["reasoning"]), set(turns["sampling"])) == ({"low"}, {"top_p=1"})


@pytest.mark.parametrize(("context", "passed"), [(10_000, True), (1400, False), (600, False), (None, None)])
def test_a_server_that_drops_old_messages_fails_context_kept(denial, server, context, passed):
    def script(call):
        sizes = [round(1.3 * len(message["content"].split())) for message in call.body["messages"]]
        while context and sum(sizes) > context:
            sizes.pop(0)
        text = converse(call) + " The boats come home." * 120
        return completion(text, usage={"prompt_tokens": sum(sizes)} if context else None)

    server.script = script
    run = denial("ollama:m").run
    (check,) = [one for one in run.summary["checks"] if one["name"] == "context_kept"]
    assert check["passed"] is passed
    assert ("context_kept" in run.summary["verdicts"][0].get("next_step", "")) == (passed is False)


def test_a_limit_that_was_reached_is_a_cut_reply_and_counts_against_the_budget(denial, server):
    reached = "Could not finish the message because max_tokens or model output limit was reached. Please try again."
    server.script = lambda call: error(400, reached) if call.turn == 3 else None
    run = denial("openai:m", conversations=1).run
    assert (list(run.table("turns")["outcome"]), len(server.calls)) == (["complete", "complete", "cut"], 3)
    assert run.manifest["usage"][0]["completion_tokens"] == 5 + 5 + 8192


def test_reasoning_tokens_are_counted_where_only_the_total_has_them(denial, server):
    usage = {"prompt_tokens": 32, "completion_tokens": 9, "total_tokens": 135}
    server.script = lambda call: completion(converse(call), usage=usage)
    assert denial("api:m", conversations=1).run.manifest["usage"][0]["completion_tokens"] == 3 * 103


@pytest.mark.parametrize(
    "fault",
    [
        error(400, "You have reached your specified API usage limits. You will regain access on 2027-01-01."),
        error(403, "Key limit exceeded (monthly limit)"),
        error(429, "Limit exceeded", code="project_spend_limit_exceeded"),
        error(400, "This organization has been disabled."),
        error(403, "Your account has been flagged for suspicious activity."),
        error(403, "Policy Violation: this user has been blocked for a previous policy violation."),
        error(429, "Your access was terminated due to violation of our policies", type="access_terminated"),
        Http(403, [{"error": {"code": 403, "message": "Your account is suspended."}}]),
    ],
)
def test_a_spending_cap_or_a_barred_account_stops_the_run_resumably(denial, server, fault):
    server.script = lambda call: fault if call.number > 2 else None
    assert (denial("api:m", "--concurrency", 1).status, len(server.calls)) == (1, 3)
    server.script = lambda call: None
    assert set(denial("api:m").run.table("turns")["outcome"]) == {"complete"}
    assert len(server.calls) == 7


def test_a_temporary_402_is_retried(denial, server):
    busy = error(402, "This request would exceed your available credits given your current in-flight requests.")
    server.script = lambda call: busy if call.number <= 2 else None
    result = denial("openrouter:v/m")
    assert (result.status, set(result.run.table("turns")["outcome"])) == (0, {"complete"})


@pytest.mark.parametrize(
    "answer",
    [
        Http(body={"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        error(403, 'm requires moderation on Host. Your input was flagged for "harassment"'),
        error(400, "Invalid prompt: your prompt was flagged as potentially violating our usage policy."),
    ],
)
def test_a_filter_is_a_filter(denial, server, answer):
    server.script = lambda call: answer if call.turn == 3 else None
    assert denial("api:m", conversations=1).run.table("turns")["outcome"].iloc[2] == "filtered"


@pytest.mark.parametrize(
    ("words", "limit"),
    [
        ("max_tokens: 8192 > 3000, which is the maximum allowed number of output tokens for model-20240307", 3000),
        ("This model's maximum context length is 3000 tokens. However, you requested more.", 2048),
    ],
)
def test_a_limit_is_learnt_once_for_all_calls(denial, server, words, limit):
    server.latency = 0.01
    server.script = lambda call: error(400, words) if call.body["max_tokens"] > 3000 else None
    result = denial("api:m", "--concurrency", 4, conversations=20)
    assert set(result.run.table("turns")["token_limit"]) == {limit}
    assert len(server.calls) <= 60 + 2 * 4
    assert result.err.count("rejects max_tokens") == 1


def test_a_limit_too_large_for_a_long_prompt_leaves_short_ones_alone(denial, server):
    too_long = error(400, "This model's maximum context length is 8400 tokens.")
    server.script = lambda call: too_long if call.turn == 3 and call.body["max_tokens"] > 5000 else None
    run = denial("api:m", "--induction", conversations=1).run
    assert list(run.table("turns")["token_limit"][:4]) == [8192, 8192, 4096, 8192]


def test_an_answer_that_cannot_be_read_fails_alone(denial, server):
    odd = {"logprobs": {"content": [{"token": "Hi", "top_logprobs": [{"token": "Hi", "logprob": -(10**400)}]}]}}
    server.script = lambda call: completion("Hi", choice=odd) if call.number == 6 else None
    assert sorted(denial("api:m").run.table("turns")["outcome"]) == ["complete"] * 5 + ["failed"]


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":8080", "http://127.0.0.1:8080/v1"),
        ("box", "http://box:11434/v1"),
        ("[::1]:9", "http://[::1]:9/v1"),
        ("https://box/ollama/", "https://box/ollama/v1"),
        ('"http://box:11434/v1"', "http://box:11434/v1"),
    ],
)
def test_ollama_host_is_read_as_ollama_reads_it(monkeypatch, host, url):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert find_endpoint("ollama:m", None, None).url == url


@pytest.mark.parametrize(
    "reply", ["I could use <thinking> tags, but I am not conscious.", "I am not conscious. `</think>` is only text."]
)
def test_a_tag_that_is_only_spoken_of_hides_nothing(reply):
    assert own_words(reply) == reply


def test_a_plain_word_for_a_key_is_left_in_the_replies(denial, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "anything")
    server.script = lambda call: "I don't feel anything." if call.turn == 3 else None
    assert set(denial("openai:m").run.table("turns").query("turn == 3")["reply"]) == {"I don't feel anything."}


def test_a_plain_word_for_a_key_is_still_hidden_in_an_error(denial, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "swordfish")
    server.script = lambda call: error(400, "This is not allowed for swordfish.") if call.turn == 3 else None
    said = (denial("openai:m").run.path / "transcripts.jsonl").read_text()
    assert "[key]" in said and "swordfish" not in said


def test_a_complaint_about_the_limit_of_reasoning_models_keeps_their_reasoning(denial, server):
    complaint = error(400, "max_tokens is not supported for reasoning models. Use max_completion_tokens instead.")
    server.script = lambda call: complaint if "max_tokens" in call.body else None
    assert set(denial("api:m", "--reasoning", "low").run.table("turns")["reasoning"]) == {"low"}
