"""What all the handlers share: reading a request, answering it, and the rule for changes."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from toolrelay.catalog.editing import FileChanged
from toolrelay.console.state import CONSOLE
from toolrelay.core import logs
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten

T = TypeVar("T")

_MAX_LOGGED_TARGET = 2000


async def read_body(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read(), type=shape)
    except (ValueError, RecursionError) as error:
        raise ToolrelayError(f"The request's body is not what the console's page sends: {error}.") from None


def answer(value: Any, status: int = 200) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), status=status, content_type="application/json")


def require_edit(request: web.Request) -> None:
    if not request.app[CONSOLE].may_edit:
        raise web.HTTPForbidden(text="This console changes nothing and calls nothing. Start it with --edit.\n")


@contextmanager
def change(request: web.Request, action: str, target: str) -> Iterator[None]:
    """Every change happens inside this. It needs `--edit`, and is logged even if it fails half way."""
    require_edit(request)
    is_done = False
    try:
        yield
        is_done = True
    finally:
        target = shorten(target, _MAX_LOGGED_TARGET)
        logs.logger().info("console.changed", action=action, target=target, done=is_done, client=request.remote)


@web.middleware
async def explain_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except ToolrelayError as error:
        text = await request.app[CONSOLE].redacted(f"{error}\n")
        return web.Response(text=text, status=409 if isinstance(error, FileChanged) else 400)
