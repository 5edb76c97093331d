"""Calls that are sent while the workers run."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager

from bench.queues import RunQueues
from bench.workload import Call

STEADY_RATE = 200
"""Calls a second: few enough that none waits for another."""


async def feed(queues: RunQueues, calls: Iterator[Call], unanswered: int) -> None:
    """Sends the next call whenever one is answered, until there are no more."""

    async def one_by_one() -> None:
        for call in calls:
            await queues.ask(call)

    async with asyncio.TaskGroup() as lanes:
        for _ in range(unanswered):
            lanes.create_task(one_by_one())


@asynccontextmanager
async def steady_stream(queues: RunQueues, calls: Iterator[Call]) -> AsyncIterator[list[float]]:
    """Gives the seconds that each call of the block took. They leave by the clock, even during a stall."""
    latencies: list[float] = []

    async def ask(call: Call) -> None:
        latencies.append(await queues.ask(call))

    async def send() -> None:
        started = time.perf_counter()
        for number, call in enumerate(calls, 1):
            tasks.create_task(ask(call))
            await asyncio.sleep(started + number / STEADY_RATE - time.perf_counter())

    async with asyncio.TaskGroup() as tasks:
        sending = tasks.create_task(send())
        yield latencies
        sending.cancel()
