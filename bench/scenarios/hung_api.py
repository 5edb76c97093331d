"""10,000 calls to an API that never answers are queued first, then one to a healthy API."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import orjson

from bench.harness import Harness, Setup
from bench.report import goal_at_most, print_rows
from bench.workload import Call, Read, Workload, function, read_function

CALLS = 10_000
TIMEOUT = 2


@dataclass(frozen=True)
class HungRead(Read):
    """A read that must time out, or be stopped by the circuit breaker."""

    def accepts(self, result: Any) -> bool:
        return result["error"]["code"] in ("timeout", "circuit_open")


class HungReads(Workload):
    """A workload of reads to the hung API."""

    warm_up = 0

    def call(self, number: int) -> Call:
        return HungRead.numbered(number)


async def run(harness: Harness, calls: int, rounds: int) -> None:
    with harness.api(delay=3600) as hung_api:
        hanging = read_function(hung_api) | {"timeout": TIMEOUT}
        async with harness.run(Setup(lambda api_url: [function(api_url), hanging])) as run:
            await run.queues.fill(HungReads(CALLS))
            # Only now, so that all of them are ahead of the healthy call. The worker's start counts against it.
            worker = run.start_worker()
            seconds = await run.queues.ask(Workload(1).call(0))

    lines = (orjson.loads(line) for line in worker.output().splitlines() if '"call.finished"' in line)
    outcomes = Counter(line["outcome"] for line in lines)
    title = f"{CALLS:,} calls to a hung API (timeout {TIMEOUT} s), then one to a healthy API"
    print_rows(title, ("outcome", "calls"), ((outcome, f"{number:,}") for outcome, number in outcomes.items()))
    goal_at_most(10, seconds, "s to the healthy call's answer")
