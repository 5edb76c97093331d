"""No message harms its neighbours, on the call queue or in the dead queue."""

import resource
import struct
import sys

import psutil
import pytest
from pamqp import decode, encode

from tests.support import plain_call, until
from tests.support.processes import toolrelay
from tests.support.raw_amqp import nested, publish_raw, reading, short, sized

BINARY = b"\xff\x00\xfe" * 85
NANOSECONDS = struct.pack(">Q", 1_700_000_000 * 10**9)
FRAME = 131072


def header(value, name=b"odd"):
    return {"headers": sized(short(name) + value)}


ODD = {
    "binary correlation_id": ("ok", {"correlation_id": short(BINARY)}),
    "binary message_id": ("ok", {"message_id": short(BINARY)}),
    "binary reply_to": ("invalid_message", {"reply_to": short(BINARY)}),
    "nanosecond timestamp": ("ok", {"timestamp": NANOSECONDS}),
    "largest timestamp": ("ok", {"timestamp": b"\xff" * 8}),
    "binary header": ("ok", header(b"S" + sized(BINARY))),
    "huge double": ("ok", header(b"d" + struct.pack(">d", 1e300))),
    "huge decimal": ("ok", header(b"D\x02" + b"\xff" * 4)),
    "longest header name": ("ok", header(b"t\1", name=b"n" * 255)),
    "headers near the frame size": ("ok", header(b"S" + sized(b"x" * (FRAME - 40)))),
    "nested headers": ("ok", {"headers": nested(200)}),
    "deeply nested headers": ("invalid_message", {"headers": nested(3000)}),
    "binary header name": ("invalid_message", header(b"t\1", name=b"\xff")),
    "nanosecond header": ("invalid_message", header(b"T" + NANOSECONDS)),
}


async def test_odd_properties_harm_no_neighbour(worker, broker, agent, api, release, log):
    await agent.publish(plain_call("slowWrite", id="neighbour"))
    await until(api.paths)
    exchange = await agent.channel.declare_exchange(f"{agent.queue}.fanout", "fanout", auto_delete=True)
    await (await agent.channel.get_queue(agent.queue)).bind(exchange)
    async with reading(broker.url, agent.results) as next_reply:
        for name, (outcome, properties) in ODD.items():
            await publish_raw(broker.url, agent.queue.encode(), plain_call("write"), **properties)
            reply = (await next_reply()).properties
            assert reply.headers["outcome"] == outcome, name
            echoed = reply.correlation_id.encode(errors="surrogateescape")
            assert echoed == (BINARY if "correlation_id" in properties else b"call_1"), name
        await publish_raw(broker.url, BINARY, plain_call("write"), exchange=exchange.name.encode())
        assert (await next_reply()).properties.headers["outcome"] == "ok"
        await agent.publish(plain_call("read"), reply_to="amq.rabbitmq.reply-to.no.such.channel")
        await until(lambda: "/read" in api.paths())
        release.set()
        reply = (await next_reply()).properties
        assert (reply.correlation_id, reply.headers["outcome"]) == ("neighbour", "ok")
    assert not [line for line in log if line["event"] == "broker.lost"]
    tables = decode.METHODS, decode.TABLE_MAPPING, encode.METHODS
    assert {coder.__module__ for table in tables for coder in table.values()} == {"pamqp.decode", "pamqp.encode"}


async def test_odd_properties_are_buried_listed_and_replayed(worker, broker, agent, logged):
    for _, properties in ODD.values():
        await publish_raw(broker.url, agent.queue.encode(), b"not JSON", **properties)
        await publish_raw(broker.url, agent.dead.encode(), b"not JSON", **properties)  # As the broker would move it.
    await agent.until_waiting(2 * len(ODD), agent.dead)
    where = {"AMQP_URL": broker.url, "QUEUE": agent.queue}
    assert len((await toolrelay("dead", "list", "--json", **where)).json) == 2 * len(ODD)
    assert (await toolrelay("dead", "replay", **where)).out == f"Replayed {2 * len(ODD)} messages.\n"
    await logged("message.dead", 3 * len(ODD))


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
async def test_a_backlog_of_oversized_messages_is_refused_within_a_cap_on_memory(start_worker, functions, agent):
    worker = await start_worker(*functions)
    await agent.ask(plain_call("read"))
    process, body, count = psutil.Process(worker.process.pid), b"x" * 5 * 2**20, 40
    cap = process.memory_info().data + 160 * 2**20
    process.rlimit(resource.RLIMIT_DATA, (cap, cap))
    process.suspend()
    for _ in range(count):
        await agent.publish(body)
    await agent.publish(plain_call("write"))
    process.resume()
    await worker.logged("message.dead", count)
    outcomes = [(await agent.take()).outcome for _ in range(count + 1)]
    assert sorted(outcomes) == ["invalid_message"] * count + ["ok"]
    assert not worker.events("broker.lost")
    assert (await agent.take(agent.dead)).message.body == body
    await agent.channel.queue_delete(agent.dead)
