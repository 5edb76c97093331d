"""A turn of three writes to a slow API is cancelled during the first."""

import asyncio
import time
from collections import Counter

from bench.contenders import TOOLRELAY
from bench.harness import Harness
from bench.queues import CALLS, fresh_queues
from bench.report import goal_at_least, print_rows
from bench.workload import Workload, catalog
from toolrelay import Client

API_DELAY = 0.5
TURNS = 100


async def run(harness: Harness, calls: int, rounds: int) -> None:
    async with fresh_queues(harness.broker.url):
        with harness.api(API_DELAY) as api_url:
            harness.write_catalog(catalog(api_url))
            with harness.worker(TOOLRELAY, api_url) as worker:
                worker.wait_until(lambda: "worker.ready" in worker.output(), hint="")
                async with Client(harness.broker.url, queue=CALLS) as relay:
                    started = time.perf_counter()
                    outcomes = Counter(await asyncio.gather(*(_cancel_turn(relay, n) for n in range(TURNS))))
                    seconds = time.perf_counter() - started

    title = f"{TURNS} turns of three {API_DELAY} s writes, each cancelled during its first, ended in {seconds:.2f} s"
    print_rows(title, ("outcomes", "turns"), ((outcome, f"{number:,}") for outcome, number in outcomes.items()))
    goal_at_least(TURNS, outcomes["ok,cancelled,cancelled"], "turns were ok,cancelled,cancelled")


async def _cancel_turn(relay: Client, number: int) -> str:
    writes = [Workload(0).call(3 * number + position).as_openai() for position in range(3)]
    message_id = f"turn-{number}"
    turn = asyncio.create_task(relay.answer({"role": "assistant", "tool_calls": writes}, message_id=message_id))
    await asyncio.sleep(API_DELAY / 2)
    await relay.cancel(message_id)
    return ",".join(result.outcome for result in (await turn).results)
