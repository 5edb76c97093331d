"""A backlog of writes, for a worker whose standard output nobody reads for a while."""

import asyncio
import sys
import time

import aiohttp

from bench.harness import CHECKOUT, Harness
from bench.queues import STALL_TIMEOUT, RunQueues, fresh_queues
from bench.report import goal_at_least, goal_at_most
from bench.workload import Workload, catalog
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, free_port


async def run(harness: Harness, calls: int, rounds: int) -> None:
    workload, port = Workload(max(calls, 10_000)), free_port()
    async with fresh_queues(harness.broker.url) as queues:
        with harness.api() as api_url:
            harness.write_catalog(catalog(api_url))
            await queues.fill(workload)
            worker = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", "toolrelay", "run", harness.functions),
                env=harness.environment(HTTP_PORT=port),
                cwd=CHECKOUT,
                stdout=asyncio.subprocess.PIPE,
            )
            assert worker.stdout
            try:
                answered = await until_replies_cease(queues)
                started = time.perf_counter()
                statuses = [await probe(port, path) for path in ("healthz", "readyz")]
                probe_ms = 1000 * (time.perf_counter() - started)
                log = asyncio.create_task(worker.stdout.read())
                await until_replies_cease(queues, after=len(workload) - 1)
                worker.terminate()
                lines = (await log).count(b'"call.finished"')
            finally:
                if worker.returncode is None:
                    worker.kill()
                await worker.wait()
            await queues.verify()

    if statuses[0] != 200 or lines != len(workload):
        raise ToolrelayError(f"/healthz answered {statuses[0]}, and {len(workload)} calls got {lines} log lines.")
    print(f"Unread, it answered {answered:,} calls, and /readyz {statuses[1]}. Read again, it answered and logged all.")
    goal_at_least(1, len(workload) - answered, "calls left in the queue meanwhile")
    goal_at_most(250, probe_ms, "ms for both probes")


async def until_replies_cease(queues: RunQueues, after: int = 0) -> int:
    """Gives their number, once it is past `after` and has stood for a second."""
    deadline, before = time.monotonic() + STALL_TIMEOUT, 0
    while (replies := await queues.reply_count()) <= after or replies != before:
        if time.monotonic() > deadline:
            raise ToolrelayError(f"The worker had sent {replies} replies after {STALL_TIMEOUT} s.")
        before = replies
        await asyncio.sleep(1)
    return replies


async def probe(port: int, path: str) -> int:
    async with aiohttp.request("GET", f"http://{LOOPBACK}:{port}/{path}") as response:
        return response.status
