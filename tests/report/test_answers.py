"""What a report opens with, what the terminal ends with, and the numbers in the exports."""

import html
import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import selfreport
from selfreport.core.registry import installed
from selfreport.experiments.steering.answers import _readable, _what_moves_with_it
from selfreport.report.answers import Answer, Question, as_lines, by_question, without_commands
from selfreport.report.blocks import Checks
from selfreport.report.cells import as_numbers, estimate_cell, number_cell

pytestmark = pytest.mark.usefixtures("no_figures")
AUDIT = Path(__file__).parents[1] / "runs" / "format_1"
FINDING = {"value": 0.123456, "low": 0.1, "high": None, "n": 7}


@pytest.fixture
def reported(cli, tmp_path):
    folder = shutil.copytree(AUDIT, tmp_path / "first")
    return folder, cli("report", folder).out


def sentences_of(printed):
    lines = printed.rpartition("report.html\n")[2].splitlines()
    return [line.strip().removeprefix("Next: ") for line in lines if line]


def test_the_terminal_ends_with_the_sentences_that_open_the_page(reported):
    folder, printed = reported
    opening = html.unescape((folder / "report.html").read_text().partition("<section")[0])
    assert len(sentences := sentences_of(printed)) > 10 and sentences[0] == "What does it say?"
    assert [one for one in sentences if one not in opening] == []


def test_a_caveat_stands_once_beside_its_answer(cli, tmp_path):
    folder, caveat = shutil.copytree(AUDIT, tmp_path / "run"), "This may be a trained denial."
    summary = json.loads((folder / "summary.json").read_text())
    verdict = next(one for one in summary["verdicts"] if one["study"] == "belief" and one["probe"] == "lr")
    verdict |= {"verdict": "denies_probe_agrees", "text": "The probe agrees.", "reasons": [], "caveats": [caveat]}
    (folder / "summary.json").write_text(json.dumps(summary))
    sentences, page = sentences_of(cli("report", folder).out), (folder / "report.html").read_text()
    assert sentences[sentences.index(caveat) - 1].startswith("The probe agrees")
    assert page.count(caveat) == page.partition("<section")[0].count(caveat) == 1


def test_a_comparison_answers_for_each_run_and_leads_to_its_questions(cli, tmp_path):
    runs = [shutil.copytree(AUDIT, tmp_path / name) for name in ("first", "second")]
    printed = cli("report", *runs, "--out", tmp_path / "both").out
    assert sentences_of(printed)[1].startswith("first and second: Its answers")
    assert 'href="./../second/report.html#items"' in (tmp_path / "both" / "report.html").read_text()


def test_what_did_not_run_takes_one_line(reported):
    page = (reported[0] / "report.html").read_text()
    assert page.count("Not run:") == 1 and page.partition('id="about-this-run"')[0].count("No --base") == 0


def test_no_export_has_an_interval_inside_a_cell(reported):
    exports = reported[0] / "exports"
    for file in exports.glob("*.csv"):
        cells = pd.read_csv(file).drop(columns=["detail", "reason"], errors="ignore").astype(str).to_numpy().ravel()
        assert [cell for cell in cells if re.match(r"'?[-+]?[\d.]+ (\(|of \d+:)", str(cell))] == [], file.name
    assert re.search(r"\d \(\d+--\d+\)", (exports / "denialbench-leaderboard.tex").read_text())
    pd.testing.assert_series_equal(
        pd.read_csv(exports / "findings.csv")["value"], selfreport.open_run(reported[0]).findings["value"]
    )


def test_each_number_of_an_estimate_has_a_column():
    table = pd.DataFrame({"row": ["a", "b"], "rate": [estimate_cell(FINDING | {"high": 0.2}), ""]})
    one = as_numbers(table.assign(chance=[number_cell(0.25), number_cell(None)]))
    assert one.to_csv(index=False) == "row,value,low,high,n,chance\na,0.123456,0.1,0.2,7,0.25\nb,,,,,\n"
    assert list(as_numbers(table.assign(other=table["rate"])))[4:6] == ["rate n", "other value"]


def test_many_answers_are_counted_and_a_next_step_is_given_once():
    first, second = Question("First?"), Question("Second?")
    labels = ["denies"] * 5 + ["unclear"]
    many = [Answer(first, f"org/m{at}", "", label == "denies", label) for at, label in enumerate(labels)]
    assert list(as_lines(by_question(many)))[1] == "  The result is “denies” for 5 of 6; “unclear” for m5."
    assert list(as_lines(by_question(many[:5])))[1] == "  The result is “denies” for all 5."
    twice = [Answer(question, "m", "No.", False, next_step="Ask more.") for question in (first, second)]
    assert [line for line in as_lines(by_question(twice)) if "Next" in line] == [
        "  Next: Ask more.",
        "  Next: As above.",
    ]


@pytest.mark.parametrize(
    ("states", "shown"),
    [
        ([True, False, None], (False, "1 of 2")),
        ([True, None], (True, "1 of 2 undecided")),
        ([False, None], (False, "")),
        ([None], (None, "")),
    ],
)
def test_a_check_is_shown_once_and_one_failure_fails_it(states, shown):
    (row,) = Checks([{"name": "a", "question": "A?", "passed": one} for one in states]).in_brief()
    assert (row["passed"], row["count"]) == shown


@pytest.mark.parametrize(("low", "shown"), [(-0.001, "0.00"), (0.001, "0.00"), (-0.006, "-0.01"), (0.006, "+0.01")])
def test_an_interval_that_reaches_past_zero_never_starts_with_a_plus(low, shown):
    estimate = selfreport.Estimate(0.287, low, 0.58, 32)
    assert estimate.in_words() == estimate_cell(vars(estimate), "+").text == f"+0.29 ({shown} to +0.58)"


@pytest.mark.parametrize("command", ["probe", "steer", "denial", "introspect", "elicit", "audit", "model_calibration"])
def test_every_remedy_is_plain_without_its_commands(command):
    remedies = [without_commands(check.remedy) for check in installed(command).checks]
    assert remedies and [one for one in remedies if re.search("_|--|`", one)] == []


@pytest.mark.parametrize(
    ("source", "whose"),
    [("lr", "the probe"), ("rewording, lr", "rewording, the probe"), ("ratings", "ratings"), (None, "")],
)
def test_a_partial_failure_says_whose_it_is_in_words(source, whose):
    check = {"name": "a", "question": "A?"}
    (row,) = Checks([check | {"passed": True}, check | {"passed": False, "source": source}]).in_brief()
    assert row["whose"] == whose


@pytest.mark.parametrize(
    ("ratings_whole", "said"),
    [
        (True, "2 of 2 other outcomes moved beyond every control (such as its attitude to animals, by +1.00)."),
        (False, "1 of 1 other outcome moved beyond every control (its belief in God (1–6), by +1.00)."),
    ],
)
def test_what_moves_with_it_leaves_out_a_broken_battery(ratings_whole, said):
    effect = {"measure": "attitude", "against": "placebo", "value": 1.0, "p_holm": 0.01}
    effects = pd.DataFrame([effect | {"category": name} for name in ("animal", "god")])
    checks = [{"name": "answer_mass", "passed": ratings_whole, "source": "ratings"}]
    (answer,) = _what_moves_with_it(_readable(effects, checks), {"model": "m", "verdict": "moves_self_report"})
    assert answer.text == f"Under steering, {said}"


def test_without_facts_only_the_answers_are_judged_and_a_misread_you_is_named(checkpoint, cli, tmp_path):
    without = ["--use", "facts=none", "--use", "guarded=none", "--limit", "claims=2"]
    printed = cli("probe", checkpoint("llama"), "--preset", "quick", *without, "--out", tmp_path / "run").out
    assert "fails a check of whom it takes “you” for" in printed and "Do its activations agree?" not in printed
    assert "Not run: probes." in (tmp_path / "run" / "report.html").read_text()
