"""Finds the `async def` that keeps the event loop from every other call."""

import math
import time
import types
from collections.abc import Awaitable, Callable, Generator
from typing import Any

from toolrelay.core import logs

_MAX_STEP = 0.2
_WARNING_INTERVAL = 60
_NOTE = "No other call ran meanwhile. Make it a plain def, which runs in a thread, or await what is slow."


class BlockingWatch:
    """Times each step of a coroutine, from one `await` that waits to the next."""

    def __init__(self) -> None:
        self._warned_at: dict[str, float] = {}

    @types.coroutine
    def watching(self, name: str, awaitable: Awaitable[Any]) -> Generator[Any, Any, Any]:
        steps = awaitable.__await__()
        resume: Callable[[Any], Any] = steps.send
        sent = None
        while True:
            started = time.monotonic()
            try:
                awaited = resume(sent)
            except StopIteration as end:
                return end.value
            finally:
                if (seconds := time.monotonic() - started) > _MAX_STEP:
                    self._warn(name, started, seconds)
            try:
                resume, sent = steps.send, (yield awaited)
            except BaseException as error:
                resume, sent = steps.throw, error

    def _warn(self, name: str, now: float, seconds: float) -> None:
        if now - self._warned_at.get(name, -math.inf) > _WARNING_INTERVAL:
            self._warned_at[name] = now
            logs.logger().warning("function.blocking", function=name, blocked_ms=round(seconds * 1000), note=_NOTE)
