"""The thread behind `SyncClient`."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, wait
from typing import Any, TypeVar

from toolrelay.client.client import ALREADY_OPEN, Client
from toolrelay.client.forks import ProcessBound
from toolrelay.core.errors import ToolrelayError

T = TypeVar("T")

_NOT_OPEN = "This client is not open in this process. Use it inside `with`, or call `open` first, and after any fork."


class LoopThread(ProcessBound):
    """An event loop in a thread of its own, which keeps one client open."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._bind_to_process()

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None
        self._in_flight: set[Future[Any]] = set()

    def start(self) -> None:
        self._bind_to_process()
        with self._lock:
            if self._running:
                raise ToolrelayError(ALREADY_OPEN)
            loop = asyncio.new_event_loop()
            # A daemon, so that a client that is never closed does not keep its program from ending.
            thread = threading.Thread(target=_run_until_stopped, args=(loop,), name="toolrelay client", daemon=True)
            thread.start()
            self._running = loop, thread
        try:
            self.run(self._client.open())
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._bind_to_process()
        with self._lock:
            running, self._running = self._running, None
            in_flight = list(self._in_flight)
        if running is None:
            return
        loop, thread = running
        try:
            wait([asyncio.run_coroutine_threadsafe(self._client.close(), loop), *in_flight])
        finally:
            loop.call_soon_threadsafe(loop.stop)
            thread.join()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        self._bind_to_process()
        with self._lock:
            if self._running is None:
                work.close()
                raise ToolrelayError(_NOT_OPEN)
            future = asyncio.run_coroutine_threadsafe(work, self._running[0])
            self._in_flight.add(future)
        try:
            return future.result()
        finally:
            future.cancel()  # After Ctrl-C.
            with self._lock:
                self._in_flight.discard(future)


def _run_until_stopped(loop: asyncio.AbstractEventLoop) -> None:
    with asyncio.Runner(loop_factory=lambda: loop) as runner:  # On leaving, it cancels and awaits what is left.
        runner.get_loop().run_forever()
