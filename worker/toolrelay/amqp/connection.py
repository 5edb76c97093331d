"""One plain connection with one channel. It never reconnects: whoever owns it makes a new one."""

import asyncio
import math
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import aio_pika
import aiormq
from aiormq.abc import AbstractChannel
from pamqp import commands
from pamqp.base import Frame
from pamqp.exceptions import PAMQPException
from yarl import URL

from toolrelay.amqp.protocol import Wire, WireFactory
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.tls import verifying_context

SECONDS_TO_ANSWER = 15

_HEARTBEAT_SECONDS = 10
# The broker is heard at least once a heartbeat, and gives a connection up after two.
_SILENT_HEARTBEATS = 1.8
_SECONDS_TO_CLOSE = 2
_BROKE = "the connection broke"
_HUNG_UP = (_BROKE, "Server connection")
_NO_HANDSHAKE = (
    "The server hung up during the handshake. The broker is down or starting, does not speak AMQP on this port, "
    "or needs amqps:// or a client certificate."
)


class ConnectionLost(ConnectionError):
    pass


BROKER_FAULTS = (OSError, aiormq.AMQPError, aiormq.ChannelInvalidStateError)


class Link:
    def __init__(self, connection: aio_pika.Connection, channel: AbstractChannel, wire: Wire) -> None:
        self.connection = connection
        self.channel = channel
        self.wire = wire
        self.lost: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        """Its result is the cause."""
        self.on_cancel: Callable[[], None] = lambda: None
        self.on_alarm: Callable[[str | None], None] = lambda _cause: None
        """Gets None when the alarm ends."""
        wire.on_notice = self._notice
        wire.frame_max = channel.connection.connection_tune.frame_max or wire.frame_max
        wire.channel = channel.number

    def is_alive(self) -> bool:
        if self.wire.is_silent:
            self.mark_lost("the broker has gone silent")
        return not self.lost.done()

    def mark_lost(self, cause: str) -> None:
        if not self.lost.done():
            self.lost.set_result(cause)

    def _notice(self, method: Frame | None) -> None:
        match method:
            case None:
                self.mark_lost(_BROKE)
            case commands.Connection.Close() | commands.Channel.Close():
                self.mark_lost(method.reply_text or "the broker closed the connection")
            case commands.Basic.Cancel():
                self.on_cancel()
            case commands.Connection.Blocked():
                logs.logger().warning("broker.blocked", cause=method.reason, note="Replies wait until the alarm ends.")
                self.on_alarm(method.reason or "an alarm")
            case commands.Connection.Unblocked():
                logs.logger().info("broker.unblocked")
                self.on_alarm(None)

    async def watch(self) -> None:
        while self.is_alive():
            await asyncio.sleep(0.5)


@asynccontextmanager
async def open_link(amqp_url: str, ca_file: Path | None, role: str) -> AsyncIterator[Link]:
    url = URL(amqp_url)
    stated = url.query.get("heartbeat", "")
    heartbeat = int(stated) if stated.isdecimal() else _HEARTBEAT_SECONDS
    factory = WireFactory(heartbeat * _SILENT_HEARTBEATS or math.inf, _tls(url, ca_file))
    connection = aio_pika.Connection(url.update_query(heartbeat=heartbeat, name=f"toolrelay {role} {logs.WORKER}"))
    connection.kwargs["transport_factory"] = factory
    try:
        link = Link(connection, await _shake_hands(connection), factory.wire)
        watching = asyncio.create_task(link.watch(), name=f"watch the {role} link")
        try:
            yield link
        finally:
            watching.cancel()
            link.mark_lost("the link was closed")
    finally:
        await _close(connection, getattr(factory, "wire", None))


async def _shake_hands(connection: aio_pika.Connection) -> AbstractChannel:
    try:
        async with answered_in_time():
            await connection.connect()
            return await (await connection.channel()).get_underlay_channel()
    except BROKER_FAULTS as fault:
        if isinstance(fault, ConnectionResetError) or str(fault).startswith(_HUNG_UP):
            raise ConnectionLost(_NO_HANDSHAKE) from None
        raise


@asynccontextmanager
async def answered_in_time() -> AsyncIterator[None]:
    """Goes round every request to the broker. aiormq has no timeouts, and cancels its callers when it closes."""
    try:
        async with asyncio.timeout(SECONDS_TO_ANSWER):
            yield
    except TimeoutError:
        raise ConnectionLost(f"the broker did not answer within {SECONDS_TO_ANSWER} s") from None
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) and task.cancelling():
            raise
        raise ConnectionLost(_BROKE) from None
    except (RuntimeError, StopAsyncIteration, EOFError, PAMQPException):
        # What aiormq lets through when the other side hangs up, as a load balancer with no broker behind it does.
        raise ConnectionLost(_BROKE) from None
    except Exception as fault:
        if type(fault) is not Exception:  # The bare class is what it raises for a close that has no reason.
            raise
        raise ConnectionLost(_BROKE) from None


async def _close(connection: aio_pika.Connection, wire: Wire | None) -> None:
    """The broker's answer to a close shows that it has read every frame before it."""
    transport = getattr(wire, "transport", None)
    if wire and transport:
        wire.flush()
    closing = asyncio.create_task(connection.close())
    try:
        await asyncio.wait([closing], timeout=0 if wire and wire.is_silent else _SECONDS_TO_CLOSE)
    finally:
        if transport:
            transport.abort()
        closing.add_done_callback(lambda task: task.cancelled() or task.exception())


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
