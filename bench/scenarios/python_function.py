"""A Python function through the queue, beside the same function as a Taskiq task."""

import asyncio
from dataclasses import replace
from functools import partial

from bench.contenders import TASKIQ, TOOLRELAY, Contender, python_module
from bench.harness import Harness, Setup
from bench.meter import Measurement, Meter, interleave
from bench.report import goal_at_least, print_table
from bench.workload import Workload

SETUP = Setup(functions=lambda _api_url: [], settings={"MODULES": "bench.peers.product_tool"})
CONTENDERS = TOOLRELAY, replace(TASKIQ, command=python_module("bench.peers.python_taskiq_worker"))
_LAST_CALLS = 1000


async def run(harness: Harness, calls: int, rounds: int) -> None:
    measures = {each.name: partial(_drain, harness, each, Workload(calls)) for each in CONTENDERS}
    figures = await interleave(measures, rounds)
    print_table(f"A backlog of {calls:,} calls to an async def, medians of {rounds}", "worker", figures)
    own, peer = figures.values()
    what = f"times the calls a second of Taskiq, at {own.cpu_us_per_call / peer.cpu_us_per_call:.2f} times its CPU"
    goal_at_least(4, own.calls_per_second / peer.calls_per_second, what)


async def _drain(harness: Harness, contender: Contender, workload: Workload) -> Measurement:
    """No API counts these calls, so the replies are counted: seldom, but for the last."""
    async with harness.run(SETUP, contender) as run:
        await run.queues.fill(workload, contender)
        worker = run.start_worker()
        await run.until_replied(workload.warm_up)
        untimed, meter = await run.queues.reply_count(), Meter(worker.pid, harness.broker.pid)
        while worker.running and await run.queues.reply_count() < len(workload) - _LAST_CALLS:
            await asyncio.sleep(0.05)
        await run.until_replied(len(workload))
        return meter.read(max(len(workload) - untimed, 1))
