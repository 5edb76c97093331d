"""Work that costs less for many items in a row than for each among other work."""

import asyncio
import sys
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Batch(Generic[T]):
    """Collects items, and passes them on together: up to `limit` in each following turn of the event loop."""

    def __init__(self, handle: Callable[[list[T]], None], limit: int = sys.maxsize) -> None:
        self._handle, self._limit = handle, limit
        self._items: list[T] = []

    def add(self, item: T) -> None:
        if not self._items:
            asyncio.get_running_loop().call_soon(self._pass_on)
        self._items.append(item)

    def flush(self) -> None:
        """Passes all on now."""
        items, self._items = self._items, []
        self._handle(items)

    def _pass_on(self) -> None:
        items, self._items = self._items[: self._limit], self._items[self._limit :]
        if self._items:
            asyncio.get_running_loop().call_soon(self._pass_on)
        self._handle(items)
