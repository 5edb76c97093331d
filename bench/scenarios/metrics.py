"""The backlog with metrics on and being scraped, against the same without."""

import asyncio
import re
from contextlib import suppress
from functools import partial

import aiohttp

from bench.contenders import TOOLRELAY
from bench.harness import Harness, Setup
from bench.meter import Measurement, interleave
from bench.report import goal_at_most, print_table
from bench.workload import Workload
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, free_port

SCRAPE_INTERVAL = 0.5
COUNTED = re.compile(r'^toolrelay_calls_total\{.*outcome="ok"\} [1-9]', re.MULTILINE)


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload = Workload(max(calls, 5000))
    measures = {"off": partial(harness.drain, TOOLRELAY, workload), "on": partial(_drain_scraped, harness, workload)}
    figures = await interleave(measures, rounds)
    print_table(
        f"A backlog of {workload.timed:,} calls, scraped twice a second, medians of {rounds}", "metrics", figures
    )
    off, on = figures.values()
    goal_at_most(5, 100 * (on.cpu_us_per_call / off.cpu_us_per_call - 1), "percent more CPU a call")


async def _drain_scraped(harness: Harness, workload: Workload) -> Measurement:
    port, pages = free_port(), list[str]()
    scraping = asyncio.create_task(_scrape(port, pages))
    try:
        figures = await harness.drain(TOOLRELAY, workload, Setup(settings={"HTTP_PORT": port}))
    finally:
        scraping.cancel()
        await asyncio.wait([scraping])
    if not any(map(COUNTED.search, pages)):
        raise ToolrelayError(f"None of {len(pages)} scrapes showed a call, so the figures would mean nothing.")
    return figures


async def _scrape(port: int, pages: list[str]) -> None:
    async with aiohttp.ClientSession() as session:
        while True:
            with suppress(aiohttp.ClientConnectionError):  # The worker has not started yet, or has stopped.
                async with session.get(f"http://{LOOPBACK}:{port}/metrics") as response:
                    pages.append(await response.text())
            await asyncio.sleep(SCRAPE_INTERVAL)
