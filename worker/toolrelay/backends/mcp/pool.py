"""A bounded set of open sessions, one for each server and set of credentials."""

import asyncio
import contextvars
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager, suppress
from typing import Any, Generic, Protocol, TypeVar

from toolrelay.backends.mcp.messages import not_ready
from toolrelay.core.outcomes import CallFailed, Outcome

IDLE_SECONDS = 15 * 60
_STABLE_SECONDS = 10


class Session(Protocol):
    """What a pool needs of a session."""

    @property
    def is_lost(self) -> bool: ...

    async def close(self) -> None: ...


SessionT = TypeVar("SessionT", bound=Session)
Opener = Callable[[int], Coroutine[Any, Any, SessionT]]
"""It is told how many sessions in a row were lost soon after they were opened, or never opened."""


class _Slot(Generic[SessionT]):
    """A session from its opening on, and how many calls use it."""

    def __init__(self, opener: Opener[SessionT], losses: int) -> None:
        # A task of its own, so that the first call lends the others neither its deadline nor its trace.
        self.opening = asyncio.create_task(opener(losses), name="open an MCP session", context=contextvars.Context())
        self.opening.add_done_callback(self._opened)
        self.losses, self.users, self.opened_at = losses, 0, 0.0
        self.idle_timer: asyncio.TimerHandle | None = None

    @property
    def session(self) -> SessionT | None:
        opening = self.opening
        return opening.result() if opening.done() and not (opening.cancelled() or opening.exception()) else None

    @property
    def is_lost(self) -> bool:
        return self.opening.done() and (not (session := self.session) or session.is_lost)

    @property
    def was_stable(self) -> bool:
        return self.session is not None and time.monotonic() - self.opened_at > _STABLE_SECONDS

    async def close(self) -> None:
        self.opening.cancel()
        await asyncio.wait([self.opening])
        if session := self.session:
            await session.close()

    def _opened(self, _opening: object) -> None:
        self.opened_at = time.monotonic() if self.session else 0.0  # Asking also marks an error as seen.


class Pool(Generic[SessionT]):
    """A pool of sessions. It opens each once however many calls wait, and closes one that is idle or in the way."""

    def __init__(self, max_size: int) -> None:
        self._max_size = max_size
        self._slots: dict[Hashable, _Slot[SessionT]] = {}
        """The least recently used first."""
        self._closing: set[asyncio.Task[None]] = set()
        self._has_idle = asyncio.Event()

    @asynccontextmanager
    async def use(self, key: Hashable, opener: Opener[SessionT], deadline: float) -> AsyncIterator[SessionT]:
        """Raises `CallFailed`, or what the opener did."""
        if key not in self._slots:
            await self._make_room(key, deadline)
        slot = self._take(key, opener)
        try:
            if not slot.opening.done():
                await asyncio.wait([slot.opening], timeout=deadline - time.monotonic())
            if not slot.opening.done():
                raise not_ready("It did not answer in time.")
            yield slot.opening.result()
        finally:
            slot.users -= 1
            if not slot.users and self._slots.get(key) is slot:
                slot.idle_timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, key)
                self._has_idle.set()

    async def close(self) -> None:
        for key in list(self._slots):
            self._drop(key)
        await asyncio.gather(*self._closing)

    def _take(self, key: Hashable, opener: Opener[SessionT]) -> _Slot[SessionT]:
        slot = self._slots.get(key)
        if slot and slot.is_lost:
            self._drop(key)
            slot = _Slot(opener, 0 if slot.was_stable else slot.losses + 1)
        self._slots.pop(key, None)
        slot = self._slots[key] = slot or _Slot(opener, 0)
        slot.users += 1
        if slot.idle_timer:
            slot.idle_timer.cancel()
        return slot

    async def _make_room(self, key: Hashable, deadline: float) -> None:
        while key not in self._slots and len(self._slots) >= self._max_size:
            if idle := next((each for each, slot in self._slots.items() if not slot.users), None):
                self._drop(idle)
                continue
            self._has_idle.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._has_idle.wait(), deadline - time.monotonic())
            if time.monotonic() >= deadline:
                message = f"This call was not sent: all {self._max_size} MCP sessions of the worker stayed busy."
                raise CallFailed(Outcome.RATE_LIMITED, message, retryAfter=1)

    def _drop(self, key: Hashable) -> None:
        slot = self._slots.pop(key)
        if slot.idle_timer:
            slot.idle_timer.cancel()
        self._closing.add(closing := asyncio.create_task(slot.close(), name="close an MCP session"))
        closing.add_done_callback(self._closing.discard)
