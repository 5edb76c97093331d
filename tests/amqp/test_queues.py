"""Queues that vanish, refuse, or are not as the worker would declare them."""

import asyncio
import json

import pytest
from pamqp.commands import Basic

from tests.support import plain_call, until


async def test_a_deleted_call_queue_is_declared_again_and_what_was_held_is_answered(
    worker, agent, api, logged, release
):
    await agent.publish(plain_call("slowWrite", id="held"))
    await until(api.paths)
    await agent.channel.queue_delete(agent.queue)
    await logged("consumer.cancelled")
    await logged("worker.ready", 2)
    assert (await agent.ask(plain_call("read"))).outcome == "ok"
    release.set()
    reply = await agent.take()
    assert (reply.body["tool_call_id"], reply.outcome) == ("held", "ok")
    assert (await agent.ask(plain_call("write"))).outcome == "ok"


async def test_a_consumer_that_the_broker_cancels_and_keeps_is_not_left_beside_the_new_one(worker, agent, logged):
    """The notice is what RabbitMQ 4.3 sends at its consumer timeout."""
    worker._session._consuming.protocol.on_method(Basic.Cancel(worker._session._consumer.subscriptions[0].tag))
    await logged("worker.ready", 2)
    assert (await agent.channel.declare_queue(agent.queue, passive=True)).declaration_result.consumer_count == 1
    assert (await agent.ask(plain_call("write"))).outcome == "ok"


async def test_a_deleted_dead_queue_is_declared_again(worker, agent, logged):
    await agent.channel.queue_delete(agent.dead)
    await agent.publish(b"not JSON")
    await logged("message.dead")
    assert (await agent.take(agent.dead)).message.body == b"not JSON"


async def test_queues_that_an_operator_declared_are_used_as_they_are(working, broker, agent, logged):
    names = [agent.dead, agent.results, agent.queue]
    for name in names:
        await agent.channel.declare_queue(name, durable=True)
    async with working(broker.url):
        await logged("worker.ready")
        assert [line["queue"] for line in await logged("topology.degraded")] == names
        assert (await agent.ask(plain_call("write"))).outcome == "ok"
        assert (await agent.ask(b"not JSON")).outcome == "invalid_message"
        assert await agent.waiting(agent.dead) == 1


async def test_a_reply_that_is_returned_or_refused_lies_in_the_dead_queue(worker, agent):
    full = await agent.channel.declare_queue(
        exclusive=True, arguments={"x-max-length": 0, "x-overflow": "reject-publish"}
    )
    for destination in ("nowhere", full.name, "amq.rabbitmq.reply-to-me"):
        await agent.publish(plain_call("write"), reply_to=destination, correlation_id="mine")
        dead = await agent.take(agent.dead)
        assert (dead.outcome, dead.message.correlation_id, dead.body["role"]) == ("ok", "mine", "tool")
        assert dead.message.headers["x-toolrelay-destination"] == destination


async def test_a_direct_reply_arrives_and_is_not_taken_for_returned(worker, agent):
    arrived = asyncio.Queue()
    pseudo_queue = await agent.channel.get_queue("amq.rabbitmq.reply-to", ensure=False)
    await pseudo_queue.consume(arrived.put, no_ack=True)
    await agent.publish(plain_call("read"), reply_to="amq.rabbitmq.reply-to")
    assert json.loads((await arrived.get()).body)["tool_call_id"] == "call_1"
    assert (await agent.ask(plain_call("read"))).outcome == "ok"
    assert await agent.waiting(agent.dead) == 0


@pytest.mark.parametrize("body", [plain_call("read"), b"not JSON"])
async def test_cc_user_id_and_expiration_are_neither_echoed_nor_kept(body, worker, agent):
    copied = await agent.channel.declare_queue(exclusive=True)
    reply = await agent.ask(body, headers={"CC": [copied.name], "own": "x"}, user_id="toolrelay", expiration=600)
    kept = [reply.message]
    if isinstance(body, bytes):
        kept.append((await agent.take(agent.dead)).message)
        assert kept[1].headers["own"] == "x"
    assert "own" not in reply.message.headers
    for message in kept:
        assert (message.user_id, message.expiration, message.delivery_mode) == (None, None, 2)
        assert "CC" not in message.headers
    assert await agent.waiting(copied.name) == 1  # The request itself.
