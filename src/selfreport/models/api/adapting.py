"""What to send instead when a provider rejects a request."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

from selfreport.models.api.failures import Failure
from selfreport.models.api.wire import LIMIT, OPENAI_LIMIT, Body

# These only switch a server's own defaults off, so they are given up first, the rarest before the others.
_NEUTRAL = (("min_p", "repetition_penalty", "repeat_penalty"), ("top_k",), ("top_p",))
# Settings that are dropped together, and the words by which a rejection names them.
_OPTIONAL = {
    ("temperature",): "temperature",
    ("response_format",): "response_format|json_schema|structured output",
    ("logprobs", "top_logprobs"): "logprobs",
    ("reasoning_effort", "reasoning"): r"reasoning(?! models?\b)",
}
_FEWEST_TOKENS, _FEW_ALTERNATIVES = 256, 5
_NAMES_LIMIT = re.compile(r"max(imum)?[ _](\w+[ _])?tokens|context (length|window)", re.I)
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not permitted|instead", re.I)
_TOO_LARGE = re.compile(r"too (large|high)|at most|max(imum)?\b|exceed|(less|greater) than|<=|between|range", re.I)
_NO_HOST = re.compile(r"no endpoints found that (can handle|support)", re.I)


@dataclass(frozen=True)
class Change:
    """Replaces one entry of a body, if it has exactly the value that was rejected."""

    name: str
    rejected: Any
    replacement: Body
    shortest_prompt: int = 0
    """A limit that was too large beside one long prompt must not shorten the replies to shorter ones."""


def changed(body: Body, changes: Sequence[Change], prompt_tokens: int) -> Body:
    for change in changes:
        if change.name in body and body[change.name] == change.rejected and prompt_tokens >= change.shortest_prompt:
            body = {name: value for name, value in body.items() if name != change.name} | change.replacement
    return body


def named_changes(failure: Failure, prompt_tokens: int) -> list[Change]:
    """For a rejection that names a setting. Every chain of changes ends."""
    body, message = failure.body, failure.message
    if neutral := _without(body, [name for names in _NEUTRAL for name in names if re.search(rf"\b{name}\b", message)]):
        return neutral
    too_large = _TOO_LARGE.search(message) and not _UNSUPPORTED.search(message)
    if too_large and "logprobs" in message and (asked := body.get("top_logprobs", 0)) > _FEW_ALTERNATIVES:
        return [Change("top_logprobs", asked, {"top_logprobs": _stated_cap(message, 2, asked) or _FEW_ALTERNATIVES})]
    for names, mentions in _OPTIONAL.items():
        if re.search(mentions, message, re.I) and (changes := _without(body, names)):
            return changes
    name = next((name for name in (LIMIT, OPENAI_LIMIT) if name in body), "")
    if not name or not _NAMES_LIMIT.search(message):
        return []
    limit = body[name]
    if _UNSUPPORTED.search(message):
        return [Change(name, limit, {OPENAI_LIMIT: limit} if name == LIMIT else {})]
    if not too_large or limit <= _FEWEST_TOKENS:
        return []
    if re.search("context|input|prompt", message, re.I):
        return [Change(name, limit, {name: limit // 2}, prompt_tokens)]
    return [Change(name, limit, {name: _stated_cap(message, _FEWEST_TOKENS, limit) or limit // 2})]


def guesses_after_rejection(failure: Failure) -> Iterator[list[Change]]:
    """For one that blames a setting without naming it: the sets of changes to try, the mildest first."""
    body = failure.body
    if _NO_HOST.search(failure.message):
        optional = [changes for names in _OPTIONAL if (changes := _without(body, names))]
    elif _UNSUPPORTED.search(failure.message) and failure.status in (400, 422):
        optional = []
    else:
        return
    neutral = [changes for names in _NEUTRAL if (changes := _without(body, names))]
    for size in range(len(optional) + 1):
        for dropped in combinations(optional, size):
            for tiers in range(0 if dropped else 1, len(neutral) + 1):
                yield [change for changes in (*neutral[:tiers], *dropped) for change in changes]


def guesses_about_alternatives(body: Body) -> Iterator[list[Change]]:
    """Some servers fail, and do not say why, whenever log-probabilities are asked for."""
    if body["top_logprobs"] > _FEW_ALTERNATIVES:
        yield [Change("top_logprobs", body["top_logprobs"], {"top_logprobs": _FEW_ALTERNATIVES})]
    yield _without(body, ("logprobs", "top_logprobs"))


def _without(body: Body, names: Sequence[str]) -> list[Change]:
    return [Change(name, body[name], {}) for name in names if name in body]


def _stated_cap(message: str, least: int, asked: int) -> int | None:
    """Not the digits in a model's name, nor the status that some servers append."""
    numbers = map(
        int, re.findall(r"(?<![\w.-])(?<!\| )\d{1,9}(?![\w-]|\.\d)", re.sub(r"(?<=\d),(?=\d{3})", "", message))
    )
    return max((number for number in numbers if least <= number < asked), default=None)
