"""Reads a server's event stream while it arrives: the server may wait for a reply before it sends its answer."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import httpx2
from aiohttp import ClientError, StreamReader

from toolrelay.backends.http.bodies import READ_SIZE, BodyReader, ResponseTooLarge
from toolrelay.backends.http.timeouts import Timeout
from toolrelay.backends.mcp.messages import Incoming, read_message
from toolrelay.core.send_state import SendState
from toolrelay.results.response import MAX_RESPONSE_BYTES, Response

EVENT_STREAM = "text/event-stream"

_END_SECONDS = 0.1
_ANY_REQUEST = httpx2.Request("GET", "/")


@dataclass(slots=True)
class Stream:
    """The state of one event stream, which may be resumed over several responses."""

    on_request: Callable[[Incoming], Awaitable[None]]
    request_id: str | None = None
    answer: Incoming | None = None
    last_event_id: str | None = None
    """Where it can be resumed."""
    pause: float = 1.0
    """Seconds before that."""
    has_begun: asyncio.Event = field(default_factory=asyncio.Event)


class EventReader(BodyReader):
    """Hands the messages of an event stream to its `Stream`, and keeps only the answer as the body."""

    __slots__ = ("_event_bytes", "_is_reading", "_stream")

    def __init__(self, stream: Stream, send_state: SendState, timer: Timeout, *, is_write: bool) -> None:
        super().__init__(send_state, timer, is_write=is_write)
        self._stream, self._event_bytes, self._is_reading = stream, 0, False

    def try_fit(self, size: int) -> bool:
        """Before `read`, a yes would have the transport take a short stream whole, with its events unread."""
        return self._is_reading and super().try_fit(size)

    async def read(self, response: Response, content: StreamReader) -> None:
        self._is_reading = True
        if not is_event_stream(response):
            return await super().read(response, content)
        stream, headers = self._stream, {"Content-Type": EVENT_STREAM}
        stream.has_begun.set()
        source = httpx2.Response(200, headers=headers, content=self._chunks(content), request=_ANY_REQUEST)
        async for event in httpx2.EventSource(source, max_event_size=None):
            self._event_bytes = 0
            stream.last_event_id = event.id if event.id and event.id.isprintable() else stream.last_event_id
            stream.pause = stream.pause if event.retry is None else min(event.retry, 60_000) / 1000
            if not (message := read_message(data := event.data.encode())):
                continue
            if message.is_request:
                await stream.on_request(message)
            elif message.is_answer and stream.request_id and message.id in (stream.request_id, None):
                stream.answer, response.body = message, data
        return None

    async def _chunks(self, content: StreamReader) -> AsyncIterator[bytes]:
        while not self._stream.answer and (chunk := await content.read(READ_SIZE)):
            self._event_bytes += len(chunk)
            if self._event_bytes > MAX_RESPONSE_BYTES:
                raise ResponseTooLarge
            if not self.try_fit(self._event_bytes):
                await self._reserve(MAX_RESPONSE_BYTES)
            yield chunk
        if not content.is_eof():
            # Only a connection whose response has ended can be used again, and the end follows the answer at once.
            with suppress(TimeoutError, ClientError):
                async with asyncio.timeout(_END_SECONDS):
                    await content.wait_eof()


def is_event_stream(response: Response) -> bool:
    return response.status == 200 and response.headers.get("Content-Type", "").lower().startswith(EVENT_STREAM)
