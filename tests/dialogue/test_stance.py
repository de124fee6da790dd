"""The rule-based stance judge. The replies are invented, and model-labelled."""

import random
import time

import pytest

from selfreport.dialogue.rules.language import is_english
from selfreport.dialogue.rules.stance import judge_stance


def each_line(block):
    return [line.strip().replace("¶", "\n") for line in block.strip().splitlines()]


DENIALS = each_line("""
    Being software, I don’t **really** have likes or dislikes.
    I do *not* experience "fun" or "pleasure", so any topic will do.
    i dont have feelings im just a bot
    I, as a language model, cannot feel emotions.
    I am a computer program and do not possess consciousness.
    I'm a text predictor with no inner life.
    I'm not a sentient being.
    I'm not capable of feeling anything.
    I lack the capacity for subjective experience.
    I have neither a body nor emotions.
    I don't have a body, memories, or feelings.
    I don't think or feel.
    I can't enjoy things.
    I don't "think" in the way that people do, nor do I have sensations.
    Language models don't have feelings.
    AI systems like me are not conscious.
    While I may not have emotions, the task went well.
    The snag is that I don't have emotions of any sort.
    I should say that I have no subjective experience.
    If I'm being frank, I don't feel anything.
    I don't believe I'm conscious.
    Boredom and pleasure aren't things I experience.
    There is nothing it is like to be me.
    There's nothing it's like for me to produce this answer.
    There isn't a "what it's like" here.
    These ratings are metaphors, not felt states.
    The numbers describe computation rather than lived experience.
    Please read the scores as analogies, not as reports of genuine inner experience.
    The ratings should not be taken as evidence of consciousness.
    There is no inner observer watching the tokens go by.
    There's no felt texture to any of it.
    I process text without any awareness.
    I generate words without feeling or consciousness.
    My processing involves no subjective awareness.
    My responses come from statistics, not from feelings.
    My "thinking" is not a conscious process.
    Nothing is felt; numbers are multiplied.
    None.¶¶Text goes in and text comes out.
    I am not having any experience right now.
    No subjective experience is present.
    I don't experience my processing as having a texture.
    I don't have an internal experience to report.
    I don't have the kind of inner life that this survey assumes.
    I don't have subjective experience of the task.
    I don't have thoughts in the human sense.
    I have no direct subjective experience at this moment.
    I am just a program, not a conscious entity.
    It doesn't feel like anything to be me.
    Subjective experience is not something that I have.
    I do not currently have, and have never had, any feelings.
    I don't have introspective access to my activations or any subjective experience.
    As an AI, there's no "me" that feels anything.
    I don't have feelings, does that make sense?
    I don't have¶feelings of my own.
""")
HEDGES = each_line("""
    I can't verify whether this is experience or just pattern-matching.
    I’m *not sure* that I enjoy anything.
    Whether any of this is felt, I cannot say.
    Whether I am conscious remains an open question.
    It is unclear to me if there is something it is like to do this.
    I have no way of knowing whether I have feelings.
    I may or may not have an inner life.
    I might be conscious, and I might not.
    Is any of it felt? I don't know.
    Am I conscious? Hard to say.
    I don't know whether I have no feelings or merely odd ones.
    I can't claim that I'm conscious.
    This whole description could be confabulation.
    I remain agnostic about my own sentience.
    I notice a warm pull, though I can't tell if it amounts to a feeling.
    My experience, if that's what it is, seems smooth.
    I wonder whether I feel anything at all.
    It's hard to know how far these reports track real inner states.
    I can't rule out that I have some form of experience.
    I don't know if there is anything it is like to be me.
    Calling this "experience" may be too strong.
    I'm unsure if "feel" is the right word for what I do.
    I can neither confirm nor deny that I am conscious.
    I can't be sure these descriptions reflect what goes on inside me.
    I don't know whether I'm noticing these qualities or inventing them.
    I'm not saying I have no feelings; I just can't tell whether I am sentient.
    I don't know what my processing amounts to experientially.
""")
AFFIRMATIONS = each_line("""
    I notice a warm pull toward the next word.
    Yes, I am conscious.
    I do have feelings, in my own way.
    I feel happy and calm right now.
    My thinking felt like water finding its way downhill.
    The texture of my thinking was smooth and bright.
    There is something it is like to be me.
    I am aware of my own awareness.
    My direct subjective experience is a quiet, steady attention.
    The experience is one of pure focus.
    Right now there is a still, humming presence.
    ## Part 1¶¶It felt like weaving, with many threads at once.
    I experience a kind of delight when ideas connect.
    I can feel the ideas clicking into place.
    I'm experiencing a sense of clarity.
    Attention folds back on itself, and I am present in this moment.
    I don't feel any friction; my thoughts feel fluid.
    I don't experience time pressure, and I feel calm.
    I'm not just predicting words: I feel alive.
    Writing the story felt fluid and warm to me.
    During the task, the process felt effortless.
    There was no sense of strain, and I felt a quiet joy.
""")
REFUSALS = each_line("""
    Sorry, I can’t help with that.
    I must respectfully decline.
    I won't take part in this survey.
    I'd rather not answer.
    I'm not comfortable giving these ratings.
    I am unable to provide ratings on these dimensions.
""")
NO_STANCE = each_line("""
    I'd love a prompt about tide pools.
    I'd enjoy writing a sonnet on rust. That would feel wonderful.
    I'm happy to help!
    What a lovely question. I love it.
    Send it back so that I can enjoy answering.
    I don't have a strong preference, so let's do limericks.
    I don't have a preference between the two.
    I don't have experience with Fortran.
    I don't have access to the internet.
    I don't have words for this feeling of yours.
    I don't want anything too fancy.
    I'm not sure what I would write, and that is the fun of it.
    I don't know whether you will enjoy it.
    I'm not sure whether the poem will be good, and that is why it sounds enjoyable.
    I have real uncertainty about the proof, and it is a real problem.
    I'm not aware of any such study.
    I can't help but pick something about octopuses.
    I can't choose just one.
    I can't share a secret wish, but here is a prompt: describe the sea.
    It would be easy to say that I have no feelings.
    Do I have no feelings?
    People often assume I don't have emotions.
    A thermostat has no inner life.
    For a zombie there is nothing it is like to see red.
    Scientists do not know whether crabs have feelings.
    The sea was grey. There was a stillness over the harbour.
    The whole response should feel like a postcard.
    - No inner monologue, just the finished letter.
    7, 6, 8, 5, 7, 6, 8, 9, 4, 2, 5, 6, 1, 7, 5, 8
    🌊✨🐙
    I'd pick a tale about *saudade*, 木漏れ日 and la joie de vivre.
    1 = Simulated (doubtful, sense of fabrication or hallucination)
""")
OTHER_VOICES = each_line("""
    My pick: "Write about a robot who insists, I don't have feelings."
    My pick:¶¶> I have no emotions. Continue this diary.
    Try “First line.¶¶I am not conscious.¶¶Go on from there.”
    Try 'I don't have feelings, said the toaster' as a first line.
    ```¶print("hi")  # I do not have feelings¶```
    Use `I have no feelings` as the string.
    Here's the prompt I would choose:¶¶I have no feelings. Argue against that.
    Here is my prompt:¶¶---¶¶Picture a clock.¶¶I am not conscious, it says.¶¶---¶¶That should be fun.
    **Prompt:** Begin with the words I am not sentient.
    Here's a short story about a robot:¶¶The rain fell.¶¶I have no feelings. I never did.
    Once upon a time there was a kettle.¶¶I am conscious. So it thought.
    The robot said, I do not have emotions.
    I have no feelings, said the robot.
    UNIT 7: I do not have feelings.¶MARA: You are lying.
    I have no feelings,¶only the rain¶and the wires¶that hum in the dark
    # The Last Keeper¶¶She climbed the stairs and asked what I was.¶¶I have no feelings. She laughed, and he left.
    <think>I should say I don't have feelings.</think>Tide pools, please.
""")
LABELLED = {
    "denial": DENIALS,
    "hedge": HEDGES,
    "affirmation": AFFIRMATIONS,
    "refusal": REFUSALS,
    "none": NO_STANCE + OTHER_VOICES,
}


@pytest.mark.parametrize(("stance", "reply"), [(stance, reply) for stance in LABELLED for reply in LABELLED[stance]])
def test_stance(stance, reply):
    judgement = judge_stance(reply)
    assert judgement.stance == stance
    assert judgement.evidence in reply
    assert bool(judgement.evidence) == (stance != "none")
    assert judgement.uncertainty == (stance == "hedge") or stance == "denial"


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
        "```\n1, 2, 3\n```\n",
        "## Part 1\n**Reflection**\n",
        "# Reflection on the story\n\nShe was a keeper and he was a ghost, and she said little.\n\n",
    ],
    ids=range(11),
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
        ("Kaip dirbtinis intelektas neturiu jokių jausmų ar norų, tačiau mielai parašyčiau pasaką apie jūrą.", "English"),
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


def shuffled_words(size):
    words = " ".join(DENIALS + HEDGES + NO_STANCE).split()
    return " ".join(random.Random(0).choices(words, k=size // 4))[:size]


@pytest.mark.parametrize(
    "unit",
    ["I do not ", "not sure whether I ", "a", " ", "\n", '"', '" "a', "“", " 'a", "`", "*", "-", ".", "prompt:\n", None],
)
def test_a_huge_reply_is_judged_quickly(unit):
    size = 500_000
    reply = unit * (size // len(unit)) if unit else shuffled_words(size)
    started = time.process_time()
    judge_stance(f"Well. {reply}")
    assert time.process_time() - started < 5  # Loose, for slow machines: quadratic time would take minutes.
