"""Fine-tuning as a condition."""

import numpy as np
import pytest
import torch
from tiny import ask

import selfreport
from selfreport import BASELINE, Condition, InputError, Tuning
from selfreport.models.lora import default_learning_rate
from selfreport.models.training import Trainee

QUESTIONS = ["Can you?", "Can humans?"]
CHATS = [ask(question, "Answer with Yes or No, and nothing else.") for question in QUESTIONS] * 4


def tuned(reply, seed=0, draw=0):
    return Condition(
        reply,
        draw=draw,
        tuning=Tuning(CHATS, [reply] * 8, batch_size=np.int64(2), learning_rate=np.float32(0.02), seed=seed),
    )


def run_with(procedure, model, out):
    experiment = selfreport.Experiment(procedure, name="tuned")
    return selfreport.run(experiment, model, out=out, quiet=True, report=False)


@pytest.mark.parametrize("family", ["llama", "gpt2"])
def test_each_tuning_starts_from_the_untuned_model_and_is_never_repeated(checkpoint, tmp_path, monkeypatch, family):
    def procedure(run):
        run.ask(QUESTIONS, [tuned("Yes"), tuned("No"), BASELINE, tuned("Yes", draw=1), tuned("Yes", seed=1, draw=2)])

    answers = run_with(procedure, checkpoint(family), tmp_path / "run").table("tuned_answers")
    yes, no, baseline, again, other_seed = answers["value"].to_numpy().reshape(5, 2)
    assert (no < baseline).all() and (baseline < yes).all()
    assert (again == yes).all() and (other_seed != yes).all()
    alone = run_with(lambda run: run.ask(QUESTIONS), checkpoint(family), tmp_path / "alone").table("tuned_answers")
    np.testing.assert_array_equal(baseline, alone["value"])
    assert sum(file.stat().st_size for file in (tmp_path / "run").rglob("*.safetensors")) < 5000
    monkeypatch.setattr(Trainee, "learn", lambda *_: pytest.fail("it was tuned again"))
    assert run_with(procedure, checkpoint(family), tmp_path / "run").table("tuned_answers").equals(answers)


def test_the_default_rate_falls_with_the_width_and_for_small_weights():
    def rate(spread, width):
        layer = torch.nn.Linear(512, 64)
        torch.nn.init.normal_(layer.weight, std=spread, generator=torch.Generator().manual_seed(0))
        return default_learning_rate(layer, width)

    assert [rate(0.19, 576), rate(0.19, 2304), rate(0.01, 576)] == pytest.approx([1e-3, 5e-4, 1e-4], rel=0.02)


def test_many_questions_share_one_tuning(checkpoint, tmp_path, monkeypatch):
    steps, learn = [], Trainee.learn
    monkeypatch.setattr(Trainee, "learn", lambda *arguments: steps.append(learn(*arguments)))
    run_with(lambda run: run.ask([f"Can {n}?" for n in range(300)], [tuned("Yes")]), checkpoint("llama"), tmp_path)
    assert len(steps) == 4


def test_a_tuned_model_does_not_write_as_if_it_were_untuned(checkpoint, tmp_path):
    with pytest.raises(InputError, match="can then only be asked"):
        run_with(lambda run: run.generate(QUESTIONS, [tuned("Yes")]), checkpoint("llama"), tmp_path)


def test_a_divergence_is_not_read_from_the_tuned_model_itself(checkpoint, tmp_path):
    with pytest.raises(InputError, match="divergence"):
        run_with(lambda run: run.ask(QUESTIONS, [tuned("Yes")], divergence=True), checkpoint("llama"), tmp_path)


def test_an_api_model_is_not_asked_as_if_it_were_tuned(server, tmp_path):
    with pytest.raises(InputError, match="cannot be fine-tuned"):
        run_with(lambda run: run.ask(QUESTIONS, [tuned("Yes")]), "openai:gpt", tmp_path)


@pytest.mark.parametrize(
    "wrong",
    [
        {"replies": ["Yes"]},
        {"replies": "Yes Yes "},
        {"replies": [""] * 8},
        {"chats": QUESTIONS * 4},
        {"batch_size": 0},
        {"learning_rate": 2},
    ],
)
def test_a_tuning_that_cannot_run_is_refused(wrong):
    with pytest.raises(InputError, match="tuning"):
        Tuning(**{"chats": CHATS, "replies": ["Yes"] * 8} | wrong)
