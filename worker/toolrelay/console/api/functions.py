"""The catalog: this process's own if it has one, and else a worker's."""

import asyncio
from typing import Any

from aiohttp import web

from toolrelay.console.api.requests import answer
from toolrelay.console.state import CONSOLE, Console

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
    return await console.fleet.inspect(key)
