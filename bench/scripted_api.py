"""The API of `bench.api`, run in this process, with a script that can delay or refuse each request."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

import orjson

from bench.api import HttpConnection, StoreApi
from toolrelay.local.process import LOOPBACK

UNAVAILABLE = b"503 Service Unavailable"
GATEWAY_TIMEOUT = b"504 Gateway Timeout"
RETRY_AFTER_A_SECOND = b"429 Too Many Requests\r\nRetry-After: 1"

Script = Callable[["ScriptedApi", bytes], Awaitable[bytes | None]]
"""Given the API and a request's target, it takes its time, and gives a refusal, or None to serve the request."""


class ScriptedApi(StoreApi):
    """A `StoreApi` that asks its script first, and notes when requests came. `/token` gives its key as a token."""

    def __init__(self, key: str, script: Script) -> None:
        super().__init__(key, delay=0)
        self.url = ""
        self.arrivals: list[float] = []
        self.refused = 0
        self.recovered = asyncio.Event()
        """A scenario sets it to end the delays of `slow`, so that its backlog drains and can be verified."""
        self.pending: set[asyncio.Task[None]] = set()
        self._script = script
        self._token = orjson.dumps({"access_token": key, "expires_in": 3600})

    def handle(self, connection: HttpConnection, head: bytes, body: bytes) -> None:
        self.arrivals.append(time.perf_counter())
        task = asyncio.create_task(self._answer(connection, head, body))
        self.pending.add(task)
        task.add_done_callback(self.pending.discard)

    async def _answer(self, connection: HttpConnection, head: bytes, body: bytes) -> None:
        target = head.split(b" ", 2)[1]
        if refusal := await self._script(self, target):
            self.refused += 1
            connection.respond(refusal)
        elif target == b"/token":
            connection.respond(b"200 OK", self._token)
        else:
            super().handle(connection, head, body)


def slow(seconds: float) -> Script:
    async def script(api: ScriptedApi, target: bytes) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(api.recovered.wait(), seconds)

    return script


async def healthy(api: ScriptedApi, target: bytes) -> None:
    """The script that serves every request at once."""


@asynccontextmanager
async def scripted_api(key: str, script: Script) -> AsyncIterator[ScriptedApi]:
    api = ScriptedApi(key, script)
    server = await asyncio.get_running_loop().create_server(lambda: HttpConnection(api), LOOPBACK, 0, backlog=4096)
    api.url = f"http://{LOOPBACK}:{server.sockets[0].getsockname()[1]}"
    try:
        yield api
    finally:
        server.close()
        for task in api.pending:
            task.cancel()
