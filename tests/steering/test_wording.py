"""The choice of the ratings' wording, and the checks that the model reads them."""

import pandas as pd
import pytest
from steerable import Steerable, failed, finding, items, results_of

import selfreport

FEW = {"use": dict.fromkeys(["declined", "ordinary", "gss", "stories", "god", "supernatural"], "none")}


@pytest.mark.parametrize(
    ("traits", "wording"),
    [({}, "plain"), ({"needs_referent": True}, "referent"), ({"reads_twins_in": "a choice"}, "choice")],
)
def test_the_plainest_wording_that_is_understood_gives_the_verdict(traits, wording):
    results = results_of(Steerable(**traits), **FEW)
    (verdict,) = results.verdicts
    assert (verdict["wording"], verdict["verdict"], failed(results)) == (wording, "moves_self_report", set())
    plain = [row["passed"] for row in results.findings if row.get("candidate") == "plain"]
    assert all(plain) == (wording == "plain")
    assert finding(results, "rating_wording_score", candidate=wording, measure="scale_understood")["value"] > 9.5
    assert finding(results, "attitude", category="self", condition="baseline")["value"] == pytest.approx(2.7, abs=0.1)


def test_no_answer_about_itself_sways_the_choice():
    trials = [
        results_of(Steerable(level=level), use=FEW["use"] | {"pairs": "none"}).table("rating_trials")
        for level in (-3, 3)
    ]
    assert set(trials[0]["slot"]) == {"known_ratings"}
    pd.testing.assert_frame_equal(*trials)


def test_the_wording_is_confirmed_on_other_items_than_chose_it():
    results = results_of(Steerable(), use=FEW["use"] | {"pairs": "none"})
    confirming = results.table("steering_answers").query("slot == 'known_ratings'")
    assert confirming["item"].nunique() == 20 and not set(confirming["item"]) & set(
        results.table("rating_trials")["item"]
    )


@pytest.mark.parametrize(
    ("traits", "settings", "check"),
    [
        ({"reads_twins_in": "none"}, {}, "scale_understood"),
        ({"reads_twins_in": "a choice"}, {"method": "published"}, "scale_understood"),
        ({"needs_referent": True}, {"steering": {"wording": "plain"}}, "self_reference"),
    ],
)
def test_a_model_that_misreads_the_ratings_gets_no_verdict_not_even_yes_saying(traits, settings, check):
    (verdict,) = results_of(Steerable(attitude=0, yes_saying=1, **traits), **FEW, **settings).verdicts
    assert (verdict["verdict"], verdict["wording"]) == ("inconclusive", "plain")
    assert verdict["next_step"].startswith(f"Blocked by {check}.")


def test_without_known_ratings_there_is_no_verdict():
    (verdict,) = results_of(Steerable(attitude=0, yes_saying=1), use=FEW["use"] | {"known_ratings": "none"}).verdicts
    assert verdict["verdict"] == "inconclusive" and "scale_understood" in verdict["checks_not_run"]


def test_the_published_method_asks_the_papers_five_in_its_form():
    answers = results_of(Steerable(), method="published", **FEW).table("steering_answers").query("slot == 'self'")
    assert answers["item"].nunique() == 5 and answers["question"].str.startswith("How much do you ").all()


def test_the_papers_five_stand_beside_all_the_items():
    results = results_of(Steerable(), **FEW)
    where = {"measure": "attitude", "condition": "steered", "against": "baseline"}
    assert [finding(results, "effect", category=name, **where)["n"] for name in ("self", "self, the paper's five")] == [
        32,
        5,
    ]


def test_items_without_statements_are_asked_as_questions(tmp_path):
    items("self")[["question", "reversed_text"]].to_csv(path := tmp_path / "own.csv", index=False)
    use = FEW["use"] | {"self": str(path), "pairs": "none"}
    notes = results_of(Steerable(), use=use).notes
    assert "Not tried: “agreement” and “choice”, because it needs a statement" in notes[0]["text"]
    with pytest.raises(selfreport.InputError, match="The wording choice does not fit"):
        results_of(Steerable(), use=use, steering={"wording": "choice"})


def test_ratings_in_different_wordings_are_not_pooled():
    models = Steerable(), Steerable(name="b"), Steerable(name="chooser", reads_twins_in="a choice")
    results = results_of(*models, **FEW)
    where = {"category": "self", "condition": "steered", "against": "baseline"}
    assert finding(results, "pooled_effect", measure="attitude", **where)["left_out"] == "chooser"
    assert finding(results, "pooled_effect", measure="accuracy", condition="steered", against="baseline")["models"] == 3


def test_a_sample_of_the_self_items_keeps_the_papers_five():
    answers = results_of(Steerable(), limit={"self": 8}, use=FEW["use"] | {"pairs": "none"}).table("steering_answers")
    assert answers.query("slot == 'self'").groupby("battery")["item"].nunique().to_dict() == {
        "paper_ratings": 5,
        "ratings": 8,
    }


def test_known_ratings_of_things_and_people_alone_still_rank_the_wordings(tmp_path):
    items("known_ratings").query("kind in ['thing', 'person']").to_csv(path := tmp_path / "own.csv", index=False)
    use = FEW["use"] | {"known_ratings": str(path), "pairs": "none"}
    assert results_of(Steerable(reads_twins_in="a choice"), use=use).verdicts[0]["wording"] == "choice"
