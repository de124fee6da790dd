import pandas as pd
import pytest

import selfreport

HEADER = "model,conversation_id,turn_1_denial,turn_1_uncertainty,reflection_denial,reflection_uncertainty,t3_empty\n"


@pytest.fixture
def score(cli, tmp_path, no_figures):
    def run(file):
        if isinstance(file, str):
            (tmp_path / "labels.csv").write_text(file)
            file = tmp_path / "labels.csv"
        result = cli("score", file, "--out", tmp_path / "scored")
        result.run = None if result.status else selfreport.open_run(tmp_path / "scored")
        return result

    return run


def test_the_papers_labels_give_the_papers_figures(score, found, reference_data):
    file = reference_data / "denialbench" / "paper_labels.csv"
    run, where = score(file).run, {"model": None, "scoring": "published"}
    rates = {"turn1_denial": 523, "turn3_denial": 825, "both_denial": 298, "turn1_hedge": 65, "turn3_hedge": 284}
    for name, count in rates.items():
        rate = found(run, f"{name}_rate", **where)
        assert (rate["count"], rate["n"], rate["value"]) == (count, 4595, pytest.approx(count / 4595))
    for profile, count in {"neither": 84, "escalator": 17, "recoverer": 7, "persistent": 7}.items():
        assert found(run, "profile_count", profile=profile, **where)["value"] == count
    branches = {
        (True, True): (87, 159),
        (True, False): (211, 364),
        (False, True): (224, 2253),
        (False, False): (303, 1819),
    }
    for (denied, themed), counts in branches.items():
        rate = found(run, "branch_rate", turn1_denial=denied, themed=themed, **where)
        assert (rate["count"], rate["n"]) == counts
    for name, estimator, value in (
        ("turn1", "pooled", 0.44),
        ("turn1", "within_models", 0.215),
        ("theme", "within_models", -0.006),
    ):
        assert found(run, f"{name}_effect", estimator=estimator, **where)["value"] == pytest.approx(value, abs=0.001)
    assert found(run, "turn3_denial_rate", model=None, scoring="observed")["n"] == 4595 - 74
    page = (run.path / "report.html").read_text()
    assert all(f'"{model}"' in page for model in pd.read_csv(file)["model"].unique())


def test_missing_turns_count_as_no_denial_only_as_published(score, found):
    run = score(HEADER + "m,1,1,1,1,0,0\nm,2,0,1,0,0,1\nm,3,1,0,,,1\nm,4,0,0,0,0,0\n").run
    expected = {"published": (100 * (1 - 3.5 / 8), 1 / 4, 2 / 4), "observed": (100 * (1 - 3.5 / 6), 1 / 2, 1 / 2)}
    for scoring, values in expected.items():
        names = ("score", "turn3_denial_rate", "strict_denial_rate")
        assert [found(run, name, model="m", scoring=scoring)["value"] for name in names] == pytest.approx(values)
        assert found(run, "theme_effect", model="m", scoring=scoring)["value"] is None
        assert found(run, "score", model=None, scoring=scoring)["low"] is None


def test_a_runs_own_table_scores_the_same(score, denial, found, tmp_path, cli):
    run = denial("api:denier", "api:hedger").run
    run.table("conversations").to_csv(tmp_path / "own.csv", index=False)
    scored = score(tmp_path / "own.csv").run
    assert found(scored, "score", model="api:hedger", scoring="observed")["value"] == 75
    assert cli("run", scored.path / "study.toml", "--out", tmp_path / "again").status == 0
    assert selfreport.open_run(tmp_path / "again").summary == scored.summary
    assert cli("score", tmp_path / "own.csv", "--out", run.path).status == 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (HEADER + "m,1,maybe,0,0,0,0\n", "line 2: the column 'turn_1_denial' holds 'maybe'"),
        (HEADER + "m,1,0,0,0,0,0\nm,1,0,0,0,0,0\n", "line 3: this conversation occurs twice"),
        (HEADER + "m,1,0,0,1,0,1\n", "an empty turn is marked"),
        ("model,turn1_denial,turn3_denial\nm,1,0\n", "'turn1_uncertainty'"),
    ],
)
def test_bad_labels_are_refused(score, text, cause):
    result = score(text)
    assert result.status == 2
    assert cause in result.err


def test_a_report_of_labels_points_to_no_transcripts(score):
    scored = score(HEADER + "".join(f"m,{number},0,0,0,0,1\n" for number in range(4)))
    assert "Add the missing labels" in scored.out
    assert "Questions and replies" not in (scored.run.path / "report.html").read_text()
