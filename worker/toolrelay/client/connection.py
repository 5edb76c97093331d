"""A client's connection to the broker."""

import asyncio
import logging
import random
import secrets
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, ConnectionLost, open_connection
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.errors import describe_error
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.publisher import Publisher
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings, without_password

_PREFETCH = 1024
_MIN_RECONNECT_DELAY = 0.1
_MAX_RECONNECT_DELAY = 2.0
_DECLARE_TIMEOUT = 5
_MAX_IDLE_SECONDS = 2
_CLEANUP_TIMEOUT = 2
_CLOSE_TIMEOUT = 3
_CONNECT_ERRORS = (*BROKER_ERRORS, ToolrelayError)

# Where a program has set up no logging, Python would print these libraries' warnings about each lost connection.
for library in ("aiormq", "aio_pika"):
    logging.getLogger(library).addHandler(logging.NullHandler())


class ClientConnection:
    """A pair of connections, for calls and for replies, that reconnects whenever either is lost."""

    def __init__(self, settings: Settings, on_reply: Callable[[Delivery], None]) -> None:
        self._settings = settings
        self._on_reply = on_reply
        self.reply_queue = self._new_reply_queue()
        self._publisher: Publisher | None = None
        """None while a message could not leave."""
        self._publishing: AmqpConnection | None = None
        self._used_at = 0.0
        self._probe: asyncio.Task[None] | None = None
        self.consuming: AmqpConnection | None = None
        self.unavailable_reason = "the client is not open"
        """Why there is no publisher."""
        self.is_open = False
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Raises if the first attempt fails: that is a wrong URL more often than a broker that is restarting."""
        self._changed = asyncio.Event()
        task = asyncio.create_task(self._keep_connected(), name="keep the client connected")
        task.add_done_callback(self._mark_closed)
        try:
            await self._changed.wait()
            if task.done():
                task.result()
            yield
        finally:
            # aiormq can turn a cancellation into an error, after which the task would reconnect.
            while task.cancel():
                await asyncio.wait([task], timeout=_CLOSE_TIMEOUT)

    def take_publisher(self) -> Publisher | None:
        """None unless its connection was in use a moment ago.

        The broker drops the connection of a process that was paused. A message written to it would be lost, with no
        way to know that it was.
        """
        now = time.time()  # Unlike the monotonic clock, it runs on while a machine sleeps.
        if not self._publisher or abs(now - self._used_at) > _MAX_IDLE_SECONDS:
            return None
        self._used_at = now
        return self._publisher

    async def wait_for_publisher(self) -> Publisher | None:
        """None if the client is closed meanwhile."""
        while self.is_open and not (publisher := self.take_publisher()):
            if self._publisher and self._publishing and (self._probe is None or self._probe.done()):
                self._probe = asyncio.create_task(self._ping(self._publishing), name="check the connection")
            await self._changed.wait()
        return publisher if self.is_open else None

    def flush(self) -> None:
        if self._publishing:
            self._publishing.flush()

    async def _ping(self, connection: AmqpConnection) -> None:
        """Makes one round trip to the broker."""
        try:
            if connection.is_alive():
                await connection.ping()
                self._used_at = time.time()
                self._set_publisher(self._publisher, self.unavailable_reason)
        except BROKER_ERRORS as error:
            connection.mark_lost(describe_error(error))

    async def _keep_connected(self) -> None:
        delay, url = _MIN_RECONNECT_DELAY, without_password(self._settings.amqp_url)
        while True:
            try:
                cause, delay = await self._run_until_lost(), _MIN_RECONNECT_DELAY
            except _CONNECT_ERRORS as error:
                if not self.is_open:
                    raise ToolrelayError(f"The broker at {url}: {describe_error(error)}") from None
                cause, delay = describe_error(error), min(delay * 2, _MAX_RECONNECT_DELAY)
            logs.logger().warning("broker.lost", url=url, cause=cause)
            await asyncio.sleep(delay * random.uniform(0.5, 1))

    async def _run_until_lost(self) -> str:
        """Connects, and returns with the cause once the connection is lost."""
        url, ca_file = self._settings.amqp_url, self._settings.ca_file
        async with (
            open_connection(url, ca_file, "client calls") as publishing,
            open_connection(url, ca_file, "client replies") as consuming,
        ):
            await topology.declare(consuming, topology.Queues(self._settings.queue))
            consumer = await self._subscribe(consuming)
            self.is_open, self.consuming = True, consuming
            self._publish_unless_blocked(publishing)
            try:
                lost, _ = await asyncio.wait([publishing.lost, consuming.lost], return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                self._mark_closed()
                await self._delete_reply_queue(consuming, consumer)
                raise
            self.consuming = None
            publishing.mark_lost("the connection was closed")
            self._set_publisher(None, "the connection to the broker is lost")
            return lost.pop().result()

    async def _subscribe(self, connection: AmqpConnection) -> Consumer:
        def handle(delivery: Delivery) -> None:
            consumer.ack(delivery)
            self._on_reply(delivery)

        try:
            async with asyncio.timeout(_DECLARE_TIMEOUT):
                await topology.declare_reply_queue(connection, self.reply_queue)
        except (topology.QueueNotFound, TimeoutError):
            # Its node of the cluster is down. The other nodes say so, or wait for that one to come back.
            self.reply_queue = self._new_reply_queue()
            raise ConnectionLost("the reply queue is out of reach, so a new one takes its place") from None
        connection.on_cancel = lambda _tag: connection.mark_lost("the reply queue was deleted")
        consumer = Consumer(connection, self.reply_queue, handle)
        await consumer.start(_PREFETCH)
        return consumer

    def _publish_unless_blocked(self, connection: AmqpConnection) -> None:
        """A call that is held back during an alarm is certainly not sent. One written to the socket may be."""
        publisher = Publisher(connection)

        def on_alarm(cause: str | None) -> None:
            if cause:
                self._set_publisher(None, f"the broker takes no messages ({cause})")
            elif self.is_open and not connection.lost.done():
                self._set_publisher(publisher)

        connection.on_alarm = on_alarm
        self._publishing, self._used_at, self._probe = connection, time.time(), None
        self._set_publisher(publisher)

    async def _delete_reply_queue(self, connection: AmqpConnection, consumer: Consumer) -> None:
        with suppress(*BROKER_ERRORS):  # It then expires.
            async with asyncio.timeout(_CLEANUP_TIMEOUT):
                await consumer.cancel()
                await topology.delete(connection, self.reply_queue)

    def _mark_closed(self, _task: object = None) -> None:
        self.is_open, self.consuming = False, None
        self._set_publisher(None, "the client was closed")

    def _set_publisher(self, publisher: Publisher | None, unavailable_reason: str = "") -> None:
        self._publisher, self.unavailable_reason = publisher, unavailable_reason
        self._changed.set()
        self._changed.clear()

    def _new_reply_queue(self) -> str:
        return f"{self._settings.queue}.replies.{secrets.token_hex(12)}"
