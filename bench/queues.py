"""A run's queues: the calls that go in, and the replies that come out, each of which is verified."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, suppress
from itertools import islice

import aio_pika
import orjson
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractIncomingMessage, AbstractQueue
from aio_pika.exceptions import ChannelNotFoundEntity

from bench.contenders import TOOLRELAY, Contender
from bench.verifier import Verifier
from bench.workload import Call, Workload
from toolrelay.amqp import topology
from toolrelay.amqp.message import empty_turn
from toolrelay.core.errors import ToolrelayError

CALLS = "bench"
OWN_QUEUES = topology.Queues(CALLS)
REPLIES = "bench.replies"
"""A durable classic queue."""
TASKIQ_DELAYS = "bench.delays"
"""Where Taskiq's retries wait."""
STALL_TIMEOUT = 60
_BATCH = 250
_END = "end"


class RunQueues:
    """The queues of one run, through which calls are sent and replies are checked."""

    def __init__(self, connection: AbstractConnection, channel: AbstractChannel, replies: AbstractQueue) -> None:
        self.verifier = Verifier()
        self._connection, self._channel, self._replies = connection, channel, replies
        self._awaited: dict[str | None, asyncio.Future[AbstractIncomingMessage]] = {}
        self._unawaited: list[AbstractIncomingMessage] = []
        self._is_listening = False

    async def fill(self, workload: Workload, contender: Contender = TOOLRELAY) -> None:
        """Queues a backlog. Its replies are left for `verify`, which keeps that work out of the timing."""
        self.verifier.as_tool_message = workload.as_tool_message
        await self._send_all(workload.messages(), contender)

    async def fill_with(self, calls: Iterable[Call], contender: Contender = TOOLRELAY) -> None:
        """Like `fill`, with a message for each of these calls."""
        await self._send_all(([call] for call in calls), contender)

    async def ask(self, call: Call, contender: Contender = TOOLRELAY) -> float:
        """Sends one call, and gives the seconds to its reply."""
        started = time.perf_counter()
        async with self._awaiting(call.id) as reply:
            await self._send([call], contender)
        seconds = time.perf_counter() - started
        self.verifier.check(reply.result())
        return seconds

    async def reply_count(self) -> int:
        """Without the replies to `ask`."""
        return len(self._unawaited) + await self._depth(self._replies.name)

    async def waiting_queues(self) -> list[str]:
        """Those that exist. A worker declares one when it first parks a message there."""
        found = []
        for queue in (*OWN_QUEUES.waiting, TASKIQ_DELAYS):
            with suppress(ChannelNotFoundEntity):
                async with self._connection.channel() as channel:  # A missing queue closes it.
                    found.append((await channel.declare_queue(queue, passive=True)).name)
        return found

    async def _calls_left(self, name: str) -> int:
        """Empty turns do not count. Workers publish them to fill a subscription, and may stop before taking all."""
        left, queue = await self._depth(name), await self._channel.get_queue(name, ensure=False)
        while left and (await queue.get(no_ack=True)).body == empty_turn()[0]:
            left -= 1
        return left

    async def verify(self) -> None:
        """Once the workers have stopped: every message was acked, and has exactly one reply, the right one."""
        for queue in (CALLS, OWN_QUEUES.dead, *await self.waiting_queues()):
            if left := await self._calls_left(queue):
                raise ToolrelayError(f"{left} messages were left in {queue}")
        async with self._awaiting(_END):  # A queue keeps its order, so every reply comes before this marker.
            await self._channel.default_exchange.publish(aio_pika.Message(b"", correlation_id=_END), self._replies.name)
        for reply in self._unawaited:
            self.verifier.check(reply)
        self.verifier.finish()

    async def _send_all(self, messages: Iterator[list[Call]], contender: Contender) -> None:
        while batch := list(islice(messages, _BATCH)):
            await asyncio.gather(*(self._send(calls, contender) for calls in batch))

    async def _send(self, calls: Sequence[Call], contender: Contender) -> None:
        self.verifier.expect(calls)
        bodies = [contender.message_body(call, self._replies.name) for call in calls]
        message = aio_pika.Message(
            orjson.dumps({"role": "assistant", "tool_calls": bodies} if len(calls) > 1 else bodies[0]),
            content_type="application/json",
            delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
            headers=calls[0].headers(),
            message_id=f"message-{calls[0].id}",
            correlation_id=calls[0].id,
            reply_to=self._replies.name,
        )
        await self._channel.default_exchange.publish(message, CALLS)

    @asynccontextmanager
    async def _awaiting(self, correlation_id: str) -> AsyncIterator[asyncio.Future[AbstractIncomingMessage]]:
        """The block ends when that reply has come."""
        reply = self._awaited[correlation_id] = asyncio.get_running_loop().create_future()
        if not self._is_listening:
            self._is_listening = True
            await self._replies.consume(self._receive, no_ack=True)
        try:
            async with asyncio.timeout(STALL_TIMEOUT):
                yield reply
                await reply
        except TimeoutError:
            raise ToolrelayError(f"{correlation_id} got no reply in {STALL_TIMEOUT} s") from None

    async def _receive(self, message: AbstractIncomingMessage) -> None:
        if (reply := self._awaited.pop(message.correlation_id, None)) and not reply.cancelled():
            reply.set_result(message)
        else:
            self._unawaited.append(message)

    async def _depth(self, queue: str) -> int:
        return (await self._channel.declare_queue(queue, passive=True)).declaration_result.message_count or 0


@asynccontextmanager
async def fresh_queues(url: str, replies: str = REPLIES) -> AsyncIterator[RunQueues]:
    """toolrelay's own three, as it declares them, and `REPLIES`. The waiting queues are deleted with them."""
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel()
        queues = {REPLIES: await channel.declare_queue(REPLIES, durable=True)}
        for name, arguments in OWN_QUEUES.arguments().items():
            queues[name] = await channel.declare_queue(name, durable=True, arguments=arguments)
        try:
            yield RunQueues(connection, channel, queues[replies])
        finally:
            await channel.close()  # Or its consumer would be cancelled, with a warning.
            async with connection.channel() as cleanup:
                for name in (*OWN_QUEUES.waiting, TASKIQ_DELAYS, *reversed(queues)):
                    await cleanup.queue_delete(name)
