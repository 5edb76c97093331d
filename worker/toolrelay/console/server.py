"""Puts a console together, and serves it."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from urllib.parse import quote

from aiohttp import web

from toolrelay.client.client import Client
from toolrelay.console.activity import Activity
from toolrelay.console.app import create_app
from toolrelay.console.fleet import Fleet
from toolrelay.console.guard import Guard
from toolrelay.console.queues import QueueMonitor
from toolrelay.console.state import Console, Local
from toolrelay.core.address import ListenAddress
from toolrelay.core.settings import Settings
from toolrelay.core.text import comma_separated
from toolrelay.execution.executor import Executor
from toolrelay.execution.reports import REPORT_INTERVAL, Reporter

_FIRST_WATCH_TIMEOUT = 2
_SHUTDOWN_TIMEOUT = 5


@dataclass(frozen=True)
class Site:
    """Where a console listens. It is bound first, so that a port in use is told before anything else starts."""

    address: ListenAddress
    bound: socket.socket

    @property
    def url(self) -> str:
        host = socket.gethostname() if self.address.host in ("0.0.0.0", "::") else self.address.host_in_url
        return f"http://{host}:{self.bound.getsockname()[1]}/?token={quote(self.address.token, safe='')}"


@asynccontextmanager
async def serve_console(
    settings: Settings, site: Site, *, may_edit: bool, has_broker: bool, functions: tuple[Executor, Client] | None
) -> AsyncIterator[Console]:
    """`functions` are those of this process, with an open client that reaches them."""
    activity = Activity()
    local = Local(*functions, Reporter(functions[0])) if functions else None
    fleet, queues = (Fleet(settings, activity), QueueMonitor(settings)) if has_broker else (None, None)
    console = Console(settings, may_edit, activity, local, fleet, queues)
    app = create_app(console, Guard(site.address, comma_separated(settings.console_hosts or "")))
    async with asyncio.TaskGroup() as tasks, AsyncExitStack() as stack:
        if local:
            stack.enter_context(local.reporter)
            stack.callback(tasks.create_task(_keep_reporting(local.reporter, activity)).cancel)
        if fleet and queues:
            stack.callback(tasks.create_task(fleet.run()).cancel)
            stack.callback(tasks.create_task(queues.run()).cancel)
            with suppress(TimeoutError):  # So that a call made once the URL is known is seen.
                await asyncio.wait_for(fleet.has_tried.wait(), _FIRST_WATCH_TIMEOUT)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=_SHUTDOWN_TIMEOUT)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        await web.SockSite(runner, site.bound).start()
        yield console


async def _keep_reporting(reporter: Reporter, activity: Activity) -> None:
    while True:
        activity.add(await reporter.report())
        await asyncio.sleep(REPORT_INTERVAL)
