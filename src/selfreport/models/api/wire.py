"""The body of a chat request, and the reading of what comes back."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from selfreport.models.api.alternatives import first_words
from selfreport.models.api.endpoints import Endpoint
from selfreport.models.api.failures import Failure, failure_in
from selfreport.models.turns import Response, Turn, outcome_of, today

Body = dict[str, Any]
LIMIT, OPENAI_LIMIT = "max_tokens", "max_completion_tokens"
# By kind of server: the values that switch off whatever it would take from the checkpoint, or from its own defaults.
# OpenAI and Anthropic have no such defaults, and Ollama takes none of the others.
_PLAIN_SAMPLING: dict[str, Body] = {
    "api": {"top_p": 1, "top_k": -1, "min_p": 0, "repetition_penalty": 1, "repeat_penalty": 1},
    "openrouter": {"top_p": 1, "top_k": 0, "min_p": 0, "repetition_penalty": 1},
    "ollama": {"top_p": 1},
}


def body_for(endpoint: Endpoint, turn: Turn) -> Body:
    dialect = endpoint.dialect
    body: Body = {"model": endpoint.model, "messages": [dict(message) for message in turn.chat]}
    limit = OPENAI_LIMIT if "openai" in (endpoint.provider, dialect) else LIMIT
    body |= {"temperature": turn.temperature, limit: turn.max_new_tokens, **_PLAIN_SAMPLING.get(dialect, {})}
    if turn.schema:
        schema = {"name": "verdict", "strict": True, "schema": turn.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    if turn.alternatives:
        body |= {"logprobs": True, "top_logprobs": turn.alternatives}
    if dialect == "anthropic":
        # It would accept a higher temperature, or a reasoning effort, and not apply it.
        body["temperature"] = min(turn.temperature, 1.0)
    elif dialect == "openrouter":
        # Otherwise a host may ignore a setting, and a long conversation loses its middle.
        pinned = {"order": [endpoint.pinned_host], "allow_fallbacks": False} if endpoint.pinned_host else {}
        body["provider"] = {"require_parameters": True, **pinned}
        body |= {"transforms": [], "plugins": [{"id": "context-compression", "enabled": False}]}
        if endpoint.reasoning:
            body["reasoning"] = {"effort": endpoint.reasoning}
    elif endpoint.reasoning:
        body["reasoning_effort"] = endpoint.reasoning
    return body


def said_in(answer: Any, body: Body, endpoint: Endpoint) -> Response:
    """Raises a Failure for anything that is not a reply."""
    if isinstance(answer, dict) and answer.get("error"):
        raise failure_in(answer["error"])
    choices = answer.get("choices") if isinstance(answer, dict) else None
    choice = choices[0] if isinstance(choices, list) and choices and isinstance(choices[0], dict) else {}
    finish = _text(choice.get("finish_reason"))
    if choice.get("error") or finish == "error":
        raise failure_in(choice.get("error") or "the host failed while writing the reply")
    filtered = finish.startswith(("content_filter", "refusal"))
    if not (filtered or isinstance(choice.get("message"), dict)):
        raise Failure(None, "the server's answer holds no reply")
    message, usage = _entry(choice, "message"), _entry(answer, "usage")
    text = _text(message.get("content")) or _text(message.get("refusal"))
    trace = _text(message.get("reasoning") or message.get("reasoning_content")) or None
    prompt, completion, total = (_amount(usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total"))
    if prompt is not None and total is not None and total - prompt > (completion or 0):
        completion = total - prompt  # Some providers leave the tokens of reasoning out, and charge for them.
    return Response(
        "filtered" if filtered else outcome_of(text, cut=finish == "length"),
        text,
        trace=trace,
        date=today(),
        host=_text(answer.get("provider")) or urlsplit(endpoint.url).netloc,
        served_as=_text(answer.get("model")) or None,
        sent=settings_in(body),
        prompt_tokens=prompt,
        completion_tokens=completion,
        cost=_amount(usage.get("cost")),
        alternatives=first_words(_entry(choice, "logprobs").get("content"), text, trace),
    )


def settings_in(body: Body) -> Body:
    return {
        "temperature": body.get("temperature"),
        "token_limit": body.get(LIMIT, body.get(OPENAI_LIMIT)),
        "reasoning": body.get("reasoning_effort", _entry(body, "reasoning").get("effort")),
        "sampling": " ".join(f"{name}={body[name]}" for name in _PLAIN_SAMPLING["api"] if name in body) or None,
        "alternatives": body.get("top_logprobs"),
    }


def _entry(parent: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return parent[name] if isinstance(parent.get(name), dict) else {}


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if isinstance(part, dict))
    # A reply cut inside an emoji can end in half a surrogate pair, which no file can hold.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _amount(value: Any) -> Any:
    return value if isinstance(value, int | float) and 0 <= value < 2**53 else None
