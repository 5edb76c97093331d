"""The handling of one message, from its delivery to its reply."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from toolrelay.amqp.connection import BROKER_ERRORS
from toolrelay.amqp.envelopes import can_reply_to, printable, read_envelope
from toolrelay.amqp.message import Delivery
from toolrelay.amqp.replies import Reply, ReplyPublisher
from toolrelay.amqp.topology import Queues
from toolrelay.core import logs
from toolrelay.core.calls import EXTENDED, MAX_ID_BYTES, Envelope
from toolrelay.core.outcomes import CallFailed, CallResult, Outcome
from toolrelay.execution.admission import Admission, extend_deadline
from toolrelay.execution.executor import Executor
from toolrelay.execution.listing import list_tools
from toolrelay.execution.scheduling.waiting_room import Park
from toolrelay.formats import LIST_TOOLS, InvalidMessage, Turn, read_turn, write_listing, write_refusal, write_reply
from toolrelay.formats.listing import KNOWN_REVISION, read_listing_request
from toolrelay.results.truncation import error_result
from toolrelay.telemetry import tracing
from toolrelay.worker.settler import Settler

_outcome_of = attrgetter("outcome")
_INTERNAL_ERROR = "The worker failed on this message. Its calls may have taken effect: check before you repeat them."


@dataclass(slots=True)
class Message:
    """A delivery, with what has been made of it so far. A request for the list of tools has no turn."""

    delivery: Delivery
    turn: Turn | None = None
    envelope: Envelope | None = None
    admission: Admission | None = None
    results: list[CallResult] | None = None
    error: Exception | None = None
    """What a step outside its task raised. `handle` deals with it."""

    def take_error(self) -> Exception:
        """Its traceback holds this message, which would otherwise stay in memory until the collector runs."""
        error, self.error = self.error, None
        assert error
        return error


class MessageHandler:
    """The handler of a worker's messages: it parses one, runs its calls and publishes the reply."""

    def __init__(
        self,
        executor: Executor,
        replies: ReplyPublisher,
        settler: Settler,
        queues: Queues,
        owns_delivery: Callable[[], bool],
    ) -> None:
        self._executor = executor
        self._replies = replies
        self._settler = settler
        self._queues = queues
        self._owns_delivery = owns_delivery
        self._listing_lock = asyncio.Lock()

    def read(self, delivery: Delivery, envelope: Envelope | None = None) -> Message:
        """A message that has already waited brings its `envelope`, so that its clock does not start again."""
        message = Message(delivery)
        if delivery.properties.message_type != LIST_TOOLS:
            try:
                message.turn = read_turn(delivery.body)
                message.envelope = envelope or read_envelope(delivery, self._queues, self._owns_delivery)
            except Exception as error:
                message.error = error
        return message

    def admit(self, message: Message) -> None:
        """Checks and renders its calls ahead of `handle`, which otherwise does so itself."""
        if message.turn and message.envelope:
            try:
                message.admission = self._executor.admit(message.turn.calls, message.envelope)
            except Exception as error:
                message.error = error

    async def handle(self, message: Message) -> None:
        """Runs its calls, and leaves their `results` for `answer`. Answers any other message itself. Raises `Park`."""
        delivery, turn, envelope = message.delivery, message.turn, message.envelope
        try:
            if message.error:
                raise message.take_error()
            if not (turn and envelope):
                await self._list_tools(delivery)
                return
            self._executor.cancellations.track(envelope)
            try:
                if envelope.is_extendable:
                    await self._extend(delivery, turn, envelope)
                with tracing.processing(envelope):
                    message.results = await self._executor.run_turn(turn.calls, envelope, message.admission)
            finally:
                self._executor.cancellations.untrack(envelope)
                message.admission = None
        except InvalidMessage as error:
            await self._reject(delivery, turn, CallFailed(Outcome.INVALID_MESSAGE, str(error)))
        except (Park, *BROKER_ERRORS):
            raise
        except Exception as bug:  # Handed back, this message would go round the fleet and taint its neighbours.
            logs.logger().error("message.bug", **logs.describe_bug(bug))
            await self._reject(delivery, None, CallFailed(Outcome.OUTCOME_UNKNOWN, _INTERNAL_ERROR))

    def answer(self, message: Message) -> None:
        delivery, turn, results = message.delivery, message.turn, message.results
        assert turn and results is not None
        self._settler.settle(delivery.tag, self._reply(delivery, turn, results, write_reply(turn, results)))

    async def _extend(self, delivery: Delivery, turn: Turn, envelope: Envelope) -> None:
        """The client knows no function's timeout, so it has to be told to wait longer."""
        executor = self._executor
        if seconds := extend_deadline(turn.calls, envelope, executor.catalog.current, executor.settings.timeout):
            await self._replies.publish(self._reply(delivery, turn, [], b"[]", {EXTENDED: str(math.ceil(seconds))}))
        envelope.is_extendable = False

    async def _list_tools(self, delivery: Delivery) -> None:
        request = read_listing_request(delivery.body)
        only = read_envelope(delivery, self._queues, self._owns_delivery).filters
        known = (delivery.properties.headers or {}).get(KNOWN_REVISION)
        revision = known if isinstance(known, str) else None
        # A large catalog's first listing takes a while, so it runs beside the calls, in one thread at most.
        async with self._listing_lock:
            listing = await asyncio.to_thread(lambda: list_tools(self._executor.offers.get(only), request, revision))
        body, headers = write_listing(listing)
        self._settler.settle(delivery.tag, self._reply(delivery, None, [CallResult(Outcome.OK, "")], body, headers))

    async def _reject(self, delivery: Delivery, turn: Turn | None, failure: CallFailed) -> None:
        await self._replies.dead_letter(delivery.properties, delivery.body, failure.outcome.value, failure.message)
        result = error_result(failure)
        if turn and turn.calls:
            results = [result] * len(turn.calls)
            body = write_reply(turn, results)
        else:
            results, body = [result], write_refusal(printable(delivery.properties.correlation_id), result)
        self._settler.settle(delivery.tag, self._reply(delivery, turn, results, body))

    def _reply(
        self,
        delivery: Delivery,
        turn: Turn | None,
        results: list[CallResult],
        body: bytes,
        more: dict[str, str] | None = None,
    ) -> Reply:
        request = delivery.properties
        queue = request.reply_to
        if not queue or not can_reply_to(queue, self._queues):
            queue = self._queues.results
        headers = {"outcome": ",".join(map(_outcome_of, results))}
        return Reply(queue, request.correlation_id or _first_id(turn), headers | more if more else headers, body)


def _first_id(turn: Turn | None) -> str | None:
    if not turn or not turn.calls or turn.calls[0].id is None:
        return None
    return str(turn.calls[0].id).encode()[:MAX_ID_BYTES].decode(errors="ignore")
