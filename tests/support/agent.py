"""An agent that knows nothing of toolrelay: plain aio-pika."""

import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aio_pika

from tests.support import until
from toolrelay.core import exactjson


@dataclass
class Reply:
    message: aio_pika.IncomingMessage

    @property
    def body(self):
        return json.loads(self.message.body)

    @property
    def outcome(self):
        return self.message.headers["outcome"]

    @property
    def error(self):
        return json.loads(self.body["content"])["error"]


class Agent:
    def __init__(self, connection, channel, queue):
        self.connection, self.channel, self.queue = connection, channel, queue
        self.results, self.dead = f"{queue}.results", f"{queue}.dead"

    async def publish(self, body, queue=None, **properties):
        data = body if isinstance(body, bytes) else exactjson.dumps(body)
        message = aio_pika.Message(data, delivery_mode=2, **properties)
        await self.channel.default_exchange.publish(message, routing_key=queue or self.queue)

    async def take(self, queue=None):
        source = await self.channel.get_queue(queue or self.results, ensure=False)
        return Reply(await until(lambda: source.get(no_ack=True, fail=False)))

    async def ask(self, body, **properties):
        await self.publish(body, **properties)
        return await self.take()

    async def waiting(self, queue=None):
        declared = await self.channel.declare_queue(queue or self.queue, passive=True)
        return declared.declaration_result.message_count

    async def until_waiting(self, count, queue=None):
        async def is_reached():
            return await self.waiting(queue) == count

        await until(is_reached)


@asynccontextmanager
async def open_agent(url, queue):
    async with await aio_pika.connect(url) as connection:
        yield Agent(connection, await connection.channel(), queue)
