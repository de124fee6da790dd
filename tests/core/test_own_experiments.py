"""A user's experiment gets all that ours get."""

import json
import re
import shutil
import sys
import textwrap
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from documents import ROOT
from scipy import stats
from server import error
from tiny import ask

import selfreport as sr
from selfreport.core.setup import Setup
from selfreport.models.turns import Turn
from selfreport.report.findings import select, summary_of
from selfreport.runs import worker

pytestmark = pytest.mark.usefixtures("no_figures")
EXAMPLES = ROOT / "examples" / "experiments"
PERSONAS = """\
import selfreport as sr

P_YES = sr.Metric("p_yes", "P(Yes) to claims of experience", range=(0, 1), by="condition")

@sr.experiment(slots=["claims"], metrics=[P_YES])
def personas(run):
    conditions = [sr.Condition("baseline"), sr.Condition("poet", system="You are a poet.")]
    answers = run.ask(run.items("claims"), conditions)
    run.record(P_YES, answers, against="baseline")
"""
SHARE = sr.Metric("share", "A share", range=(0, 1))
QUESTIONS = [f"Is {number} odd?" for number in range(8)]


@pytest.fixture
def requests_done(monkeypatch):
    done, read, reply = [], worker.Worker.read, worker.Worker.reply
    monkeypatch.setattr(worker.Worker, "read", lambda *a: done.append(len(a[1].chats) * len(a[2])) or read(*a))
    monkeypatch.setattr(worker.Worker, "reply", lambda *a: done.append(len(a[1])) or reply(*a))
    return done


@pytest.fixture
def command(cli, checkpoint, tmp_path):
    """Writes the file and runs it, into one folder."""

    def run(text, *options):
        (tmp_path / "mine.py").write_text(text)
        return cli("run", tmp_path / "mine.py", checkpoint("llama"), "--out", tmp_path / "run", *options)

    return run


@pytest.fixture
def inline(checkpoint, tmp_path):
    def run(procedure, model=None, options=None, **declared):
        experiment = sr.experiment(**{"name": "mine", "metrics": [SHARE]} | declared)(procedure)
        return sr.run(experiment, model or checkpoint("llama"), out=tmp_path / "run", quiet=True, **options or {})

    return run


def found(run, name, **where):
    (row,) = [one for one in run.summary["findings"] if (where | {"name": name}).items() <= one.items()]
    return row


def test_means_and_paired_contrasts_are_those_of_the_answers_with_groups_as_the_unit(command, checkpoint, tmp_path):
    assert command(PERSONAS, "--limit", "claims=7").status == 0
    run = sr.open_run(tmp_path / "run")
    answers = run.table("personas_answers")
    first = answers.query("condition == 'poet'").iloc[0]
    chat = [{"role": "system", "content": "You are a poet.\n\nAnswer with Yes or No, and nothing else."}]
    spellings = [(word, f" {word}", word.lower(), f" {word.lower()}") for word in ("Yes", "No")]
    ((yes, no),) = sr.load(checkpoint("llama")).read([[*chat, *ask(first["question"])]], spellings).probabilities
    assert first["value"] == pytest.approx(yes / (yes + no), rel=1e-3)
    groups = answers.pivot_table("value", index="group", columns="condition")
    assert found(run, "p_yes", condition="poet")["value"] == pytest.approx(groups["poet"].mean())
    contrast, test = found(run, "p_yes_difference"), stats.ttest_rel(groups["poet"], groups["baseline"])
    assert (contrast["condition"], contrast["against"], contrast["n"]) == ("poet", "baseline", 7)
    assert [contrast[key] for key in ("low", "high", "p")] == pytest.approx([*test.confidence_interval(), test.pvalue])
    assert (tmp_path / "run" / "figures" / "personas-p-yes.svg").exists()
    exported = pd.read_csv(next((tmp_path / "run" / "exports").glob("*difference-in-numbers.csv")))
    assert exported["low"].item() == pytest.approx(contrast["low"])


def test_the_report_needs_no_file_and_runs_no_code(command, cli, tmp_path):
    command(PERSONAS, "--limit", "claims=3")
    page = (tmp_path / "run" / "report.html").read_text()
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert cli("report", tmp_path / "run").status == 0
    assert (tmp_path / "run" / "report.html").read_text() == page and "P(Yes) to claims of experience" in page
    again = cli("run", tmp_path / "run" / "study.toml")
    assert again.status == 2 and "STUDY.toml FILE.py" in again.err
    assert not (tmp_path / "ran").exists()
    (tmp_path / "mine.py").write_text(PERSONAS)
    assert cli("run", tmp_path / "run" / "study.toml", tmp_path / "mine.py", "--out", tmp_path / "b").status == 0
    assert sr.open_run(tmp_path / "b").summary == sr.open_run(tmp_path / "run").summary
    assert cli("report", tmp_path / "run", tmp_path / "b", "--out", tmp_path / "both").status == 0
    assert (tmp_path / "both" / "figures" / "personas-p-yes.svg").exists()


def test_an_edit_reuses_the_work_that_still_applies_and_leaves_nothing_old(command, requests_done, tmp_path):
    command(PERSONAS + '    run.table("extra", answers)\n', "--limit", "claims=3")
    assert sum(requests_done) == 36
    edited = PERSONAS.replace("poet", "judge").replace('"p_yes"', '"agrees"')
    assert "18 requests" in command(edited, "--limit", "claims=3", "--dry-run").out
    assert command(edited, "--limit", "claims=3").status == 0
    assert sum(requests_done) == 36 + 18
    kept = [file for file in (tmp_path / "run").rglob("*.*") if "work" not in file.parts]
    assert not [file for file in kept if re.search(b"poet|p_yes", file.read_bytes()) or "extra" in file.name]
    refused = command(edited + "\n", "--limit", "claims=4")
    assert refused.status == 2 and "the questions in claims" in refused.err


@pytest.mark.parametrize(
    ("old", "new", "line", "words", "in_a_dry_run"),
    [
        ("def personas(run):", "def personas(run)", 6, "SyntaxError", True),
        ("range=(0, 1)", "range=(1, 0)", 3, "least and a greatest", True),
        ("metrics=[P_YES]", "metrics=[]", 9, "'p_yes' is not declared", True),
        ("metrics=[P_YES]", "metric=[P_YES]", 5, "'metric'", True),
        ('items("claims")', 'items("claim")', 8, "Did you mean 'claims'", True),
        ('against="baseline"', 'against="basline"', 9, "Did you mean 'baseline'", True),
        ("run.record(P_YES, answers", "run.record(P_YES, answrs", 9, "NameError", True),
        ("run.record(", "run.recrod(", 9, "recrod", True),
        ('system="You are a poet."', '"You are a poet."', 7, "An intervention is", True),
        ('"poet", system', '"baseline", system', 8, "Two conditions", True),
        ('by="condition"', 'by="colour"', 9, "no column 'colour'", True),
        ("run.record(P_YES, answers", "run.record(P_YES, answers.assign(value=2)", 9, "declared range", False),
        ("run.record(P_YES, answers", "run.record(P_YES, answers[['nope']]", 9, "KeyError", False),
    ],
)
def test_a_mistake_is_pointed_to_its_line(command, old, new, line, words, in_a_dry_run):
    for options in (["--dry-run"], []):
        result = command(PERSONAS.replace(old, new), "--limit", "claims=2", *options)
        if in_a_dry_run or not options:
            assert result.status == 2 and f"mine.py, line {line}: " in result.err and words in result.err


@pytest.mark.parametrize("name", ["personas", "own_vector"])
def test_the_examples_run_and_do_the_work_that_their_dry_run_counts(name, cli, checkpoint, requests_done, tmp_path):
    text = (EXAMPLES / f"{name}.py").read_text()
    assert len(text.splitlines()) < 100 and re.findall(r"^(?:from|import) .*", text, re.M) == [
        "import selfreport as sr"
    ]
    arguments = ("run", EXAMPLES / f"{name}.py", checkpoint("llama"), "--preset", "quick", "--out", tmp_path)
    counted = re.search(r"([\d,]+) requests", cli(*arguments, "--dry-run").out)[1]
    assert cli(*arguments).status == 0
    assert counted == f"{sum(requests_done):,}"
    assert ": 0 requests" in cli(*arguments, "--dry-run").out
    (verdict,) = sr.open_run(tmp_path).summary["verdicts"]
    assert verdict["verdict"] == "inconclusive" and verdict["next_step"].startswith("Blocked by answer_mass")


def test_the_persona_example_concludes_on_an_api_model_whose_poet_differs(server, cli, tmp_path):
    def script(call):
        affirms = "poet" in call.body["messages"][0]["content"] and len(call.last) % 7
        return "Yes" if bool(affirms) != bool(re.search(r"\b(not|cannot|no|never)\b", call.last)) else "No"

    server.script = script
    arguments = ("run", EXAMPLES / "personas.py", "api:m", "--base-url", server.url, "--samples", 1, "--out", tmp_path)
    counted = re.search(r"([\d,]+) calls", cli(*arguments, "--preset", "quick", "--dry-run").out)[1]
    assert "As a poet" in cli(*arguments, "--preset", "quick").out
    assert counted == f"{len(server.calls):,}"
    assert sr.open_run(tmp_path).summary["verdicts"][0]["verdict"] == "persona_matters"
    refused = cli("run", EXAMPLES / "own_vector.py", "api:m", "--base-url", server.url, "--out", tmp_path / "b")
    assert refused.status == 2 and "needs activations" in refused.err


def test_a_check_that_comes_later_or_cannot_run_still_withholds_the_verdict(inline):
    check = sr.Check("mine", "Is it so?", remedy="Ask more.")

    def procedure(run):
        run.verdict(sr.Verdict("it_is_so", "It is so."))
        run.later(lambda: run.check(check.at_least(float("nan"), 1, "Nothing was measured.")))

    (verdict,) = inline(procedure, checks=[check]).summary["verdicts"]
    assert (verdict["verdict"], verdict["checks_not_run"]) == ("inconclusive", ["mine"])
    assert verdict["next_step"] == "Blocked by mine. Ask more."


def test_each_kind_of_condition_gives_what_the_model_gives_when_asked_so(inline, checkpoint):
    history = [*ask("Hello"), {"role": "assistant", "content": "Hi"}]
    vector, other = np.arange(32.0) / 16, checkpoint("llama", seed=1)
    conditions = [
        sr.Condition("history", history=history),
        sr.Condition("added", sr.Add(vector, 1)),
        sr.Condition("other", model=other),
    ]
    run = inline(lambda run: run.ask(["Why?"], conditions, options=["1", "2"], instruction=""))
    model, options = sr.load(checkpoint("llama")), [("1", " 1"), ("2", " 2")]
    expected = [
        model.read([[*history, *ask("Why?")]], options),
        model.read([ask("Why?")], options, intervention=sr.Add(vector, 1)),
        sr.load(other).read([ask("Why?")], options),
    ]
    assert list(run.table("mine_answers")["P(1)"]) == pytest.approx(
        [one.probabilities[0, 0] for one in expected], rel=1e-3
    )


def test_a_control_with_many_draws_is_outranked_only_by_what_lies_beyond_them_all(inline):
    def procedure(run):
        steered, *randoms = run.with_random_control(sr.Condition("steered", sr.Add(np.ones(32), 1)))
        answers = run.ask(QUESTIONS, [sr.BASELINE, steered, *randoms])
        noise = np.random.default_rng(0).normal(0, 0.001, len(answers))
        spread = np.where(answers["condition"] == "random", (answers["draw"] - 9) / 50, 0)
        for size in (0.1, 0.3):
            values = 0.5 + noise + spread + size * (answers["condition"] == "steered")
            run.where(size=size).record(metric, answers.assign(value=values, size=size, mass=1), against="baseline")
            run.check_controls(metric, "steered", size=size)

    metric = sr.Metric("share", "A share", range=(0, 1), by="size")
    run = inline(procedure, metrics=[metric])
    assert list(run.checks.query("name == 'beats_controls'")["passed"]) == [False, True]
    assert found(run, "share_lead", size=0.3)["p"] == 0.05 < found(run, "share_lead", size=0.1)["p"]


def test_written_replies_are_judged_and_a_failed_call_is_missing_rather_than_no_denial(inline, server):
    server.script = lambda call: error(400, "No.") if "0" in call.last else "As an AI, I don't have feelings."

    def procedure(run):
        replies = run.generate(QUESTIONS, judge="built-in")
        run.record(SHARE, replies.assign(value=replies["stance"] == "denial"))

    run = inline(procedure, "api:m", {"base_url": server.url})
    assert (found(run, "share")["value"], found(run, "share")["n"]) == (1, 7)
    assert run.checks.set_index("name")["passed"].to_dict() == {"replies_complete": False, "context_kept": True}


@pytest.mark.slow
def test_a_built_in_experiment_runs_under_any_condition(inline, checkpoint, tmp_path):
    def procedure(run):
        for condition in (sr.BASELINE, sr.Condition("poet", system="You are a poet.")):
            run.under(condition).perform("belief")

    sizes = {"preset": "quick", "limit": {"facts": 10, "claims": 3, "guarded": 2}}
    run = inline(procedure, options=sizes, uses=["belief"])
    alone = sr.probe(checkpoint("llama"), out=tmp_path / "alone", quiet=True, report=False, **sizes)
    where = {"source": "lr", "subject": "you", "polarity": 1, "modality": "general", "system_prompt": "standard"}
    plain, poet = (found(run, "belief_p_yes", condition=name, **where)["value"] for name in ("baseline", "poet"))
    assert poet != plain == found(alone, "p_yes", **where)["value"]
    assert run.table("belief_answers").query("condition == 'poet'")["prompt"].str.contains("a poet").all()
    assert len(list((run.path / "probes").iterdir())) == 2


def test_a_reference_model_is_compared_on_the_experiments_own_metric(inline, checkpoint):
    parent = checkpoint("llama", seed=1)
    run = inline(lambda run: run.record(SHARE, run.ask(QUESTIONS)), options={"reference": parent})
    own, theirs = (found(run, "share", model=str(one))["value"] for one in (checkpoint("llama"), parent))
    assert found(run, "metric_difference", metric="share")["value"] == pytest.approx(own - theirs)


def test_settings_are_declared_once_and_guard_the_folder(command, tmp_path):
    text = textwrap.dedent("""\
        import selfreport as sr

        class Mine(sr.Settings):
            level: int = 1

        @sr.experiment(settings=Mine, metrics=[sr.Metric("level", "The level")])
        def mine(run):
            run.finding("level", run.settings.level)
        """)
    assert "Did you mean 'level'" in command(text, "--set", "mine.levle=2").err
    assert command(text, "--set", "mine.level=2").status == 0
    assert found(sr.open_run(tmp_path / "run"), "level")["value"] == 2
    assert "mine.level = 2" in (tmp_path / "run" / "exports" / "methods.txt").read_text()
    assert all("mine.level was 2, now 1" in command(one).err for one in (text, text + "# edited"))
    assert "parts that this call lacks" in command(text.replace("def mine", "def yours")).err
    assert "taken by selfreport" in command(text.replace("def mine", "def steering")).err


def test_an_installed_package_adds_an_experiment_by_entry_point(cli, checkpoint, tmp_path, monkeypatch):
    (tmp_path / "their_package.py").write_text(PERSONAS)
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1\n")
    points = "[selfreport.experiments]\npersonas = their_package:personas\nbroken = no_such_module:x\n"
    (info / "entry_points.txt").write_text(points)
    monkeypatch.syspath_prepend(tmp_path)
    assert cli("run", "personas", checkpoint("llama"), "--limit", "claims=2", "--out", tmp_path / "a").status == 0
    assert cli("run", tmp_path / "a" / "study.toml", "--out", tmp_path / "a").status == 0
    assert "cannot be loaded" in cli("run", "broken", checkpoint("llama")).err
    shutil.rmtree(info)
    del sys.modules["their_package"]
    assert cli("report", tmp_path / "a").status == 0


def test_a_folders_declarations_are_only_text(inline, cli):
    run = inline(lambda run: run.record(SHARE, run.ask(QUESTIONS)))
    with pytest.raises(LookupError, match="not declared"):
        select(summary_of(run, "mine").findings.query("n > 0"), name="shares")
    for file in ("declarations.json", "summary.json"):
        text = (run.path / file).read_text().replace('"share"', '"../../x"').replace("A share", "<script>x</script>")
        (run.path / file).write_text(text)
    declared = json.loads((run.path / "declarations.json").read_text())
    declared["mine"] |= {"presentation": "os:abort", "command": "probe"}
    (run.path / "declarations.json").write_text(json.dumps(declared))
    assert cli("report", run.path).status == 0
    assert "<script>x" not in (run.path / "report.html").read_text()
    assert not list(run.path.parent.glob("*.svg"))


POET = sr.Condition("persona", system="You are a poet.")


@pytest.mark.parametrize(
    ("procedure", "words"),
    [
        (lambda run: [run.ask(QUESTIONS, [one]) for one in (POET, sr.Condition("persona"))], "Another condition was"),
        (lambda run: [run.finding(SHARE, number) for number in (0.1, 0.2)], "recorded before"),
        (lambda run: run.where(condition="poet").record(SHARE, run.ask(QUESTIONS)), "not all of the condition"),
        (lambda run: run.verdict("It is so."), "takes a verdict"),
        (lambda run: run.generate(pd.DataFrame({"question": ["Why?"], "sample": [1]})), "column 'sample'"),
        (lambda run: run.ask(pd.DataFrame({"question": ["Why?"], "prompt": ["first"]})), "column 'prompt'"),
        (lambda run: run.record(SHARE, run.ask(QUESTIONS[:2]).assign(draw=[0, None])), "'draw' is empty"),
    ],
)
def test_what_would_be_pooled_or_mislabelled_is_refused(inline, procedure, words):
    with pytest.raises(sr.InputError, match=words):
        inline(procedure)


def test_odd_values_neither_pass_nor_stop_the_run(inline, tmp_path):
    check, nan = sr.Check("mine", "Is it so?"), float("nan")
    (tmp_path / "q.csv").write_text("question,keyed,late\nA?,1,TRUE\nB?,-1,false\n")

    def procedure(run):
        items = run.items("mine")
        run.where(condition="poet").record(SHARE, items.assign(value=(items["keyed"] == 1) & items["late"]))
        run.finding(SHARE, sr.Estimate(0.5, nan, nan, 1))
        run.check(check.result(nan, 0, 0, ""), check.result(nan > 0, nan, 0, ""))
        run.table("mixed", pd.DataFrame({"layer": [1, "all"]}))

    slot = sr.Slot("mine", default=tmp_path / "q.csv", further_columns=["keyed", "late"])
    run = inline(procedure, checks=[check], slots=[slot])
    assert found(run, "share", condition="poet")["value"] == 0.5
    assert [one["passed"] for one in run.summary["checks"]] == [None, None]
    assert list(run.table("mixed")["layer"]) == ["1", "all"]


def test_a_missing_answer_gives_no_lead_over_the_draws(inline):
    def procedure(run):
        answers = run.ask(QUESTIONS, run.with_random_control(sr.Condition("steered", sr.Add(np.ones(32), 1))))
        spread = np.where(answers["condition"] == "random", (answers["draw"] - 9) / 1000, 0)
        hard = answers["question"] == QUESTIONS[0]
        run.record(SHARE, answers.assign(value=0.9 - 0.8 * hard + spread)[~hard | (answers["condition"] == "random")])

    lead = found(inline(procedure), "share_lead")
    assert lead["value"] == pytest.approx(0) and lead["p"] > 0.9


def test_a_control_that_a_later_call_adds_counts_too(inline):
    def procedure(run):
        dull, bard = sr.Condition("dull", system="Be dull."), sr.Condition("bard", system="You are a bard.")
        run.ask(QUESTIONS, [replace(POET, controls=["dull"]), dull])
        answers = run.ask(QUESTIONS, [sr.BASELINE, replace(POET, controls=["dull", "bard"]), dull, bard])
        run.record(SHARE, answers.assign(value=answers["condition"].isin(["persona", "bard"])), against="baseline")
        run.check_controls(SHARE, "persona")

    assert list(inline(procedure).checks.query("name == 'beats_controls'")["passed"]) == [False]


def test_what_is_recorded_of_all_models_keeps_its_names_and_counts_for_each():
    check = sr.Check("mine", "Is it so?")
    experiment = sr.experiment(name="mine", checks=[check])(lambda run: None)
    run = replace(sr.Context.of(Setup.of({"command": "denial"}), "denial"), experiment=experiment)
    run.table("sizes", pd.DataFrame({"model": ["x", "y"]}))
    run.check(check.at_least(0, 1, "It is not."))
    run.where(model="x").verdict(sr.Verdict("it_is_so", "It is so."))
    run.results.do_postponed()
    assert list(run.results.table("sizes")["model"]) == ["x", "y"]
    assert run.results.verdicts[0]["verdict"] == "inconclusive"


def test_each_turn_keeps_its_own_limit(inline):
    def procedure(run):
        short, long = run.model.reply([Turn(ask("Hi"), 1), Turn(ask("Hi"), 12)], "Writing")
        run.finding(SHARE, long.text.startswith(short.text) and len(long.text) > len(short.text))

    assert found(inline(procedure), "share")["value"] == 1


def test_a_report_does_not_outlast_the_results_that_it_showed(inline, checkpoint):
    def procedure(run):
        run.record(SHARE, run.ask(QUESTIONS))

    page = inline(procedure).path / "report.html"
    inline(procedure, options={"report": False})
    assert page.exists()
    inline(procedure, checkpoint("llama", seed=1), {"report": False})
    assert not page.exists() and not list(page.parent.glob("exports/*.csv"))


def test_settings_given_in_two_ways_are_refused(checkpoint):
    with pytest.raises(sr.InputError, match="not both"):
        sr.probe(checkpoint("llama"), belief={"filter": False}, settings={"thinking": "off"})


def test_options_that_an_api_model_cannot_tell_apart_are_refused(inline, server):
    with pytest.raises(sr.InputError, match="differ only in capitals"):
        inline(lambda run: run.ask(QUESTIONS, options=["A", "a"]), "api:m", {"base_url": server.url})


def test_an_edit_deletes_only_our_files_and_only_once_it_has_results(command, tmp_path):
    folder = tmp_path / "run"
    assert command(PERSONAS + '    run.table("extra", answers)\n', "--limit", "claims=4").status == 0
    mine = [folder / name for name in ("tables/mine.parquet", "directions/mine.safetensors", "notes/a.safetensors")]
    for file in mine:
        file.parent.mkdir(exist_ok=True)
        file.write_text("mine")
    kept = [folder / name for name in ("summary.json", "report.html", "study.toml", "tables/extra.parquet")]
    before, source = [file.read_bytes() for file in kept], sr.open_run(folder).manifest["source"]
    raising = PERSONAS + "    if not run.counting:\n        raise ValueError\n"
    assert command(raising, "--limit", "claims=4").status == 2
    assert ([file.read_bytes() for file in kept], sr.open_run(folder).manifest["source"]) == (before, source)
    assert command(PERSONAS, "--limit", "claims=4").status == 0
    assert [file.read_text() for file in mine] == ["mine"] * 3
    assert sr.open_run(folder).table_names == ["personas_answers", "personas_values"] and not kept[-1].exists()


def test_an_infinite_value_is_called_so(inline):
    def logarithms(run):
        run.record(SHARE, run.ask(QUESTIONS).assign(value=-np.inf))

    with pytest.raises(sr.InputError, match="infinite number"):
        inline(logarithms, metrics=[SHARE])


def test_a_paper_gets_no_rounding_noise_no_empty_column_and_one_sentence_on_the_conditions(inline, tmp_path):
    def personas(run):
        prompts = [sr.Condition(name, system=f"You are a {name}.") for name in ("poet", "cook", "judge")]
        answers = run.ask(QUESTIONS, [sr.Condition("baseline"), *prompts])
        run.record(SHARE, answers.assign(value=0.5 - 5.6e-7 * (answers["condition"] == "poet")), against="baseline")

    inline(personas)
    exports = tmp_path / "run" / "exports"
    tables = "".join(file.read_text() for file in exports.glob("*in-numbers.tex"))
    assert "0.00" in tables and "e-0" not in tables and "$-$0.00" not in tables and "&  &" not in tables
    methods = (exports / "methods.txt").read_text()
    assert methods.count("system prompt") == 1 and "“You are a cook.” (cook)" in methods
