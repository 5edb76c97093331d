"""One tenant's calls get 504s, or one caller's deadlines are too short. Others call the same function just after."""

import asyncio
from collections import Counter
from dataclasses import replace
from typing import Any

from bench.harness import Harness
from bench.pressure import scripted_run
from bench.report import goal_at_least, goal_at_most, print_outcomes
from bench.run import Run
from bench.scripted_api import GATEWAY_TIMEOUT, ScriptedApi
from bench.workload import Read

API_DELAY = 0.3
CALLS = 20
"""Of each party. It is twice the failures that open a breaker."""
TROUBLED, WARM_UP, BEFORE, AFTER = (range(part * CALLS, (part + 1) * CALLS) for part in range(4))
FAILING_TARGETS = {Read.numbered(number).target.encode() for number in TROUBLED}


async def fail_the_troubled(api: ScriptedApi, target: bytes) -> bytes | None:
    await asyncio.sleep(API_DELAY)
    return GATEWAY_TIMEOUT if target in FAILING_TARGETS else None


async def run(harness: Harness, calls: int, rounds: int) -> None:
    await measure(harness, "One tenant's 504s", troubled={"tenant": "troubled"}, others={"tenant": "other"})
    await measure(harness, "One caller's short deadlines", troubled={"deadline": API_DELAY / 2}, others={})


async def measure(harness: Harness, title: str, troubled: dict[str, Any], others: dict[str, Any]) -> None:
    async with scripted_run(harness, fail_the_troubled) as (run, _):
        run.start_worker()
        await _slowest(run, WARM_UP, others)
        before = await _slowest(run, BEFORE, others)
        outcomes = run.queues.verifier.outcomes
        outcomes.clear()
        await run.queues.fill_with(_reads(TROUBLED, troubled))
        await asyncio.sleep(2 * API_DELAY)  # By now each has failed once.
        after = await _slowest(run, AFTER, others)
        others_outcomes = Counter(outcomes)  # The backlog's replies are counted only when the run ends.
        await run.until_replied(CALLS)
    print_outcomes(f"{title}: its own {CALLS} calls, in one run", outcomes - others_outcomes)
    goal_at_least(CALLS, others_outcomes["ok"], "calls of others were ok")
    goal_at_most(50, (after - before) * 1000, "ms more than before, for the slowest of them")


async def _slowest(run: Run, numbers: range, fields: dict[str, Any]) -> float:
    return max(await asyncio.gather(*map(run.queues.ask, _reads(numbers, fields))))


def _reads(numbers: range, fields: dict[str, Any]) -> list[Read]:
    return [replace(Read.numbered(number), may_fail=True, **fields) for number in numbers]
