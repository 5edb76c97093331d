"""The publishing of a client's cancels."""

import asyncio
from contextlib import suppress
from typing import Any

from toolrelay.amqp.connection import BROKER_ERRORS, broker_request, open_connection
from toolrelay.amqp.envelopes import CANCEL
from toolrelay.amqp.errors import describe_error
from toolrelay.amqp.message import Properties
from toolrelay.amqp.publisher import Publisher
from toolrelay.amqp.topology import Queues
from toolrelay.core import exactjson, logs
from toolrelay.core.settings import Settings

# Short enough that the broker cannot have dropped the connection meanwhile.
_LINGER_SECONDS = 2
_CLOSE_TIMEOUT = 3


class CancelPublisher:
    """A publisher to the control exchange, which is connected only while it has cancels to send.

    The broker closes a channel that publishes where it may not, so cancels share none with calls.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._exchange = Queues(settings.queue).control
        self._unconfirmed: list[tuple[bytes, Properties, asyncio.Future[str | None]]] = []
        self._task: asyncio.Task[None] | None = None
        self._changed = asyncio.Event()
        self._is_closing = False

    def publish(self, message_id: str, headers: dict[str, Any]) -> asyncio.Future[str | None]:
        """Its result is None once the broker has the cancel, or else the cause. Nobody has to await it."""
        properties = Properties(content_type="application/json", message_type=CANCEL, headers=headers)
        failure: asyncio.Future[str | None] = asyncio.get_running_loop().create_future()
        self._unconfirmed.append((exactjson.dumps({"message_id": message_id}), properties, failure))
        self._changed.set()
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._run(), name="publish cancels")
        return failure

    async def close(self) -> None:
        """Gives the last cancels a moment to leave: after Ctrl-C, closing is the program's next step."""
        self._is_closing = True
        self._changed.set()
        if self._task:
            await asyncio.wait([self._task], timeout=_CLOSE_TIMEOUT)
            self._task.cancel()
        self._settle(len(self._unconfirmed), "the client was closed.")

    async def _run(self) -> None:
        while self._unconfirmed:
            try:
                await self._publish_until_idle()
            except BROKER_ERRORS as error:
                self._fail(describe_error(error))

    async def _publish_until_idle(self) -> None:
        async with open_connection(self._settings.amqp_url, self._settings.ca_file, "client cancels") as connection:
            publisher = Publisher(connection, self._exchange)
            while self._unconfirmed and connection.is_alive():
                confirms = [publisher.publish("", body, properties) for body, properties, _ in self._unconfirmed]
                async with broker_request():
                    await asyncio.gather(*confirms)
                self._settle(len(confirms), None)
                await self._wait_for_more()

    async def _wait_for_more(self) -> None:
        if not self._unconfirmed and not self._is_closing:
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _LINGER_SECONDS)

    def _fail(self, cause: str) -> None:
        is_unheard = cause.startswith("NOT_FOUND")  # No worker has made the exchange, so there is nobody to tell.
        if not is_unheard:
            logs.logger().warning("cancel.failed", cause=cause)
        self._settle(len(self._unconfirmed), None if is_unheard else cause)

    def _settle(self, count: int, cause: str | None) -> None:
        for _, _, failure in self._unconfirmed[:count]:
            if not failure.done():
                failure.set_result(cause)
        del self._unconfirmed[:count]
