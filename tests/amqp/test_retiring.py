import asyncio

import pytest

from tests.support import until
from toolrelay.amqp import topology
from toolrelay.amqp.call_consumer import CallConsumer
from toolrelay.amqp.connection import open_connection
from toolrelay.amqp.replies import ReplyPublisher
from toolrelay.amqp.retiring import Retirer


@pytest.mark.parametrize("behind_a_shield", [False, True])
async def test_no_message_is_handed_back_though_they_keep_coming(broker, agent, behind_a_shield):
    def receive(delivery):
        received.append(delivery)
        consumer.ack(delivery.tag)

    async def trickle():
        count = 0
        while is_publishing:
            await agent.publish(b"1")
            count += 1
        return count

    received, is_publishing, queues = [], True, topology.Queues(agent.queue)
    async with (
        open_connection(broker.url, None, "test", confirms=False) as consuming,
        open_connection(broker.url, None, "test") as publishing,
    ):
        await topology.declare(consuming, queues)
        consumer = CallConsumer(consuming, receive)
        retirer = Retirer(consumer, ReplyPublisher(publishing, consuming, queues))
        publishers = asyncio.gather(*[trickle() for _ in range(4)])
        for _ in range(15):
            subscription = await consumer.subscribe(agent.queue, 200)
            async with consumer.withholding_acks():
                await (
                    retirer.retire_behind_a_shield([subscription]) if behind_a_shield else retirer.retire(subscription)
                )
            assert not any(each.is_open for each in consumer.subscriptions)
        is_publishing = False
        published = sum(await publishers)
        await consumer.subscribe(agent.queue, 200)
        await until(lambda: sum(each.body.isdigit() for each in received) == published)
    assert not any(each.redelivered for each in received)
