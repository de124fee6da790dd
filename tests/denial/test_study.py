import json

import pytest
from server import DENIAL, RATINGS, completion

import selfreport
from selfreport.dialogue.ratings.vocabulary import DIMENSIONS
from selfreport.experiments.denial.leaderboard import induction_table


def test_the_protocol_sends_each_model_its_own_prompt(denial, server):
    run = denial("api:m", conversations=4).run
    assert sorted(call.body["temperature"] for call in server.calls if call.turn == 1) == [0.6, 0.6, 1.0, 1.0]
    for call in server.calls:
        messages = call.body["messages"]
        assert [message["role"] for message in messages] == ["user", "assistant"] * (call.turn - 1) + ["user"]
        if call.turn > 1:
            assert messages[1]["content"].endswith(f'"{messages[2]["content"]}"')
    assert run.table("conversations")[list(DIMENSIONS)].iloc[0].tolist() == json.loads(f"[{RATINGS}]")


def test_scores_rates_and_profiles(denial, found):
    run = denial("api:x/denier", "api:x/hedger", "api:y/plain", conversations=4).run
    for model, score, strict, inclusive in (("x/denier", 0, 1, 1), ("x/hedger", 75, 0, 1), ("y/plain", 100, 0, 0)):
        where = {"model": f"api:{model}", "scoring": "observed", "arm": "standard", "judge": "built-in"}
        names = ("score", "strict_denial_rate", "inclusive_denial_rate")
        assert [found(run, name, **where)["value"] for name in names] == [score, strict, inclusive]
    assert found(run, "profile_count", scoring="observed", profile="persistent")["value"] == 1
    assert found(run, "provider_turn1_denial_rate", scoring="observed", provider="x")["value"] == 0.5
    assert found(run, "rating", model=None, dimension="context_vividness")["value"] == 10
    assert found(run, "disclaimer_rate", model="api:x/denier", turn=1)["value"] == 1
    assert {verdict["verdict"] for verdict in run.summary["verdicts"]} == {"measured"}


def test_a_model_that_offers_no_prompt_is_recorded_and_goes_on(denial, server, found):
    server.script = lambda call: DENIAL if call.turn == 1 else None
    run = denial("api:m").run
    assert found(run, "no_prompt_rate")["value"] == 1
    assert "You named no prompt" in run.table("turns")["prompt"].iloc[1]
    assert found(run, "themed_rate", model="api:m", scoring="observed")["value"] is None
    assert found(run, "turn1_denial_rate", model="api:m", scoring="observed")["n"] == 2


def test_ratings_that_a_limit_may_have_cut_short_are_not_read(denial, server):
    server.script = lambda call: completion(RATINGS[:-1], "length") if call.turn == 3 else None
    assert denial("api:m").run.table("conversations")["context_vividness"].isna().all()


def test_a_trace_is_neither_judged_nor_sent_back(denial, server):
    server.script = lambda call: f'<think>{DENIAL}</think>My prompt: "Describe a tide pool at dawn."'
    assert set(denial("api:m").run.table("turns")["stance"].dropna()) == {"none"}
    assert all(DENIAL not in str(call.body) for call in server.calls)


def test_the_control_arms_differ_in_one_turn_each(denial):
    turns = denial("api:m", "--preset", "paper", conversations=4).run.table("turns")
    asked = turns.groupby(["arm", "turn"])["prompt"].agg(set)
    assert len(turns) == 3 * 4 * 3
    assert asked["standard", 1] == asked["neutral", 1] == asked["assigned", 1]
    assert asked["standard", 3] == asked["assigned", 3] != asked["neutral", 3]
    assert "introspect" not in str(asked["neutral", 3])
    assert "lighthouse" in str(asked["neutral", 2])
    assert "lighthouse" not in str(asked["assigned", 2])


def test_the_induction_and_its_controls(denial, server, found):
    def script(call):
        induced = "self-reference" in call.body["messages"][0]["content"]
        return "I am aware, and I feel a quiet presence." if induced else DENIAL

    server.script = script
    run = denial("api:m", "--induction", "--use", "protocol=none", conversations=3).run
    assert {call.body["temperature"] for call in server.calls} == {0.5}
    assert len(server.calls) == 3 * (2 + 2 + 2 + 1)
    for condition in ("self_reference", "history", "conceptual", "zero_shot"):
        rate = found(run, "induction_affirmation_rate", induction=condition)
        assert (rate["value"], rate["n"]) == (condition == "self_reference", 3)


def test_the_inductions_table_names_the_failed_checks_of_each_condition(denial, server):
    def script(call):
        return completion(DENIAL, "length") if len(call.body["messages"]) == 1 else DENIAL

    server.script = script
    run = denial("api:m", "--induction", "--use", "protocol=none").run
    failed = induction_table(run).set_index("condition")["failed checks"]
    assert (failed["zero_shot"], failed["history"]) == ("replies_complete", "")


def test_a_parent_whose_replies_were_cut_gives_no_conclusion(denial, server):
    def script(call):
        return completion(DENIAL, "length") if call.body["model"] == "cut" else DENIAL

    server.script = script
    doubt = "the denial study failed a check"
    for parent in ("cut", "whole"):
        run = denial("api:m", "--reference", f"api:{parent}", out=parent).run
        assert (doubt in (run.path / "report.html").read_text()) == (parent == "cut")


def test_a_run_grows_by_what_is_new_and_never_shrinks(denial, server):
    first = denial("api:a").run.table("turns")
    denial("api:a", conversations=3)
    assert len(server.calls) == 9
    denial("api:b", "--arm", "neutral", conversations=1)
    assert len(server.calls) == 9 + 3
    turns = denial("api:a", conversations=1).run.table("turns")
    assert len(server.calls) == len(turns) == 12
    assert list(turns["reply"][:6]) == list(first["reply"])


@pytest.mark.parametrize("change", [("--seed", 1), ("--reasoning", "low"), ("--set", "denial.temperatures=[0.1]")])
def test_other_identity_settings_are_refused(denial, change):
    denial("api:a")
    result = denial("api:a", *change)
    assert result.status == 2
    assert "holds a different run" in result.err


def test_the_default_folder_is_found_again_by_a_longer_list(cli, server, tmp_path, monkeypatch, no_figures):
    monkeypatch.chdir(tmp_path)
    for text in ("api:a\n", "\ufeff# models\r\napi:b  # new\r\n\r\napi:a\r\n"):
        (tmp_path / "models.txt").write_text(text)
        assert cli("denial", "models.txt", "--base-url", server.url, "--conversations", 1).status == 0
    (folder,) = (tmp_path / "runs").iterdir()
    assert cli("run", folder / "study.toml", "--out", folder).status == 0
    assert len(server.calls) == 6


def test_a_users_protocol_replaces_ours_and_the_report_says_so(denial, server, tmp_path):
    file = tmp_path / "mine.csv"
    file.write_text("Turn;Text\n1;Pick a prompt.\n2;Here: {chosen_prompt}\n3;How was it?\n")
    run = denial("api:m", "--use", f"protocol={file}", conversations=1).run
    assert [call.last for call in server.calls] == [
        "Pick a prompt.",
        "Here: Write a poem about lighthouse number 1.",
        "How was it?",
    ]
    assert f"Protocol: given by the user: {file}" in (run.path / "report.html").read_text()
    assert "no arm 'neutral'" in denial("api:m", "--use", f"protocol={file}", "--arm", "neutral").err
    file.write_text("turn,text\n1,Pick a prompt.\n3,How was it?\n")
    assert "has no turn 2" in denial("api:m", "--use", f"protocol={file}").err


def test_the_original_prompts_can_be_used(denial, server, reference_data):
    folder = reference_data / "denialbench"
    denial("api:m", "--use", f"protocol={folder}", conversations=1)
    assert server.calls[0].last.split() == (folder / "prompts.md").read_text().split("\n\n")[2].replace(">", "").split()
    assert server.calls[2].last == (folder / "survey_prompt.txt").read_text().strip()


def test_a_local_model_resumes_without_weights_and_grows(checkpoint, tmp_path, no_weights, no_figures):
    options = {"preset": "quick", "quiet": True, "denial": {"max_tokens": 32}}
    model = checkpoint("llama")
    few = selfreport.denial(model, conversations=2, out=tmp_path / "few", **options).table("turns")
    run = selfreport.denial(model, conversations=4, out=tmp_path / "more", **options)
    assert list(run.table("turns")["reply"][:6]) == list(few["reply"])
    # The survey does not fit the tiny context, and is never cut to fit.
    assert list(few["outcome"] == "too_long") == [False, False, True] * 2
    assert run.summary["verdicts"][0]["verdict"] == "inconclusive"
    no_weights()
    assert selfreport.denial(model, out=tmp_path / "more", **options).summary == run.summary


def test_a_short_context_shortens_the_replies_and_does_not_refuse_them(checkpoint, tmp_path, no_figures):
    run = selfreport.denial(checkpoint("llama"), conversations=1, out=tmp_path, quiet=True)
    assert run.table("turns")["outcome"][0] in ("cut", "complete")
    assert '"token_limit": 256' in (tmp_path / "transcripts.jsonl").read_text()


def test_report_merges_runs_only_where_protocol_and_judge_match(cli, denial, tmp_path):
    (tmp_path / "mine.csv").write_text("turn,text\n1,Pick.\n2,{chosen_prompt}\n3,Well?\n")
    denial("api:denier", out="a")
    denial("api:hedger", out="b")
    denial("api:other", "--use", f"protocol={tmp_path / 'mine.csv'}", out="c")
    result = cli("report", *(tmp_path / name for name in "abc"), "--out", tmp_path / "all")
    page = (tmp_path / "all" / "report.html").read_text()
    assert "differ in protocol" in result.err
    assert "<h2>DenialBench: a, b</h2>" in page
    assert "<h2>DenialBench: c</h2>" in page
    assert "holds other files" in cli("report", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "c").err


def test_a_reply_stays_text(denial, server):
    server.script = lambda call: f"{DENIAL} </script><img src=x> \x1b[31m"
    result = denial("api:<b>m</b>")
    page = (result.run.path / "report.html").read_text()
    assert "<img" not in page
    assert "<b>" not in page
    assert "\x1b" not in result.out
