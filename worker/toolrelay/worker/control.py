"""A worker's listening to the control exchange."""

import asyncio
import secrets
from collections.abc import Callable
from functools import partial

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, AmqpConnection, open_connection
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.envelopes import CANCEL, read_cancel
from toolrelay.amqp.errors import describe_error
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.watching import INSPECT, WATCH
from toolrelay.core import logs
from toolrelay.execution.executor import Executor
from toolrelay.formats import InvalidMessage
from toolrelay.worker.task_pool import Spawn
from toolrelay.worker.watchers import Watchers

_PREFETCH = 256
_RECONNECT_DELAY = 1


class ControlListener:
    """The receiver of control messages.

    It has a connection of its own, so that it hears them while the worker is full or an alarm blocks the replies,
    and so that a refusal costs no call.
    """

    def __init__(self, executor: Executor) -> None:
        self._settings = executor.settings
        self._exchange = topology.Queues(self._settings.queue).control
        self._cancellations = executor.cancellations
        self._watchers = Watchers(executor)
        self._was_refused = False

    async def start(self, spawn: Spawn, until: asyncio.Future[str]) -> None:
        """Returns once it listens, or its first attempt has failed. It goes on in the background."""
        has_tried = asyncio.Event()
        spawn(self._keep_listening(has_tried, spawn, until))
        await has_tried.wait()

    async def _keep_listening(self, has_tried: asyncio.Event, spawn: Spawn, until: asyncio.Future[str]) -> None:
        while True:
            try:
                async with open_connection(self._settings.amqp_url, self._settings.ca_file, "control") as connection:
                    await self._subscribe(connection, partial(self._handle, spawn=spawn, until=until))
                    has_tried.set()
                    await asyncio.wait([until, connection.lost], return_when=asyncio.FIRST_COMPLETED)
                cause = connection.lost.result()
            except topology.AccessRefused as refusal:
                self._report_refusal(refusal)
                return
            except BROKER_ERRORS as error:
                cause = describe_error(error)
            finally:
                has_tried.set()
            await asyncio.wait([until], timeout=_RECONNECT_DELAY)
            if until.done():
                return
            logs.logger().warning("control.lost", cause=cause, note="Cancels were missed. Connecting again.")

    async def _subscribe(self, connection: AmqpConnection, handle: Callable[[Delivery], None]) -> None:
        def receive(delivery: Delivery) -> None:
            consumer.ack(delivery)
            handle(delivery)

        queue = f"{self._exchange}.{secrets.token_hex(12)}"
        await topology.declare_listener_queue(connection, self._exchange, queue)
        connection.on_cancel = lambda _tag: connection.mark_lost("its queue was deleted")
        consumer = Consumer(connection, queue, receive)
        await consumer.start(_PREFETCH)

    def _handle(self, delivery: Delivery, spawn: Spawn, until: asyncio.Future[str]) -> None:
        """Other types are for other listeners, or for later releases."""
        try:
            if delivery.properties.message_type == CANCEL:
                self._cancellations.cancel(*read_cancel(delivery))
            elif delivery.properties.message_type in (WATCH, INSPECT):
                self._watchers.handle(delivery, spawn, until)
            elif not delivery.properties.message_type:
                raise InvalidMessage(f"A control message needs the AMQP property 'type', such as '{CANCEL}'.")
        except InvalidMessage as error:
            logs.logger().warning("control.invalid", cause=str(error))

    def _report_refusal(self, refusal: Exception) -> None:
        if not self._was_refused:
            self._was_refused = True
            note = "This worker gets no cancels. Give its user the permissions in docs/deploying.md."
            logs.logger().warning("topology.degraded", queue=self._exchange, cause=str(refusal), note=note)
