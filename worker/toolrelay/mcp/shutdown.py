"""Graceful shutdown of the MCP server."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

import anyio


class Shutdown:
    """A request to stop, which cancels work that would otherwise wait on a client for ever."""

    def __init__(self) -> None:
        self._requested = asyncio.Event()
        self._scopes: set[anyio.CancelScope] = set()

    @property
    def is_requested(self) -> bool:
        return self._requested.is_set()

    def request(self) -> None:
        self._requested.set()
        for scope in self._scopes:
            scope.cancel()

    async def wait(self) -> None:
        await self._requested.wait()

    @contextmanager
    def cancel_scope(self, seconds: float | None = None) -> Iterator[None]:
        """The block ends quietly once a stop is requested, or the seconds have passed."""
        with anyio.move_on_after(seconds) as scope:
            if self.is_requested:
                scope.cancel()
            self._scopes.add(scope)
            try:
                yield
            finally:
                self._scopes.discard(scope)
