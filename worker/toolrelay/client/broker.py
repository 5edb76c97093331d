"""The route through RabbitMQ and workers."""

import asyncio
import itertools
import secrets
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

from toolrelay.amqp import topology
from toolrelay.amqp.connection import BROKER_ERRORS, ConnectionLost
from toolrelay.amqp.envelopes import SENT_AT
from toolrelay.amqp.message import Delivery, Properties
from toolrelay.amqp.publisher import TRANSIENT, NeverWritten
from toolrelay.client.cancels import CancelPublisher
from toolrelay.client.connection import ClientConnection
from toolrelay.client.pending import PendingReply
from toolrelay.client.replies import read_refusal, read_reply
from toolrelay.client.results import Reply
from toolrelay.core import exactjson
from toolrelay.core.actors import actor_table
from toolrelay.core.calls import EXTENDED, NO_ACTOR, Envelope
from toolrelay.core.cancellations import unix_microseconds
from toolrelay.core.connections import ConnectionRequest
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.outcomes import CHECK_FIRST, CallFailed, Outcome
from toolrelay.core.settings import Settings
from toolrelay.core.text import comma_separated
from toolrelay.formats import LIST_TOOLS, Turn
from toolrelay.formats.listing import KNOWN_REVISION, Listing, ListingRequest, read_listing, write_listing_request
from toolrelay.telemetry import tracing

_COUNT_WORKERS_TIMEOUT = 1
_QUEUE_WAIT = 3
_QUEUE_POLL_INTERVAL = 0.25
_TOO_LARGE = "the context, with `only` and the digests, is larger than the broker takes in headers. Send less."


class _NoReply(Exception):
    """The message has been published, or may have been."""


class _NotPublished(Exception):
    """The message is certainly not in the queue."""

    def __init__(self, cause: str, outcome: Outcome = Outcome.UNREACHABLE) -> None:
        super().__init__(cause)
        self.outcome = outcome


class _NoQueue(_NotPublished):
    """The queue does not exist, or refused the message."""


class BrokerRoute:
    """The route through workers. A message is published once, whatever happens, and its first reply counts."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._queue = settings.queue
        self._connections_queue = topology.Queues(settings.queue).connections
        self._last_sent_at = 0
        self._connection = ClientConnection(settings, self._handle_reply)
        self._waiting: dict[str, PendingReply] = {}
        self._counting: dict[str, asyncio.Task[int | None]] = {}

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        tracing.use_global_tracer()
        self._ids = map(f"{secrets.token_hex(12)}-{{}}".format, itertools.count(1))
        self._cancels = CancelPublisher(self._settings)
        try:
            async with self._connection.opened():
                yield
        finally:
            for pending in self._waiting.values():
                pending.settle(None)
            await self._cancels.close()

    async def answer(self, body: bytes, turn: Turn, envelope: Envelope) -> Reply:
        if envelope.message_id:  # An id that the client makes up is never sent again.
            self._stamp(envelope)
        try:
            with tracing.sending(envelope):
                reply = await self._request(body, envelope)
        except _NotPublished as error:
            raise CallFailed(error.outcome, f"This call was not sent: {error}") from None
        except _NoReply as error:
            raise CallFailed(Outcome.OUTCOME_UNKNOWN, f"{CHECK_FIRST} It was published, but {error}") from None
        return read_reply(turn, comma_separated(_header(reply, "outcome")), reply.body)

    async def cancel(self, message_id: str, envelope: Envelope) -> None:
        self._stamp(envelope)
        if cause := await self._cancels.publish(message_id, _sender_headers(envelope)):
            raise ToolrelayError(f"The cancel could not be published to '{self._queue}.control': {cause}")

    async def list_tools(self, request: ListingRequest, known_revision: str | None, envelope: Envelope) -> Listing:
        headers = _headers(envelope) | ({KNOWN_REVISION: known_revision} if known_revision else {})
        try:
            reply = await self._request(write_listing_request(request), envelope, LIST_TOOLS, headers)
        except (_NotPublished, _NoReply) as error:
            raise ToolrelayError(f"The tools could not be listed: {error}") from None
        if _header(reply, "outcome") != Outcome.OK:
            raise ToolrelayError(read_refusal(reply.body).message)
        return read_listing(reply.body, _header(reply, "notes"), _header(reply, "revision"))

    async def change_connection(self, request: ConnectionRequest, body: bytes, envelope: Envelope) -> dict[str, str]:
        """A worker declares the queue a moment after it has loaded an API with connections."""
        give_up_at = min(envelope.deadline, time.monotonic() + _QUEUE_WAIT)
        while True:
            try:
                reply = await self._request(body, envelope, request.value, queue=self._connections_queue)
                break
            except _NoQueue:
                if time.monotonic() >= give_up_at:
                    raise ToolrelayError(
                        f"{request} changed nothing, as no worker serves '{self._connections_queue}'. "
                        "Start one with `toolrelay run`, on functions that have an API with 'type: connection'."
                    ) from None
                await asyncio.sleep(_QUEUE_POLL_INTERVAL)
            except _NotPublished as error:
                raise ToolrelayError(f"{request} changed nothing: {error}") from None
            except _NoReply as error:
                raise ToolrelayError(f"{request} may or may not have taken effect: {error}") from None
        answer: dict[str, str] = exactjson.loads(reply.body)
        if "error" in answer:
            raise ToolrelayError(answer["error"])
        return answer

    def _stamp(self, envelope: Envelope) -> None:
        """Keeps this client's messages and cancels in order, even if the clock is coarse or is set back."""
        envelope.sent_at = self._last_sent_at = max(unix_microseconds(), self._last_sent_at + 1)

    async def _request(
        self,
        body: bytes,
        envelope: Envelope,
        kind: str | None = None,
        headers: dict[str, Any] | None = None,
        queue: str = "",
    ) -> Delivery:
        """`queue` is for the connections queue, whose messages are not stored, and expire."""
        correlation_id = next(self._ids)
        properties = Properties(
            content_type="application/json",
            headers=headers or _headers(envelope),
            correlation_id=correlation_id,
            message_id=envelope.message_id or correlation_id,
            message_type=kind,
        )
        while True:
            with suppress(NeverWritten):  # The process was paused before the message was sent.
                confirmed = await self._publish(body, properties, envelope.deadline, queue)
                try:
                    return await self._wait_for_reply(correlation_id, confirmed, envelope.deadline, queue)
                except asyncio.CancelledError:
                    if kind is None:
                        # With the message's own time, it spares a sending that began before this task woke up.
                        self._cancels.publish(envelope.message_id or correlation_id, _sender_headers(envelope))
                    raise

    async def _wait_for_reply(
        self, correlation_id: str, confirmed: asyncio.Future[bool], deadline: float, queue: str
    ) -> Delivery:
        if not self._waiting:
            self._connection.flush()  # The program's next step may block the loop for longer than the connection lasts.
        pending = self._waiting[correlation_id] = PendingReply(deadline)
        confirmed.add_done_callback(partial(self._handle_confirm, pending.future))
        try:
            reply = await pending.future
        finally:
            pending.stop_timer()
            del self._waiting[correlation_id]
        if reply is None:
            raise _NoReply(await self._explain_no_reply(queue or self._queue))
        return reply

    async def _publish(self, body: bytes, properties: Properties, deadline: float, queue: str) -> asyncio.Future[bool]:
        connection = self._connection
        while True:
            if not (publisher := connection.take_publisher()):
                with suppress(TimeoutError):
                    async with asyncio.timeout(deadline - time.monotonic()):
                        publisher = await connection.wait_for_publisher()
            if not publisher:
                raise _NotPublished(f"{connection.unavailable_reason or 'the broker did not answer in time'}.")
            properties.reply_to = connection.reply_queue
            try:
                if not queue:
                    return publisher.publish(self._queue, body, properties)
                properties.expiration = str(max(int((deadline - time.monotonic()) * 1000), 0))
                return publisher.publish(queue, body, properties, TRANSIENT)
            except ValueError:
                raise _NotPublished(_TOO_LARGE, Outcome.INVALID_MESSAGE) from None
            except ConnectionLost:  # Raised before a byte is written, in the moment before the connection knows.
                await asyncio.sleep(0)

    def _handle_confirm(self, waiter: asyncio.Future[Delivery | None], confirmed: asyncio.Future[bool]) -> None:
        """After a lost confirm the message may be in the queue, so its reply is still awaited."""
        error = confirmed.exception()
        if waiter.done():
            return
        if isinstance(error, NeverWritten):
            waiter.set_exception(error)
        elif not error and not confirmed.result():
            waiter.set_exception(_NoQueue(f"the queue '{self._queue}' is full, or has been deleted."))

    def _handle_reply(self, delivery: Delivery) -> None:
        if pending := self._waiting.get(delivery.properties.correlation_id or ""):
            if (seconds := _header(delivery, EXTENDED)).isdecimal():
                pending.wait_until(time.monotonic() + int(seconds))
            else:
                pending.settle(delivery)

    async def _explain_no_reply(self, queue: str) -> str:
        if queue not in self._counting or self._counting[queue].done():  # Thousands may run out of time together.
            self._counting[queue] = asyncio.create_task(self._count_workers(queue))
        if await asyncio.shield(self._counting[queue]) == 0:
            return f"no worker is consuming the queue '{queue}'. Start one with `toolrelay run`."
        unavailable_reason = self._connection.unavailable_reason
        return f"no reply came: {unavailable_reason}." if unavailable_reason else "no reply came in time."

    async def _count_workers(self, queue: str) -> int | None:
        if connection := self._connection.consuming:
            with suppress(*BROKER_ERRORS):
                async with asyncio.timeout(_COUNT_WORKERS_TIMEOUT):
                    return (await topology.depth(connection, queue))[1]
        return None


def _headers(envelope: Envelope) -> dict[str, Any]:
    headers = _sender_headers(envelope)
    headers["deadline"] = int((time.time() + envelope.deadline - time.monotonic()) * 1000)
    if envelope.is_extendable:
        headers["extendable"] = True
    if envelope.context:
        headers["context"] = exactjson.text(envelope.context)
    if envelope.only is not None:
        headers["only"] = ",".join(envelope.only)
    if envelope.only_also is not None:
        headers["only-also"] = ",".join(envelope.only_also)
    if envelope.approver:
        headers["approver"] = envelope.approver
    if envelope.approved:
        headers["approved"] = ",".join(envelope.approved)
    if envelope.declined:
        headers["declined"] = ",".join(envelope.declined)
    if envelope.traceparent:
        headers["traceparent"] = envelope.traceparent
    return headers


def _sender_headers(envelope: Envelope) -> dict[str, Any]:
    """Who sent it and when, which a cancel says too."""
    headers: dict[str, Any] = {}
    if envelope.actor != NO_ACTOR:
        headers["actor"] = exactjson.text(actor_table(envelope.actor))
    if envelope.sent_at:
        headers[SENT_AT] = envelope.sent_at
    return headers


def _header(reply: Delivery, name: str) -> str:
    return str((reply.properties.headers or {}).get(name, ""))
