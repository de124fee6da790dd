"""One HTTP call to a provider, through the openai SDK, with that provider's key and no other."""

import json
import re
import ssl
from typing import Any

import openai

from selfreport.models.api.endpoints import Endpoint
from selfreport.models.api.failures import Failure, failure_in, seconds_to_wait
from selfreport.models.api.wire import Body

_CONNECT_SECONDS = 15
_SHORTEST_SECRET = 8
# A reply may use such a key, as in "anything", as an ordinary word.
_PLAIN_WORD = re.compile(r"[A-Za-z]{1,15}")
_OWN_HEADERS = ("accept", "content-type", "user-agent", "x-stainless")
UNREACHABLE = "the server cannot be reached"


class Connection:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._endpoint, self._key = endpoint, endpoint.key()
        self._client = openai.AsyncOpenAI(
            api_key=self._key or "none",
            base_url=endpoint.url,
            max_retries=0,
            timeout=openai.Timeout(timeout, connect=_CONNECT_SECONDS),
            http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
        )
        # The SDK adds OpenAI's organisation, project and custom headers from the environment, wherever it connects.
        foreign = [name for name in self._client.default_headers if not name.lower().startswith(_OWN_HEADERS)]
        self._headers: dict[str, Any] = {} if endpoint.provider == "openai" else dict.fromkeys(foreign, openai.omit)
        self._headers["Authorization"] = f"Bearer {self._key}" if self._key else openai.omit

    async def post(self, body: Body) -> Any:
        """The answer as plain JSON: providers add fields of their own, and leave out some of OpenAI's."""
        try:
            answer = await self._client.post(
                "/chat/completions", body=body, cast_to=bytes, options={"headers": self._headers}
            )
        except openai.APIStatusError as error:
            failure = failure_in(error.body or error.response.reason_phrase, error.status_code)
            raise Failure(
                failure.status, self._without_key(failure.message), seconds_to_wait(error.response.headers)
            ) from None
        except openai.APITimeoutError:
            raise Failure(408, "the server did not answer in time") from None
        except (openai.APIConnectionError, ssl.SSLError):
            raise Failure(None, f"{UNREACHABLE} at {self._endpoint.url}") from None
        text = answer.decode(errors="replace")
        try:
            return json.loads(text if _PLAIN_WORD.fullmatch(self._key or "") else self._without_key(text))
        except (ValueError, RecursionError):
            raise Failure(None, "the server's answer is not JSON") from None

    async def close(self) -> None:
        await self._client.close()

    def _without_key(self, text: str) -> str:
        """Servers quote a key back. A placeholder such as "none" is left alone, or replies would be garbled."""
        return text.replace(self._key, "[key]") if self._key and len(self._key) >= _SHORTEST_SECRET else text
