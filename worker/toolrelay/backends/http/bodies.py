"""Reads a response's body within the memory budget. While it waits for room, TCP holds the API back."""

import asyncio
import io
import time

from aiohttp import StreamReader

from toolrelay.backends.http.compression import BrokenCompression, decompress
from toolrelay.backends.http.timeouts import Timeout
from toolrelay.core.response_budget import MEDIUM, SMALL
from toolrelay.core.send_state import SendState
from toolrelay.results.response import MAX_RESPONSE_BYTES, Response

READ_SIZE = 2**15
"""aiohttp stops reading a socket at twice this. A body that waits for room holds that, and one system call's more."""


class ResponseTooLarge(Exception):
    """An error for a body that is over the limit, as it was sent or once it is decompressed."""


class BodyReader:
    """The reader of one exchange's body. It stops the exchange's timer while it waits for room."""

    __slots__ = ("_is_write", "_send_state", "_timer", "_unfinished", "waited")

    def __init__(self, send_state: SendState, timer: Timeout, *, is_write: bool) -> None:
        self._send_state = send_state
        self._timer = timer
        self._is_write = is_write
        self.waited = 0.0

    def take_unfinished(self) -> Response | None:
        """After a timeout, the response with as much of its body as had come. None if that had not begun."""
        response: Response | None = getattr(self, "_unfinished", None)
        self._unfinished: Response | None = None
        return response

    async def read(self, response: Response, content: StreamReader) -> None:
        """Gives the response its body, as it was sent."""
        announced = _announced_size(response)
        if not self.try_fit(announced or 0):
            await self._reserve(announced or MAX_RESPONSE_BYTES)
        with io.BytesIO() as body:  # Closing frees it, even if a traceback keeps this frame.
            try:
                while not content.at_eof():
                    body.write(await content.read(READ_SIZE))
                    if body.tell() > MAX_RESPONSE_BYTES:
                        raise ResponseTooLarge
                    if not self.try_fit(body.tell()):
                        await self._reserve(MAX_RESPONSE_BYTES)
            except asyncio.CancelledError:
                response.body, self._unfinished = body.getvalue(), response
                raise
            if error := content.exception():
                raise error
            response.body = body.getvalue()

    async def decompress(self, response: Response, encodings: str) -> None:
        compressed, response.body = response.body, b""
        try:
            response.body = await self._decompressed(compressed, encodings)
        except BrokenCompression:
            if response.status < 300:  # Any other status still counts, for redirects, retries and doubt.
                raise

    async def _decompressed(self, compressed: bytes, encodings: str) -> bytes:
        """Nothing says how large it will be, so it gets more room only when less has proved too little."""
        for limit in (SMALL, MEDIUM, MAX_RESPONSE_BYTES):
            if not self.try_fit(limit):
                await self._reserve(MAX_RESPONSE_BYTES)
            if len(body := await decompress(compressed, encodings, limit)) <= limit:
                return body
            del body
        raise ResponseTooLarge

    def try_fit(self, size: int) -> bool:
        lease = self._send_state.lease
        return lease is None or lease.try_fit(size)

    async def _reserve(self, size: int) -> None:
        send_state, started = self._send_state, time.monotonic()
        assert send_state.lease
        self._timer.move_to(send_state.latest_deadline)
        try:
            await send_state.lease.reserve(size, is_write=self._is_write, deadline=send_state.latest_deadline)
            if not self._is_write:  # A write is in doubt until its body is read.
                await send_state.lease.budget.stagger()
        finally:
            self.waited += (seconds := time.monotonic() - started)
            send_state.postpone(seconds)
        self._timer.move_to(send_state.deadline)


def _announced_size(response: Response) -> int | None:
    length = response.headers.get("Content-Length", "")
    if not length.isdecimal() or "Content-Encoding" in response.headers:
        return None
    return min(int(length), MAX_RESPONSE_BYTES)
