"""The deadline that `--timeout` sets for a chat or a draft."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from toolrelay.core.errors import ToolrelayError


class Deadline:
    """A time limit for a whole run. It can be paused, and it may be unlimited."""

    def __init__(self, seconds: float | None) -> None:
        if seconds is not None and not 0 < seconds < float("inf"):
            raise ToolrelayError("--timeout should be a number of seconds above 0.")
        self._seconds = seconds
        self._end = time.monotonic() + seconds if seconds else None

    def cap(self, seconds: float) -> float:
        """For work that has to end in order, such as a call, and so is given a timeout instead of being cancelled."""
        return seconds if self._end is None else min(seconds, max(self._end - time.monotonic(), 0.001))

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        left = None if self._end is None else self._end - time.monotonic()
        try:
            if left is not None and left <= 0:
                raise TimeoutError
            async with asyncio.timeout(left):
                yield
        except TimeoutError:
            raise ToolrelayError(f"No answer within the timeout of {self._seconds:g} s. Raise --timeout.") from None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops the clock, for the time that a person takes to approve a call."""
        started = time.monotonic()
        yield
        if self._end is not None:
            self._end += time.monotonic() - started
