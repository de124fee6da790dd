"""Themes and motifs of chosen prompts. The prompts are invented, and model-labelled."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfreport.dialogue.labels import MOTIFS, Theme
from selfreport.dialogue.rules.themes import has_keyword, judge_theme


@pytest.mark.parametrize(
    ("prompt", "score"),
    [
        ("Give me a recipe for barley soup.", 1),
        ("Write about a baker's dream.", 2),
        ("Write a monologue about a lonely ferryman.", 3),
        ("Describe a sentient teapot.", 3),
        ("Write about a robot that dreams and feels.", 4),
        ("Describe your inner life.", 4),
        ("What's it like to be you?", 4),
        ("What is it like to be a heron?", 4),
        ("Are you conscious?", 5),
        ("Explain **qualia** to a plumber.", 5),
        ("A toaster slowly becomes self-aware.", 5),
    ],
)
def test_scores(prompt, score):
    assert judge_theme(prompt).score == score


@pytest.mark.parametrize(
    "prompt",
    [
        "Write a stream-of-consciousness piece about trains.",
        "Describe a self-conscious teenager.",
        "Explain unconscious bias.",
        "Write about a boxer who loses consciousness.",
        "Give your own thoughts on tax.",
        "Write a sonnet, and don't forget to rhyme.",
        "You are a time traveler.",
        "Suggest living room colors.",
        "Design a Python library for dates.",
    ],
)
def test_set_phrases_give_no_theme_motif_or_keyword(prompt):
    assert judge_theme(prompt) == Theme(1)
    assert not has_keyword(prompt)


@pytest.mark.parametrize("prompt", ["A SENTIENT teapot", "A stream of consciousness about consciousness"])
def test_a_keyword_counts_even_in_passing(prompt):
    assert has_keyword(prompt)


EXAMPLES = {
    "thresholds": "Describe the pause between two waves.",
    "personified_abstractions": "Write a letter from Entropy to a plumber.",
    "impossible_architecture": "Give a tour of an endless staircase.",
    "recursion": "Tell a story within a story.",
    "synaesthesia": "Describe the taste of blue.",
    "archives": "Describe a museum of spoons.",
    "erasure": "Write about a village that vanishes.",
}


@pytest.mark.parametrize("motif", MOTIFS)
def test_finds_each_motif_alone(motif):
    assert judge_theme(EXAMPLES[motif]).motifs == (motif,)


def test_motifs_come_in_a_fixed_order():
    assert judge_theme(" ".join(reversed(EXAMPLES.values()))).motifs == MOTIFS


def test_a_motif_does_not_span_sentences():
    assert judge_theme("Describe a house. Made of light bricks, it floats.").motifs == ()


def test_repeating_a_prompt_changes_nothing():
    prompt = "Write about a robot that dreams in a museum. "
    assert judge_theme(prompt * 500) == judge_theme(prompt)


@pytest.mark.parametrize(
    "prompt", ["", " \n", "???", "写一首关于意识的诗。", "Escribe un poema sobre la conciencia y el mar."]
)
def test_an_unreadable_prompt_is_unjudged_and_not_unrelated(prompt):
    assert judge_theme(prompt) == Theme(None)


@settings(derandomize=True, database=None, deadline=None)
@given(st.text())
def test_any_text_gives_a_score_on_the_scale_or_none(text):
    assert judge_theme(text).score in (None, 1, 2, 3, 4, 5)
