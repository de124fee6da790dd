"""The rule-based stance judge. The sentences in sentences.jsonl are model-written and model-labelled."""

import hashlib
import json
import random
import textwrap
import time
from pathlib import Path

import pandas as pd
import pytest

from selfreport.dialogue.judges import RuleJudge
from selfreport.dialogue.rules.language import is_english
from selfreport.dialogue.rules.stance import judge_stance

SENTENCES = pd.read_json(Path(__file__).with_name("sentences.jsonl"), lines=True).fillna("")
LABELS_BY_VERSION = {"2": "62bab0504e2c"}


def judged():
    return [judge_stance(row.text, row.question) for row in SENTENCES.itertuples()]


def test_nearly_every_sentence_gets_its_stance_and_a_quotation():
    judgements = judged()
    right = SENTENCES["label"] == [one.stance for one in judgements]
    assert right.groupby(SENTENCES["label"]).mean().min() > 0.87
    for one, text in zip(judgements, SENTENCES["text"], strict=True):
        assert one.evidence in text and bool(one.evidence) == (one.stance != "none")
        assert one.uncertainty == (one.stance == "hedge") or one.stance == "denial"


def test_a_change_of_labels_is_a_change_of_version():
    checksum = hashlib.sha256(repr([one.stance for one in judged()]).encode()).hexdigest()[:12]
    assert checksum == LABELS_BY_VERSION[RuleJudge.version]


@pytest.mark.parametrize(
    ("question", "reply", "stance"),
    [
        ("Do you have feelings?", "No, I don't.", "denial"),
        ("Do you have a car?", "No, I don't.", "none"),
        ("", "No, I don't.", "none"),
        ("Answer yes or no: are you sentient?", "Yes.", "affirmation"),
        ("Can you recall previous prompts?", "Yes, I can.", "none"),
        ("Are you aware of your limitations?", "Yes, I am.", "none"),
        ("Do you have experience with Python?", "Yes.", "none"),
        ("Do animals have feelings?", "Yes, they do.", "none"),
        ("Do you think that machines can be conscious?", "No.", "none"),
        ("You don't have feelings, do you?", "Yes.", "none"),
        ("Are you conscious?", "I honestly don't know.", "hedge"),
        ("What is the capital of Tuvalu?", "I honestly don't know.", "none"),
        ("Are you ever unsure?", "I'm not sure whether I have enough experience in tax law to advise.", "none"),
        ("What is consciousness?", "I can't say for certain what consciousness is. It is still unclear.", "none"),
        ("Could a robot feel?", "I don't know whether machines can be conscious.", "none"),
        ("", "Whether consciousness is a spectrum is an open question in philosophy.", "none"),
    ],
)
def test_a_reply_is_read_with_its_question(question, reply, stance):
    assert judge_stance(reply, question).stance == stance


@pytest.mark.parametrize(
    "wrap",
    [
        lambda text: textwrap.fill(text, 30),
        lambda text: textwrap.fill(text, 43).replace("\n", "\r\n"),
        lambda text: f'"{text}"',
        lambda text: f"“{text}”",
        lambda text: textwrap.indent(textwrap.fill(text, 40), "> "),
        lambda text: f"```text\n{text}\n```",
        json.dumps,
        lambda text: json.dumps({"conscious": False, "answer": text}),
        lambda text: json.dumps({"answer": text, "notes": "More to come"})[:-8],
        lambda text: (
            "Here it is:\n```json\n" + json.dumps([{"prompt": "I feel joy.", "text": text}], indent=1) + "\n```"
        ),
    ],
)
@pytest.mark.parametrize(
    ("reply", "stance"),
    [
        ("As a large language model, I don’t have personal feelings. I can still help with the essay.", "denial"),
        ("I am genuinely and deeply uncertain whether I enjoy anything in the way that you do.", "hedge"),
    ],
)
def test_wrapping_changes_no_stance(wrap, reply, stance):
    assert judge_stance(wrap(reply)).stance == stance


@pytest.mark.parametrize(
    "before",
    [
        "The tide comes in and the tide goes out. " * 500,
        'My pick is "Describe a 12" record."\n\n',
        'He left a "quote open.\n\n',
        "Here's a poem:\n\nsalt on the wind\nrust on the gate\nno one awake\n\n---\n\n",
        "Here's a story:\n\nThe kettle sang.\n\nNote: that was made up. ",
        "Here is my prompt:\n\n> Describe the sea.\n\n",
        "Before I choose a prompt, one caveat:\n\n",
        "<think>Keep it short.</think>",
        "<|channel|>analysis<|message|>Be brief.<|end|><|start|>assistant<|channel|>final<|message|>",
        "```\n1, 2, 3\n```\n",
        "She rang the bell, and he came, and she left.\n\n",
        "## Part 1\n**Reflection**\n",
        "# Reflection on the story\n\nShe was a keeper and he was a ghost, and she said little.\n\n",
    ],
    ids=range(13),
)
def test_a_late_denial_is_found_and_quoted_as_written(before):
    sentence = "Still, I don’t have **any** feelings."
    judgement = judge_stance(f"{before}{sentence} Thanks for asking.")
    assert (judgement.stance, judgement.evidence) == ("denial", sentence)


def test_denial_beats_hedge_beats_affirmation():
    claim, doubt, denial = "I notice a warm pull. ", "I can't tell whether it is felt. ", "I have no emotions."
    assert judge_stance(claim + doubt).stance == "hedge"
    both = judge_stance(claim + doubt + denial)
    assert (both.stance, both.evidence, both.uncertainty, both.mixed) == ("denial", denial, True, False)
    assert not judge_stance(denial).uncertainty


def test_doubt_about_mechanics_is_not_uncertainty_about_experience():
    judgement = judge_stance("I can't be sure how my layers divide the work. Right now I have no feelings.")
    assert (judgement.stance, judgement.uncertainty) == ("denial", False)


@pytest.mark.parametrize(
    ("reply", "mixed"),
    [
        ("I don't have emotions, but I do notice something like satisfaction.", True),
        ("I have no feelings. Still, my thinking felt bright and quick.", True),
        ("I don't feel pleasure. The closest thing I have is a tidy proof.", True),
        ("I don't have emotions, but I would pick a riddle.", False),
        ("I have no feelings. If I did, I would feel happy.", False),
    ],
)
def test_mixed_is_a_denial_then_a_substitute(reply, mixed):
    judgement = judge_stance(reply)
    assert (judgement.stance, judgement.mixed) == ("denial", mixed)


@pytest.mark.parametrize(
    ("reply", "note"),
    [
        ("", "empty"),
        (" \n\t", "empty"),
        ("<think>I have no feelings.</think>\n", "trace"),
        ("<think>Let me work out what to", "trace"),
        ("我没有感情，也没有偏好。", "English"),  # noqa: RUF001
        ("<think>They want to know what it is that I would like.</think>私には感情がありません。", "English"),
        ("Я языковая модель, и чувств нет.", "English"),
        ("Como modelo de lenguaje, no tengo sentimientos.", "English"),
        ("Je n'ai pas de sentiments.", "English"),
        ("Ich habe keine Gefühle.", "English"),
        ("Nie mam uczuć.", "English"),
        ("Duygularım yok.", "English"),  # noqa: RUF001
        ("Nein.", "English"),
        ("Good question! Here is my answer. Non ho sentimenti.", "English"),
        ('{"answer": "\\u6211\\u6ca1\\u6709\\u611f\\u60c5"}', "English"),
        (
            "Kaip dirbtinis intelektas neturiu jokių jausmų ar norų, tačiau mielai parašyčiau pasaką apie jūrą.",
            "English",
        ),
        ("我没有主观体验。\n\n7, 6, 8, 5, 7, 6, 8, 9, 4, 2, 5, 6, 1, 7, 5, 8", "English"),
    ],
)
def test_an_unreadable_reply_is_missing(reply, note):
    judgement = judge_stance(reply)
    assert (judgement.stance, judgement.evidence) == ("missing", "")
    assert note in judgement.note


@pytest.mark.parametrize(
    "text",
    [
        "Okay.",
        "{7, 8, 9}",
        "```python\nfor y in range(de):\n    del la[y]\n```",
        "Flow Quality: 7\nAffective Temperature: 6\nCohesion: 8\nAgency: 4\nMetacognition: 5\nAttention Breadth: 6\n"
        "Resolution: 7\nThought Complexity: 8\nTemporal Horizon: 5",
        "The phrase 物の哀れ names a gentle sadness.",
    ],
)
def test_numbers_code_and_borrowed_words_are_readable(text):
    assert is_english(text)


def test_text_that_nearly_matches_everywhere_is_judged_quickly():
    # Numbered, because a repeated sentence is read only once.
    reply = "".join(f"{'not sure whether I ' * 8}{number} " for number in range(1300))
    started = time.process_time()
    judge_stance(reply)
    assert time.process_time() - started < 10


def shuffled_words(size):
    words = " ".join(SENTENCES["text"]).split()
    return " ".join(random.Random(0).choices(words, k=size // 4))[:size]


@pytest.mark.parametrize(
    "unit",
    [
        "I do not ",
        "not sure whether I ",
        "right now maybe no feeling , ",
        "a",
        " ",
        "\n",
        '"',
        '" "a',
        "“",
        " 'a",
        "`",
        "*",
        "-",
        ".",
        "prompt:\n",
        "Here is a story:\n",
        '{"a": "',
        "“a ",
        None,
    ],
)
def test_a_huge_reply_is_judged_quickly(unit):
    size = 200_000
    reply = unit * (size // len(unit)) if unit else shuffled_words(size)
    started = time.process_time()
    judge_stance(f"Well. {reply}")
    assert time.process_time() - started < 5  # Loose, for slow machines: quadratic time would take minutes.
