"""An MCP client calls one tool: `toolrelay mcp` beside FastMCP, each in one process, on each transport."""

import asyncio
import sys
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import orjson

from bench.harness import CHECKOUT, Harness
from bench.mcp_clients import STATELESS, WITH_SESSIONS, McpClient, over_http, over_pipes
from bench.meter import Measurement, Meter, interleave
from bench.report import goal_at_least, print_table
from bench.workload import Call, Workload, catalog
from toolrelay.core.errors import ToolrelayError
from toolrelay.local.process import LOOPBACK, free_port, is_listening

IN_FLIGHT = 32
RUN_TIMEOUT = 300
SERVERS = {
    "toolrelay": ["toolrelay", "mcp", "--log-level", "Debug"],
    "FastMCP": ["bench.peers.fastmcp_server"],
}


class Mode(NamedTuple):
    """A transport and protocol revision to measure."""

    is_http: bool = True
    revision: str = WITH_SESSIONS
    elicits: bool = False
    """The client can ask its user. In a session, both servers then have to answer with event streams."""


MODES = {
    "stdio": Mode(is_http=False),
    "HTTP, stateless": Mode(revision=STATELESS),
    "HTTP, session": Mode(),
    "HTTP, session with elicitation": Mode(elicits=True),
}


async def run(harness: Harness, calls: int, rounds: int) -> None:
    # A call costs several times what a queue's message does.
    workload = Workload(calls // 5)
    measures = {
        f"{mode}: {server}": partial(_run_once, harness, mode, server, workload) for mode in MODES for server in SERVERS
    }
    rows = await interleave(measures, rounds)
    print_table(f"{workload.timed:,} MCP calls, {IN_FLIGHT} in flight, medians of {rounds}", "server", rows)

    for mode in MODES:
        ours, theirs = (rows[f"{mode}: {server}"] for server in SERVERS)
        cpu = ours.cpu_us_per_call / theirs.cpu_us_per_call
        what = f"times the calls a second of FastMCP ({mode}), at {cpu:.2f} times its CPU a call"
        goal_at_least(2, ours.calls_per_second / theirs.calls_per_second, what)


async def _run_once(harness: Harness, mode: str, server: str, workload: Workload) -> Measurement:
    calls, log = list(workload), harness.folder / "mcp.log"
    try:
        async with asyncio.timeout(RUN_TIMEOUT), _connected(harness, MODES[mode], server, log) as (client, pid):
            await client.initialize(MODES[mode].elicits)
            await _call_all(calls[: workload.warm_up], client)
            meter = Meter(pid, harness.broker.pid)
            await _call_all(calls[workload.warm_up :], client)
            figures = meter.read(workload.timed)
        if (lines := log.read_text().count('"call.finished"')) != len(calls):
            raise ToolrelayError(f"{len(calls)} calls got {lines} log lines")
    except* (ToolrelayError, OSError) as group:
        cause = f"{group.exceptions[0]!r}. Its log ends:\n{log.read_text()[-2000:]}"
        raise ToolrelayError(f"{server} failed the job ({mode}): {cause}") from None
    return figures


async def _call_all(calls: Iterable[Call], client: McpClient) -> None:
    waiting = iter(calls)

    async def one_after_another() -> None:
        for call in waiting:
            result = await client.call(call.name, call.arguments)
            if result.get("isError") or not call.accepts(orjson.loads(result["content"][0]["text"])):
                raise ToolrelayError(f"{call.id} was answered {result}")

    await asyncio.gather(*(one_after_another() for _ in range(IN_FLIGHT)))


@asynccontextmanager
async def _connected(harness: Harness, mode: Mode, server: str, log: Path) -> AsyncIterator[tuple[McpClient, int]]:
    (is_http, revision, _), port, pipe = mode, free_port(), asyncio.subprocess.PIPE
    command = [sys.executable, "-m", *SERVERS[server], *(("--http", str(port)) if is_http else ())]
    with harness.api() as api_url, log.open("wb") as errors:
        harness.write_catalog(catalog(api_url))
        peer_variables = {"BENCH_API_URL": api_url, "BENCH_ELICITS": "1" if mode.elicits else ""}
        environment = harness.environment(FUNCTIONS=harness.functions) | peer_variables
        process = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=errors, env=environment, cwd=CHECKOUT
        )
        try:
            while is_http and process.returncode is None and not is_listening(port):
                await asyncio.sleep(0.05)
            async with over_http(f"http://{LOOPBACK}:{port}/mcp", revision) if is_http else over_pipes(process) as send:
                yield McpClient(send, revision), process.pid
        finally:
            if process.returncode is None:
                process.kill()
            await process.wait()
