"""A console as a process of its own, or beside the worker of `dev`."""

import asyncio
import secrets
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout

from toolrelay.client.client import Client
from toolrelay.console.server import Site, serve_console
from toolrelay.core.address import listen, parse_address
from toolrelay.core.process import stop_on_signal
from toolrelay.core.settings import Settings
from toolrelay.execution.executor import Executor


def open_site(settings: Settings, http: str) -> Site:
    token = (settings.console_token or "").strip() or secrets.token_urlsafe(24)
    address = parse_address(http, token, "TOOLRELAY_CONSOLE_TOKEN")
    return Site(address, listen(address))


async def run_console(settings: Settings, site: Site, *, may_edit: bool, has_broker: bool, has_functions: bool) -> None:
    """Until SIGTERM or Ctrl-C. Its functions are tried in this process, even beside a fleet."""
    stopping = asyncio.Event()
    async with AsyncExitStack() as stack:
        functions = None
        if has_functions:
            client = await stack.enter_async_context(Client.embedded(**settings.model_dump(exclude_unset=True)))
            functions = client.executor, client
        console = serve_console(settings, site, may_edit=may_edit, has_broker=has_broker, functions=functions)
        await stack.enter_async_context(console)
        stop_on_signal(stopping.set)
        print(site.url, flush=True)
        with redirect_stdout(sys.stderr):  # For what a Python function prints.
            await stopping.wait()


@asynccontextmanager
async def serve_beside_worker(site: Site, executor: Executor) -> AsyncIterator[None]:
    """Its functions are the worker's own, and are tried through the queue."""
    settings = executor.settings
    async with (
        Client(settings.amqp_url, queue=settings.queue) as client,
        serve_console(settings, site, may_edit=True, has_broker=True, functions=(executor, client)),
    ):
        yield
