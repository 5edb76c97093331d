"""A connection to the broker. It never reconnects: its owner opens a new one."""

import asyncio
import math
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import aio_pika
import aiormq
from aiormq.abc import AbstractChannel
from pamqp import commands
from pamqp.base import Frame
from pamqp.exceptions import PAMQPException
from yarl import URL

from toolrelay.amqp.protocol import AmqpProtocol, ProtocolFactory
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.tls import verifying_context

REQUEST_TIMEOUT = 15

_HEARTBEAT_INTERVAL = 10
# The broker is heard at least once a heartbeat, and drops a connection after two.
_MAX_MISSED_HEARTBEATS = 1.8
_CLOSE_TIMEOUT = 2
_ABORT_TIMEOUT = 2
# What aiormq lets through when the other side hangs up, as a load balancer with no broker behind it does.
_HANG_UP_ERRORS = (asyncio.CancelledError, RuntimeError, StopAsyncIteration, EOFError, PAMQPException)
_BROKEN = "the connection broke"
_HUNG_UP = (_BROKEN, "Server connection")
_NO_HANDSHAKE = (
    "The server hung up during the handshake. The broker is down or starting, does not speak AMQP on this port, "
    "or needs amqps:// or a client certificate."
)


class ConnectionLost(ConnectionError):
    """The connection to the broker is closed, broken or no longer answers."""


BROKER_ERRORS = (OSError, aiormq.AMQPError, aiormq.ChannelInvalidStateError)


class AmqpConnection:
    """One AMQP connection with one channel. `lost` is set when either closes, or the broker goes silent."""

    def __init__(self, pika: aio_pika.Connection, channel: AbstractChannel, protocol: AmqpProtocol) -> None:
        self.pika = pika
        self.channel = channel
        self.protocol = protocol
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Its result is the cause."""
        self.on_cancel: Callable[[str], None] = lambda _consumer_tag: None
        self.on_alarm: Callable[[str | None], None] = lambda _cause: None
        """Gets None when the alarm ends."""
        self.is_blocked = False
        protocol.on_method = self._handle_method
        protocol.frame_max = channel.connection.connection_tune.frame_max or protocol.frame_max
        protocol.channel = channel.number

    def is_alive(self) -> bool:
        if self.protocol.is_silent:
            self.mark_lost("the broker has gone silent")
        return not self.lost.done()

    def mark_lost(self, cause: str) -> None:
        if not self.lost.done():
            self.lost.set_result(cause)

    def flush(self) -> None:
        """Writes the buffered frames now, instead of at the end of this turn of the event loop."""
        self.protocol.flush()

    def set_reading(self, is_on: bool) -> None:
        """Pauses or resumes reading from the socket."""
        self.protocol.set_reading(is_on)

    async def ping(self) -> None:
        """Makes one round trip to the broker. It sets the prefetch, so it must not overlap with `consume`."""
        async with broker_request():
            await self.channel.basic_qos(prefetch_count=1)

    async def consume(self, queue: str, prefetch: int, tag: str | None = None, priority: int = 0) -> str:
        """Inside `broker_request`. Gives the consumer's tag."""
        await self.channel.basic_qos(prefetch_count=prefetch)
        arguments: dict[str, Any] = {"x-priority": priority} if priority else {}
        started = await self.channel.basic_consume(queue, _unused, consumer_tag=tag, arguments=arguments)
        return started.consumer_tag or ""

    async def open_side_channel(self) -> AbstractChannel:
        """Inside `broker_request`. For requests that the broker may refuse, which closes their channel."""
        return await (await self.pika.channel(publisher_confirms=False)).get_underlay_channel()

    async def close_channel(self) -> None:
        async with broker_request():
            await self.channel.close()

    def _handle_method(self, method: Frame | None) -> None:
        match method:
            case None:
                self.mark_lost(_BROKEN)
            case commands.Connection.Close() | commands.Channel.Close():
                self.mark_lost(method.reply_text or "the broker closed the connection")
            case commands.Basic.Cancel():
                self.on_cancel(method.consumer_tag or "")
            case commands.Connection.Blocked():
                logs.logger().warning("broker.blocked", cause=method.reason, note="Replies wait until the alarm ends.")
                self.is_blocked = True
                self.on_alarm(method.reason or "an alarm")
            case commands.Connection.Unblocked():
                logs.logger().info("broker.unblocked")
                self.is_blocked = False
                self.on_alarm(None)

    async def watch(self) -> None:
        while self.is_alive():
            await asyncio.sleep(0.5)


@asynccontextmanager
async def open_connection(
    amqp_url: str, ca_file: Path | None, role: str, *, confirms: bool = True
) -> AsyncIterator[AmqpConnection]:
    url = URL(amqp_url)
    stated = url.query.get("heartbeat", "")
    heartbeat = int(stated) if stated.isdecimal() else _HEARTBEAT_INTERVAL
    factory = ProtocolFactory(heartbeat * _MAX_MISSED_HEARTBEATS or math.inf, _tls(url, ca_file))
    pika = aio_pika.Connection(url.update_query(heartbeat=heartbeat, name=f"toolrelay {role} {logs.WORKER}"))
    pika.kwargs["transport_factory"] = factory
    try:
        connection = AmqpConnection(pika, await _handshake(pika, confirms), factory.protocol)
        watchdog = asyncio.create_task(connection.watch(), name=f"watch the {role} connection")
        try:
            yield connection
        finally:
            watchdog.cancel()
            connection.mark_lost("the connection was closed")
    finally:
        await _close(pika, getattr(factory, "protocol", None))


async def _handshake(pika: aio_pika.Connection, confirms: bool) -> AbstractChannel:
    try:
        async with broker_request():
            await pika.connect()
            return await (await pika.channel(publisher_confirms=confirms)).get_underlay_channel()
    except BROKER_ERRORS as error:
        if isinstance(error, ConnectionResetError) or str(error).startswith(_HUNG_UP):
            raise ConnectionLost(_NO_HANDSHAKE) from None
        raise


@asynccontextmanager
async def broker_request(timeout: float | None = REQUEST_TIMEOUT) -> AsyncIterator[None]:
    """Wraps every request to the broker. aiormq has no timeouts, and cancels its callers when it closes."""
    task = asyncio.current_task()
    assert task
    earlier_cancels = task.cancelling()
    try:
        async with asyncio.timeout(timeout):
            yield
    except (asyncio.CancelledError, Exception) as error:
        # If a caller is cancelled while aiormq closes, aiormq raises its own error instead, and a retry loop lives on.
        if task.cancelling() > (0 if isinstance(error, asyncio.CancelledError) else earlier_cancels):
            raise asyncio.CancelledError from None
        if isinstance(error, TimeoutError):
            raise ConnectionLost(f"the broker did not answer within {timeout} s") from None
        # aiormq raises the bare class for a close that has no reason.
        if isinstance(error, _HANG_UP_ERRORS) or type(error) is Exception:
            raise ConnectionLost(_BROKEN) from None
        raise


async def _unused(_message: object) -> None:
    """aiormq asks for a callback, but the protocol hands deliveries over before aiormq sees them."""


async def _close(pika: aio_pika.Connection, protocol: AmqpProtocol | None) -> None:
    """The broker's answer to a close shows that it has read every frame before it."""
    transport = getattr(protocol, "transport", None)
    if protocol and transport:
        protocol.flush()
    closing = asyncio.create_task(pika.close())
    try:
        await asyncio.wait([closing], timeout=0 if protocol and protocol.is_silent else _CLOSE_TIMEOUT)
    finally:
        if transport:
            transport.abort()
        closing.add_done_callback(lambda task: task.cancelled() or task.exception())
        # It ends with the socket. If the event loop's own end cancelled it first, the process would never exit.
        await asyncio.wait([closing], timeout=_ABORT_TIMEOUT)


def _tls(url: URL, ca_file: Path | None) -> ssl.SSLContext | None:
    if url.scheme != "amqps":
        return None
    authority = Path(url.query["cafile"]) if "cafile" in url.query else ca_file
    if "certfile" not in url.query:
        return verifying_context(authority)
    context = verifying_context.__wrapped__(authority)
    try:
        context.load_cert_chain(url.query["certfile"], url.query.get("keyfile"))
    except OSError:
        raise ToolrelayError("The broker URL's certfile and keyfile should be a PEM certificate and its key.") from None
    return context
