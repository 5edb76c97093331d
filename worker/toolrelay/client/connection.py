"""A client's hold on the broker, made anew whenever it is lost."""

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
_FIRST_PAUSE = 0.1
_MAX_PAUSE = 2.0
_SECONDS_TO_FIND_QUEUE = 5
_MAX_IDLE_SECONDS = 2
_SECONDS_TO_TIDY = 2
_SECONDS_TO_CLOSE = 3
_FAULTS = (*BROKER_ERRORS, ToolrelayError)

# Where a program has set up no logging, Python would print these libraries' warnings about each lost connection.
for library in ("aiormq", "aio_pika"):
    logging.getLogger(library).addHandler(logging.NullHandler())


class Connection:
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
        self.obstacle = "the client is not open"
        """Why there is no publisher."""
        self.is_open = False
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Raises if the first attempt fails: that is a wrong URL more often than a broker that is restarting."""
        self._changed = asyncio.Event()
        keeping = asyncio.create_task(self._keep_connected(), name="keep the client connected")
        keeping.add_done_callback(self._ended)
        try:
            await self._changed.wait()
            if keeping.done():
                keeping.result()
            yield
        finally:
            # aiormq can turn a cancellation into an error, after which the task would reconnect.
            while keeping.cancel():
                await asyncio.wait([keeping], timeout=_SECONDS_TO_CLOSE)

    def take_publisher(self) -> Publisher | None:
        """None unless its connection was in use a moment ago.

        The broker drops the connection of a process that was paused. A message written to it would be lost, with no way to
        know that it was.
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
                self._probe = asyncio.create_task(self._check(self._publishing), name="check the connection")
            await self._changed.wait()
        return publisher if self.is_open else None

    def flush(self) -> None:
        if self._publishing:
            self._publishing.flush()

    async def _check(self, connection: AmqpConnection) -> None:
        """Makes one round trip to the broker."""
        try:
            if connection.is_alive():
                await connection.ping()
                self._used_at = time.time()
                self._change(self._publisher, self.obstacle)
        except BROKER_ERRORS as error:
            connection.mark_lost(describe_error(error))

    async def _keep_connected(self) -> None:
        pause, url = _FIRST_PAUSE, without_password(self._settings.amqp_url)
        while True:
            try:
                cause, pause = await self._hold(), _FIRST_PAUSE
            except _FAULTS as error:
                if not self.is_open:
                    raise ToolrelayError(f"The broker at {url}: {describe_error(error)}") from None
                cause, pause = describe_error(error), min(pause * 2, _MAX_PAUSE)
            logs.logger().warning("broker.lost", url=url, cause=cause)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def _hold(self) -> str:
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
                self._ended()
                await self._delete_reply_queue(consuming, consumer)
                raise
            self.consuming = None
            publishing.mark_lost("the connection was closed")
            self._change(None, "the connection to the broker is lost")
            return lost.pop().result()

    async def _subscribe(self, connection: AmqpConnection) -> Consumer:
        def take(delivery: Delivery) -> None:
            consumer.ack(delivery)
            self._on_reply(delivery)

        try:
            async with asyncio.timeout(_SECONDS_TO_FIND_QUEUE):
                await topology.declare_reply_queue(connection, self.reply_queue)
        except (topology.QueueNotFound, TimeoutError):
            # Its node of the cluster is down. The other nodes say so, or wait for that one to come back.
            self.reply_queue = self._new_reply_queue()
            raise ConnectionLost("the reply queue is out of reach, so a new one takes its place") from None
        connection.on_cancel = lambda: connection.mark_lost("the reply queue was deleted")
        consumer = Consumer(connection, self.reply_queue, take)
        await consumer.start(_PREFETCH)
        return consumer

    def _publish_unless_blocked(self, connection: AmqpConnection) -> None:
        """A call that is held back during an alarm is certainly not sent. One written to the socket may be."""
        publisher = Publisher(connection)

        def on_alarm(cause: str | None) -> None:
            if cause:
                self._change(None, f"the broker takes no messages ({cause})")
            elif self.is_open and not connection.lost.done():
                self._change(publisher)

        connection.on_alarm = on_alarm
        self._publishing, self._used_at, self._probe = connection, time.time(), None
        self._change(publisher)

    async def _delete_reply_queue(self, connection: AmqpConnection, consumer: Consumer) -> None:
        with suppress(*BROKER_ERRORS):  # It then expires.
            async with asyncio.timeout(_SECONDS_TO_TIDY):
                await consumer.cancel()
                await topology.delete(connection, self.reply_queue)

    def _ended(self, _task: object = None) -> None:
        self.is_open, self.consuming = False, None
        self._change(None, "the client was closed")

    def _change(self, publisher: Publisher | None, obstacle: str = "") -> None:
        self._publisher, self.obstacle = publisher, obstacle
        self._changed.set()
        self._changed.clear()

    def _new_reply_queue(self) -> str:
        return f"{self._settings.queue}.replies.{secrets.token_hex(12)}"
