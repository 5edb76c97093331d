"""The queues of parked messages count as the call queue, and can be emptied into it."""

import time

import pytest

from tests.support import plain_call, until
from tests.support.processes import toolrelay
from toolrelay.admin import dead
from toolrelay.admin.status import read_status
from toolrelay.admin.unpark import unpark
from toolrelay.amqp.envelopes import PARKED_PREFIX, REASON
from toolrelay.amqp.topology import Queues
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import load_settings


@pytest.fixture
def settings(broker, queue):
    return load_settings(amqp_url=broker.url, queue=queue)


@pytest.fixture
async def waiting(agent, queue):
    """Two of the waiting queues, beside the usual three."""
    queues = Queues(queue)
    arguments = queues.arguments()
    for name, keys in (arguments | dict.fromkeys(queues.waiting[::7], arguments[queue])).items():
        await agent.channel.declare_queue(name, durable=True, arguments=keys)
    return queues.waiting[::7]


async def take_unacked(agent, name):
    source = await agent.channel.get_queue(name)
    return await until(lambda: source.get(fail=False))


async def test_status_counts_parked_messages_as_waiting_calls(settings, agent, waiting):
    for name in (agent.queue, *waiting):
        await agent.publish(plain_call("write"), name)
    status = await read_status(settings)
    assert (status.as_json()["calls"]["waiting"], status.as_json()["parked"], status.missing) == (3, 2, [])
    assert f"includes 2 parked in {agent.queue}.waiting.*" in status.as_text()


async def test_a_reply_may_not_go_to_a_waiting_queue(worker, agent, api):
    reply = await agent.ask(plain_call("write"), reply_to=Queues(agent.queue).waiting[3])
    assert (reply.outcome, api.requests) == ("invalid_message", [])


async def test_a_death_in_a_waiting_queue_counts_as_a_delivery(worker, agent, api):
    deaths = [{"queue": Queues(agent.queue).waiting[3], "reason": "delivery_limit"}]
    reply = await agent.ask(plain_call("write"), headers={"x-death": deaths})
    assert (reply.outcome, api.requests) == ("outcome_unknown", [])


@pytest.mark.parametrize("resend", [False, True])
async def test_a_message_that_died_while_parked_is_replayed_to_the_call_queue(settings, agent, waiting, resend):
    headers = {f"{PARKED_PREFIX}at": 1, REASON: "replayed", "only": "write"}
    await agent.publish(plain_call("write"), waiting[0], headers=headers)
    await (await take_unacked(agent, waiting[0])).reject()
    await agent.until_waiting(1, agent.dead)
    [listed] = await dead.list_dead(settings)
    assert (listed["kind"], listed["reason"], listed["outcome"]) == ("call", "rejected", "outcome_unknown")
    assert await dead.replay_dead(settings, (), resend=resend) == (1, 0)
    kept = (await agent.take(agent.queue)).message.headers.keys() & headers.keys()
    assert kept == ({"only"} if resend else headers.keys())


async def test_unpark_sends_each_write_once_and_none_that_a_worker_had_held(broker, agent, waiting, working, api):
    await agent.publish(plain_call("write", id="held"), waiting[0])
    await (await take_unacked(agent, waiting[0])).nack()
    for number in range(40):
        await agent.publish(
            plain_call("write"), waiting[number % 2], headers={"deadline": int(time.time() + 60) * 1000}
        )
    done = await toolrelay("unpark", AMQP_URL=broker.url, QUEUE=agent.queue)
    assert (done.code, done.out) == (0, f"Moved 41 messages to {agent.queue}.\n")
    assert [await agent.waiting(name) for name in (agent.queue, *waiting)] == [41, 0, 0]
    async with working(broker.url):
        replies = [await agent.take() for _ in range(41)]
    assert {(each.message.correlation_id, each.outcome) for each in replies} == {
        ("held", "outcome_unknown"),
        ("call_1", "ok"),
    }
    assert len(api.requests) == 40


async def test_unpark_keeps_what_the_call_queue_does_not_take_and_waits_for_workers_to_stop(settings, agent, waiting):
    await agent.publish(plain_call("write"), waiting[0])
    await agent.channel.queue_delete(agent.queue)
    with pytest.raises(ToolrelayError, match="is gone or full"):
        await unpark(settings)
    await agent.until_waiting(1, waiting[0])
    await (await agent.channel.get_queue(waiting[1])).consume(print)
    with pytest.raises(ToolrelayError, match="Stop them first"):
        await unpark(settings)
