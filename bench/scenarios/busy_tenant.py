"""One tenant's call is queued behind another's 1,500 to the same slow API."""

from dataclasses import dataclass, replace
from functools import partial

from bench.contenders import TOOLRELAY, Contender
from bench.harness import Harness
from bench.pressure import beside_taskiq, scripted_run
from bench.report import goal_at_most, print_rows
from bench.scripted_api import slow
from bench.workload import Read

BACKLOG = 1500
API_DELAY = 0.5
CONCURRENCY = 32


@dataclass(frozen=True)
class Wait:
    """How long the quiet tenant's call took."""

    seconds: float


async def run(harness: Harness, calls: int, rounds: int) -> None:
    figures = await beside_taskiq(partial(measure, harness), rounds)
    title = f"A call behind another tenant's {BACKLOG:,} to a {API_DELAY} s API, {CONCURRENCY} in flight"
    rows = ((name, f"{wait.seconds:.1f}") for name, wait in figures.items())
    print_rows(f"{title}, medians of {rounds}", ("worker", "seconds"), rows)
    goal_at_most(2, figures[TOOLRELAY.name].seconds, "s to its answer")


async def measure(harness: Harness, contender: Contender) -> Wait:
    async with scripted_run(harness, slow(API_DELAY), contender, settings={"CONCURRENCY": CONCURRENCY}) as (run, api):
        backlog = (replace(Read.numbered(number), tenant="busy") for number in range(BACKLOG))
        await run.queues.fill_with(backlog, contender)
        run.start_worker()
        await run.until(lambda: bool(api.arrivals), "call the API")
        seconds = await run.queues.ask(replace(Read.numbered(BACKLOG), tenant="quiet"), contender)
        api.recovered.set()
        await run.until_replied(BACKLOG)
    return Wait(seconds)
