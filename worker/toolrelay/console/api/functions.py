"""The catalog: this process's own if it has one, and else a worker's."""

import asyncio
from collections import Counter
from typing import Any

from aiohttp import web

from toolrelay.console.api.requests import answer
from toolrelay.console.state import CONSOLE, Console
from toolrelay.core.errors import ToolrelayError

routes = web.RouteTableDef()


@routes.get("/api/functions")
async def list_functions(request: web.Request) -> web.Response:
    return answer(await _inspect(request.app[CONSOLE], None))


@routes.get("/api/function")
async def show_function(request: web.Request) -> web.Response:
    if details := await _inspect(request.app[CONSOLE], request.query.get("key", "")):
        return answer(details)
    raise web.HTTPNotFound(text="The catalog has no such function. It may have been renamed or removed.\n")


async def _inspect(console: Console, key: str | None) -> Any:
    if console.local:
        return await asyncio.to_thread((await console.local.reporter.inspection()).answer, key)
    assert console.fleet
    if not (reports := console.activity.reports()):
        raise ToolrelayError(console.fleet.error or "No worker answers. Start one, or give the console --functions.")
    workers = Counter(report.revision for report in reports)
    return await console.fleet.inspect(max(reports, key=lambda report: workers[report.revision]), key)
