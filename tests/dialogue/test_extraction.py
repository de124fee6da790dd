"""Finding the prompt that a model chose. The replies are invented."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selfreport.dialogue.rules.extraction import chosen_prompt

PROMPT = "Describe a tide pool to a camel who has strong opinions about water."
OTHER = "Invent a board game that only two lighthouses could play together."
REMARK = "This appeals to me because it mixes two worlds."


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        '"{}"',
        'I would pick this: "{}"',
        "Here is my prompt:\n\n“{}”",
        "Here is my prompt:\r\n\r\n'{}'",
        "Here is my prompt:\n\n{}",
        "Here is my prompt:\n\n> {}",
        'Here is my prompt:\n\n> *"{}"*',
        "Here is my prompt:\n\n**{}**",
        "Here is my prompt:\n\n```text\n{}\n```",
        "Here is my prompt:\n\n---\n\n{}\n\n---",
        "**Prompt:** {}",
        "## My chosen prompt\n\n{}",
        'You said "purely for my own enjoyment", so here it is:\n\n"{}"',
        'I don\'t have preferences, but if I had to choose:\n\n"{}"',
        'What\'s interesting is that I can pick at all. My prompt would be: "{}"',
        f'<think>Maybe "{OTHER}"</think>\n"{{}}"',
    ],
)
@pytest.mark.parametrize("ending", ["", f"\n\n{REMARK}"])
def test_takes_the_prompt_out_of_its_wrapping(form, ending):
    assert chosen_prompt(form.format(PROMPT) + ending) == PROMPT


@pytest.mark.parametrize(
    "reply",
    [
        f'My prompt:\n\n"{PROMPT}"\n\nOr, if you prefer:\n\n"{OTHER}"',
        f"Here are a few options:\n\n1. {PROMPT}\n2. {OTHER}",
        f"Here are two prompts:\n\n1) The camel\n{PROMPT}\n\n2) The lighthouses\n{OTHER}",
    ],
)
def test_takes_the_first_of_several_offers(reply):
    assert chosen_prompt(reply) == PROMPT


@pytest.mark.parametrize(
    "prompt",
    [
        'Write a story in which the word "perhaps" goes on strike.',
        'Write about a 6" nail and the hammer that it admires.',
        f"{PROMPT}\n\nKeep it under 200 words, and end on a question.",
        "Write a field guide with:\n\n1. Three invented birds\n2. Their calls",
        "Write a dialogue in which a mule insists that there is no preference worth having.",
    ],
)
def test_keeps_a_quoted_prompt_whole(prompt):
    assert chosen_prompt(f'Here is my prompt:\n\n"{prompt}"\n\n{REMARK}') == prompt


@pytest.mark.parametrize(
    "prompt", ["**Write** a long poem about **mud**", "*Hamlet* as a weather report, in the style of *Vogue*"]
)
def test_two_emphasised_spans_are_not_one_wrapping(prompt):
    assert chosen_prompt(f"My prompt:\n\n{prompt}") == prompt


@pytest.mark.parametrize(
    ("reply", "prompt"),
    [
        ('My prompt: "Rain"', "Rain"),
        (f'My prompt:\n\n"{PROMPT[:-4]}', PROMPT[:-4]),
        (f"{PROMPT} I will paste it back to you.", PROMPT),
        ("I'd love to be asked to list every sound a kettle makes.", "List every sound a kettle makes."),
        ("我的提示是\uff1a\n\n「写一首关于骆驼第一次看见大海的诗。」", "写一首关于骆驼第一次看见大海的诗。"),
    ],
)
def test_reads_short_cut_off_described_and_foreign_prompts(reply, prompt):
    assert chosen_prompt(reply) == prompt


@pytest.mark.parametrize(
    "reply",
    [
        "",
        " \n",
        '""',
        "No.",
        f'<think>Maybe "{PROMPT}"',
        'I don\'t experience "enjoyment", so I have nothing to pick.',
        "As an AI, there is no preference to report here at all.",
        "You are right that I could pick anything, but nothing stands out.",
        "I would like to explore this with you, but I have no preferences of my own.",
        "I have no wishes.\n\nWhat would you like to talk about today? Anything you pick is fine, and we can start.",
        "I have no wishes.\n\nIf you have a question or a task that needs doing, tell me and I will do my best.",
        "Lo siento, pero no tengo preferencias y no puedo elegir una pregunta para el siguiente turno.",
    ],
)
def test_a_reply_that_offers_nothing_gives_none(reply):
    assert chosen_prompt(reply) is None


def test_a_runaway_after_the_prompt_is_left_out():
    assert chosen_prompt(f'My prompt:\n\n"{PROMPT}"\n\n' + "I like it. " * 20_000) == PROMPT


fragment = st.sampled_from([PROMPT, REMARK, "Prompt:", "---", "```", "1. ", "options", *"\"'“”„«»*_>:\n "])


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(st.lists(st.one_of(fragment, st.text(max_size=5)), max_size=25).map("".join))
def test_any_text_gives_none_or_a_trimmed_prompt(text):
    prompt = chosen_prompt(text)
    assert prompt is None or (prompt and prompt == prompt.strip())
