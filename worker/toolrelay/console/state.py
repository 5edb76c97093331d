"""What a console is made of, and what every request finds under `CONSOLE`."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

from toolrelay.client.client import Client
from toolrelay.console.activity import Activity
from toolrelay.console.fleet import Fleet
from toolrelay.console.queues import QueueMonitor
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.core.text import escape_surrogates
from toolrelay.execution.executor import Executor
from toolrelay.execution.reports import Reporter


@dataclass(frozen=True)
class Local:
    """The functions of this process, and the client through which they are tried."""

    executor: Executor
    client: Client
    reporter: Reporter
    writing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Of two changes to one version of a file, the second has to find it changed."""


@dataclass(frozen=True)
class Console:
    """One console. It has local functions, a broker, or both."""

    settings: Settings
    may_edit: bool
    activity: Activity
    local: Local | None
    fleet: Fleet | None
    queues: QueueMonitor | None

    async def redacted(self, value: Any) -> Any:
        """Without the secrets of this process. What a worker sends has lost that worker's own."""
        return (await self.local.reporter.inspection()).redacted(value) if self.local else escape_surrogates(value)

    def require_local(self) -> Local:
        if not self.local:
            raise ToolrelayError("Editing and trying a function need its files. Start the console with --functions.")
        return self.local

    def require_queues(self) -> QueueMonitor:
        if not self.queues:
            raise ToolrelayError("In process there is no dead queue. Start the console with --amqp-url.")
        return self.queues


CONSOLE = web.AppKey("console", Console)
