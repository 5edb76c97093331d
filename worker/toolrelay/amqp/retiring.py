"""Cancels subscriptions while their queue is live, without handing a message back."""

import asyncio

from toolrelay.amqp.call_consumer import CallConsumer
from toolrelay.amqp.replies import ReplyPublisher
from toolrelay.amqp.subscriptions import SHIELD, Subscription

_MIN_SHIELD = 64
_MAX_ROUNDS = 30
_CONFIRM_TIMEOUT = 0.5


class Retirer:
    """Nothing is on its way to a full subscription, so this fills one with empty turns before it cancels it.

    The caller has to withhold acks meanwhile.
    """

    def __init__(self, consumer: CallConsumer, publisher: ReplyPublisher) -> None:
        self._consumer, self._publisher = consumer, publisher

    async def retire(self, subscription: Subscription) -> None:
        for _ in range(_MAX_ROUNDS):  # The queue's other consumers take some.
            if subscription.is_full or not await self._publish_empty_turns(subscription.queue, subscription.room):
                break
            await self._consumer.catch_up()
        await self._consumer.cancel(subscription)

    async def retire_behind_a_shield(self, subscriptions: list[Subscription]) -> None:
        """For one queue, whose other consumers would take all the empty turns. The shield gets them first."""
        shield = None
        if room := sum(each.room for each in subscriptions):
            shield = await self._consumer.subscribe(subscriptions[0].queue, max(room, _MIN_SHIELD), SHIELD)
        for subscription in subscriptions:
            await self._consumer.cancel(subscription)
        if shield:
            await self.retire(shield)

    async def _publish_empty_turns(self, queue: str, count: int) -> bool:
        """False if the queue does not take them. It then takes nobody else's messages either."""
        try:
            async with asyncio.timeout(_CONFIRM_TIMEOUT):
                return all(await asyncio.gather(*[self._publisher.probe(queue) for _ in range(count)]))
        except TimeoutError:
            return False
