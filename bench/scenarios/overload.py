"""Writes with 5 s deadlines arrive at 1.5 times the rate at which one worker can send them to a slow API."""

import asyncio
import time
from dataclasses import replace

from bench.harness import Harness
from bench.pressure import DEFAULT_CONCURRENCY, scripted_run
from bench.report import goal_at_least, goal_at_most, print_outcomes
from bench.scripted_api import slow
from bench.workload import Workload
from toolrelay.core.errors import ToolrelayError

API_DELAY = 1
DEADLINE = 5
SECONDS = 25
CAPACITY = DEFAULT_CONCURRENCY / API_DELAY
RATE = 1.5 * CAPACITY
WRITES = round(RATE * SECONDS)


async def run(harness: Harness, calls: int, rounds: int) -> None:
    async with scripted_run(harness, slow(API_DELAY)) as (run, api):
        run.start_worker()
        await run.until_logged("worker.ready")
        replies = []
        started = time.perf_counter()
        async with asyncio.TaskGroup() as tasks:
            for number in range(WRITES):
                await asyncio.sleep(started + number / RATE - time.perf_counter())
                write = replace(Workload(0).call(number), deadline=DEADLINE, may_fail=True)
                replies.append(tasks.create_task(run.queues.ask(write)))

    outcomes, sent = run.queues.verifier.outcomes, len(api.arrivals)
    ok, unknown = outcomes["ok"], outcomes["outcome_unknown"]
    if sent > ok + unknown:
        raise ToolrelayError(f"The API got {sent} writes, but only {ok + unknown} were answered as perhaps sent.")
    title = f"{RATE:g} writes a second for {SECONDS} s to a {API_DELAY} s API, with {DEADLINE} s deadlines, in one run"
    print_outcomes(title, outcomes)
    waits = [reply.result() for reply in replies]
    late = sum(seconds > DEADLINE for seconds in waits)
    print(f"{late:,} replies came after their deadline. The slowest took {max(waits):.1f} s.")
    # A write can start until one call's time before the last deadline.
    goal_at_least(90, 100 * ok / (CAPACITY * (SECONDS + DEADLINE - API_DELAY)), "% of capacity ok")
    goal_at_most(1, 100 * unknown / sent, "% of those sent unknown")
    goal_at_most(0, WRITES - ok - unknown - outcomes["expired"], "of the rest were not expired")
