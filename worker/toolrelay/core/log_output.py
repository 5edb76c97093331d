"""Where log lines go. Writing one never waits for whoever reads them."""

import asyncio
import atexit
import os
import stat
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TextIO

_HIGH_WATER = 2**20
_LOW_WATER = 2**18
_MAX_BACKLOG = 64 * 2**20
_STALL_SECONDS = 2.0
_EXIT_PATIENCE = 5.0
_WRITE_SIZE = 2**15
_WRITE_INTERVAL = 0.005


class LineWriter:
    """A logger for structlog that passes on the lines of one turn of the event loop together."""

    def __init__(self, stream: TextIO, report_dropped: Callable[[int], object]) -> None:
        self._stream = stream
        self._lines: list[str] = []
        self.backlog = Backlog(stream, report_dropped) if _has_reader(stream) else None
        if self.backlog:
            atexit.register(self.backlog.drain)
            atexit.register(self.flush)

    def write(self, line: str) -> None:
        self._lines.append(line)
        if len(self._lines) == 1:
            try:
                asyncio.get_running_loop().call_soon(self.flush)
            except RuntimeError:
                self.flush()

    info = warning = error = write

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        text = "\n".join([*lines, ""])
        if self.backlog:
            self.backlog.add(text)
        else:
            with suppress(OSError):  # A full disk must not take the calls with it.
                self._stream.write(text)
                self._stream.flush()


class Backlog:
    """The text that a pipe, a socket or a terminal has not taken yet, and the thread that writes it.

    Making the stream non-blocking instead would change it for every process that shares it.
    """

    def __init__(self, stream: TextIO, report_dropped: Callable[[int], object]) -> None:
        # Not the stream itself: Python takes its lock at exit, and a stalled write would hold that.
        self._file = open(stream.fileno(), "wb", buffering=0, closefd=False)  # noqa: SIM115
        self._encoding = stream.encoding
        self._report_dropped = report_dropped
        self._queue: SimpleQueue[bytes] = SimpleQueue()
        self._lock = threading.Lock()
        self._size = self._dropped = 0
        self._last_progress = 0.0
        self._is_long = False
        threading.Thread(target=self._write_forever, name="toolrelay-logs", daemon=True).start()

    def add(self, text: str) -> None:
        data = text.encode(self._encoding, "backslashreplace")
        with self._lock:
            if self._size > _MAX_BACKLOG:
                self._dropped += text.count("\n")
                return
            if not self._size:
                self._last_progress = time.monotonic()
            self._size += len(data)
        self._queue.put(data)

    def is_long(self) -> bool:
        is_stalled = self._size > 0 and time.monotonic() - self._last_progress > _STALL_SECONDS
        self._is_long = is_stalled or self._size > (_LOW_WATER if self._is_long else _HIGH_WATER)
        return self._is_long

    def drain(self) -> None:
        """Waits until all is written, for as long as the reader keeps reading."""
        self._last_progress = time.monotonic()
        with suppress(KeyboardInterrupt):
            while self._size and time.monotonic() - self._last_progress < _EXIT_PATIENCE:
                time.sleep(_WRITE_INTERVAL)

    def _write_forever(self) -> None:
        while True:
            batch = [self._queue.get()]
            batch += [self._queue.get() for _ in range(self._queue.qsize())]
            self._write(memoryview(b"".join(batch)))
            if self._dropped and self._size < _MAX_BACKLOG:
                with self._lock:
                    dropped, self._dropped = self._dropped, 0
                self._report_dropped(dropped)
            time.sleep(_WRITE_INTERVAL)  # Each waking takes the interpreter's lock from the event loop.

    def _write(self, data: memoryview) -> None:
        while data:
            try:
                written = self._file.write(data[:_WRITE_SIZE])
            except OSError:  # A reader that went away must not take the calls with it.
                written = len(data)
            if not written:  # Another process made the stream non-blocking.
                time.sleep(_WRITE_INTERVAL)
                continue
            data = data[written:]
            with self._lock:
                self._size -= written
                self._last_progress = time.monotonic()


def _has_reader(stream: TextIO) -> bool:
    try:
        return not stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except OSError:
        return False
