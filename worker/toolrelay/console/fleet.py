"""The console's link to the workers."""

import asyncio
import secrets
from collections import Counter
from contextlib import suppress
from typing import Any

import msgspec

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, ConnectionLost, broker_request
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.errors import connect_for_command
from toolrelay.amqp.message import Delivery, Properties
from toolrelay.amqp.publisher import TRANSIENT, Publisher
from toolrelay.amqp.watching import INSPECT, REPORT, WATCH, Inspect, Watch, new_console_queue
from toolrelay.console.activity import Activity
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.execution.reports import PROCESS, Report

_RENEW_INTERVAL = 1
_CONFIRM_TIMEOUT = 5
_ASK_AGAIN_AFTER = 2
_MAX_ASKINGS = 10
_PREFETCH = 32
_NO_WORKER = "No worker answers. Start one, or give the console --functions."


class Fleet:
    """A watch on every worker. It is renewed each second, and outlasts the broker's absence."""

    def __init__(self, settings: Settings, activity: Activity) -> None:
        self._settings, self._activity = settings, activity
        self._queues = topology.Queues(settings.queue)
        self._queue = ""
        self._publisher: Publisher | None = None
        self._answers: dict[str, asyncio.Future[Any]] = {}
        self.error: str | None = None
        self.has_tried = asyncio.Event()

    async def run(self) -> None:
        """Until it is cancelled."""
        while True:
            try:
                async with connect_for_command(self._settings, "console") as connection:
                    await self._subscribe(connection)
                    await self._keep_watching(connection)
            except ToolrelayError as error:
                # The first worker declares the control exchange, so without one there is nobody to watch yet.
                self.error = None if "NOT_FOUND" in str(error) else str(error)
            self._publisher = None
            self.has_tried.set()
            await asyncio.sleep(_RENEW_INTERVAL)

    async def inspect(self, function: str | None) -> Any:
        """As `Inspection.answer`. It asks again, since a question is lost with a worker or with any connection."""
        correlation_id = secrets.token_hex(8)
        answer = self._answers[correlation_id] = asyncio.get_running_loop().create_future()
        try:
            for asking in range(_MAX_ASKINGS):
                if not (processes := self._with_usual_catalog()):
                    raise ToolrelayError(self.error or _NO_WORKER)
                with suppress(*BROKER_ERRORS):
                    await self._publish(INSPECT, Inspect(processes[asking % len(processes)], function), correlation_id)
                await asyncio.wait([answer], timeout=_ASK_AGAIN_AFTER)
                if answer.done():
                    return answer.result()
            raise ToolrelayError(self.error or "The workers are too busy to answer. Try again.")
        finally:
            del self._answers[correlation_id]

    def _with_usual_catalog(self) -> list[str]:
        """The processes of the workers that serve what most do."""
        reports = self._activity.reports()
        usual = [revision for revision, _ in Counter(report.revision for report in reports).most_common(1)]
        return [report.process for report in reports if report.revision in usual]

    async def _subscribe(self, connection: AmqpConnection) -> None:
        def handle(delivery: Delivery) -> None:
            consumer.ack(delivery)
            with suppress(ValueError, RecursionError):  # It is from another release, or from no worker at all.
                self._handle(delivery)

        self._queue = new_console_queue(self._queues)
        await topology.declare_console_queue(connection, self._queue)
        connection.on_cancel = lambda _tag: connection.mark_lost("the console's queue was deleted")
        consumer = Consumer(connection, self._queue, handle)
        await consumer.start(_PREFETCH)

    async def _keep_watching(self, consuming: AmqpConnection) -> None:
        async with connect_for_command(self._settings, "console requests") as publishing:
            self._publisher = Publisher(publishing, self._queues.control)
            while consuming.is_alive():
                await self._publish(WATCH, Watch(PROCESS))
                self.error = None
                self.has_tried.set()
                await asyncio.wait([consuming.lost], timeout=_RENEW_INTERVAL)
            raise ConnectionLost(consuming.lost.result())

    async def _publish(self, kind: str, body: Watch | Inspect, correlation_id: str | None = None) -> None:
        if not self._publisher:
            raise ConnectionLost("the console is not connected")
        properties = Properties(message_type=kind, reply_to=self._queue, correlation_id=correlation_id)
        async with broker_request(_CONFIRM_TIMEOUT):
            await self._publisher.publish("", msgspec.json.encode(body), properties, TRANSIENT)

    def _handle(self, delivery: Delivery) -> None:
        if delivery.properties.message_type == REPORT:
            self._activity.add(msgspec.json.decode(delivery.body, type=Report))
        elif (answer := self._answers.get(delivery.properties.correlation_id or "")) and not answer.done():
            answer.set_result(msgspec.json.decode(delivery.body))
