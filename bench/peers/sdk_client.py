"""The official SDK's client alone, as it comes: `CALLS IN_FLIGHT URL|COMMAND…`."""

import asyncio
import os
import sys
from collections.abc import Iterable

from mcp import Client, StdioServerParameters

from bench.workload import Call, Workload
from toolrelay.core.process import run_event_loop


async def call_all(client: Client, calls: Iterable[Call], in_flight: int) -> None:
    waiting = iter(calls)

    async def one_after_another() -> None:
        for call in waiting:
            if not call.accepts((await client.call_tool(call.name, call.arguments)).structured_content):
                raise ValueError(f"{call.id} got a wrong result")

    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))
    print(flush=True)


async def main(timed: str, in_flight: str, server: str, *arguments: str) -> None:
    workload = Workload(int(timed))
    calls = list(workload)
    async with Client(
        StdioServerParameters(command=server, args=[*arguments], env=dict(os.environ)) if arguments else server
    ) as client:
        await call_all(client, calls[: workload.warm_up], int(in_flight))
        await call_all(client, calls[workload.warm_up :], int(in_flight))
        sys.stdin.readline()


if __name__ == "__main__":
    run_event_loop(main(*sys.argv[1:]))
