"""The last step of a message: its reply, the broker's confirm of that, and its ack."""

from collections.abc import Callable
from functools import partial

from toolrelay.amqp.call_consumer import CallConsumer
from toolrelay.amqp.connection import BROKER_ERRORS
from toolrelay.amqp.publisher import Confirm
from toolrelay.amqp.replies import Reply, ReplyPublisher
from toolrelay.core.response_budget import SMALL, Lease, ResponseBudget
from toolrelay.worker.task_pool import Spawn


class Settler:
    """Acks a message only once a queue has its reply. No task waits for that, so its memory is free sooner."""

    def __init__(
        self,
        replies: ReplyPublisher,
        consumer: CallConsumer,
        budget: ResponseBudget,
        spawn: Spawn,
        mark_lost: Callable[[str], None],
    ) -> None:
        self.settled = 0
        self._replies, self._consumer, self._budget = replies, consumer, budget
        self._spawn, self._mark_lost = spawn, mark_lost
        self._leases: dict[int, Lease] = {}
        """Of the large replies, by delivery tag."""

    def settle(self, tag: int, reply: Reply) -> None:
        """Raises `ConnectionLost`."""
        self._replies.send(reply, partial(self._handle_confirm, tag, reply))
        if len(reply.body) > SMALL:
            self._leases[tag] = self._budget.hold_reply(len(reply.body))

    def _handle_confirm(self, tag: int, reply: Reply, confirm: Confirm) -> None:
        if confirm is False:
            self._spawn(self._save(tag, reply))
            return
        if lease := self._leases.pop(tag, None):
            lease.release()
        if confirm is True:
            self.settled += 1
            self._consumer.ack(tag)
        else:
            self._mark_lost(str(confirm))  # Closing hands the message back.

    async def _save(self, tag: int, reply: Reply) -> None:
        try:
            await self._replies.save_refused(reply)
        except BROKER_ERRORS as error:
            self._handle_confirm(tag, reply, error)
        else:
            self._handle_confirm(tag, reply, True)
