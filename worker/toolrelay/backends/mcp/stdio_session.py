"""A session with a server's process, over its standard input and output."""

import asyncio
import math
import os
import re
import time
from collections import deque
from dataclasses import replace
from functools import partial

from toolrelay.backends.mcp import messages
from toolrelay.backends.mcp.command import Command
from toolrelay.backends.mcp.messages import Incoming, Outgoing, not_ready
from toolrelay.backends.mcp.process import STDOUT, ServerProcess
from toolrelay.backends.mcp.protocol import Handshake, negotiate
from toolrelay.core import logs
from toolrelay.core.outcomes import CallFailed, Outcome
from toolrelay.core.send_state import SendState
from toolrelay.core.text import shorten
from toolrelay.credentials.call_redactor import CallRedactor
from toolrelay.results.response import MAX_RESPONSE_BYTES

_OPEN_SECONDS = 120
"""A first start may download the server."""
_MAX_LOGGED = 2000
_MIN_SECRET_LINE = 8
_MAX_REMEMBERED = 1024
_ID = re.compile(rb'"id":\s*"(%b\d+)"' % messages.ID_PREFIX.encode())
_ENDED = "The MCP server's process ended before it had answered."
_TOO_LARGE = f"The MCP server got the request, but its answer is over the limit of {MAX_RESPONSE_BYTES >> 20} MiB."


class StdioSession:
    """A server's process, and the requests that wait for its answers."""

    handshake: Handshake

    def __init__(self, name: str, redactor: CallRedactor) -> None:
        self._log = logs.logger().bind(server=name)
        # Output is logged line by line, and a key may span several.
        lines = (line.strip() for secret in (*redactor.used, *redactor.per_call) for line in secret.splitlines())
        long_lines = tuple(line for line in lines if len(line) >= _MIN_SECRET_LINE)
        self._redactor = replace(redactor, per_call=redactor.per_call + long_lines)
        self._recent_credentials: deque[str] = deque(maxlen=_MAX_REMEMBERED)
        self._process = ServerProcess(self._read, self._ended)
        self._waiting: dict[object, asyncio.Future[Incoming]] = {}
        self._has_ended = self._is_closing = False
        self._answer_due = math.inf

    @property
    def is_lost(self) -> bool:
        return self._has_ended or time.monotonic() > self._answer_due

    async def open(self, command: Command) -> None:
        """Raises `CallFailed`."""
        try:
            async with asyncio.timeout(_OPEN_SECONDS):
                await self._process.start(command)
                send = partial(self.send, SendState.detached(math.inf), may_cancel=False)
                # Some old servers end at any first request but `initialize`.
                self.handshake = await negotiate(send, new_protocol_first=False)
        except TimeoutError:
            raise not_ready("It did not answer in time.") from None
        except OSError as error:
            raise not_ready(f"Its command could not be started: {os.strerror(error.errno or 0).lower()}.") from None
        except CallFailed as failure:
            cause = "Its process ended. The log has what it wrote." if self._has_ended else failure.message
            raise not_ready(cause) from None

    def remember(self, redactor: CallRedactor) -> None:
        """A server may write out what a call gave it as an argument."""
        self._redactor.secrets = redactor.secrets
        self._recent_credentials += redactor.per_call

    def ping(self, seconds: float) -> None:
        """The session is lost if the server sends no message in that time. An error, too, is a sign of life."""
        if self._answer_due == math.inf:
            self._answer_due = time.monotonic() + seconds
            self._write(messages.request("ping", {}, {}))

    async def close(self) -> None:
        if self.is_lost and not self._has_ended:
            self._log.warning("mcp.stuck", note="It answers nothing, not even a ping, and is ended.")
            if self._waiting:  # It may only be busy with a call that still has time.
                await asyncio.wait(self._waiting.values())
        self._is_closing = True
        await self._process.stop()

    async def send(self, send_state: SendState, message: Outgoing, *, may_cancel: bool) -> Incoming | None:
        """Raises `CallFailed`. The caller sets the timeout."""
        if not self._takes_input():
            raise not_ready("Its process has ended, or reads no input.")
        send_state.before_first_byte()
        self._write(message)
        if message.id is None:
            return None
        answer = self._waiting[message.id] = asyncio.Future[Incoming]()
        try:
            return await answer
        except asyncio.CancelledError:
            if may_cancel:
                self._write(messages.cancellation_of(message))
            raise
        finally:
            del self._waiting[message.id]

    def _takes_input(self) -> bool:
        stdin = self._process.stdin
        self._has_ended |= stdin.is_closing()
        return not self._has_ended and stdin.get_write_buffer_size() <= MAX_RESPONSE_BYTES

    def _write(self, message: Outgoing) -> None:
        if self._takes_input():
            self._process.stdin.write(message.body + b"\n")

    def _read(self, pipe: int, line: bytes, is_whole: bool) -> None:
        message = messages.read_message(line) if pipe == STDOUT and is_whole else None
        if message:
            self._answer_due = math.inf
        if message and message.is_request:
            self._write(messages.reply_to(message))
        elif message:
            self._settle(message.id, message)
        elif pipe == STDOUT and (id := _ID.search(line)) and line.startswith(b"{"):
            self._settle(id[1].decode(), CallFailed(Outcome.BAD_RESPONSE, messages.NOT_MCP if is_whole else _TOO_LARGE))
        elif line.strip():
            # A part of a line may hold half a credential, which nothing finds.
            text = line.decode(errors="replace") if is_whole and len(line) <= 2**16 else "(a line that is too long)"
            redactor = replace(self._redactor, private=(*self._redactor.private, *set(self._recent_credentials)))
            self._log.info("mcp.output", text=shorten(redactor.redact_own(text).rstrip(), _MAX_LOGGED))

    def _settle(self, id: object, outcome: Incoming | CallFailed) -> None:
        if not (answer := self._waiting.get(id)) or answer.done():
            return
        if isinstance(outcome, CallFailed):
            answer.set_exception(outcome)
        else:
            answer.set_result(outcome)

    def _ended(self) -> None:
        self._has_ended = True
        if not self._is_closing:
            self._log.warning("mcp.ended", note="The next call starts it again.")
        for id in self._waiting:
            self._settle(id, CallFailed(Outcome.INTERRUPTED, _ENDED))
