"""A crowd of agents on plain aiormq. Each waits for its reply before it publishes again."""

import asyncio
import itertools
import json
import time
from contextlib import suppress

import aiormq

from tests.support import plain_call
from tests.support.chaos.apis import function_name
from tests.support.chaos.history import Answer

AGENTS = 256

# aiormq cancels whoever waits on a connection that closes.
_BROKEN = (OSError, RuntimeError, StopAsyncIteration, aiormq.AMQPError, asyncio.CancelledError)


class Agents:
    def __init__(self, urls, queue, history):
        self._urls, self._queue, self._history = urls, queue, history
        self._channel = None
        self._connected = asyncio.Event()
        self._unpublished = asyncio.Queue()
        self._in_flight = {}

    def release(self, messages):
        for message in messages:
            self._unpublished.put_nowait(message)

    async def finished(self):
        await self._unpublished.join()

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._stay_connected())
            for _ in range(AGENTS):
                tasks.create_task(self._be_an_agent())

    async def _stay_connected(self):
        for url in itertools.cycle(self._urls):
            connection = aiormq.Connection(url)
            try:
                await asyncio.wait_for(self._subscribe(connection), 15)
                self._connected.set()
                await asyncio.wait([self._channel.closing])
            except _BROKEN:
                _end_if_cancelled()
            finally:
                self._connected.clear()
                with suppress(OSError, aiormq.AMQPError):
                    await connection.close()
            await asyncio.sleep(0.1)

    async def _subscribe(self, connection):
        await connection.connect()
        self._channel = await connection.channel()
        await self._channel.basic_qos(prefetch_count=4 * AGENTS)
        await self._channel.basic_consume(f"{self._queue}.results", self._take_reply)
        await self._channel.basic_consume(f"{self._queue}.dead", self._take_dead)

    async def _be_an_agent(self):
        while True:
            message, answered = await self._unpublished.get(), asyncio.Event()
            self._in_flight[message.id] = answered
            is_confirmed = await self._send(message)
            # A lost confirm says nothing: the broker may have the message, and a second copy would be a second write.
            while not is_confirmed and not message.changes:
                await asyncio.sleep(0.1)
                is_confirmed = await self._send(message)
            if is_confirmed:
                self._history.confirmed.add(message.id)
                await self._wait_for_reply(message, answered)
            del self._in_flight[message.id]
            self._unpublished.task_done()

    async def _wait_for_reply(self, message, answered):
        try:
            await asyncio.wait_for(answered.wait(), message.cancel_after)
        except TimeoutError:
            cancel = {"message_type": "cancel", "headers": _actor(message)}
            await self._publish({"message_id": message.id}, cancel, exchange=f"{self._queue}.control")
            await answered.wait()

    async def _send(self, message):
        calls = [
            plain_call(function_name(message.api, call.kind), {"id": call.id, "document": call.document}, call.id)
            for call in message.calls
        ]
        headers = _actor(message)
        if message.deadline:
            headers["deadline"] = int((time.time() + message.deadline) * 1000)
        properties = {"delivery_mode": 2, "message_id": message.id, "correlation_id": message.id, "headers": headers}
        body = calls if len(calls) > 1 else calls[0]
        return await self._publish(body, properties, routing_key=self._queue, mandatory=True)

    async def _publish(self, body, properties, **route):
        while not self._connected.is_set() or self._channel.is_closed:
            await asyncio.sleep(0.05)
        properties = aiormq.spec.Basic.Properties(**properties)
        try:
            await self._channel.basic_publish(json.dumps(body).encode(), properties=properties, **route)
        except _BROKEN:
            _end_if_cancelled()
            return False
        return True

    async def _take_reply(self, delivery):
        properties, body = delivery.header.properties, json.loads(delivery.body)
        results = body if isinstance(body, list) else [body]
        for result, outcome in zip(results, properties.headers["outcome"].split(","), strict=True):
            answer = Answer(outcome, json.loads(result["content"]).get("receipt"), time.monotonic())
            self._history.answers.setdefault(result["tool_call_id"], []).append(answer)
        await self._settle(delivery)

    async def _take_dead(self, delivery):
        properties = delivery.header.properties
        reason = properties.headers.get("x-toolrelay-reason") or properties.headers["x-first-death-reason"]
        self._history.dead[properties.correlation_id] = reason
        await self._settle(delivery)

    async def _settle(self, delivery):
        if answered := self._in_flight.get(delivery.header.properties.correlation_id):
            answered.set()
        with suppress(*_BROKEN):
            await delivery.channel.basic_ack(delivery.delivery_tag, wait=False)


def _actor(message):
    return {"actor": {"tenant": message.tenant}} if message.tenant else {}


def _end_if_cancelled():
    if asyncio.current_task().cancelling():
        raise asyncio.CancelledError
