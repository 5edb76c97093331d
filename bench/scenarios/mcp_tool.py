"""A tool of an MCP server through the queue, beside the official SDK's client calling it with no queue at all."""

import asyncio
import os
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import orjson

from bench.contenders import TOOLRELAY
from bench.harness import CHECKOUT, Harness
from bench.meter import Measurement, Meter, interleave
from bench.peers.sdk_client import call_all
from bench.report import goal_at_most, print_table
from bench.workload import Call, Workload, function
from toolrelay import Client
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, Process, free_port, is_listening

IN_FLIGHT = 32
SERVER = [sys.executable, "-m", "bench.peers.sdk_server"]
MODES = ("stdio", "HTTP, stateless", "HTTP, session")


async def run(harness: Harness, calls: int, rounds: int) -> None:
    # The server spends several times as long on a call as a worker does.
    workload = Workload(calls // 10)
    measures = {
        f"{mode}: {name}": partial(measure, harness, mode, workload)
        for mode in MODES
        for name, measure in (("toolrelay", _through_the_queue), ("SDK client", _sdk_client))
    }
    measures["stdio: toolrelay, backlog"] = partial(_through_the_queue, harness, "stdio", workload, workload.timed)
    rows = await interleave(measures, rounds)
    print_table(f"{workload.timed:,} calls to an MCP tool, {IN_FLIGHT} in flight, medians of {rounds}", "caller", rows)
    for mode in MODES:
        ratio = rows[f"{mode}: toolrelay"].cpu_us_per_call / rows[f"{mode}: SDK client"].cpu_us_per_call
        goal_at_most(1.3, ratio, f"times the CPU of the SDK's client alone ({mode})")
    ratio = rows["stdio: toolrelay, backlog"].cpu_us_per_call / rows["stdio: SDK client"].cpu_us_per_call
    goal_at_most(1.3, ratio, "times the CPU of the SDK's client alone (stdio, with all calls queued at once)")


async def _through_the_queue(
    harness: Harness, mode: str, workload: Workload, in_flight: int = IN_FLIGHT
) -> Measurement:
    """The worker's CPU, while a client keeps that many calls in flight."""
    calls, queue = list(workload), f"mcp-tool-{secrets.token_hex(4)}"
    with _server(harness, mode) as url:
        mcp = {"url": url} if url else {"command": SERVER, "env": {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}}
        parameters = [each for each in function("")["parameters"] if "secret" not in each]
        tool = {"name": "createProduct", "tool": "createProduct", "parameters": parameters}
        harness.write_catalog([{"api": "shop", "mcp": mcp, "isActive": True, "functions": [tool]}])
        async with Client(harness.broker.url, queue=queue) as relay:

            async def ask(call: Call) -> object:
                return orjson.loads((await relay.call(call.name, call.arguments)).content)

            with harness.worker(TOOLRELAY, "", QUEUE=queue, ALLOW_COMMANDS=True) as worker:
                await call_all(ask, calls[: workload.warm_up], IN_FLIGHT)
                meter = Meter(worker.pid, harness.broker.pid)
                await call_all(ask, calls[workload.warm_up :], in_flight)
                return meter.read(workload.timed)


async def _sdk_client(harness: Harness, mode: str, workload: Workload) -> Measurement:
    """The peer writes a line after its warm-up and one at its end, and then waits to be measured."""
    with _server(harness, mode) as url:
        arguments = ("bench.peers.sdk_client", str(workload.timed), str(IN_FLIGHT), *([url] if url else SERVER))
        pipe = asyncio.subprocess.PIPE
        client = await asyncio.create_subprocess_exec(
            sys.executable, "-m", *arguments, stdin=pipe, stdout=pipe, cwd=CHECKOUT
        )
        assert client.stdout
        try:
            await client.stdout.readline()
            meter = Meter(client.pid, harness.broker.pid)
            if not await client.stdout.readline():
                raise ToolrelayError(f"The SDK's client failed the job ({mode}).")
            return meter.read(workload.timed)
        finally:
            await client.communicate(b"\n")


@contextmanager
def _server(harness: Harness, mode: str) -> Iterator[str | None]:
    """Gives its URL. On stdio, each caller starts its own."""
    if mode == "stdio":
        yield None
        return
    port = free_port()
    command: list[str | Path] = [*SERVER, str(port), *(["--sessions"] if mode.endswith("session") else [])]
    server = Process("The MCP server", command, log=harness.folder / "mcp-server.log", cwd=CHECKOUT)
    try:
        server.wait_until(lambda: is_listening(port), hint="Is the `bench` extra installed?")
        yield f"http://{LOOPBACK}:{port}/mcp"
    finally:
        server.kill()
