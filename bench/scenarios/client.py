"""The client: one call's round trip beside its peers', and the embedded client's CPU beside plain aiohttp's."""

import asyncio
import os
import random
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import aio_pika
import aiohttp
import orjson
from aio_pika.abc import AbstractIncomingMessage
from faststream.rabbit import RabbitBroker

from bench.contenders import BARE_LOOP, FASTSTREAM, TOOLRELAY
from bench.harness import Harness
from bench.meter import Latency
from bench.queues import STALL_TIMEOUT
from bench.report import goal_at_most, print_latencies, print_rows
from bench.workload import Call, Workload, catalog
from toolrelay import Client, ToolrelayError

IN_FLIGHT = 64
DIRECT_REPLY_TO = "amq.rabbitmq.reply-to"

SendCall = Callable[[Call], Awaitable[dict[str, Any]]]
"""Gives the call's tool message."""


async def run(harness: Harness, calls: int, rounds: int) -> None:
    with harness.api() as api_url:
        harness.write_catalog(catalog(api_url))
        await _compare_round_trips(harness, api_url, Workload(calls // 10 * rounds))
        await _compare_cpu(harness, api_url, Workload(calls), rounds)


async def _compare_round_trips(harness: Harness, api_url: str, workload: Workload) -> None:
    """The clients take turns call by call, since a round trip follows every change in the machine's load."""
    clients = {
        TOOLRELAY.name: (TOOLRELAY, _client),
        BARE_LOOP.name: (BARE_LOOP, partial(_bare_loop, is_durable=True)),
        f"{BARE_LOOP.name}, direct reply-to": (BARE_LOOP, partial(_bare_loop, is_durable=False)),
        f"{FASTSTREAM.name}, direct reply-to": (FASTSTREAM, _faststream),
    }
    seconds: dict[str, list[float]] = {name: [] for name in clients}
    async with AsyncExitStack() as stack:
        asks = {}
        for number, (name, (contender, open_client)) in enumerate(clients.items()):
            queue = f"round-trip-{number}"
            await (await Client(harness.broker.url, queue=queue).open()).close()  # Declares it, the same for all.
            stack.enter_context(harness.worker(contender, api_url, number, QUEUE=queue))
            asks[name] = await stack.enter_async_context(open_client(harness.broker.url, queue))
        rng = random.Random(0)
        for call in workload:
            for name in rng.sample(list(asks), len(asks)):
                seconds[name].append(await _time(asks[name], call))
    latencies = {name: Latency.of(each[workload.warm_up :]) for name, each in seconds.items()}
    title = f"One call at a time, each client with its own worker, {workload.timed:,} calls"
    print_latencies(title, "client", latencies)
    print("Every call is persistent, on a quorum queue. Direct reply-to stores no reply; the others' is durable.")
    ours, bare, _, faststream = latencies.values()
    goal_at_most(1, ours.p50_ms / faststream.p50_ms, "times FastStream's p50")
    goal_at_most(0.9, ours.p50_ms / bare.p50_ms, "times the bare loop's p50")
    goal_at_most(1, ours.p99_ms / bare.p99_ms, "times the bare loop's p99")


async def _compare_cpu(harness: Harness, api_url: str, workload: Workload, rounds: int) -> None:
    clients = {"Client.embedded": _embedded, "plain aiohttp": _plain_aiohttp}
    runs: dict[str, list[float]] = {name: [] for name in clients}
    for _ in range(rounds):
        for name, open_client in clients.items():
            async with open_client(harness, api_url) as ask:
                runs[name].append(await _cpu_per_call(ask, workload))
    cpu = {name: statistics.median(each) for name, each in runs.items()}
    title = f"No broker, {workload.timed:,} calls, {IN_FLIGHT} in flight, medians of {rounds}"
    print_rows(title, ("client", "CPU µs a call"), ((name, f"{each * 1e6:.0f}") for name, each in cpu.items()))
    ours, plain = cpu.values()
    goal_at_most(2, ours / plain, "times the CPU a call of plain aiohttp")


async def _time(ask: SendCall, call: Call) -> float:
    async with asyncio.timeout(STALL_TIMEOUT):
        started = time.perf_counter()
        reply = await ask(call)
        seconds = time.perf_counter() - started
    _verify(call, reply)
    return seconds


async def _cpu_per_call(ask: SendCall, workload: Workload) -> float:
    async def work(calls: Iterator[Call]) -> None:
        for call in calls:
            replies[call.id] = await ask(call)

    replies: dict[str, dict[str, Any]] = {}
    calls = list(workload)
    for part in (iter(calls[: workload.warm_up]), iter(calls[workload.warm_up :])):
        started = time.process_time()
        await asyncio.gather(*(work(part) for _ in range(IN_FLIGHT)))
    seconds = time.process_time() - started
    for call in calls:
        _verify(call, replies[call.id])
    return seconds / workload.timed


def _verify(call: Call, reply: dict[str, Any]) -> None:
    if "error" in orjson.loads(reply["content"]) or not call.is_answered_by(reply):
        raise ToolrelayError(f"The reply to {call.id} is wrong, so the figures would mean nothing: {reply}")


@asynccontextmanager
async def _client(url: str, queue: str) -> AsyncIterator[SendCall]:
    async with Client(url, queue=queue) as relay:
        yield lambda call: relay.run(call.as_openai())


@asynccontextmanager
async def _faststream(url: str, queue: str) -> AsyncIterator[SendCall]:
    async def ask(call: Call) -> Any:
        return orjson.loads((await broker.request(call.as_openai(), queue, persist=True)).body)

    async with RabbitBroker(url, logger=None) as broker:
        yield ask


@asynccontextmanager
async def _bare_loop(url: str, queue: str, *, is_durable: bool) -> AsyncIterator[SendCall]:
    async def ask(call: Call) -> Any:
        body, persistent = orjson.dumps(call.as_openai()), aio_pika.DeliveryMode.PERSISTENT
        message = aio_pika.Message(body, delivery_mode=persistent, correlation_id=call.id, reply_to=inbox.name)
        await channel.default_exchange.publish(message, queue)
        return orjson.loads((await replies.get()).body)

    replies: asyncio.Queue[AbstractIncomingMessage] = asyncio.Queue()
    async with await aio_pika.connect(url) as connection:
        channel = await connection.channel()
        if is_durable:
            inbox = await channel.declare_queue(f"{queue}.replies", durable=True)
        else:
            inbox = await channel.get_queue(DIRECT_REPLY_TO, ensure=False)
        await inbox.consume(replies.put, no_ack=True)
        yield ask


@asynccontextmanager
async def _embedded(harness: Harness, api_url: str) -> AsyncIterator[SendCall]:
    async def ask(call: Call) -> dict[str, Any]:
        return {"role": "tool", "content": (await relay.call("createProduct", call.arguments)).content}

    with patch.dict(os.environ, TOOLRELAY_SECRET_STORE_KEY=harness.api_key):
        async with Client.embedded(harness.functions) as relay:
            yield ask


@asynccontextmanager
async def _plain_aiohttp(harness: Harness, api_url: str) -> AsyncIterator[SendCall]:
    """The request alone: nothing is checked, escaped, redacted or retried."""

    async def ask(call: Call) -> dict[str, Any]:
        given = call.arguments
        query = f"?notify={str(given['notify']).lower()}" if "notify" in given else ""
        body = {"name": given["productName"], "price": given["price"]}
        if "tags" in given:
            body["metadata"] = {"tags": given["tags"]}
        async with session.post(f"{api_url}/v1/{given['shelf']}/products{query}", json=body) as response:
            return {"role": "tool", "content": await response.text()}

    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {harness.api_key}"}) as session:
        yield ask
