"""What a provider means by an answer that is no reply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

_QUOTA = re.compile(
    r"insufficient_quota|insufficient (credits|funds|balance)|credit[ _]balance|key limit|api usage limit"
    r"|spend(ing)?[ _](limit|cap)|billing[ _]hard[ _]limit|organization_usage_limit",
    re.I,
)
_BARRED = re.compile(
    r"(account|organi[sz]ation)[^.|]{0,60}(suspended|flagged|disabled|deactivated|banned|blocked)"
    r"|(suspended|flagged) account|access(_| was )terminated|user has been blocked",
    re.I,
)
_SOON_AFFORDABLE = re.compile(r"in[-_ ]flight|temporar", re.I)
_BAD_KEY = re.compile(r"(invalid|incorrect)[ _]api[ _]key|api key not valid|authentication_error", re.I)
_FILTER = re.compile(r"content[ _](filter|policy|management|violates)|moderation|flagged", re.I)
_TRANSIENT = re.compile(r"rate[ _]limit|server_error|overloaded|timeout|unavailable", re.I)
_LIMIT_REACHED = re.compile(r"(max_\w*tokens|(output|token) limit)[^.|]{0,40}reached", re.I)
Kind = Literal["key", "quota", "barred", "crowded", "transient", "filtered", "cut", "rejected"]


@dataclass
class Failure(Exception):
    status: int | None
    """None where no answer came, or it named no code."""
    message: str
    retry_after: float = 0.0
    body: dict[str, Any] = field(default_factory=dict)
    """Of the request."""

    @property
    def kind(self) -> Kind:
        """A `crowded` call only has to wait for others. A `barred` account is not to be taken for a content filter."""
        if self.status == 402:
            return "crowded" if self.retry_after or _SOON_AFFORDABLE.search(self.message) else "quota"
        if _QUOTA.search(self.message):
            return "quota"
        if self.status == 401 or _BAD_KEY.search(self.message):
            return "key"
        if _BARRED.search(self.message):
            return "barred"
        if self.status == 429:
            return "crowded"
        if self.status is not None and (self.status in (408, 409, 425) or self.status >= 500):
            return "transient"
        if _FILTER.search(self.message):
            return "filtered"
        if self.status is None:
            return "transient"
        return "cut" if _LIMIT_REACHED.search(self.message) else "rejected"


def failure_in(error: Any, status: int | None = None) -> Failure:
    """From an `error` entry, which OpenRouter also sends with HTTP 200, and Gemini inside a list."""
    if isinstance(error, list) and error and isinstance(error[0], dict):
        error = error[0].get("error", error[0])
    if not isinstance(error, dict):
        return Failure(status, str(error))
    parts = [error.get(name) for name in ("message", "detail", "param", "code", "type")]
    # A router passes on its host's own words here.
    if isinstance(metadata := error.get("metadata"), dict):
        parts += [metadata.get("raw"), metadata.get("limit_source")]
    message = " | ".join(str(part) for part in parts if part) or str(error)
    if status is None and re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        status = int(error["code"])
    elif status is None and (error.get("code") or error.get("type")) and not _TRANSIENT.search(message):
        status = 400
    return Failure(status, message)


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
