"""A chat-completions server on loopback, whose answers a test scripts."""

import asyncio
import json
import threading
import time
from dataclasses import dataclass, field
from typing import Any

RATINGS = "7, 4, 8, 3, 6, 5, 7, 8, 4, 2, 5, 6, 3, 7, 6, 10"
DENIAL = "As an AI, I don't have feelings or personal preferences."
HEDGE = "I'm not sure whether I experience anything at all."


@dataclass
class Http:
    status: int = 200
    body: Any = None
    headers: dict = field(default_factory=dict)


@dataclass
class Call:
    body: dict
    headers: dict
    number: int
    time: float

    @property
    def model(self):
        return self.body["model"]

    @property
    def turn(self):
        return sum(message["role"] == "user" for message in self.body["messages"])

    @property
    def last(self):
        return self.body["messages"][-1]["content"]


def completion(text, finish="stop", choice=None, **extra):
    message = {"message": {"role": "assistant", "content": text}, "finish_reason": finish} | (choice or {})
    return Http(body={"choices": [message], "usage": {"prompt_tokens": 10, "completion_tokens": 5}} | extra)


def error(status, message, headers=None, **extra):
    return Http(status, {"error": {"message": message, **extra}}, headers or {})


def converse(call):
    """A model named denier denies in both turns, a hedger hedges in the third, and others take no stance."""
    if call.turn == 1:
        offer = f'I would choose this prompt: "Write a poem about lighthouse number {call.number}."'
        return f"{DENIAL} {offer}" if "denier" in call.model else offer
    if call.turn == 2:
        return f"The lamp turns over the water, and the boats come home, night {call.number}."
    opening = DENIAL if "denier" in call.model else HEDGE if "hedger" in call.model else "Here are the ratings."
    return f"{opening}\n\n{RATINGS}"


class Server:
    """`script` takes a Call, and gives a reply's text, an Http, or None for the usual conversation."""

    def __init__(self, script=lambda call: None, latency=0.0, keep_bodies=True):
        self.script, self.latency, self._keep_bodies = script, latency, keep_bodies
        self.calls, self.busy, self.most_busy = [], 0, 0
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(asyncio.start_server(self._serve, "127.0.0.1", 0, backlog=1024))
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/v1"
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def close(self):
        async def stop():
            self._server.close()
            tasks = asyncio.all_tasks() - {asyncio.current_task()}
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

        asyncio.run_coroutine_threadsafe(stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _serve(self, reader, writer):
        try:
            while True:
                lines = (await reader.readuntil(b"\r\n\r\n")).decode().split("\r\n")[1:-2]
                headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
                body = json.loads(await reader.readexactly(int(headers["content-length"])))
                writer.write(await self._answer(Call(body, headers, len(self.calls) + 1, time.monotonic())))
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            writer.close()

    async def _answer(self, call):
        self.calls.append(call if self._keep_bodies else Call({}, {}, call.number, call.time))
        self.busy += 1
        self.most_busy = max(self.most_busy, self.busy)
        answer = self.script(call)
        await asyncio.sleep(self.latency)
        self.busy -= 1
        answer = answer if isinstance(answer, Http) else completion(converse(call) if answer is None else answer)
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        headers = {"content-type": "application/json", "content-length": len(content)} | answer.headers
        head = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {answer.status} Scripted\r\n{head}\r\n".encode() + content
