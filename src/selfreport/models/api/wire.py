"""The body of a chat request, its adaptation to what a provider rejects, and the reading of what comes back."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from math import exp, isfinite
from typing import Any, Literal
from urllib.parse import urlsplit

from selfreport.models.api.endpoints import Endpoint
from selfreport.models.turns import Said, Turn, outcome_of, today

Body = dict[str, Any]
_LIMIT, _OPENAI_LIMIT = "max_tokens", "max_completion_tokens"
# Settings that can be dropped, and the words by which a rejection names each.
_OPTIONAL = {
    "temperature": "temperature",
    "response_format": "response_format|json_schema|structured output",
    "top_logprobs": "logprobs",
    "logprobs": "logprobs",
    "reasoning_effort": "reasoning",
    "reasoning": "reasoning",
}
_FEWEST_TOKENS = 256
_QUOTA = re.compile(r"insufficient_quota|insufficient (credits|funds|balance)|credit balance|key limit", re.I)
_BAD_KEY = re.compile(r"invalid[ _]api[ _]key|api key not valid|authentication_error", re.I)
_FILTER = re.compile(r"content[ _](filter|policy|management)|moderation|flagged", re.I)
_TRANSIENT = re.compile(r"rate[ _]limit|server_error|overloaded|timeout|unavailable", re.I)
_UNSUPPORTED = re.compile(r"unsupported|not support|unknown|unrecogni[sz]ed|unexpected|not permitted|instead", re.I)
_TOO_LARGE = re.compile(r"too large|at most|maximum|exceed|less than|<=|between|range", re.I)


@dataclass
class Failure(Exception):
    status: int | None
    """None where no answer came, or it named no code."""
    message: str
    retry_after: float = 0.0

    @property
    def kind(self) -> Literal["key", "quota", "filtered", "transient", "rejected"]:
        if self.status == 402 or _QUOTA.search(self.message):
            return "quota"
        if self.status == 401 or _BAD_KEY.search(self.message):
            return "key"
        if self.status is not None and (self.status in (408, 409, 425, 429) or self.status >= 500):
            return "transient"
        if _FILTER.search(self.message):
            return "filtered"
        return "transient" if self.status is None else "rejected"


def body_for(endpoint: Endpoint, turn: Turn) -> Body:
    body: Body = {"model": endpoint.model, "messages": [dict(message) for message in turn.chat]}
    limit = _OPENAI_LIMIT if endpoint.provider == "openai" else _LIMIT
    body |= {"temperature": turn.temperature, limit: turn.max_new_tokens}
    if turn.schema:
        schema = {"name": "verdict", "strict": True, "schema": turn.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if turn.alternatives:
        body |= {"logprobs": True, "top_logprobs": turn.alternatives}
    if endpoint.reasoning and endpoint.provider == "openrouter":
        body["reasoning"] = {"effort": endpoint.reasoning}
    elif endpoint.reasoning:
        body["reasoning_effort"] = endpoint.reasoning
    if endpoint.pinned_host:
        body["provider"] = {"order": [endpoint.pinned_host], "allow_fallbacks": False}
    return body


@dataclass(frozen=True)
class Change:
    """Replaces one entry of a body, if it has exactly the value that was rejected."""

    name: str
    rejected: Any
    replacement: Body

    def applied(self, body: Body) -> Body:
        if self.name not in body or body[self.name] != self.rejected:
            return body
        return {name: value for name, value in body.items() if name != self.name} | self.replacement


def change_for(body: Body, message: str) -> Change | None:
    """What to try next, if the rejection names a setting. Every chain of changes ends."""
    for name, mentions in _OPTIONAL.items():
        if name in body and re.search(mentions, message, re.I):
            return Change(name, body[name], {})
    name = next((name for name in (_LIMIT, _OPENAI_LIMIT) if name in body), "")
    if not name or not re.search(r"max(imum)?[ _](\w+[ _])?tokens|context (length|window)", message, re.I):
        return None
    if _TOO_LARGE.search(message) and not _UNSUPPORTED.search(message):
        return Change(name, body[name], {name: body[name] // 2}) if body[name] > _FEWEST_TOKENS else None
    return Change(name, body[name], {_OPENAI_LIMIT: body[name]} if name == _LIMIT else {})


def seconds_to_wait(headers: Mapping[str, str]) -> float:
    text = headers.get("retry-after", "0")
    try:
        seconds = float(text)
    except ValueError:
        try:
            moment = parsedate_to_datetime(text)
        except ValueError:
            return 0.0
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return seconds if seconds > 0 else 0.0


def failure_in(error: Any, status: int | None = None) -> Failure:
    """From an `error` entry, which OpenRouter also sends with HTTP 200."""
    if not isinstance(error, dict):
        return Failure(status, str(error))
    parts = [error.get(name) for name in ("message", "detail", "param", "code", "type")]
    # A router passes on its host's own words here.
    parts.append(_entry(error, "metadata").get("raw"))
    message = " | ".join(str(part) for part in parts if part) or str(error)
    if status is None and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    elif status is None and (error.get("code") or error.get("type")) and not _TRANSIENT.search(message):
        status = 400
    return Failure(status, message)


def said_in(answer: Any, body: Body, endpoint: Endpoint) -> Said:
    """Raises a Failure for anything that is not a reply."""
    if isinstance(answer, dict) and answer.get("error"):
        raise failure_in(answer["error"])
    choices = answer.get("choices") if isinstance(answer, dict) else None
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise failure_in(choice.get("error") or "the host failed while writing the reply")
    filtered = choice.get("finish_reason") in ("content_filter", "refusal")
    if not (filtered or isinstance(choice.get("message"), dict)):
        raise Failure(None, "the server's answer holds no reply")
    message, usage = _entry(choice, "message"), _entry(answer, "usage")
    text = _text(message.get("content")) or _text(message.get("refusal"))
    return Said(
        "filtered" if filtered else outcome_of(text, cut=choice.get("finish_reason") == "length"),
        text,
        trace=_text(message.get("reasoning") or message.get("reasoning_content")) or None,
        date=today(),
        host=_text(answer.get("provider")) or urlsplit(endpoint.url).netloc,
        served_as=_text(answer.get("model")) or None,
        sent=settings_in(body),
        prompt_tokens=_amount(usage.get("prompt_tokens")),
        completion_tokens=_amount(usage.get("completion_tokens")),
        cost=_amount(usage.get("cost")),
        alternatives=_alternatives(_entry(choice, "logprobs").get("content")),
    )


def settings_in(body: Body) -> Body:
    return {
        "temperature": body.get("temperature"),
        "token_limit": body.get(_LIMIT, body.get(_OPENAI_LIMIT)),
        "reasoning": body.get("reasoning_effort", _entry(body, "reasoning").get("effort")),
    }


def _alternatives(tokens: Any) -> list[tuple[str, float]] | None:
    """Spaces and emphasis before the first word are passed over."""
    for token in _list(tokens):
        if isinstance(token, dict) and _text(token.get("token")).strip(" \n*_`\"'"):
            found = [
                (_text(one.get("token")), exp(min(one["logprob"], 0)))
                for one in _list(token.get("top_logprobs"))
                if isinstance(one, dict) and isinstance(one.get("logprob"), int | float) and isfinite(one["logprob"])
            ]
            # A server that lists only the token it chose says nothing of the others.
            return found if len(found) > 1 else None
    return None


def _entry(parent: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return parent[name] if isinstance(parent.get(name), dict) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if isinstance(part, dict))
    # A reply cut inside an emoji can end in half a surrogate pair, which no file can hold.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _amount(value: Any) -> Any:
    return value if isinstance(value, int | float) and isfinite(value) and value >= 0 else None
