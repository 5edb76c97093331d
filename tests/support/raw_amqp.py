"""Publishes and reads what aio-pika would refuse, as other clients do."""

import asyncio
import struct
from contextlib import asynccontextmanager

from toolrelay.amqp.connection import open_connection
from toolrelay.amqp.consumer import Consumer
from toolrelay.core import exactjson

_FLAGS = {"headers": 0x2000, "correlation_id": 0x400, "reply_to": 0x200, "message_id": 0x80, "timestamp": 0x40}


def short(data):
    return bytes([len(data)]) + data


def sized(data):
    return struct.pack(">I", len(data)) + data


def nested(depth):
    table = sized(b"")
    for _ in range(depth):
        table = sized(short(b"n") + b"F" + table)
    return table


async def publish_raw(url, routing_key, body, exchange=b"", **encoded):
    """The properties are given as their bytes on the wire."""
    body = body if isinstance(body, bytes) else exactjson.dumps(body)
    flags = sum(_FLAGS[name] for name in encoded)
    payloads = (
        struct.pack(">HHH", 60, 40, 0) + short(exchange) + short(routing_key) + b"\0",
        struct.pack(">HHQH", 60, 0, len(body), flags) + b"".join(encoded.get(name, b"") for name in _FLAGS),
        body,
    )
    async with open_connection(url, None, "test") as connection:
        confirmed = asyncio.get_running_loop().create_future()
        connection.protocol.on_confirm = confirmed.set_result
        for kind, payload in enumerate(payloads, start=1):
            connection.protocol.send(struct.pack(">BH", kind, connection.protocol.channel) + sized(payload) + b"\xce")
        await asyncio.wait([confirmed, connection.lost], return_when=asyncio.FIRST_COMPLETED)
        assert confirmed.done(), connection.lost.result()


@asynccontextmanager
async def reading(url, queue):
    """Gives a function that waits for the next delivery."""
    async with open_connection(url, None, "test") as connection:
        arrived = asyncio.Queue()
        await Consumer(connection, queue, arrived.put_nowait).start(prefetch=100)
        yield lambda: asyncio.wait_for(arrived.get(), 30)
