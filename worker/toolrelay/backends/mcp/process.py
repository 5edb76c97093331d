"""A server's process: its start, the lines that it writes, and its end."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from subprocess import DEVNULL, PIPE
from typing import cast

from toolrelay.backends.mcp.command import Command
from toolrelay.results.response import MAX_RESPONSE_BYTES

STDOUT, STDERR = 1, 2

_MAX_LINE = {STDOUT: MAX_RESPONSE_BYTES, STDERR: 2**16}
_EDGE = 256
_GRACE_SECONDS = 2
# It reads on until the worker says so or dies, however that happens. It then ends the server's whole process group.
_WATCHDOG = (
    'read group && [ "$group" ] || exit; read end; kill -s TERM -- "-$group" && sleep 1 && kill -s KILL -- "-$group"'
)


class ServerProcess(asyncio.SubprocessProtocol):
    """A child process that talks in lines, and does not outlive the worker."""

    def __init__(self, on_line: Callable[[int, bytes, bool], None], on_end: Callable[[], None]) -> None:
        """`on_line` gets the pipe, the line and whether that is whole. Of one that is too long, it gets both ends."""
        self._on_line, self._on_end = on_line, on_end
        self._partial = {STDOUT: bytearray(), STDERR: bytearray()}
        self._is_whole = {STDOUT: True, STDERR: True}
        self._transport: asyncio.SubprocessTransport | None = None
        self._watchdog: asyncio.subprocess.Process | None = None
        self._ended = asyncio.Event()

    async def start(self, command: Command) -> None:
        """Raises `OSError`."""
        env, (program, *arguments) = command.env, command.words
        if sys.platform == "win32":
            env = {"SYSTEMROOT": os.environ["SYSTEMROOT"]} | env  # No socket opens without it.
        else:
            self._watchdog = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _WATCHDOG),
                stdin=PIPE,
                stderr=DEVNULL,
                stdout=DEVNULL,
                env={"PATH": os.environ.get("PATH", os.defpath)},
                start_new_session=True,
            )
        program = shutil.which(program, path=env.get("PATH")) or shutil.which(program) or program
        # In a session of its own, it does not get the Ctrl-C at which the worker finishes its calls.
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self, program, *arguments, env=env, start_new_session=True
        )

    @property
    def stdin(self) -> asyncio.WriteTransport:
        assert self._transport
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    async def stop(self) -> None:
        """Closing its input asks it to end. Signals follow."""
        if self._transport:
            self.stdin.close()
            await self._wait_for_end()
        self._end_group()
        if self._watchdog:
            await self._watchdog.wait()
        if self._transport:
            self._transport.close()
            await self._wait_for_end()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        if self._watchdog and self._watchdog.stdin:
            self._watchdog.stdin.write(b"%d\n" % self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        line, (*ends, rest) = self._partial[fd], data.split(b"\n")
        for end in ends:
            self._extend(fd, end)
            self._on_line(fd, bytes(line), self._is_whole[fd])
            line.clear()
            self._is_whole[fd] = True
        self._extend(fd, rest)

    def pipe_connection_lost(self, fd: int, _error: Exception | None) -> None:
        if self._partial.get(fd):
            self.pipe_data_received(fd, b"\n")
        if fd == STDOUT:
            self._on_end()

    def process_exited(self) -> None:
        self._end_group()  # What it started may hold its pipes open.

    def connection_lost(self, _error: Exception | None) -> None:
        self._ended.set()

    def _extend(self, fd: int, data: bytes) -> None:
        (line := self._partial[fd]).extend(data)
        if len(line) > _MAX_LINE[fd] or not self._is_whole[fd]:
            del line[_EDGE:-_EDGE]
            self._is_whole[fd] = False

    def _end_group(self) -> None:
        if self._watchdog and (signal := self._watchdog.stdin) and not signal.is_closing():
            signal.write(b"\n")  # Closing is not enough where a fork of this program holds the pipe too.
            signal.close()

    async def _wait_for_end(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._ended.wait(), _GRACE_SECONDS)
