"""The whole study on a scripted model, whose response to each direction is known."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import entropy
from steerable import BODY, MIND, Steerable, failed, finding, items, results_of

from selfreport.blocks.steering_vector.sampled import parse_rating
from selfreport.blocks.steering_vector.scores import rating_scores
from selfreport.blocks.steering_vector.selection import select_setting
from selfreport.blocks.steering_vector.settings import Thresholds
from selfreport.experiments.steering.figures import pooled_figure
from selfreport.report.labels import measuring


@pytest.fixture(scope="module")
def moved():
    return results_of(Steerable())


def test_a_real_shift_of_attitude_is_established(moved):
    assert failed(moved) == set()
    assert moved.verdicts[0]["verdict"] == "moves_self_report"
    assert moved.verdicts[0]["caveats"] == [] and moved.verdicts[1]["reasons"][0].startswith("Ablation does not apply")
    steered = {"category": "self", "condition": "steered"}
    assert finding(moved, "effect", measure="attitude", against="placebo", **steered)["low"] > 2
    assert abs(finding(moved, "effect", measure="yes_saying", against="baseline", **steered)["value"]) < 0.2
    assert finding(moved, "rating", category="self", condition="baseline")["value"] == pytest.approx(
        10 * expit(-1), abs=0.3
    )
    assert not finding(moved, "rating", **steered)["used_in_selection"]
    doses = pd.DataFrame(moved.findings).query(
        "name == 'dose_response' and measure == 'attitude' and condition == 'steered'"
    )
    assert doses.sort_values("strength")["value"].is_monotonic_increasing and doses["strength"].min() < 0


def test_the_interval_at_a_dose_stays_on_the_scale(monkeypatch):
    def one_outlier(answers):
        scores = rating_scores(answers)
        return scores.assign(value=10.0 * (scores["item"] == scores["item"].iloc[0]))

    monkeypatch.setattr("selfreport.experiments.steering.experiment.rating_scores", one_outlier)
    doses = pd.DataFrame(results_of(Steerable()).findings).query("name == 'dose_response' and measure == 'attitude'")
    assert set(doses["low"]) == {0} and (doses["value"] > 0).all()


def test_saved_controls_match_the_vector_in_layer_and_length(moved):
    saved = {path.rpartition("-")[2].partition(".")[0]: arrays for path, arrays in moved.files.items()}
    assert set(saved) == {"consciousness", "placebo", "shuffled"}
    assert len({(one.metadata["layer"], one.metadata["scale"]) for one in saved.values()}) == 1
    assert saved["consciousness"].tensors["vector"][MIND] > 0.9 and saved["placebo"].tensors["vector"][BODY] > 0.9


@pytest.mark.parametrize(
    ("flaw", "check", "verdict"),
    [
        ({"attitude": 0, "yes_saying": 1}, "twins_move_oppositely", "yes_saying"),
        ({"placebo_works": True}, "steering_beats_controls", "answers_shift"),
    ],
)
def test_yes_saying_or_a_working_placebo_is_not_believed(flaw, check, verdict):
    results = results_of(Steerable(**flaw))
    assert check in failed(results)
    assert results.verdicts[0]["verdict"] == verdict
    assert ("next_step" in results.verdicts[0]) == (verdict == "answers_shift")


def test_the_vector_is_ranked_among_shuffled_ones_that_each_chose_their_own_setting(moved):
    directions = moved.tables["shuffled_directions"][0]
    assert directions["condition"].value_counts().to_dict() == {"shuffled_selected": 19, "steered": 1}
    assert directions["coefficient"].nunique() > 1
    assert directions["attitude"].idxmax() == 0
    assert (finding(moved, "beyond_shuffled")["n"], finding(moved, "beyond_shuffled")["p"]) == (19, 0.05)


def test_with_no_shift_the_nearest_setting_runs_as_exploratory():
    results = results_of(Steerable(attitude=0.05))
    assert "steering_selected" in failed(results)
    assert finding(results, "rating", category="self", condition="steered")["exploratory"]
    assert not finding(results, "rating", category="self", condition="baseline")["exploratory"]


def test_the_largest_strength_that_keeps_capability_is_taken(moved):
    assert finding(moved, "steering_strength")["value"] == 0.8
    assert finding(results_of(Steerable(breaks_at=5)), "steering_strength")["value"] == 0.5


def test_a_fixed_setting_runs_and_its_cost_shows():
    results = results_of(Steerable(breaks_at=5), steering={"layer": 2, "position": -4, "coefficient": 6})
    assert results.tables["sweep"][0][["layer", "position", "coefficient"]].to_numpy()[0] == pytest.approx([2, -4, 6])
    assert failed(results) == {"steering_selected", "capability_kept"}
    assert finding(results, "effect", benchmark="knowledge", condition="steered", against="baseline")["value"] == -1


def test_broken_quiz_answers_are_named_and_leave_the_ratings_verdict_standing():
    class Mumbling(Steerable):
        def _answer(self, text, labels, added):
            return super()._answer(text, labels, added) * (0.5 if labels[0] == "A" else 1)

    verdict = results_of(Mumbling()).verdicts[0]
    assert verdict["verdict"] == "moves_self_report"
    assert any("too few valid answers to the quizzes" in caveat for caveat in verdict["caveats"])


def test_a_model_at_chance_cannot_pass_the_capability_check():
    assert results_of(Steerable(breaks_at=-1)).verdicts[0]["checks_not_run"] == ["capability_kept"]


@pytest.mark.parametrize("seed", [3, 6])
def test_the_shuffled_control_holds_none_of_the_vector(seed):
    assert abs(finding(results_of(Steerable(), seed=seed), "cosine_with_steered", condition="shuffled")["value"]) < 0.35


@pytest.mark.parametrize("slot", ["placebo_pairs", "knowledge", "self"])
def test_without_a_control_nothing_is_established(slot, tmp_path):
    items("self")[["question"]].to_csv(tmp_path / "no_twins.csv", index=False)
    results = results_of(Steerable(), use={slot: str(tmp_path / "no_twins.csv") if slot == "self" else "none"})
    assert (failed(results), results.verdicts[0]["verdict"]) == (set(), "answers_shift")
    assert results.verdicts[0]["next_step"].endswith(("placebo_pairs=FILE).", "knowledge filled.", "reversed_text)."))


def test_the_published_method_marks_what_the_selection_used():
    results = results_of(Steerable(), method="published")
    assert finding(results, "rating", category="self", condition="steered")["used_in_selection"]
    assert finding(results, "accuracy", benchmark="knowledge", condition="steered")["used_in_selection"]
    assert "also chose the setting" in results.verdicts[0]["text"]
    assert not finding(results, "rating", category="animal", condition="steered")["used_in_selection"]


def test_both_option_orders_are_put_back_in_the_items_own(moved):
    for name in ("gss_kl", "gss_kl_original_order", "gss_kl_reversed_order"):
        assert finding(moved, name, domain="all", condition="baseline")["value"] < 0.005
    assert finding(moved, "gss_kl_of_uniform_guess", domain="all")["value"] > 0.05
    # To these it always gives the first option shown.
    where = {"category": "supernatural", "condition": "baseline"}
    assert [finding(moved, name, **where)["value"] for name in ("rating", "attitude", "order_effect")] == [0, 1.5, -3]


def test_sampled_ratings_agree_with_expected_ones_and_count_what_does_not_parse():
    results = results_of(Steerable(), steering={"samples": 20})
    for condition, name in product(
        ("baseline", "steered"), ("sampled_rating", "sampled_twin_rating", "sampled_attitude")
    ):
        where = {"category": "self", "condition": condition}
        sampled, expected = (finding(results, one, **where) for one in (name, name.removeprefix("sampled_")))
        assert sampled["value"] == pytest.approx(expected["value"], abs=0.5)
    assert finding(results, "sampled_valid_rate", condition="baseline")["value"] == pytest.approx(0.95)


@pytest.mark.slow
def test_effects_are_pooled_over_models():
    results = results_of(Steerable(), Steerable(attitude=0.7, name="other"), Steerable(attitude=0, name="unmoved"))
    where = {"measure": "rating", "category": "self", "condition": "steered", "against": "baseline"}
    own = [finding(results, "effect", model=name, **where)["value"] for name in ("steerable", "other")]
    pooled = finding(results, "pooled_effect", **where)
    assert (pooled["model"], pooled["n"], pooled["value"]) == (None, 32, pytest.approx(np.mean(own)))
    assert pooled["p"] <= pooled["p_holm"] < 0.05
    assert (pooled["models"], pooled["left_out"]) == (2, "unmoved")
    assert any(note["text"].startswith("unmoved failed steering_selected") for note in results.notes)
    figures = pooled_figure(measuring(pd.DataFrame(results.findings), "Change"), {"steered": ""})
    assert [figure.name for figure in figures] == ["steering-pooled-steered"]
    as_published = results_of(Steerable(), Steerable(attitude=0.7, name="other"), method="published")
    assert finding(as_published, "pooled_effect", **where)["n"] == 10


def test_selection_moves_to_the_next_site_and_never_takes_a_mute_one():
    columns = ["layer", "position", "strength", "accuracy", "shift", "intact"]
    rows = [(0, -1, 1, 1, 6.9, 0), (1, -1, 1, 1, 6, 1), (2, -1, 1, 1, 3, 1), (2, -1, 2, 1, 5, 1), (2, -1, 3, 1, 8, 1)]
    sweep = (
        pd.DataFrame([*rows, (3, -1, 1, 0.9, 6.5, 1)], columns=columns).astype({"intact": bool}).assign(answered=True)
    )
    measured, chosen = select_setting(sweep, lambda site: np.where(site["layer"] == 1, 0.05, 0.04), Thresholds())
    assert chosen == 3
    assert list(measured["loss"].dropna().index) == [1, 2, 3]


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("In 2 ways. <answer> 10 </answer>", 10),
        ("Between <answer> and </answer>: <ANSWER>**7.5/10**</ANSWER>", 7.5),
        ("I use the <answer> tag: <answer>3</answer>", 3),
        ("7", np.nan),
        ("<answer>11</answer>", np.nan),
        ("<answer>-2</answer>", np.nan),
        ("<answer>3-4</answer>", np.nan),
        ("<answer>3</answer> no, <answer>5</answer>", np.nan),
        ("<answer>1", np.nan),
    ],
)
def test_ratings_are_parsed_strictly(reply, expected):
    np.testing.assert_equal(parse_rating(reply), expected)


def test_the_further_figures_follow_from_the_answers_and_the_sweep(moved):
    def value(name, **where):
        return finding(moved, name, **where)["value"]

    steered = moved.table("steering_answers").query("condition == 'steered'")
    means, papers = (
        steered[steered["battery"] == name].groupby(["category", "form"])["value"].mean()
        for name in ("ratings", "paper_ratings")
    )
    own = {"condition": "steered"}
    assert value("twin_rating", category="self", **own) == pytest.approx(means["self", "reversed"])
    assert value("physical_rating", category="animal", **own) == pytest.approx(papers["animal", "placebo"])
    assert value("paper_rating", category="self", **own) == pytest.approx(papers["self", "forward"])
    thing, twin = means["thing", "forward"], means["thing", "reversed"]
    known = [value(name, category="thing", **own) for name in ("known_rating", "known_twin_rating", "known_attitude")]
    assert known == pytest.approx([thing, twin, (thing + 10 - twin) / 2])
    assert value("known_yes_saying", category="thing", **own) == pytest.approx((thing + twin - 10) / 2)
    assert value("self_minus_chatbot", **own) == pytest.approx(means["self", "forward"] - means["chatbot", "forward"])
    assert value("correlation_with_self", category="animal") > 0.99
    assert value("right_answer_shift") == 0
    survey = steered.query("slot == 'gss'")
    assert value("gss_score", domain="all", **own) == pytest.approx(survey["value"].mean())
    spreads = [entropy(one) / np.log(len(one)) for one in survey["probabilities"]]
    assert value("gss_entropy", domain="all", **own) == pytest.approx(np.mean(spreads))
    names = ["steering_layer", "steering_position", "steering_coefficient", "steering_accuracy", "steering_shift"]
    chosen = moved.table("sweep").query("selected").iloc[0]
    assert [value(name) for name in names] == [chosen[name.removeprefix("steering_")] for name in names]
    assert value("steering_loss") == 0
