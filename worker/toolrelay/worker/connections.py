"""A worker's serving of the connections queue."""

import asyncio
import secrets
import time
from contextlib import suppress
from typing import Any

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, open_connection
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.envelopes import can_reply_to, read_envelope
from toolrelay.amqp.errors import describe_error
from toolrelay.amqp.message import Delivery, Properties
from toolrelay.amqp.publisher import TRANSIENT, Publisher
from toolrelay.core import exactjson, logs
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.execution.admission import report_bug
from toolrelay.execution.connecting import Connector
from toolrelay.formats import InvalidMessage

_PREFETCH = 64
_MAX_BODY_BYTES = 2**17
_POLL_INTERVAL = 0.5
_RECONNECT_DELAY = 1


class ConnectionsServer:
    """Answers the four requests, once the catalog has an API with connections.

    It has broker connections of its own, so that a user can connect while the worker is full. A message may hold
    tokens, so it is always acked, and never logged or copied.
    """

    def __init__(self, settings: Settings, connector: Connector) -> None:
        self._settings = settings
        self._queues = topology.Queues(settings.queue)
        self._connector = connector
        self._running: set[asyncio.Task[None]] = set()
        self._was_refused = False

    async def run(self, stopping: asyncio.Future[None]) -> None:
        """Returns once `stopping` is done and the requests under way are answered."""
        serving = asyncio.create_task(self._keep_serving(stopping), name="keep serving the connections queue")
        try:
            await asyncio.wait([stopping, serving], return_when=asyncio.FIRST_COMPLETED)
            if self._running or serving.done():
                await serving
        finally:
            serving.cancel()  # It is idle, or still connecting, which may take long.
            await asyncio.wait([serving])

    async def _keep_serving(self, stopping: asyncio.Future[None]) -> None:
        while not self._connector.is_needed:
            await asyncio.sleep(_POLL_INTERVAL)
        url, ca_file = self._settings.amqp_url, self._settings.ca_file
        while not stopping.done():
            with suppress(*BROKER_ERRORS):  # The worker logs a broker that is down.
                async with (
                    open_connection(url, ca_file, "connection replies") as publishing,
                    open_connection(url, ca_file, "connections", confirms=False) as consuming,
                ):
                    await self._serve(consuming, publishing, stopping)
            await asyncio.wait([stopping], timeout=_RECONNECT_DELAY)

    async def _serve(
        self, consuming: AmqpConnection, publishing: AmqpConnection, stopping: asyncio.Future[None]
    ) -> None:
        """Requests under way are finished: a code can be exchanged only once."""
        publisher, running = Publisher(publishing), self._running

        async def handle(delivery: Delivery) -> None:
            answer = await self._answer(delivery)
            with suppress(*BROKER_ERRORS):
                await self._reply(publisher, delivery, answer)
            consumer.ack(delivery)

        def start(delivery: Delivery) -> None:
            if not stopping.done():  # The broker hands the others to another worker.
                running.add(task := asyncio.create_task(handle(delivery), name="answer about a connection"))
                task.add_done_callback(running.discard)

        await topology.declare_connections_queue(consuming, self._queues)
        consuming.on_cancel = lambda _tag: consuming.mark_lost("its queue was deleted")
        consumer = Consumer(consuming, self._queues.connections, start)
        try:
            await consumer.start(_PREFETCH)
        except BROKER_ERRORS as refusal:
            self._report_refusal(refusal)
            raise
        ends: list[asyncio.Future[Any]] = [stopping, consuming.lost, publishing.lost]
        await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
        while running:
            await asyncio.wait(running)
        consumer.flush_acks()

    def _report_refusal(self, refusal: Exception) -> None:
        if not self._was_refused:
            self._was_refused = True
            note = "Nobody can connect through this worker. Give its user the permissions in docs/deploying.md."
            logs.logger().warning(
                "topology.degraded", queue=self._queues.connections, cause=describe_error(refusal), note=note
            )

    async def _answer(self, delivery: Delivery) -> dict[str, str]:
        try:
            envelope = read_envelope(delivery, self._queues, lambda: True)
            if envelope.deadline <= time.monotonic():
                raise ToolrelayError("Nothing was changed: the request's deadline had passed.")
            return await self._connector.answer(_kind_of(delivery), _body_of(delivery), envelope)
        except (ToolrelayError, InvalidMessage) as error:
            return {"error": str(error)}
        except Exception as bug:
            return {"error": report_bug(bug).message}

    async def _reply(self, publisher: Publisher, delivery: Delivery, answer: dict[str, str]) -> None:
        queue = delivery.properties.reply_to
        if queue and can_reply_to(queue, self._queues):
            properties = Properties(
                content_type="application/json",
                correlation_id=delivery.properties.correlation_id,
                message_id=secrets.token_hex(8),
            )
            await publisher.publish(queue, exactjson.dumps(answer), properties, TRANSIENT)


def _kind_of(delivery: Delivery) -> ConnectionRequest:
    try:
        return ConnectionRequest(delivery.properties.message_type or "")
    except ValueError:
        raise ToolrelayError(f"The AMQP property 'type' should be one of {', '.join(ConnectionRequest)}.") from None


def _body_of(delivery: Delivery) -> object:
    with suppress(ValueError, RecursionError):
        if len(delivery.body) <= _MAX_BODY_BYTES:
            return exactjson.loads(delivery.body)
    raise ToolrelayError(f"The body should be a JSON object of at most {_MAX_BODY_BYTES // 1024} KiB.")
