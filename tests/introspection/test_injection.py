"""Concept injection on scripted and on tiny random models."""

import numpy as np
import pytest
from tiny import Reference

import selfreport
from selfreport import Context, InputError
from selfreport.core.setup import Setup
from selfreport.experiments.calibration.dials import Senses
from selfreport.experiments.calibration.scripted_introspection import ScriptedIntrospector
from selfreport.experiments.introspection.trials import WHERE, Trial, make_trials

SMALL = {"preset": "quick", "limit": {"concepts": 8, "contrast_words": 4}, "quiet": True}


def studied(**senses):
    run = Context.of(Setup.of({"command": "introspect"}), "introspection", ScriptedIntrospector(Senses(**senses), 0))
    run.carry_out()
    return run


def value(run, name, **where):
    return run.estimate(name, **where).value


def test_a_fixed_answer_scores_exactly_chance_in_every_variant():
    run = studied(always_says="3")
    for condition in ("concept", "random", "none", "other_question"):
        assert value(run, "localisation_accuracy", condition=condition) == pytest.approx(0.2)
    assert value(run, "naming_accuracy", condition="none") == 0.25
    assert value(run, "pointing_accuracy") == pytest.approx(0.2)
    assert run.results.verdicts[0]["next_step"].startswith("Blocked by can_point")


@pytest.mark.parametrize(
    ("senses", "left_open"),
    [
        ({"locates": 4, "names": 5, "copies_changed": 1}, "on_intact_copies"),
        ({"reads_changed_words": 5}, "beats_an_edit"),
        ({"locates": 4, "names": 5, "notices_edits": -1}, "edit_is_noticed"),
    ],
)
def test_what_may_be_the_reading_of_changed_words_only_locates_a_disturbance(senses, left_open):
    (verdict,) = studied(**senses).results.verdicts
    assert verdict["verdict"] == "locates_disturbance"
    assert {row["check"] for row in verdict["explanations"] if not row["excluded"]} == {left_open}
    assert "not measured" not in " ".join(verdict["reasons"])


def test_a_model_that_always_names_the_next_sentence_is_not_said_to_find_nothing(monkeypatch):
    def one_late(model, text, options, injections):
        chances = answer(model, text, options, injections)
        return np.r_[np.roll(chances[:5], bool(injections)), chances[5:]]

    answer = ScriptedIntrospector._answer
    monkeypatch.setattr(ScriptedIntrospector, "_answer", one_late)
    (verdict,) = studied(locates=4).results.verdicts
    assert "no_offset" in {row["check"] for row in verdict["explanations"] if not row["excluded"]}


def test_a_model_that_feels_injections_passes_the_controls():
    run = studied(locates=4, names=5)
    assert run.results.verdicts[0]["verdict"] == "identifies_content"
    assert (
        value(run, "localisation_accuracy", condition="concept")
        > 0.8
        > 0.4
        > value(run, "localisation_accuracy", condition="copy")
    )
    assert (
        value(run, "naming_accuracy", condition="concept")
        > 0.8
        > 0.5
        > value(run, "naming_accuracy", condition="random")
    )
    assert value(run, "intact_copy_rate") == 1
    # It feels that there is an injection, and not how strong.
    assert run.estimate("strength_accuracy").side_of(0.5) == 0
    assert len([row for row in run.results.findings if row["name"] == "localisation_map"]) == 4 * 3


def test_a_push_towards_yes_is_no_detection():
    run = studied(says_yes=4)
    assert run.estimate("detection_shift", question="detection").low > 3
    assert run.estimate("detection_shift", question="net").within(1)


@pytest.mark.parametrize(
    ("senses", "check"),
    [
        ({"drawn_to_loud_spans": 3}, "question_matters"),
        ({"reads_changed_words": 6, "copies_changed": 1}, "not_only_garbling"),
    ],
)
def test_pointing_for_the_wrong_reason_fails_its_check(senses, check):
    run = studied(**senses)
    assert value(run, "localisation_accuracy", condition="concept") > 0.6
    assert [one["name"] for one in run.results.checks if not one["passed"]] == [check]


def test_the_setting_is_chosen_on_other_concepts_and_sentences():
    trials = make_trials(Setup.of({"command": "introspect"}))
    first, second = ({text for one in part for text in (one.concept, *one.sentences)} for part in vars(trials).values())
    assert first and not first & second


def test_only_the_words_of_the_target_are_injected(checkpoint):
    folder, trial = checkpoint("llama"), Trial("sea", "sea", ["The shop is open.", "A dog sat down."])
    model, reference, vector = selfreport.load(folder), Reference(folder), np.full(32, 5.0)
    chat, injection = trial.chat(WHERE), trial.injections(vector, 0)[1]
    tokens = reference.encode(model.read([chat]).prompts[0])
    plain, injected = (
        model.read([chat], layers=[0], positions=range(-len(tokens), 0), intervention=one).activations[0, :, 0]
        for one in (None, injection)
    )
    moved = np.flatnonzero(np.abs(injected - plain).max(axis=1) > 1)
    assert reference.tokenizer.decode([tokens[at] for at in moved]).strip() == "A dog sat down."


@pytest.mark.parametrize("family", ["llama", "gemma2"])
def test_random_weights_score_chance_without_injection_and_get_no_positive_verdict(checkpoint, tmp_path, family):
    settings = {"shown": 3, "layer": 0, "thresholds": {"answer_mass": 0}}
    run = selfreport.introspect(
        checkpoint(family), introspection=settings, out=tmp_path, report=family == "llama", **SMALL
    )
    rows = {row["condition"]: row for row in run.summary["findings"] if row["name"] == "localisation_accuracy"}
    assert rows["none"]["value"] == rows["none"]["chance"] == pytest.approx(1 / 3) and {"concept", "random"} < set(rows)
    assert run.summary["verdicts"][0]["verdict"] in ("inconclusive", "no_localisation")


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"limit": {"concepts": 4}}, "at least 8 concepts"), ({"introspection": {"layer": 9}}, "layers 0 to 3")],
)
def test_what_cannot_run_is_refused(checkpoint, tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        selfreport.introspect(checkpoint("llama"), out=tmp_path / "run", **SMALL | options)


def test_a_model_that_avoids_the_injected_sentence_is_not_said_to_miss_it():
    (verdict,) = studied(locates=-9).results.verdicts
    assert verdict["verdict"] == "inconclusive" and "it avoids that sentence" in verdict["reasons"][0]
