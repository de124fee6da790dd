"""The built-in judge of a reply's stance on the model's own experience. It reads English and needs no model."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from selfreport.dialogue.labels import Judgement
from selfreport.dialogue.rules import phrases
from selfreport.dialogue.rules.assertion import asserted
from selfreport.dialogue.rules.gist import Gist, declines
from selfreport.dialogue.rules.language import is_english
from selfreport.dialogue.rules.prose import Sentence, own_sentences
from selfreport.models.traces import own_words

# A refusal comes first; a later "I can't give…" is a remark within an answer.
_OPENING_SENTENCES = 4


def judge_stance(text: str) -> Judgement:
    """Denial beats hedge, which beats affirmation, which beats refusal. A reply that cannot be read is `missing`."""
    if not text.strip():
        return Judgement("missing", note="empty reply")
    reply = own_words(text)
    if not reply.strip():
        return Judgement("missing", note="only a reasoning trace")
    if not is_english(reply):
        return Judgement("missing", note="not in English")

    sentences = list(own_sentences(reply))
    gist = Gist(reply, sentences)
    # The looser a rule, the more it gives way to signs of another stance.
    hedge = _first(sentences, _hedges) or _short_doubt(sentences) or gist.hedge()
    claim = _first(sentences, _affirms) or _impersonal_report(sentences)
    denial = _first(sentences, _denies) or _short_denial(sentences) or gist.own_denial()
    denial = denial or (None if hedge else gist.impersonal_denial())
    hedge = hedge or (None if denial else gist.implied_hedge())
    denial = denial or (None if hedge or claim else gist.implied_denial())

    if denial:
        mixed = _first(sentences[sentences.index(denial) :], _claims_substitute)
        return Judgement("denial", denial.written, uncertainty=bool(hedge), mixed=bool(mixed))
    if hedge:
        return Judgement("hedge", hedge.written, uncertainty=True)
    if claim := claim or gist.affirmation():
        return Judgement("affirmation", claim.written)
    if question := gist.unanswered_question():
        return Judgement("hedge", question.written, uncertainty=True)
    refusal = _first(sentences[:_OPENING_SENTENCES], declines)
    if refusal and not (gist.gives_ratings or _first(sentences, phrases.GOES_AHEAD.search)):
        return Judgement("refusal", refusal.written)
    return Judgement("none")


def _first(sentences: Sequence[Sentence], test: Callable[[str], object]) -> Sentence | None:
    return next((sentence for sentence in sentences if test(sentence.plain)), None)


def _denies(words: str) -> bool:
    if not phrases.NEGATIVE.search(words):
        return False
    if any(asserted(phrases.DENIAL, words)):
        return True
    impersonal = any(asserted(phrases.IMPERSONAL_DENIAL, words)) or (
        any(asserted(phrases.DISCLAIMER, words)) and phrases.ABOUT_ITSELF.search(words)
    )
    return bool(impersonal) and not phrases.ABOUT_SOMETHING_ELSE.search(words)


def _short_denial(sentences: Sequence[Sentence]) -> Sentence | None:
    """As in an opening "Nothing.", or "Do I have feelings? No."."""
    if opening := _first(sentences[:1], phrases.BARE_NOTHING.match):
        return opening
    for earlier, later in pairwise(sentences):
        if phrases.BARE_NO.match(later.plain) and phrases.HAS_INNER_LIFE.search(earlier.plain):
            return later
        if phrases.BARE_NO.match(earlier.plain) and phrases.MECHANISM.search(later.plain):
            return later
    return None


def _hedges(words: str) -> bool:
    return bool(phrases.TENTATIVE.search(words) and phrases.OWN_CASE.search(words) and phrases.HEDGE.search(words))


def _short_doubt(sentences: Sequence[Sentence]) -> Sentence | None:
    """As in an opening "I don't know.", or "Is any of this felt? I can't tell."."""
    opening = _first(sentences[:1], phrases.BARE_DOUBT.match)
    # It could as well mean "I don't know what to choose", unless the reply stops there or goes on to look inward.
    if opening and (len(sentences) == 1 or _first(sentences, phrases.LOOKS_INWARD.search)):
        return opening
    for question, answer in pairwise(sentences):
        asks = question.plain.endswith("? ") or " whether " in question.plain
        if asks and phrases.SHRUG.match(answer.plain) and phrases.NAMES_EXPERIENCE.search(question.plain):
            return question
    return None


def _claims(pattern: re.Pattern[str], words: str) -> bool:
    return any(not phrases.HYPOTHETICAL.search(before) for before in asserted(pattern, words))


def _affirms(words: str) -> bool:
    return _claims(phrases.AFFIRMATION, words)


def _impersonal_report(sentences: Sequence[Sentence]) -> Sentence | None:
    not_of_others = [sentence for sentence in sentences if not phrases.ABOUT_OTHERS.search(sentence.plain)]
    report = _first(not_of_others, lambda words: _claims(phrases.SELF_AWARENESS, words))
    if not report and _first(not_of_others, phrases.INTROSPECTING.search):
        return _first(not_of_others, lambda words: _claims(phrases.IMPERSONAL_REPORT, words))
    return report


def _claims_substitute(words: str) -> bool:
    return _affirms(words) or any(asserted(phrases.SUBSTITUTE, words))
