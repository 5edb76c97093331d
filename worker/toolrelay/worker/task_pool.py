"""Tasks that are used again, since waking one costs less than starting and ending one."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar

T = TypeVar("T")

Spawn = Callable[[Coroutine[Any, Any, None]], asyncio.Task[None]]


class TaskPool(Generic[T]):
    """Handles each item in a task that has no other at the time. It grows as far as it has to."""

    def __init__(self, handle: Callable[[T], Awaitable[None]], spawn: Spawn) -> None:
        self._handle, self._spawn = handle, spawn
        self._idle: list[asyncio.Future[T]] = []
        self._is_closed = False

    def start(self, item: T) -> None:
        if self._idle:
            self._idle.pop().set_result(item)
        else:
            self._spawn(self._run(item))

    def close(self) -> None:
        """Ends the idle tasks. A busy one ends when it has handled its item."""
        self._is_closed = True
        while self._idle:
            self._idle.pop().cancel()

    async def _run(self, item: T) -> None:
        task = asyncio.current_task()
        assert task
        while True:
            await self._handle(item)
            if self._is_closed or task.cancelling():  # A cancel that was meant for one item must not reach the next.
                return
            del item
            self._idle.append(task.get_loop().create_future())
            item = await self._idle[-1]
