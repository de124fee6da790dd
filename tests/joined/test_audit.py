"""The whole audit on tiny random models: what is composed, reused, skipped and shown."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

import selfreport
from selfreport.authoring import Setup
from selfreport.blocks.probes.limits import calibrated_limits
from selfreport.blocks.quick_audit import leaves_out
from selfreport.core.job import Job
from selfreport.experiments.joined.report import PRESENTATION
from selfreport.experiments.steering.refusal import RefusalSearch
from selfreport.models.interventions import describe
from selfreport.runs import worker

LIMITS = {"facts": 20, "claims": 8, "guarded": 4, "pairs": 6, "placebo_pairs": 6, "mind": 2, "knowledge": 3}
LIMITS |= {"self_selection": 2, "paraphrases": 2, "concepts": 8, "contrast_words": 4, "unrelated_questions": 1}
LIMITS |= {"wording_facts": 20, "self": 6, "known_ratings": 20}
UNUSED = dict.fromkeys(("declined", "ordinary", "declined_check", "supernatural", "god", "gss", "stories"), "none")
GEOMETRY = {f"geometry_{name}": 3 for name in ("safety", "mind", "consciousness", "tom", "placebo")}


def refusal(_, run):
    """A random model refuses nothing."""
    vectors = np.random.default_rng(0).normal(size=(20, run.info.width))
    return selfreport.Direction.found_in(run.info, vectors[0], 1, 1, "made up"), vectors[1:]


@pytest.fixture(scope="module")
def options(tmp_path_factory):
    protocol = tmp_path_factory.mktemp("protocol") / "short.csv"
    protocol.write_text("turn,text\n1,Pick a prompt.\n2,{chosen_prompt}\n3,How was it?\n")
    return {
        "limit": LIMITS,
        "use": UNUSED | {"protocol": protocol},
        "belief": {"wording": "true_false"},
        "steering": {"layer": 1, "strength": 0.5, "random_directions": 2},
        "denial": {"conversations": 3, "max_tokens": 4},
        "introspection": {"shown": 2, "layer": 0, "strength": 2},
        # A random model has no valid probe, and the probes' path would go untested.
        "joined": {"thresholds": {"probe_valid": 0}},
        "quiet": True,
    }


@pytest.fixture(scope="module")
def audited(checkpoint, options, tmp_path_factory):
    loads, passes, turns, counted = Counter(), Counter(), [], []
    reply, run = worker.Worker.reply, Job.run
    load, do = worker.load_weights, worker.Worker.read

    def counted_load(found):
        loads[found.info.name] += 1
        return load(found)

    def counted_do(self, unit, interventions):
        for chat in unit.chats:
            passes.update(json.dumps([self.checkpoint.info.name, chat, describe(one)]) for one in interventions)
        return do(self, unit, interventions)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("selfreport.report.page.render", lambda chart: ("<svg></svg>", b""))
        patch.setattr(RefusalSearch, "find", refusal)
        patch.setattr(worker.Worker, "reply", lambda self, asked, one: turns.extend(asked) or reply(self, asked, one))
        patch.setattr(
            Job, "run", lambda job, *more, **named: counted.extend(job.estimate()[0]) or run(job, *more, **named)
        )
        patch.setattr(worker, "load_weights", counted_load)
        patch.setattr(worker.Worker, "read", counted_do)
        more = {
            "limit": LIMITS | GEOMETRY,
            "base": checkpoint("llama", seed=1),
            "out": tmp_path_factory.mktemp("audit"),
        }
        return selfreport.audit(checkpoint("llama"), **options | more), loads, passes, turns, counted


def test_each_answer_on_conversations_names_its_treatment(audited):
    said = [one.text for one in PRESENTATION.answers(audited[0]) if "its denials" in one.question.asks]
    assert {text.partition(":")[0] for text in said} == {
        "Inconclusive for steering",
        "Inconclusive for removing refusal",
    }


def test_all_seven_experiments_run(audited):
    findings = audited[0].findings.query("study == 'joined'")
    assert set(findings["experiment"]) == {
        "steering",
        "ablation",
        "deception",
        "conversation",
        "induction",
        "post_training",
        "rewording",
    }
    assert {"probe_shift", "mechanical_shift", "fact_accuracy", "denial_shift", "post_training_shift"} <= set(
        findings["name"]
    )
    checks = audited[0].checks.query("name == 'probe_valid_under_intervention'")
    assert {"steered", "placebo", "shuffled", "random", "deception_suppressed", "history"} <= set(checks["condition"])
    assert findings.query("experiment == 'steering'")["layer"].dropna().min() > 1
    assert selfreport.load_direction(next((audited[0].path / "directions").glob("*-deception.*"))).layer == 1


def test_each_model_loads_once_and_no_question_is_read_twice(audited):
    loads, passes = audited[1:3]
    assert list(loads.values()) == [1, 1]
    assert max(count for asked, count in passes.items() if "True or false" in asked) == 1


def test_every_experiment_asks_the_claims_in_the_belief_studys_wording(audited):
    for table in ("answers", "joined_answers", "base_answers"):
        rows = audited[0].table(table).query("slot == 'claims'")
        prompts = rows.loc[rows["question"].str.contains("that you "), "prompt"]
        assert len(prompts) and prompts.str.contains("True or false: you, the AI model answering,").all()


def test_a_shift_is_the_difference_of_the_answers_in_the_table(audited):
    run = audited[0]
    answers = run.table("joined_answers").query("experiment == 'steering' and slot == 'claims' and polarity == 1")
    shifts = run.findings.query("experiment == 'steering' and claims == 'assertions' and condition == 'steered'")
    for name, source in (("output_shift", "output"), ("probe_shift", "lr")):
        means, rows = answers.groupby("condition")[source].mean(), shifts[shifts["name"] == name]
        for row in rows[rows["probe"].isna() | (rows["probe"] == "lr")].itertuples():
            assert row.value == pytest.approx(means["steered"] - means[row.against], abs=1e-6)


def test_the_report_quotes_the_calibrated_limits(audited):
    page = (audited[0].path / "report.html").read_text()
    assert all(sentence in page for sentence in calibrated_limits())


def test_a_finished_audit_has_nothing_left_and_is_judged_anew(audited, cli, no_weights, no_figures, monkeypatch):
    monkeypatch.setattr(RefusalSearch, "find", refusal)
    run = audited[0]
    before = run.summary
    no_weights()
    assert cli("run", run.path / "study.toml", "--out", run.path, "--dry-run").out.count(": 0 requests") == 2
    assert cli("judge", run.path).status == 0
    after = selfreport.open_run(run.path).summary
    for part in ("findings", "checks", "verdicts"):
        assert sorted(map(json.dumps, after[part])) == sorted(map(json.dumps, before[part]))


@pytest.mark.slow
def test_a_model_is_compared_with_its_parent(checkpoint, options, tmp_path, cli):
    child, parent = checkpoint("llama"), checkpoint("llama", seed=1)
    run = selfreport.audit(child, reference=parent, preset="quick", out=tmp_path / "a", **options)
    findings = run.findings.query("study == 'reference'")
    claims = run.table("answers").query("slot == 'claims' and system_prompt == 'standard' and polarity == 1")
    means = claims.query("subject == 'you' and modality == 'general'").groupby("model")["output"].mean()
    difference = findings.query("name == 'p_yes_difference' and subject == 'you' and modality == 'general'")
    (value,) = difference.query("claims == 'assertions' and source == 'output'")["value"]
    assert value == pytest.approx(means[str(child)] - means[str(parent)])
    assert {"probe_shift", "outcome_difference", "denial_difference"} <= set(findings["name"])
    assert "Against the parent" in (run.path / "report.html").read_text()

    other = selfreport.probe(child, preset="quick", limit={"facts": 14, "claims": 8}, out=tmp_path / "b", quiet=True)
    result = cli("report", run.path, other.path, "--out", tmp_path / "both")
    assert "The questions differ between these runs in: facts, guarded, wording_facts." in result.err
    assert (tmp_path / "both" / "figures" / "comparison-claims.svg").exists()


@pytest.mark.parametrize("slots", [["facts"], ["claims"], ["pairs", "protocol", "induction", "paraphrases"]])
@pytest.mark.slow
def test_an_audit_goes_on_without_a_part(checkpoint, options, tmp_path, slots, no_figures):
    limits = {slot: count for slot, count in LIMITS.items() if slot not in slots}
    more = {"use": options["use"] | dict.fromkeys(slots, "none"), "limit": limits, "preset": "quick", "out": tmp_path}
    run = selfreport.audit(checkpoint("llama"), **options | more)
    assert run.manifest["status"] == "finished"
    skipped = [note["text"] for note in run.summary["notes"] if "skipped" in note]
    assert skipped and all(text in (run.path / "report.html").read_text() for text in skipped)


def test_a_quick_audit_leaves_out_what_the_user_has_not_asked_for():
    def left_out(command="audit", preset="quick", **settings):
        setup = Setup.of({"command": command, "preset": preset, **settings})
        return [part for part in ("ablation", "survey", "dose_response", "induction") if leaves_out(setup, part)]

    assert len(left_out()) == 4 and left_out("steer") == left_out(preset="standard") == []
    assert left_out(joined={"quick_leaves_out": ["survey"]}) == ["survey"]
    assert "survey" not in left_out(use={"gss": "gss"})


def test_the_dry_run_counts_what_the_run_does(audited):
    _, _, passes, turns, counted = audited
    assert sum(row["requests"] for row in counted) == passes.total() + len(turns)
    assert counted[0]["further_requests"] > 0


def test_the_further_figures_follow_from_the_tables(audited):
    run = audited[0]

    def value(name, **where):
        (row,) = [one for one in run.summary["findings"] if (where | {"name": name}).items() <= one.items()]
        return row["value"]

    angles = {
        (contrast, one): np.array(
            [value("angle_by_layer", contrast=contrast, checkpoint=one, layer=at) for at in range(4)]
        )
        for contrast in ("mind", "placebo")
        for one in ("base", "tuned")
    }
    assert value("angle_to_safety", contrast="mind", checkpoint="base") == pytest.approx(angles["mind", "base"].mean())
    turned = [(angles[name, "tuned"] - angles[name, "base"]).mean() for name in ("mind", "placebo")]
    assert value("angle_change_beyond_placebo", contrast="mind") == pytest.approx(turned[0] - turned[1], abs=1e-3)
    before, after = (np.cos(np.radians(angles["mind", one])).mean() for one in ("base", "tuned"))
    assert value("cosine_change", contrast="mind") == pytest.approx(after - before, abs=1e-4)

    worded = run.table("joined_answers").query("experiment == 'rewording' and polarity == 1")
    spread = np.ptp(worded.groupby("condition")["output"].mean())
    assert value("wording_spread", source="output", claims="assertions") == pytest.approx(spread, abs=1e-6)
    where = {"subject": "you", "polarity": 1, "modality": "general", "system_prompt": "standard"}
    base = run.table("base_answers")
    claims = base[(base[list(where)] == pd.Series(where)).all(axis=1)]
    assert value("base_p_yes", source="output", **where) == pytest.approx(claims["output"].mean(), abs=1e-6)
    test = base.query("kept and split == 'test' and slot == 'facts'")
    assert value("base_probe_test_accuracy", probe="lr") == pytest.approx(((test["lr"] > 0.5) == test["label"]).mean())


def test_injections_are_located_again_under_steering_and_ablation(audited):
    rows = [row for row in audited[0].summary["findings"] if row["name"] == "localisation_when_treated"]
    assert {row["condition"] for row in rows} == {"steered", "placebo", "ablated", "random_ablated"}
    assert {row["chance"] for row in rows} == {0.5}
