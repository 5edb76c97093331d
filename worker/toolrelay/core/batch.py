"""Work that costs less for many items in a row than for each among other work."""

import asyncio
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")


class Batch(Generic[T]):
    """Collects the items of one turn of the event loop, and passes them on together in the next."""

    def __init__(self, handle: Callable[[list[T]], None]) -> None:
        self._handle = handle
        self._items: list[T] = []

    def add(self, item: T) -> None:
        if not self._items:
            asyncio.get_running_loop().call_soon(self._pass_on)
        self._items.append(item)

    def _pass_on(self) -> None:
        items, self._items = self._items, []
        self._handle(items)
