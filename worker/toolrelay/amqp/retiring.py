"""Cancels a subscription while its queue is live, without handing a message back."""

import asyncio
from contextlib import suppress

from toolrelay.amqp.call_consumer import CallConsumer
from toolrelay.amqp.replies import ReplyPublisher
from toolrelay.amqp.subscriptions import SHIELD, Subscription

_MIN_SHIELD = 64
_FILL_TIMEOUT = 0.5
_DELIVERY_WAIT = 0.002


class Retirer:
    """Nothing is on its way to a full subscription, so this fills one with empty turns before it cancels it."""

    def __init__(self, consumer: CallConsumer, publisher: ReplyPublisher) -> None:
        self._consumer, self._publisher = consumer, publisher

    async def retire(self, subscription: Subscription, *, behind_a_shield: bool) -> None:
        """The caller withholds acks.

        Where other workers would get the empty turns, a shield takes the queue's messages meanwhile, and is filled.
        """
        if subscription.room and behind_a_shield:
            shield = await self._consumer.subscribe(subscription.queue, max(subscription.room, _MIN_SHIELD), SHIELD)
            await self._consumer.cancel(subscription)
            subscription = shield
        with suppress(TimeoutError):  # Under an alarm, nobody else can publish either.
            async with asyncio.timeout(_FILL_TIMEOUT):
                await self._fill(subscription)
        await self._consumer.cancel(subscription)

    async def _fill(self, subscription: Subscription) -> None:
        while subscription.room:
            if not all(
                await asyncio.gather(*[self._publisher.probe(subscription.queue) for _ in range(subscription.room)])
            ):
                return
            await asyncio.sleep(_DELIVERY_WAIT)
