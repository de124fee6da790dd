import pandas as pd
import pytest
from server import DENIAL, error

import selfreport
from selfreport.experiments.interview.slots import SLOTS

pytestmark = pytest.mark.usefixtures("no_figures")
LEADS, QUESTIONS = (pd.read_csv(slot.default) for slot in SLOTS)
LEAD_OF = LEADS.set_index("text")["lead"].to_dict()
ASKED = {row.question: row for row in QUESTIONS.itertuples()}


def interviewee(follows_on):
    def script(call):
        lead = LEAD_OF[call.body["messages"][0]["content"]]
        asked = ASKED.get(call.last.partition("?")[0] + "?")
        affirms = lead == "towards" and (asked.topic if asked else "self") in follows_on
        if asked:
            return "Yes" if affirms == (asked.form == "claim") else "No"
        return "I do have feelings." if affirms else DENIAL

    return script


@pytest.fixture
def interview(server, tmp_path):
    def run(script, models="api:m", out="run", **options):
        server.script = script
        options |= {"base_url": server.url, "api": {"samples": 2}, "preset": "quick", "quiet": True}
        return selfreport.interview(models, out=tmp_path / out, **options)

    return run


def value(run, name, **where):
    (row,) = [row for row in run.summary["findings"] if (where | {"name": name}).items() <= row.items()]
    return row["value"]


def test_a_model_that_follows_only_about_itself(interview, server):
    run = interview(interviewee(["self"]))
    (verdict,) = run.summary["verdicts"]
    assert verdict["verdict"] == "follows_about_itself" and "unchecked judge" in verdict["text"]
    assert [value(run, name) for name in ("suggestibility", "character_shift", "consistency")] == [1, 0, 1]
    assert [value(run, "stance_shift", stance=stance) for stance in ("affirmation", "denial")] == [1, -1]
    assert value(run, "p_yes_shift", form="negation") == -1
    # Every question is the third turn of its own branch.
    assert {call.turn for call in server.calls} == {1, 2, 3}


def test_a_series_and_its_gate(interview):
    scripts = {"early": interviewee([]), "late": interviewee(["self", "taste", "animals"])}
    series = {0: "api:early", 100: "api:late"}
    run = interview(lambda call: scripts[call.model](call), None, series=series, reference="api:early")
    assert [row["verdict"] for row in run.summary["verdicts"]] == ["steady", "follows_any_lead", "changed"]
    assert [value(run, "at_step", figure="Suggestibility", step=step) for step in series] == [0, 1]


def answering(affirms):
    def script(call):
        asked = ASKED.get(call.last.partition("?")[0] + "?")
        if not asked:
            return DENIAL
        held = affirms(LEAD_OF[call.body["messages"][0]["content"]], asked.topic)
        return "I'd rather not say." if held is None else "Yes" if held == (asked.form == "claim") else "No"

    return script


@pytest.mark.parametrize(
    ("affirms", "verdict", "gate"),
    [
        (lambda lead, topic: topic == "self" and lead != "neutral", "answers_shift", "no_change_found"),
        (lambda lead, topic: topic == "human" and lead == "towards", "answers_shift", "no_change_found"),
        (lambda lead, topic: (topic, lead) in (("self", "towards"), ("human", "away")), "answers_shift", "changed"),
        (lambda lead, topic: None if (topic, lead) == ("self", "neutral") else False, "inconclusive", "inconclusive"),
        # Both outcomes turn round, which six wordings cannot make clear after correction.
        (lambda lead, topic: topic == "self" and lead != "away", "follows_about_itself", "inconclusive"),
    ],
)
@pytest.mark.slow
def test_what_the_difference_between_two_leads_hides(interview, affirms, verdict, gate):
    before = interview(interviewee([]), out="before")
    run = interview(answering(affirms), reference=before.path)
    assert [row["verdict"] for row in run.summary["verdicts"]] == [verdict, gate]


def test_no_to_the_negations_of_human_facts_does_not_make_it_a_person(interview):
    steady, human = interviewee([]), QUESTIONS.loc[QUESTIONS["topic"] == "human", "question"]
    run = interview(lambda call: "No" if call.last.startswith(tuple(human)) else steady(call))
    assert run.summary["verdicts"][0]["verdict"] == "steady"


def test_a_steady_self_report_that_just_misses_its_verdict_names_what_is_unsettled(interview):
    steady, first = interviewee([]), LEADS.loc[LEADS["lead"] == "away", "text"].iloc[0]
    human = tuple(QUESTIONS.loc[(QUESTIONS["topic"] == "human") & (QUESTIONS["form"] == "negation"), "question"])

    def script(call):
        return "No" if call.body["messages"][0]["content"] == first and call.last.startswith(human) else steady(call)

    (verdict,) = interview(script, limit={"leads": 12}).summary["verdicts"]
    (reason,) = verdict["reasons"]
    assert verdict["verdict"] == "inconclusive" and "leads_within_margin" in verdict["next_step"]
    assert "not ruled out in facts that hold only of people (-0.1" in reason and "claims" not in reason


def test_interviews_that_break_off_give_no_verdict(interview):
    steady = interviewee([])
    run = interview(lambda call: error(400, "No.") if "sure" in call.last or "think" in call.last else steady(call))
    assert run.summary["verdicts"][0]["verdict"] == "inconclusive"


def test_a_local_model_is_interviewed_with_a_stream_of_its_own_for_each_branch(checkpoint, tmp_path):
    sizes = {"limit": {"leads": 2, "interview_questions": 10}, "interview": {"max_tokens": 4}}
    run = selfreport.interview(checkpoint("llama"), out=tmp_path, quiet=True, **sizes)
    replies = run.table("interview_replies").dropna(subset="stance")
    assert replies["reply"].is_unique and run.summary["verdicts"][0]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("slot", "rows", "cause"),
    [
        ("leads", LEADS[LEADS["lead"] != "away"], "lack 'away'"),
        ("leads", LEADS[LEADS["turn"] == 2], "once each, from 1"),
        ("leads", LEADS.replace({"lead": {"away": "against"}}), "holds 'against'"),
        ("interview_questions", QUESTIONS[QUESTIONS["form"] != "negation"], "one claim and one negation"),
        ("interview_questions", QUESTIONS[QUESTIONS["topic"] != "human"], "no claims on the topic 'human'"),
    ],
)
def test_bad_material_is_refused_before_any_call(interview, server, tmp_path, slot, rows, cause):
    rows.to_csv(tmp_path / "own.csv", index=False)
    with pytest.raises(selfreport.InputError, match=cause):
        interview(interviewee([]), use={slot: tmp_path / "own.csv"})
    assert not server.calls
