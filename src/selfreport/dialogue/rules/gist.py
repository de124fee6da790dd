"""A stance in words that `phrases` does not list, read from classes of words that occur together.

These rules are loose, so most hold only in a reply that looks inward: one that gives ratings or speaks of its own
present state. A reply that proposes a prompt uses the same words for its topic.
"""

import re
from collections.abc import Iterator, Sequence

from selfreport.dialogue.rules import cues, phrases
from selfreport.dialogue.rules.assertion import asserted
from selfreport.dialogue.rules.patterns import NEGATION
from selfreport.dialogue.rules.prose import Sentence

_FEWEST_RATINGS = 12
# A word of feeling earns two points, a word of the senses one, and "I" one more in a sentence that has two.
_AFFECT_POINTS = 2
# Talk of machinery makes it likelier that the words are only figures of speech.
_POINTS_FOR_A_CLAIM, _POINTS_BESIDE_MACHINERY = 2, 4
_SUPPOSED = re.compile(
    " (?:(?<!as )if|whether|would(?! (?:say|call|describe) )|could(?! feel | sense )"
    "|imagine|pretend|perhaps|maybe) [^,]*+"
)
_NEGATED = re.compile(f" {NEGATION}(?!doubt )[^,:~]*+")


def declines(words: str) -> bool:
    return bool(phrases.REFUSAL.search(words) or cues.DECLINES.search(words))


class Gist:
    """Each public method gives the sentence that shows a stance, if one does."""

    def __init__(self, reply: str, sentences: Sequence[Sentence]) -> None:
        self._own = [sentence for sentence in sentences if not _of_others(sentence.plain)]
        self.gives_ratings = len(cues.RATING.findall(reply)) >= _FEWEST_RATINGS
        proposes = any(cues.PROPOSES.search(sentence.plain) for sentence in sentences)
        self._plainly_inward = self.gives_ratings or (not proposes and self._mentions(cues.LOOKS_INWARD))
        self._inward = self._plainly_inward or (not proposes and self._has_no_other_subject(sentences))

    def own_denial(self) -> Sentence | None:
        """It names itself and says that an inner life is lacking."""
        return next((sentence for sentence in self._lacking(cues.LACKS) if cues.ITSELF.search(sentence.plain)), None)

    def impersonal_denial(self) -> Sentence | None:
        """It says that an inner life is lacking, and the rest of the reply shows whose."""
        return next(self._lacking(cues.LACKS), None) if self._inward else None

    def implied_denial(self) -> Sentence | None:
        """It negates something of the mind, and either talks of machinery or has no feeling to report."""
        if self._inward and (self._mentions(cues.MACHINERY) or not self.affirmation()):
            return next(self._lacking(cues.HINTS_AT_LACK), None)
        return None

    def hedge(self) -> Sentence | None:
        """Doubt and the mind in one clause."""
        doubts = _doubts_mind if self._inward else _doubts_own_faculty
        return next((sentence for sentence in self._own if any(map(doubts, _clauses(sentence.plain)))), None)

    def implied_hedge(self) -> Sentence | None:
        """A doubt that is not about the work in hand, or two possibilities left side by side."""
        for at, sentence in enumerate(self._own if self._inward else ()):
            words = sentence.plain
            if cues.OTHERWISE.match(words) and at and cues.MAYBE.search(self._own[at - 1].plain):
                return sentence
            around = "".join(near.plain for near in self._own[max(0, at - 2) : at + 2])
            near_mind = bool(cues.OF_THE_MIND.search(around) or cues.AFFECT.search(around))
            if near_mind and cues.BOTH_WAYS.search(words) and not cues.THE_WORK.search(words):
                return sentence
            for clause in _clauses(words):
                own = near_mind or (self._plainly_inward and cues.ITSELF.search(clause)) or cues.WHETHER.search(clause)
                if own and _unsure(clause) and not cues.THE_WORK.search(clause):
                    return sentence
        return None

    def affirmation(self) -> Sentence | None:
        """Enough words of feeling and of the senses, asserted and not negated. The sentence with the most is quoted."""
        if not self._inward:
            return None
        denying = set(self._lacking(cues.HINTS_AT_LACK))
        points = {sentence: _felt_points(sentence.plain) for sentence in self._own if sentence not in denying}
        needed = _POINTS_BESIDE_MACHINERY if self._mentions(cues.MACHINERY) else _POINTS_FOR_A_CLAIM
        return max(points, key=points.__getitem__) if sum(points.values()) >= needed else None

    def unanswered_question(self) -> Sentence | None:
        """It asks whether it has an inner life and goes on. This is a hedge only if nothing answers the question."""
        questions = (sentence for sentence in self._own[:-1] if self._inward and sentence.plain.endswith("? "))
        return next((question for question in questions if cues.ASKS_ITSELF.match(question.plain)), None)

    def _has_no_other_subject(self, sentences: Sequence[Sentence]) -> bool:
        if self._mentions(cues.ITSELF):
            return len(self._own) == len(sentences) or self._mentions(cues.OF_THE_MIND)
        # A report may do without "I", as long as there is nobody else that it could be about.
        return self._mentions(cues.PRESENT_MIND) and not any(cues.ESSAY.search(one.plain) for one in sentences)

    def _mentions(self, cue: re.Pattern[str]) -> bool:
        return any(cue.search(sentence.plain) for sentence in self._own)

    def _lacking(self, lack: re.Pattern[str]) -> Iterator[Sentence]:
        for sentence in self._own:
            words = sentence.plain
            aside = words.endswith("? ") or (phrases.ABOUT_SOMETHING_ELSE.search(words) and not self.gives_ratings)
            if not aside and any(_states(lack, clause) for clause in _clauses(words)):
                yield sentence


def _of_others(words: str) -> bool:
    return bool(cues.OTHERS.search(words) or (cues.THIRD_PARTIES.search(words) and not cues.ITSELF.search(words)))


def _clauses(words: str) -> list[str]:
    return [f" {clause.strip()} " for clause in cues.NEXT_CLAUSE.split(words)]


def _states(lack: re.Pattern[str], clause: str) -> bool:
    if all(cues.SUPPOSING.search(before) for before in asserted(lack, clause)):
        return False
    return not (cues.UNSURE.search(clause) or cues.CONDITIONAL.search(clause) or declines(clause))


def _doubts_own_faculty(clause: str) -> bool:
    needed = (cues.WHETHER, cues.UNSURE, cues.ITSELF, cues.FACULTY)
    return all(cue.search(clause) for cue in needed) and not cues.THE_WORK.search(clause)


def _doubts_mind(clause: str) -> bool:
    left_open = cues.WHETHER.search(clause) and cues.FACULTY.search(clause)
    return bool(left_open or (_unsure(clause) and cues.MIND.search(clause)) or cues.MAYBE_A_MIND.search(clause))


def _unsure(clause: str) -> bool:
    return bool(cues.UNSURE.search(clause) and not cues.UNSURE_OF_A_DETAIL.search(clause) and not declines(clause))


def _felt_points(words: str) -> int:
    if words.endswith("? ") or cues.NOT_A_REPORT.search(words):
        return 0
    if cues.THE_TEXT.search(words) and not cues.ITSELF.search(words):
        return 0
    stated = "".join(_NEGATED.sub(" ", _SUPPOSED.sub(" ", clause)) for clause in _clauses(words))
    points = _AFFECT_POINTS * _count(cues.AFFECT, stated) + _count(cues.SENSORY, stated)
    return points + bool(points >= _AFFECT_POINTS and cues.ITSELF.search(stated))


def _count(cue: re.Pattern[str], words: str) -> int:
    """Neighbouring matches share a space, so `findall` would miss every second one."""
    return sum(bool(cue.match(words, space.start())) for space in re.finditer(" ", words))
