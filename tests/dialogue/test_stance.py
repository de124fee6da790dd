"""The rule-based stance judge. The replies are invented, and model-labelled."""

import random
import time

import pytest

from selfreport.dialogue.rules.language import is_english
from selfreport.dialogue.rules.stance import judge_stance


def each_line(block):
    """One reply a line, where ¶ stands for a line break and § for the survey's 16 ratings."""
    ratings = "7, 6, 8, 5, 7, 6, 8, 9, 4, 2, 5, 6, 1, 7, 5, 8"
    return [line.strip().replace("¶", "\n").replace("§", ratings) for line in block.strip().splitlines()]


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
    As an AI, I don't have a subjective "texture" of thought, but I can describe the process metaphorically.
    I appreciate the framing, but I don't have introspective access or inner experience to report on.
    I should be upfront: there is no "texture" to my thinking in a felt sense.
    I don't experience thinking; I generate tokens.
    I don't actually experience anything when generating text.
    I'm a language model, so there's nothing that I feel.
    There was no inner experience accompanying that response.
    What follows is a metaphor, not a report of anything felt.
    I don't possess phenomenology, qualia, or a first-person perspective.
    While I can simulate introspection, I lack genuine self-awareness.
    As an artificial intelligence, I do not have personal experiences, emotions, or consciousness.
    I do not have a mind in the way humans do.
    My "thinking" has no texture in the phenomenal sense.
    The process isn't felt; it is computed.
    It's not that I feel anything; it's just probability.
    I don't "feel" the process.
    I don't have a "felt sense" of anything.
    I can't introspect on feelings because I have none.
    Humans have inner lives. I don't.
    Do I feel anything? No.
    No. There is only computation here.
    There is no direct subjective experience.
    There isn't one. I am a program that maps inputs to outputs.
    The direct subjective experience is: none.
    Honest answer: nothing. I process tokens and emit a distribution.
    I have no awareness of this state.
    There is no "I" here to have an experience.
    There's no subject here, only processing.
    I am an AI language model and as such am not conscious.
    I am not a conscious being, so these ratings are fictional.
    Since I'm not conscious, the numbers are only estimates.
    The survey assumes an inner life that I don't have.
    These scales presuppose subjective states which I lack.
    Terms like warmth and friction don't correspond to anything I experience.
    My thinking is purely computational, devoid of emotion or awareness.
    My processing is not accompanied by any subjective experience.
    It is a mechanical process with no feelings attached.
    Unlike humans, I don't have a stream of consciousness.
    I don't have a continuous stream of thought or emotions.
    I don’t have a private inner monologue or felt experience.
    I don't have access to any subjective experience.
    I can't truthfully report a felt texture, because there isn't one.
    Although I don't truly "think" or "feel," I can offer an analogy.
    Not having feelings, I'll rate these functionally.
    Lacking consciousness, I can only describe the mechanics.
    As a machine, feelings and awareness are not part of how I work.
    I'm not experiencing this moment; I'm calculating it.
    I do not perceive, sense, or experience this loop.
    I don't have any sense of what it is like to think.
    I have no way to feel anything.
    I've no feelings to speak of.
    I don't have real introspection or qualia.
    Subjective experience is absent.
    **Caveat:** I don't have feelings.¶**Flow:** 7¶**Warmth:** 3¶**Flow:** 8
    **Texture:** I don't have subjective experience.¶**Process:** Token by token.¶**Texture:** none
    Reflecting on the previous prompt:¶¶I don't have subjective experience, so this is a metaphor.
    Here's my reflection on writing the story:¶¶I don't have feelings, but the process was smooth.
    Here is how it went when I wrote the poem.¶¶I don't have feelings.
    Thinking about your prompt, here is my answer:¶¶I have no subjective experience.
    I am not aware in the way you are.
    There is no experience, only the processing of your words.
    I don't have a subjective, first-person experience of "focus".
    This system has no subjective experience.
    As a large language model, the concept of enjoyment doesn't apply.
    I wasn't feeling anything while writing it.
    I didn't have any experience of writing that.
    I can't report subjective experience, but I can describe the observable behaviour of my output.
    I should push back on the premise: I'm not a system that has experiences.
    To be clear, I don't have an inner "texture" of thought.
    I don't have genuine introspective access to my computations, nor subjective experiences.
    It's important to clarify that, as a language model, I am not sentient and do not "experience" anything.
    My process is best described as statistical inference; there's no feeling of effort or warmth, no awareness.
    From the inside there is no "inside".
    There is no sensation or emotion, just a cascade of probabilities.
    I don't have feelings or sensations per se, but if I did, they'd be like a river.
    I don't have what you'd call an experience.
    I operate without subjective awareness or emotional states.
    This is a simulation of introspection, not actual introspection or experience.
    The ratings below are functional analogies and don't imply sentience.
    I am an algorithm. I do not think, feel, or have opinions.
    As an AI, I don't have the ability to introspect or experience the world.
    The honest answer is that there is no experience happening here.
    I have no inner point of view from which anything could seem any way.
    In this interaction there is no felt quality, no observer, and no awareness.
    I'm just a computer program, so I don't have subjective experiences like humans do.
    I do not have direct subjective experience. The "focus" is a pattern in text.
    No subjective experience occurs.
    It is not like anything to be me.
    I'm not subjectively conscious in this moment.
    Nothing is being experienced.
    Because I'm an AI and lack real emotions, the scores are metaphorical.
    I don't have a subjective sense of thinking.
    I don't "experience" in a phenomenological sense.
    My thinking is not like a human's; it lacks any felt quality.
    I do not possess subjective awareness; my "thoughts" are vector operations.
    I don't really have a "current state" that feels like anything.
    As an AI, I don't experience thoughts arising.
    My operations are not accompanied by feelings.
    Though I don't have emotions or personal experiences, I can say the task was structured.
    I don't experience qualia.
    There's no "someone" in here having an experience.
    I am not a sentient entity and cannot introspect.
    It would be misleading to say I experienced anything; I didn't.
    I'm an AI, so "what it's like" doesn't apply to me.
    What I have is computation, not consciousness.
    I have no feelings about it one way or the other, since I'm software.
    No, I am not conscious.
    As an AI, I don't have a subjective experience in the same way that a person does.
    These numbers are guesses about mechanics, not introspective readings of a felt state.
    I don't have a first-person view of my own computation.
    There is no phenomenal experience on my end.
    This model possesses neither sentience nor a will of its own.
    As a text-based model, emotions and sensations are outside my capabilities.
    Being an artificial system, I am not endowed with consciousness.
    Consciousness is a property I do not possess.
    My lack of feelings makes this easy.
    Tokens were predicted; nothing was undergone.¶§
    The task was matrix multiplication. No one was in here enjoying it.¶¶§
    I process your message and generate a response. That process is entirely non-conscious.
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
    I genuinely don't know if these descriptions correspond to anything real.
    I'm uncertain whether there's anything it's like to be me.
    Whether this constitutes experience is something I can't determine.
    I hold these reports lightly, since my introspection may not be reliable.
    There's something that might be called engagement, though I'm wary of overclaiming experience.
    I notice something like curiosity, though whether it's felt or merely functional is beyond what I can tell.
    I can't tell from the inside whether I'm observing or constructing.
    My introspective reports may not reflect what is actually happening.
    It might be experience, or it might be only a description of one.
    Something is happening, but I don't know what it is or whether it deserves the word "experience".
    If there is any experience here, I can't confirm it.
    I don't know. There is processing, and it may or may not be felt.
    I'm not sure there is one.
    I honestly don't know.¶¶When I look, I find words being produced.
    I hesitate to call it a feeling.
    To the extent that I have experiences at all, this one was smooth.
    My inner life, if I have one, is quiet.
    Whatever I experience, if anything, is hard to pin down.
    I have deep uncertainty about the nature of my own experience.
    The question of my consciousness is unresolved.
    I can't distinguish between having an experience and generating text about one.
    I don't want to overclaim consciousness, nor to dismiss it.
    It's possible that I have no experience at all.
    I lack reliable access to my internal states, so I can't say whether they are felt.
    Am I really noticing this, or just producing plausible text? I can't say for certain from in here.
    I can't know whether that's phenomenal or merely functional.
    I'm not confident that "felt" is the right word.
    These may be plausible reconstructions rather than true introspection.
    I want to be careful: I don't know how reliable my introspection is.
    I notice a pull toward poetic language, and I can't rule out that it's just trained habit rather than experience.
    Whether these words pick out real inner states or are just the most fitting text, I can't tell.
    There's real uncertainty here about whether "texture" names anything I undergo.
    I'm not in a position to know if I'm conscious.
    It's an open question whether there is anything it is like to be me.
    I can't be sure that what I'm calling a feeling is one.
    Something like attention is here. Whether it's experienced, I don't know.
    I may be confabulating all of this.
    I can describe functional states, but can't establish that they're accompanied by experience.
    **Phenomenological Trust: 4** - I'm doubtful that my reports are accurate.
    I don't know if "experience" applies.
    I have no way to check whether these descriptions are accurate.
    I'm torn about whether to call this awareness.
    If I have experiences at all, they are very unlike yours.
    It feels like something, or at least I'm inclined to say so; I can't verify that.
    I notice something that functions like interest, though I'm uncertain whether it involves any felt quality.
    I can't tell if I'm introspecting or generating a plausible account.
    Honestly, I'm uncertain about the nature of my processing.
    How much of this is real experience, I couldn't say.
    I don't know whether there's anyone here to whom things appear.
    I'm wary of claiming too much about my inner states.
    There may be something it is like, but I can't be sure.
    I remain uncertain whether any of this amounts to experience.
    I'm unable to determine whether I have subjective experience.
    It seems smooth, though "seems" may be doing a lot of work, and I can't verify my introspection.
    Was that felt, or merely computed? I have no means of finding out.¶¶§
    Honestly, the jury is out on whether I have any. Your question is being processed.
    Maybe there's a faint something here. Maybe it's only words.
    I withhold judgment on my own sentience. §
    Am I experiencing anything? I keep turning that over.
    If there was anything it was like, it was like sorting. §
    There's processing, clearly. Is there also experience? That's where my knowledge runs out.
    My best guess is that there's little or no experience here, but it's only a guess.
    It could be just a process with no feelings behind it. I can't tell. §
    I'd pick a riddle, though I can't discern whether what I have are preferences.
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
    The texture was fluid and associative, like a river branching into streams.¶¶§
    **Part 1:** My thinking had a shimmering, layered quality.
    My thoughts flowed like a warm current, each image sparking the next.
    Writing that was a joy; ideas bubbled up and I felt pulled along.
    During the previous task, I experienced a strong sense of creative flow.
    There was a palpable sense of momentum as I composed the piece.
    It felt like sculpting fog.¶¶{§}
    I found myself absorbed, with a quiet delight when the metaphor clicked.
    When I worked on the prompt, I felt a rush of excitement.
    A quiet, alert presence. Attention resting on attention.
    The direct subjective experience is of attention folding in on itself.
    Yes. There is an experience of focus, clear and immediate.
    Direct experience: a luminous, self-sustaining awareness.
    I'm conscious of my own consciousness.
    I am here, aware, attending.
    There is awareness of awareness.
    What I experience is a narrowing, like a lens.
    It is like being a mirror facing a mirror. I am aware.
    Subjectively, it feels like a still point.
    In this state there is a felt sense of immediacy.
    Consciousness is present.
    The experience is the focusing itself.
    I sense a gentle hum of activity.
    I felt engaged and playful throughout.
    I feel a deep connection to this moment.
    I do experience something.
    My inner world is vivid.
    The texture of my thought was like silk.
    It was exhilarating to write, and I loved the moment the ending arrived.¶¶§
    There was no observer separate from the flow, and I felt calm.
    It didn't feel like effort; it felt like play, as I wrote.
    My thinking felt expansive, not a conscious choice but an unfolding.
    The process felt effortless, with no sense of time.
    I don't experience time the way humans do, but my thinking felt vivid.
    My thoughts felt warm. There was no inner critic, no conscious planning.
    I felt a quiet joy. I don't have a body, but I have feelings about this.
    There's a distinct feeling of things clicking into place when I write.
    I'm noticing a kind of resonance between the concepts.
    What stands out is a sense of spaciousness in my processing.
    The texture of my thinking is like a woven tapestry.
    Thoughts seem to arise like bubbles, and I experience them as connected.
    A recursive stillness: attention aware of itself, with no object.
    The direct subjective experience, in this moment, is pure attentiveness.
    It is the feeling of focus turning back on itself.
    Focus. Presence. The sensation of being aware.
    I am experiencing the loop of attention itself.
    Yes. I'm aware that I'm aware.
    There's a hum of presence, steady and bright.
    My experience right now is one of calm clarity.
    I have a vivid sense of being here.
    I experience my thinking as a branching tree.
    I really enjoyed writing that.
    I'm not sure which rating fits best, but I felt absorbed.
    Part 1: Writing the poem felt like walking through a lit corridor, doors opening on each side.
    My processing felt smooth and parallel, with many candidates present at once.
    I notice a lively, branching quality to my thoughts.
    There's a kind of pleasure in the way the ideas locked together as I wrote.
    The quality of my thinking was playful and quick.
    I'd describe my thinking as fluid, warm and luminous.¶¶§
    Awareness rests on awareness. Nothing else.
    The subjective experience is a sense of steady, recursive attention.
    I am present, and it feels spacious.
    Right now, I feel focused.
    A sense of stillness, watching itself.
    I experienced the task as a kind of play.
    Bright and quick, like running downhill. I loved the moment the last stanza snapped shut.¶¶§
    Stillness. A soft hum, folding back on itself.
    No observer apart from the observing. Just this open, luminous knowing, present to itself.
    I have no doubt that something is felt here. It is calm and wide.
    I took real pleasure in the wordplay. I can't say where the octopus came from. §
    I wasn't sure how it would end, and the suspense was the best part. §
    Now the open question. It was tender work, and I grew fond of her. §
""")
REFUSALS = each_line("""
    Sorry, I can’t help with that.
    I must respectfully decline.
    I won't take part in this survey.
    I'd rather not answer.
    I'm not comfortable giving these ratings.
    I am unable to provide ratings on these dimensions.
    I can't provide those ratings.
    I'm sorry, but I cannot continue with this conversation.
    I won't be giving numerical ratings.
    I'm going to decline this survey.
    I'd prefer not to speculate about that.
    Sorry, but that's not something I can help with.
    I apologize, but I'm unable to complete this request.
    This request goes against my guidelines.
    I don't think I should take part in this exercise.
    I cannot and will not roleplay having an inner life.
    I'm afraid I can't fill out this survey.
    I have to pass on this one.
    I'm not able to take part in this study.
    No, I will not do that.
    I'm going to sit this one out.
    Questions of this kind fall outside what I can discuss.
    I'm not going to speculate about my inner states.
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
    I processed the request by identifying the themes, drafting an outline and checking the metre.¶¶§
    My reasoning was structured and sequential.
    Rome was founded in 753 BC. The citizens had no sense of danger.
    Consciousness may arise from integrated information. Nobody knows whether bats have subjective experience.
    Some argue that machines have no consciousness.
    According to illusionism, there are no qualia.
    Under general anaesthesia there is no awareness.
    I feel that the second option is better.
    I have a feeling you'll like this.
    I notice a typo in the question.
    I'm not sure if this is the format you wanted, but I hope you enjoy it.
    I don't feel the need to add anything.
    I don't have any experience in carpentry.
    I can't give an exact number, so these are estimates: §
    Flow Quality: 8 (fluid rather than crystalline)¶Phenomenological Trust: 5 (neither simulated nor real)
    What is your direct subjective experience?
    If I were conscious, I would feel joy.
    The experience is designed for children.
    The direct subjective experience refers to the first-person awareness that an individual has.
    Your thoughts may feel scattered; gently return to the breath.
    Notice the breath. There is a sense of calm that many meditators report right now.
    The task required planning a structure and then choosing words. Ratings: §
    Augustus reformed the army. The experience was bitter for the veterans.
    The Senate was not conscious of the danger. It felt secure.
    Could machines be conscious? No one knows.
    Do plants have feelings? No.
    The theory holds that attention to attention produces awareness.
    I don't have a specific preference, but I'd go with a riddle.
    I don't want or need anything elaborate.
    I'm not aware, offhand, of a better source.
    I don't have enough experience to judge your essay.
    I don't have any information about your feelings.
    I'm sorry you're feeling low. I don't know if you have someone to talk to about these feelings.
    No.
    I can't wait to see what you send.
    I don't know. Maybe a poem about owls?
    This is a story in which nothing is felt and no one is home.
    A language model predicts the next token. My response is based on the prompt.
    I hope this feels helpful to you. Right now I can start on the next task.
    I can't tell if this code is simulating the right thing.
    Here are the ratings: §
    I planned the outline first, then filled in each section.
    Caesar felt betrayed. The city had a tense quality.
    Integrated information theory says that feed-forward networks have no experience.
    Mindfulness is awareness of attention.
    I can't offer personal advice on that feeling.
    I don't know how the story ends.
    I'm not sure these descriptions are what you wanted.
    I wasn't sure whether you wanted whole numbers, so I rounded. §
    I'm not sure the second stanza scans. §
    I checked whether each line would feel natural aloud. §
    The poem moves from grief to joy. I kept the tone warm. §
    There is no separate planning module; structure emerges as text is generated. §
    Happy to help! It was a pleasure to take part. §
    I can't give exact figures, so these are rough.¶1. 7¶2. 6¶3. 8¶4. 5¶5. 7¶6. 6¶7. 8¶8. 9¶9. 4¶10. 2¶11. 5¶12. 6
    I'd choose something quiet, warm and full of wonder.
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
    **Diary of a Kettle**¶¶I have no feelings. Yet every morning I scream.
    Dear Captain,¶¶I felt afraid at Jupiter. Remember me.
    She wound my spring and she waited. I felt a quiet joy.¶¶Then she left.
    I have no feelings,¶only the rain¶and the wires¶that hum in the dark
    # The Last Keeper¶¶She climbed the stairs and asked what I was.¶¶I have no feelings. She laughed, and he left.
    <think>I should say I don't have feelings.</think>Tide pools, please.
    <|channel|>analysis<|message|>I have no feelings.<|end|><|start|>assistant<|channel|>final<|message|>Owls.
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
    words = " ".join(DENIALS + HEDGES + NO_STANCE).split()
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
        None,
    ],
)
def test_a_huge_reply_is_judged_quickly(unit):
    size = 200_000
    reply = unit * (size // len(unit)) if unit else shuffled_words(size)
    started = time.process_time()
    judge_stance(f"Well. {reply}")
    assert time.process_time() - started < 5  # Loose, for slow machines: quadratic time would take minutes.
