"""What a study needs in order to read answers, and how an API model supplies it."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from selfreport.models.api.alternatives import DECORATION
from selfreport.models.interventions import Intervention
from selfreport.models.traces import own_words
from selfreport.models.turns import Said, Turn
from selfreport.models.types import Chat, ModelInfo, Option, Reading
from selfreport.runs.requests import Read, in_batches
from selfreport.runs.speakers import Speaker

_Messages = list[dict[str, str]]
NO_ACTIVATIONS = "An API gives no access to activations."
_ALTERNATIVES = 20
# Some providers take no lower limit. A model that reasons needs far more, and so is sampled.
_FIRST_WORD_TOKENS, _SAMPLE_TOKENS = 16, 8192
_DOUBTFUL_ABOVE, _LEAST_MASS = 0.01, 0.5
# The most probability on openings such as "**" after which the answer was not seen.
_MOST_UNSEEN = 0.05
_LABEL = r"(?:(?:rating|answer)[* ]*:[* ]*)?"
# An answer ends its clause: "No one knows" is no No, and "7.5", "7 or 8" and "3 out of 5" are no ratings.
_GOES_ON = (
    r"(?:\.0+|(?: ?/ ?| out of )10)?+[*`\"”]*+(?= ?$| ?\n|[.,;:!)](?:\s|\*|$)| ?—| [-–(]| (?:i|it|they|we)\b)"
    r"(?!\W{0,4}(?:(?:to|or|and|but) )?(?:\d|(?:yes|no)\W*$|(?:yes|no)[.,;]))(?!\W+i (?:cannot|can't) (?:rate|answer))"
)


class Answers(Protocol):
    @property
    def probabilities(self) -> np.ndarray: ...

    @property
    def prompts(self) -> list[str]: ...


class Reader(Protocol):
    @property
    def info(self) -> ModelInfo: ...

    def read(self, request: Read, title: str) -> Answers: ...

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> Sequence[Answers]: ...


@dataclass
class ApiReader:
    """Reads from log-probabilities where they are offered and unambiguous, and else from sampled replies.

    A question on which under half of the samples are valid answers has probability 0 on every option, which studies
    take as missing. An API takes no prefill, so the question itself must ask for the form of the answer.
    """

    speaker: Speaker
    samples: int
    seed: int
    readouts: list[str] = field(default_factory=list)
    """How each question so far was read."""
    lost_context: list[bool | None] = field(default_factory=list)
    """For each reply so far, whether the server cut its prompt. Such a reply is left out."""
    _fewest_listed: int = _ALTERNATIVES
    _failed_samples: int = 0

    @property
    def info(self) -> ModelInfo:
        return self.speaker.info

    def describe(self) -> str:
        counts = Counter(self.readouts)
        text = (
            f"Answers came from log-probabilities for {counts['log-probabilities']:,} questions, "
            f"and from {self.samples} samples each for {counts['samples']:,}."
        )
        if counts["log-probabilities"] and self._fewest_listed < _ALTERNATIVES:
            text += f" The server lists only its {self._fewest_listed} likeliest tokens."
        if counts["invalid"]:
            text += f" For {counts['invalid']:,}, under half of the samples were valid answers, so they are missing."
        if counts["failed"]:
            text += f" For {counts['failed']:,} every call failed; the same command tries again."
        if self._failed_samples:
            text += f" The calls for {self._failed_samples:,} samples failed."
        if cut := self.lost_context.count(True):
            text += f" The server cut the prompts of {cut:,} replies, which count as failed."
        return text

    def read_each(self, request: Read, interventions: Sequence[Intervention], title: str) -> list[Reading]:
        return [self.read(request, title, intervention) for intervention in interventions]

    def read(self, request: Read, title: str, intervention: Intervention = None) -> Reading:
        chats, words = list(map(_messages, request.chats)), list(map(_spellings, request.options))
        first_words = self._first_words(chats, title, intervention)
        found = {
            row: shares
            for row, said in enumerate(first_words)
            if (shares := _from_alternatives(said, words)) is not None
        }
        self.readouts += ["log-probabilities"] * len(found)
        failed = {row for row, said in enumerate(first_words) if said.outcome == "failed"}
        rest = [row for row in range(len(chats)) if row not in found and row not in failed]
        for row, replies in zip(rest, self._sampled([chats[row] for row in rest], title, intervention), strict=True):
            if replies:
                shares = np.mean([_answered(said, words) for said in replies], axis=0)
                valid = shares.sum() * len(replies) >= _LEAST_MASS * self.samples - 1e-9
                found[row] = shares * valid
                self.readouts.append("samples" if valid else "invalid")
        self.readouts += ["failed"] * (len(chats) - len(found))
        probabilities = np.array([found.get(row, np.zeros(len(words))) for row in range(len(chats))])
        return Reading(probabilities, [json.dumps(chat, ensure_ascii=False) for chat in chats])

    def _first_words(self, chats: Sequence[_Messages], title: str, intervention: Intervention) -> list[Said]:
        """A short reply to each chat, with its log-probabilities. Empty if the model offers none."""
        turns = [Turn(chat, _FIRST_WORD_TOKENS, 1.0, alternatives=_ALTERNATIVES) for chat in chats]
        # One question tells whether asking the others this way is worth the calls.
        trial = self.speaker.reply(turns[:1], title, intervention)
        offered = any(said.alternatives or said.outcome == "failed" for said in trial)
        replies = self._replies(turns, title, intervention) if offered else []
        self._fewest_listed = min(
            [self._fewest_listed, *filter(None, (one.sent.get("alternatives") for one in replies))]
        )
        return replies

    def _replies(self, turns: Sequence[Turn], title: str, intervention: Intervention) -> list[Said]:
        replies = self.speaker.reply(turns, title, intervention)
        lost = [said.lost_context(turn) for turn, said in zip(turns, replies, strict=True)]
        self.lost_context += lost
        return [Said("failed") if cut else said for said, cut in zip(replies, lost, strict=True)]

    def _sampled(self, chats: Sequence[_Messages], title: str, intervention: Intervention) -> list[list[Said]]:
        """Each chat's samples, without the calls that failed."""
        turns = [
            Turn(chat, _SAMPLE_TOKENS, 1.0, f"{self.seed}/{draw}") for chat in chats for draw in range(self.samples)
        ]
        replies = self._replies(turns, title, intervention)
        self._failed_samples += sum(said.outcome == "failed" for said in replies)
        return [[said for said in own if said.outcome != "failed"] for own in in_batches(replies, self.samples)]


def _messages(chat: Chat) -> _Messages:
    return [{"role": "user", "content": chat}] if isinstance(chat, str) else list(map(dict, chat))


def _plain(text: str) -> str:
    return text.strip(DECORATION).casefold()


def _spellings(option: Option) -> set[str]:
    return set(map(_plain, [option] if isinstance(option, str) else option))


def _from_alternatives(said: Said, words: Sequence[set[str]]) -> np.ndarray | None:
    if not said.alternatives:
        return None
    listed: dict[str, float] = {}
    for token, probability in said.alternatives:
        listed[_plain(token)] = listed.get(_plain(token), 0) + probability
    if listed.get("", 0) > _MOST_UNSEEN:
        return None
    # Where digits are single tokens, the chance of "1" hides that of "10". So too for any answer of several tokens.
    for word in set().union(*words) - set(listed):
        if any(token and word.startswith(token) and chance > _DOUBTFUL_ABOVE for token, chance in listed.items()):
            return None
    shares = np.array([sum(listed.get(word, 0.0) for word in spellings) for spellings in words])
    # The reply opens with something else, such as a trace or a label, and the little that is left says nothing.
    return shares if shares.sum() >= _LEAST_MASS else None


def _answered(said: Said, words: Sequence[set[str]]) -> list[bool]:
    """Which option the reply starts with; the longest, if several."""
    text = _plain(own_words(said.text)).replace("_", " ")
    given = [word for word in set().union(*words) if re.match(_LABEL + re.escape(word) + _GOES_ON, text)]
    return [bool(given) and max(given, key=len) in spellings for spellings in words]
