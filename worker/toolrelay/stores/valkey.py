"""The connection to Valkey or Redis: bounded waits, recovery after a failover, and commands that must get through."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import without_password

_TIMEOUT = 2.0
_DISCONNECT_TIMEOUT = 0.1
_RETRY_INTERVAL = 0.25
_MAX_BACKGROUND_CONNECTIONS = 16
_MAX_BACKLOG = 10_000


class Unavailable(Exception):
    """The server gave no answer, or an error. The command may have run all the same."""


def client_options(url: str, ca_file: Path | None) -> dict[str, Any]:
    """For every client of this server. Its commands have to be safe to run twice."""
    from valkey.exceptions import ConnectionError, ReadOnlyError

    # After a failover, pooled connections still lead to the demoted node. A retry dials the address again.
    options: dict[str, Any] = {"retry_on_error": [ReadOnlyError, ConnectionError]}
    if url.partition(":")[0] in ("rediss", "valkeys"):
        # The client makes its own TLS context, and would not check the host's name.
        options |= {"ssl_check_hostname": True, "ssl_ca_certs": ca_file}
    return options


class ValkeyConnection:
    """A pool of connections to one server."""

    def __init__(self, url: str, ca_file: Path | None, unreachable_event: str = "ledger.unreachable") -> None:
        try:
            from valkey.asyncio import Valkey
            from valkey.exceptions import ValkeyError
        except ImportError:
            raise ToolrelayError("The ledger needs its extra. Install toolrelay with it: toolrelay[ledger].") from None
        self._client: Any = Valkey.from_url(url, **client_options(url, ca_file))
        self._errors = (ValkeyError, OSError)
        self._url = without_password(url)
        self._unreachable_event = unreachable_event
        self._subscription: Any = None
        self._backlog: set[asyncio.Task[None]] = set()
        self._background_slots = asyncio.Semaphore(_MAX_BACKGROUND_CONNECTIONS)

    @property
    def is_backlogged(self) -> bool:
        return len(self._backlog) >= _MAX_BACKLOG

    async def close(self) -> None:
        if self._backlog:
            await asyncio.wait(self._backlog, timeout=_TIMEOUT)
        for task in self._backlog:
            task.cancel()
        await asyncio.gather(*self._backlog, return_exceptions=True)
        await self._unsubscribe()
        await self._client.aclose()

    async def execute(self, *command: Any) -> Any:
        """Raises `Unavailable`."""
        try:
            return await self._execute(command)
        except self._errors as error:
            raise self._unavailable(error) from None

    async def subscribe(self, channel: str) -> None:
        """Stays subscribed on a connection of its own, in place of the last one. Raises `Unavailable`."""
        await self._unsubscribe()
        pool = self._client.connection_pool
        self._subscription = pool.connection_class(**pool.connection_kwargs)
        try:
            async with asyncio.timeout(_TIMEOUT):
                await self._subscription.send_command("SUBSCRIBE", channel)
                await self._subscription.read_response()
        except self._errors as error:
            raise self._unavailable(error) from None

    async def _unsubscribe(self) -> None:
        if self._subscription:
            await self._subscription.disconnect(nowait=True)

    def _unavailable(self, error: Exception) -> Unavailable:
        logs.logger().warning(self._unreachable_event, url=self._url, cause=str(error) or "no answer in time")
        return Unavailable()

    async def deliver(self, *command: Any) -> None:
        """Runs the command now if the server answers, and otherwise as soon as it does."""
        try:
            await self.execute(*command)
        except Unavailable:
            self.deliver_later(*command)
        except asyncio.CancelledError:
            self.deliver_later(*command)
            raise

    def deliver_later(self, *command: Any) -> None:
        task = asyncio.create_task(self._retry_until_done(command), name="update the ledger")
        self._backlog.add(task)
        task.add_done_callback(self._backlog.discard)

    async def _retry_until_done(self, command: tuple[Any, ...]) -> None:
        async with self._background_slots:
            while True:
                with suppress(*self._errors):
                    await self._execute(command)
                    return
                await asyncio.sleep(_RETRY_INTERVAL)

    async def _execute(self, command: tuple[Any, ...]) -> Any:
        try:
            async with asyncio.timeout(_TIMEOUT):
                return await self._client.execute_command(*command)
        except self._errors:
            # The idle connections lead to the same node, and each would fail a call of its own.
            with suppress(*self._errors):
                async with asyncio.timeout(_DISCONNECT_TIMEOUT):
                    await self._client.connection_pool.disconnect(inuse_connections=False)
            raise
