"""The client while the broker, the network or the workers fail."""

import asyncio
import json
import sys
import time

import aiormq
import pytest
from yarl import URL

from tests.support import function, plain_call, until
from tests.support.agent import open_agent
from tests.support.api import held_until
from tests.support.relay import open_relay
from toolrelay import Client, ToolrelayError
from toolrelay.local.rabbitmq import RabbitMQ


@pytest.fixture(scope="module")
def own_broker():
    with RabbitMQ() as node:
        yield node


@pytest.fixture
async def client(broker, queue):
    """With no worker: the test answers."""
    async with Client(broker.url, queue=queue) as opened:
        yield opened


async def take_call(agent):
    return (await agent.take(agent.queue)).message


async def answer(agent, asked, content="done", outcome="ok", body=None):
    body = body or {"role": "tool", "tool_call_id": "call", "name": "pay", "content": content}
    await agent.publish(body, asked.reply_to, correlation_id=asked.correlation_id, headers={"outcome": outcome})


async def test_a_message_is_persistent_and_has_its_ids_deadline_and_reply_queue(client, agent):
    before = time.time()
    calls = [asyncio.create_task(client.call("pay", message_id=id)) for id in (None, None, "order-7")]
    asked = [await take_call(agent) for _ in calls]
    assert len({each.message_id for each in asked}) == len({each.correlation_id for each in asked}) == 3
    assert (asked[2].message_id, asked[2].delivery_mode) == ("order-7", 2)
    assert before + 119 < asked[0].headers["deadline"] / 1000 <= time.time() + 120
    # The broker takes this only if the queue is the same: durable, and gone 15 minutes after its client.
    expiring = {"x-queue-type": "classic", "x-expires": 900_000}
    await agent.channel.declare_queue(asked[0].reply_to, durable=True, arguments=expiring)
    await client.close()
    assert {result.outcome for result in await asyncio.gather(*calls)} == {"outcome_unknown"}
    with pytest.raises(aiormq.ChannelNotFoundEntity):
        await agent.waiting(asked[0].reply_to)


async def test_the_first_of_two_replies_wins_and_the_second_answers_no_other_call(client, agent):
    first, second = (asyncio.create_task(client.call("pay", message_id="same")) for _ in range(2))
    asked = [await take_call(agent) for _ in range(2)]
    await asyncio.gather(answer(agent, asked[0], "first"), answer(agent, asked[0], "again"))
    await answer(agent, asked[1], "second")
    assert [(await first).content, (await second).content] == ["first", "second"]


@pytest.mark.parametrize(("body", "outcome"), [(b"<html>", "ok"), ([], "ok"), (None, "fine"), (None, "")])
async def test_an_unreadable_reply_is_an_unknown_outcome(client, agent, body, outcome):
    call = asyncio.create_task(client.run([plain_call("pay")]))
    await answer(agent, await take_call(agent), outcome=outcome, body=body)
    assert json.loads((await call)[0]["content"])["error"]["code"] == "outcome_unknown"


async def test_a_code_of_a_newer_worker_is_kept_and_touches_no_other_call(client, agent):
    call = asyncio.create_task(client.answer([plain_call("pay", id="a"), plain_call("pay", id="b")]))
    error = {"code": "postponed", "message": "Later."}
    body = [{"role": "tool", "content": content} for content in ("done", json.dumps({"error": error}))]
    await answer(agent, await take_call(agent), outcome="ok,postponed", body=body)
    known, new = (await call).results
    assert (known.ok, known.content, new.ok, new.outcome, new.error) == (True, "done", False, "postponed", error)


async def test_silence_is_an_unknown_outcome_that_says_whether_a_worker_is_there(client, agent, queue):
    turn = {"role": "assistant", "content": [{"type": "tool_use", "id": "a", "name": "pay", "input": {}}]}
    [message], listing, *results = await asyncio.gather(
        client.run(turn, timeout=0.1),
        client.tools("openai", timeout=0.1),
        *(client.call("pay", timeout=0.1) for _ in range(500)),
        return_exceptions=True,
    )
    assert message["content"][0]["is_error"]
    assert {result.outcome for result in results} == {"outcome_unknown"}
    for text in (message["content"][0]["content"], str(listing), *(result.content for result in results)):
        assert f"no worker is consuming the queue '{queue}'" in text
    await (await agent.channel.get_queue(queue)).consume(asyncio.Queue().put)
    assert "no reply came in time" in (await client.call("pay", timeout=0.1)).content


async def test_a_context_too_large_for_a_frame_is_refused_and_harms_no_other_call(shop):
    async with shop.client() as relay:
        large, small = await asyncio.gather(*(relay.call("add", context={"a": "x" * size}) for size in (2**17, 2**16)))
    assert (large.outcome, small.outcome) == ("invalid_message", "ok")
    assert "not sent: the context" in large.content
    assert shop.api.paths() == ["/add"]


async def test_a_call_that_the_queue_does_not_take_was_not_sent(client, agent, queue):
    await agent.channel.queue_delete(queue)
    result = await client.call("pay")
    assert result.outcome == "unreachable"
    assert "not sent" in result.content


async def test_a_deleted_reply_queue_is_made_again(client, agent, log):
    for _ in range(2):
        call = asyncio.create_task(client.call("pay"))
        await answer(agent, asked := await take_call(agent))
        assert (await call).ok
        log.clear()
        await agent.channel.queue_delete(asked.reply_to)
        await until(lambda: any(line["event"] == "broker.lost" for line in log))


async def test_a_reply_waits_out_a_reconnect(broker, queue, agent):
    async with open_relay(broker.url) as network, Client(network.url, queue=queue) as client:
        call = asyncio.create_task(client.call("pay"))
        asked = await take_call(agent)
        network.mute()
        await answer(agent, asked)
        network.cut()
        assert (await call).ok


async def test_a_reply_queue_that_is_out_of_reach_is_replaced(broker, queue, agent, log, monkeypatch):
    """When the queue's node is down, the rest of a cluster leaves its declaration unanswered."""
    async with open_relay(broker.url) as network, Client(network.url, queue=queue) as client:
        monkeypatch.setattr("toolrelay.client.connection._DECLARE_TIMEOUT", 0.5)
        stranded = asyncio.create_task(client.call("pay", timeout=1))
        network.stall_on = (await take_call(agent)).reply_to.encode()
        network.cut()
        await until(lambda: log)
        call = asyncio.create_task(client.call("pay"))
        await answer(agent, await take_call(agent))
        assert [(await stranded).outcome, (await call).outcome] == ["outcome_unknown", "ok"]


async def test_a_write_is_not_published_again_after_a_lost_confirm(broker, queue, agent):
    async with open_relay(broker.url) as network, Client(network.url, queue=queue) as client:
        network.stall_on = b"doubtful"
        call = asyncio.create_task(client.call("doubtful", timeout=1.5))
        await network.stalled.wait()
        network.stall_on = None
        network.cut()
        assert (await call).outcome == "outcome_unknown"
        after = asyncio.create_task(client.call("next"))
        await answer(agent, asked := await take_call(agent))
        assert b"next" in asked.body
        assert (await after).ok


async def test_a_broker_that_cannot_be_used_is_named_without_its_password(broker):
    with pytest.raises(ToolrelayError, match="refused the user name or password") as caught:
        await Client(str(URL(broker.url).with_password("mistaken"))).open()
    assert "mistaken" not in str(caught.value)
    with pytest.raises(ToolrelayError, match="should look like amqp://"):
        Client("localhost")


async def test_under_an_alarm_each_call_ends_and_those_held_back_say_so(own_broker, queue):
    async with Client(own_broker.url, queue=queue) as client:
        await asyncio.to_thread(own_broker.ctl, "set_vm_memory_high_watermark", "0")
        try:

            async def is_held_back():
                result = await client.call("early", timeout=0.1)
                return result.outcome != "outcome_unknown" and result

            held = await until(is_held_back)
            assert held.outcome == "unreachable"
            assert "not sent: the broker takes no messages (low on memory)" in held.content
            patient = asyncio.create_task(client.call("patient"))
        finally:
            await asyncio.to_thread(own_broker.ctl, "set_vm_memory_high_watermark", "0.6")
        async with open_agent(own_broker.url, queue) as agent:
            while b"patient" not in (asked := await take_call(agent)).body:
                pass
            await answer(agent, asked)
        assert (await patient).ok


async def test_calls_before_during_and_after_a_broker_restart(own_broker, queue, api, start_worker):
    released = asyncio.Event()
    read = function("read", api.on("/read", held_until(released)))
    await start_worker(read, function("write", api.url + "/write", method="POST"), AMQP_URL=own_broker.url)
    async with Client(own_broker.url, queue=queue) as client:
        before = asyncio.create_task(client.call("read"))
        await until(lambda: api.requests)
        await asyncio.to_thread(own_broker.stop)
        impatient = await client.call("write", timeout=0.1)
        assert impatient.outcome == "unreachable"
        assert "not sent: the connection to the broker is lost" in impatient.content
        during = asyncio.create_task(client.call("write"))
        released.set()
        await asyncio.to_thread(own_broker.start)
        assert [(await call).outcome for call in (before, during, client.call("write"))] == ["ok"] * 3
    assert api.paths().count("/write") == 2


QUIET_PROGRAM = """
import logging, sys, structlog
from toolrelay import SyncClient
with SyncClient(sys.argv[1], queue=sys.argv[2]) as relay, SyncClient.embedded(sys.argv[3]) as embedded:
    assert relay.call("slow").ok and embedded.call("add").ok
assert not structlog.is_configured() and not logging.root.handlers
"""


async def test_the_library_prints_and_configures_nothing_through_a_lost_connection(shop):
    async with open_relay(shop.url) as network:
        command = (sys.executable, "-X", "dev", "-c", QUIET_PROGRAM, network.url, shop.queue, shop.folder)
        program = await asyncio.create_subprocess_exec(*command, stdout=-1, stderr=-1)
        await until(lambda: shop.api.requests)
        network.cut()
        out, errors = await program.communicate()
    lines = [line for line in errors.decode().splitlines() if not line.startswith("Executing <")]  # -X dev's own
    assert (out, lines, program.returncode) == (b"", [], 0)
