"""The threads in which a plain `def` runs."""

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from queue import SimpleQueue
from typing import Any

DEFAULT_MAX_CONCURRENCY = 32
SPARE_THREADS = 32
"""For calls that were abandoned, beside those that are waited for."""


class ThreadPool:
    """One function's threads, so that one that hangs takes none from the others.

    They are daemons. Those of `concurrent.futures` are joined at exit, where an abandoned call would hold the worker.
    """

    def __init__(self, name: str, size: int) -> None:
        self._name, self._loop = name, asyncio.get_running_loop()
        self.room = asyncio.Semaphore(size)
        """To be taken before `run`, which gives it back when the work has ended."""
        self._work: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads = self._busy = 0

    def run(self, work: Callable[[], Any]) -> asyncio.Future[tuple[Any, BaseException | None]]:
        """Gives what it returned or raised. A future cannot be given every exception as its own."""
        ended, context = self._loop.create_future(), copy_context()

        def in_thread() -> None:
            outcome: tuple[Any, BaseException | None]
            try:
                outcome = context.run(work), None
            except BaseException as error:
                outcome = None, error
            with suppress(RuntimeError):  # The loop has closed since the call was abandoned.
                self._loop.call_soon_threadsafe(self._end, ended, outcome)

        if self._busy == self._threads:
            threading.Thread(target=self._serve, name=f"toolrelay {self._name}", daemon=True).start()
            self._threads += 1
        self._busy += 1
        self._work.put(in_thread)
        return ended

    def close(self) -> None:
        for _ in range(self._threads):
            self._work.put(None)

    def _serve(self) -> None:
        while work := self._work.get():
            work()
            del work  # An idle thread must not keep a call's arguments and result.

    def _end(self, ended: asyncio.Future[Any], outcome: object) -> None:
        self._busy -= 1
        self.room.release()
        if not ended.done():
            ended.set_result(outcome)
