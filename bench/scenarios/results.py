"""The backlog with its replies in the default results queue: a quorum queue, which costs the broker more."""

from bench.harness import Harness, Setup
from bench.queues import OWN_QUEUES
from bench.scenarios.backlog import compare


async def run(harness: Harness, calls: int, rounds: int) -> None:
    await compare(harness, max(calls // 4, 1000), rounds, Setup(replies=OWN_QUEUES.results), "the quorum results queue")
