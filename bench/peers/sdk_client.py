"""The official SDK's client alone, as it comes: `CALLS IN_FLIGHT URL|COMMAND…`."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable, Iterable

from mcp import Client, StdioServerParameters

from bench.workload import Call, Workload
from toolrelay.core.process import run_event_loop


async def call_all(ask: Callable[[Call], Awaitable[object]], calls: Iterable[Call], in_flight: int) -> None:
    waiting = iter(calls)

    async def one_after_another() -> None:
        for call in waiting:
            if not call.accepts(await ask(call)):
                raise ValueError(f"{call.id} got a wrong result")

    await asyncio.gather(*(one_after_another() for _ in range(in_flight)))


async def main(timed: str, in_flight: str, server: str, *arguments: str) -> None:
    workload = Workload(int(timed))
    calls = list(workload)
    async with Client(
        StdioServerParameters(command=server, args=[*arguments], env=dict(os.environ)) if arguments else server
    ) as client:

        async def ask(call: Call) -> object:
            return (await client.call_tool(call.name, call.arguments)).structured_content

        for part in (calls[: workload.warm_up], calls[workload.warm_up :]):
            await call_all(ask, part, int(in_flight))
            print(flush=True)
        sys.stdin.readline()


if __name__ == "__main__":
    run_event_loop(main(*sys.argv[1:]))
