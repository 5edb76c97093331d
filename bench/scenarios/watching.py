"""The backlog while a console watches, against the same with nobody watching."""

from contextlib import AsyncExitStack
from functools import partial

import psutil

from bench.harness import Harness
from bench.meter import Measurement, Meter, interleave
from bench.queues import CALLS
from bench.report import goal_at_most, print_table
from bench.workload import Workload
from toolrelay.console.activity import Activity
from toolrelay.console.process import open_site
from toolrelay.console.server import serve_console
from toolrelay.core.settings import load_settings


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload = Workload(max(calls, 5000))
    measures = {name: partial(_drain, harness, workload, is_watched=name == "watched") for name in ("alone", "watched")}
    figures = await interleave(measures, rounds)
    print_table(f"A backlog of {workload.timed:,} calls, every one counted, medians of {rounds}", "worker", figures)
    alone, watched = figures.values()
    goal_at_most(10, 100 * (watched.cpu_us_per_call / alone.cpu_us_per_call - 1), "percent more CPU a call")


async def _drain(harness: Harness, workload: Workload, *, is_watched: bool) -> Measurement:
    """The worker is paused while the queue fills, so that it is watched from its first call on."""
    async with harness.run() as run, AsyncExitStack() as stack:
        worker = psutil.Process(run.start_worker().pid)
        await run.until_logged("worker.ready")
        if is_watched:
            activity = await _watch(harness, stack)
            await run.until(lambda: bool(activity.reports()), "report")
        worker.suspend()
        await run.queues.fill(workload)
        worker.resume()
        await run.until_served(workload.warm_up)
        meter = Meter(worker.pid, harness.broker.pid)
        await run.until_served(len(workload))
        await run.until_replied(len(workload))
        figures = meter.read(workload.timed)
        if is_watched:
            await run.until(lambda: activity.totals == {"ok": len(workload)}, "report exact counts")
        return figures


async def _watch(harness: Harness, stack: AsyncExitStack) -> Activity:
    settings = load_settings(amqp_url=harness.broker.url, queue=CALLS)
    served = serve_console(settings, open_site(settings, "0"), may_edit=False, has_broker=True, functions=None)
    return (await stack.enter_async_context(served)).activity
