"""Cancelling on both routes, and with a plain AMQP publisher."""

import asyncio
import signal
import sys
from subprocess import PIPE

import aio_pika
import pytest

from tests.support import plain_call, until
from tests.support.catalog import write_functions
from toolrelay import Client, SyncClient
from toolrelay.core.calls import Envelope
from toolrelay.core.errors import ToolrelayError

WRITES = [plain_call(name, id=str(n)) for n, name in enumerate(["slowWrite", "write", "write"])]
CTRL_C = """
import sys, toolrelay
with toolrelay.SyncClient(sys.argv[1], queue=sys.argv[2]) as relay:
    relay.call("slowRead")
"""


@pytest.fixture(params=["workers", "embedded"])
async def make_client(request, broker, functions, tmp_path, working, queue, logged):
    """Each route runs one message at a time, so a cancel has to reach a worker that is full."""
    if request.param == "embedded":
        yield lambda kind: kind.embedded(write_functions(tmp_path, functions), concurrency=1)
        return
    url = broker.url
    async with working(url, concurrency=1):
        await logged("worker.ready")
        yield lambda kind: kind(url, queue=queue)


@pytest.fixture
async def client(make_client, release):
    async with make_client(Client) as opened:
        yield opened
        release.set()


@pytest.fixture
def heard(monkeypatch):
    """The ids of the messages that have been told to cancel. Nothing else shows that while a write is under way."""
    ids, cancel = [], Envelope.cancel
    monkeypatch.setattr(Envelope, "cancel", lambda self: (ids.append(self.message_id), cancel(self)))
    return ids


async def started(api, work):
    before, task = len(api.requests), asyncio.create_task(work)
    await until(lambda: len(api.requests) > before)
    return task


async def publish_control(agent, body, type="cancel", **headers):
    exchange = await agent.channel.get_exchange(f"{agent.queue}.control")
    await exchange.publish(aio_pika.Message(body, type=type, headers=headers), routing_key="")


async def test_three_writes_that_are_cancelled_during_the_first(client, api, release, heard):
    turn = await started(api, client.answer(WRITES, message_id="m"))
    await client.cancel("m")
    await until(lambda: heard)
    release.set()
    assert [result.outcome for result in (await turn).results] == ["ok", "cancelled", "cancelled"]
    assert api.paths() == ["/slow-write"]
    assert [result.outcome for result in (await client.answer(WRITES, message_id="m")).results] == ["ok"] * 3


async def test_a_cancelled_task_is_released_while_its_write_finishes(client, api, release, heard, logged):
    turn = await started(api, client.answer(WRITES))
    turn.cancel()
    await asyncio.wait([turn])
    await until(lambda: heard)
    release.set()
    assert [line["outcome"] for line in await logged("call.finished", 3)] == ["ok", "cancelled", "cancelled"]
    assert (turn.cancelled(), api.paths()) == (True, ["/slow-write"])


async def test_a_cancelled_task_stops_its_read_and_spares_the_next_sending(client, api, logged):
    read = await started(api, client.call("slowRead", message_id="m"))
    read.cancel()
    assert (await client.call("write", message_id="m")).ok
    assert [line["outcome"] for line in await logged("call.finished", 2)] == ["cancelled", "ok"]


async def test_a_message_that_waits_behind_another_is_cancelled_too(client, api):
    read = await started(api, client.call("slowRead", message_id="first"))
    write = asyncio.create_task(client.call("write", message_id="second"))
    await asyncio.sleep(0)
    await client.cancel("second")
    await client.cancel("first")
    assert [(await each).outcome for each in (read, write)] == ["cancelled"] * 2
    assert api.paths() == ["/slow-read"]


async def test_a_cancel_needs_the_same_actor(client, api, heard):
    ada = {"tenant": "acme", "user": "ada"}
    read = await started(api, client.call("slowRead", message_id="m", actor=ada))
    for other in (None, {"tenant": "acme"}, ada | {"user": "bob"}):
        await client.cancel("m", actor=other)
    assert not (await asyncio.wait([read], timeout=0.2))[0]
    await client.cancel("m", actor=ada)
    assert (await read).outcome == "cancelled"
    (await started(api, client.call("slowWrite", actor=ada))).cancel()
    await until(lambda: len(heard) == 2)


async def test_one_thread_cancels_the_call_of_another(make_client, api):
    relay = await asyncio.to_thread(make_client(SyncClient).open)
    try:
        read = await started(api, asyncio.to_thread(relay.call, "slowRead", message_id="m"))
        await asyncio.to_thread(relay.cancel, "m")
        assert (await read).outcome == "cancelled"
    finally:
        await asyncio.to_thread(relay.close)


async def test_closing_an_embedded_client_waits_for_the_write_of_a_cancelled_task(
    functions, tmp_path, api, release, log
):
    client = await Client.embedded(write_functions(tmp_path, functions)).open()
    (await started(api, client.call("slowWrite"))).cancel()
    closing = asyncio.create_task(client.close())
    assert not (await asyncio.wait([closing], timeout=0.1))[0]
    release.set()
    await closing
    assert [line["outcome"] for line in log if line["event"] == "call.finished"] == ["ok"]


async def test_ctrl_c_in_a_blocking_program_cancels_before_it_exits(worker, broker, queue, api, logged):
    program = await asyncio.create_subprocess_exec(sys.executable, "-c", CTRL_C, broker.url, queue, stderr=PIPE)
    await until(api.paths)
    program.send_signal(signal.SIGINT)
    assert (await program.communicate())[1].endswith(b"KeyboardInterrupt\n")
    assert (await logged("call.finished"))[0]["outcome"] == "cancelled"


async def test_with_no_worker_there_is_nobody_to_tell(broker, queue):
    async with Client(broker.url, queue=queue) as client:
        assert await client.cancel("m") is None
        for bad in (None, "", 7, "x" * 256):
            with pytest.raises(ToolrelayError, match="message_id"):
                await client.cancel(bad)


async def test_a_plain_publisher_cancels_and_its_mistakes_are_logged(worker, agent, api, logged):
    await agent.publish(plain_call("slowRead"), message_id="m")
    await until(api.paths)
    bodies = [b"", b"\xff", b"[]", b'"m"', b"{}", b'{"message_id": 7}', b'{"message_id": ""}', b"[" * 10**5]
    for body in bodies:
        await publish_control(agent, body)
    await publish_control(agent, b'{"message_id": "m"}', type=None)
    await publish_control(agent, b'{"message_id": "m"}', type="from_a_later_release")
    await publish_control(agent, b'{"message_id": "m"}', **{"sent-at": "noon"})
    assert "'sent-at'" in (await logged("control.invalid", len(bodies) + 2))[-1]["cause"]
    assert await agent.waiting(agent.results) == 0
    await publish_control(agent, b'{"message_id": "m"}')
    assert (await agent.take()).outcome == "cancelled"


async def test_a_worker_listens_again_after_losing_only_that_connection(working, relay, agent, api, logged, log):
    async with working(relay.url):
        await logged("worker.ready")
        await agent.publish(plain_call("slowRead"), message_id="m")
        await until(api.paths)
        relay.cut(b"toolrelay control")
        await logged("control.lost")

        async def is_answered():
            await publish_control(agent, b'{"message_id": "m"}')
            return await agent.waiting(agent.results)

        await until(is_answered)
        assert (await agent.take()).outcome == "cancelled"
        assert not [line for line in log if line["event"] == "broker.lost"]
