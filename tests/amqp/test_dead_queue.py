import asyncio
import re
import shlex
from pathlib import Path

import pytest

from tests.support import plain_call
from tests.support.processes import toolrelay
from toolrelay.admin.dead import list_dead, purge_dead, replay_dead
from toolrelay.amqp import topology
from toolrelay.amqp.connection import open_connection
from toolrelay.amqp.protocol import LenientProperties
from toolrelay.amqp.publisher import Publisher
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import load_settings

PAGE = Path(__file__).parents[2] / "docs" / "dead-queue.md"


@pytest.fixture
async def settings(broker, queue):
    async with open_connection(broker.url, None, "test") as connection:
        await topology.declare(connection, topology.Queues(queue))
    return load_settings(amqp_url=broker.url, queue=queue)


async def exhaust(agent, body, **properties):
    """Takes a message and drops the channel, as a crashing worker would, until the broker gives up on it."""
    before = await agent.waiting(agent.dead)
    await agent.publish(body, **properties)
    deliveries = 0
    while await agent.waiting(agent.dead) == before:
        async with agent.connection.channel() as channel:
            deliveries += bool(await (await channel.get_queue(agent.queue, ensure=False)).get(fail=False))
    return deliveries


async def test_the_delivery_limit_moves_a_call_to_the_dead_queue_and_a_replay_counts_as_redelivered(
    settings, working, broker, agent, api
):
    assert await exhaust(agent, [plain_call("write"), plain_call("read")]) == topology.DELIVERY_LIMIT + 1
    [dead] = await list_dead(settings)
    assert (dead["reason"], dead["outcome"]) == ("delivery_limit", "outcome_unknown")
    assert await replay_dead(settings, (), resend=False) == (1, 0)
    async with working(broker.url):
        assert (await agent.take()).outcome == "outcome_unknown,ok"
    assert api.paths() == ["/read"]
    assert await list_dead(settings) == []


async def test_only_a_resend_sends_a_write_and_drops_its_deadline(settings, working, broker, agent, api):
    await exhaust(agent, plain_call("read"), message_id="replayed", headers={"deadline": 1})
    await exhaust(agent, plain_call("write"), message_id="resent", headers={"deadline": 1, "only": "write"})
    async with working(broker.url):
        await replay_dead(settings, ["replayed"], resend=False)
        assert (await agent.take()).outcome == "expired"
        await replay_dead(settings, ["resent"], resend=True)
        assert (await agent.take()).outcome == "ok"
    assert api.paths() == ["/write"]


async def test_a_dead_reply_goes_only_to_its_destination(settings, worker, agent, api):
    await agent.publish(plain_call("write"), reply_to=(mine := f"{agent.queue}.mine"))
    await agent.until_waiting(1, agent.dead)
    assert await replay_dead(settings, (), resend=True) == (0, 1)
    await agent.channel.declare_queue(mine, exclusive=True)
    assert await replay_dead(settings, (), resend=True) == (1, 0)
    assert (await agent.take(mine)).outcome == "ok"
    assert (await list_dead(settings), await agent.waiting(agent.results), api.paths()) == ([], 0, ["/write"])


async def test_the_reason_is_the_latest_whatever_queues_the_message_came_through(settings, working, broker, agent):
    arguments = {"x-message-ttl": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": agent.queue}
    delay = await agent.channel.declare_queue(exclusive=True, arguments=arguments)
    await exhaust(agent, b"not JSON", queue=delay.name)
    assert [dead["reason"] for dead in await list_dead(settings)] == ["delivery_limit"]
    await purge_dead(settings, ())
    async with working(broker.url):
        await agent.publish(b"not JSON", queue=delay.name)
        await agent.take()
    assert [(dead["reason"], dead["outcome"]) for dead in await list_dead(settings)] == [("invalid_message",) * 2]


async def test_the_thirtieth_listing_is_the_same_as_the_first(settings, agent):
    for each in (ids := [str(number) for number in range(20)]):
        await agent.publish(plain_call("write"), agent.dead, message_id=each)
    for _ in range(30):
        assert [dead["message_id"] for dead in await list_dead(settings)] == ids


async def test_thousands_of_messages_are_listed_purged_and_replayed(settings, broker, agent):
    ids = [str(number) for number in range(2400)]
    async with open_connection(broker.url, None, "test") as connection:
        publish = Publisher(connection).publish
        await asyncio.gather(*[publish(agent.dead, b"{}", LenientProperties(message_id=each)) for each in ids])
    assert [dead["message_id"] for dead in await list_dead(settings)] == ids
    assert await purge_dead(settings, set(ids[1::2])) == 1200
    assert sorted(dead["message_id"] for dead in await list_dead(settings)) == sorted(ids[::2])
    assert await replay_dead(settings, (), resend=False) == (1200, 0)
    assert (await list_dead(settings), await agent.waiting()) == ([], 1200)


async def test_a_missing_queue_or_id_is_an_error(settings, broker):
    with pytest.raises(ToolrelayError, match=r"There is no queue 'typo\.dead'"):
        await list_dead(load_settings(amqp_url=broker.url, queue="typo"))
    with pytest.raises(ToolrelayError, match="No dead message has the id 'typo'"):
        await purge_dead(settings, ["typo"])


async def test_the_commands_print_what_the_manual_shows_and_never_the_context(settings, working, broker, agent):
    headers = {"context": {"token": "canary-token"}}
    await exhaust(agent, plain_call("refund", {"card": "canary-card"}), message_id="order-17", headers=headers)
    async with working(broker.url):
        await agent.ask(b"[", message_id="order-18", headers=headers)
        await agent.publish(plain_call("read"), reply_to="agent-7", correlation_id="order-19", headers=headers)
        await agent.until_waiting(3, agent.dead)
    where = {"AMQP_URL": broker.url, "QUEUE": agent.queue}
    listing = await toolrelay("dead", "list", "--json", **where)
    assert "canary" not in listing.out
    assert [dead["outcome"] for dead in listing.json] == ["outcome_unknown", "invalid_message", "ok"]
    examples = re.findall(r"^\$ toolrelay (.*)\n((?:[^$`].*\n)*)", PAGE.read_text(), re.MULTILINE)
    assert len(examples) == 3
    for command, shown in examples:
        assert (await toolrelay(*shlex.split(command), **where)).out == shown
    assert await list_dead(settings) == []
