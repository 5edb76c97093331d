"""The MCP server as a process: its parts, and the order in which they stop."""

import asyncio
from contextlib import AsyncExitStack

from toolrelay.client.client import Client
from toolrelay.client.options import Options
from toolrelay.core.address import ListenAddress, listen
from toolrelay.core.process import collect_garbage_rarely, stop_on_signal
from toolrelay.mcp.calls import CallRunner
from toolrelay.mcp.http import serve_http
from toolrelay.mcp.server import ToolServer
from toolrelay.mcp.shutdown import Shutdown
from toolrelay.mcp.stdio import serve_stdio
from toolrelay.mcp.tools import ToolList


async def run_process(client: Client, options: Options, address: ListenAddress | None, *, search: bool) -> None:
    shutdown = Shutdown()
    stop_on_signal(shutdown.request)
    collect_garbage_rarely()
    await serve(client, options, address, shutdown, search=search)


async def serve(
    client: Client, options: Options, address: ListenAddress | None, shutdown: Shutdown, *, search: bool = False
) -> None:
    """With no address, on standard input and output."""
    calls, tools = CallRunner(client, options), ToolList(client, search=search)
    server = ToolServer(calls, tools, shutdown)
    async with AsyncExitStack() as stack:
        bound = address and stack.enter_context(listen(address))
        await stack.enter_async_context(client)
        stack.push_async_callback(calls.finish)  # Those whose requests were cancelled.
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        stack.callback(tasks.create_task(tools.watch_catalog()).cancel)
        if address and bound:
            await serve_http(server, address, bound, calls, shutdown)
        else:
            await serve_stdio(server, shutdown)
