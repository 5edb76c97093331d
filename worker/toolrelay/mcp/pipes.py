"""Standard input and output by the line. Threads do the waiting, so either may be a pipe, a file or a terminal."""

import asyncio
import os
import threading
from collections.abc import Callable
from contextlib import suppress

MAX_LINE = 16 * 2**20


def read_lines(on_line: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
    """Calls back on the running loop. A line over the limit arrives cut, one byte too long."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        with suppress(RuntimeError):  # The loop has closed.
            # Not `sys.stdin`: Python aborts at exit if a thread still holds its lock.
            with suppress(OSError), open(0, "rb", buffering=2**16, closefd=False) as stream:
                while line := stream.readline(MAX_LINE + 1):
                    loop.call_soon_threadsafe(on_line, line)
                    while line and not line.endswith(b"\n"):
                        line = stream.readline(MAX_LINE)
            loop.call_soon_threadsafe(on_end)

    threading.Thread(target=read, name="standard input", daemon=True).start()


class StdoutWriter:
    """A writer that owns standard output: whatever else this process prints goes to standard error."""

    def __init__(self, on_broken: Callable[[], None]) -> None:
        self._descriptor = os.dup(1)
        os.dup2(2, 1)
        self._on_broken = on_broken
        self._waiting: list[bytes] = []
        self._writing: asyncio.Task[None] | None = None

    def write_line(self, line: bytes) -> None:
        self._waiting.append(line)
        if self._writing is None:
            self._writing = asyncio.create_task(self._write_waiting())

    async def flush(self) -> None:
        if self._writing:
            await self._writing

    async def _write_waiting(self) -> None:
        while lines := self._waiting:
            self._waiting = []
            try:
                await asyncio.to_thread(self._write, b"\n".join([*lines, b""]))
            except OSError:
                self._on_broken()
        self._writing = None

    def _write(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            rest = rest[os.write(self._descriptor, rest) :]
