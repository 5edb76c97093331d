"""The dead queue. A replay or a purge names each message, so it never takes one that came after the confirmation."""

from typing import Annotated

import msgspec
from aiohttp import web

from toolrelay.admin.dead import list_dead, purge_dead, replay_dead
from toolrelay.console.api.requests import answer, change, read_body
from toolrelay.console.state import CONSOLE

routes = web.RouteTableDef()


class Selection(msgspec.Struct):
    """The messages that were confirmed."""

    keys: Annotated[list[str], msgspec.Meta(min_length=1)]
    resend: bool = False


@routes.post("/api/dead/list")
async def list_messages(request: web.Request) -> web.Response:
    """No GET, since looking at a message takes it and queues a copy."""
    console = request.app[CONSOLE]
    async with console.require_queues().dead_queue_lock:
        messages = await list_dead(console.settings, with_keys=True)
    return answer(await console.redacted(messages))


@routes.post("/api/dead/replay")
async def replay(request: web.Request) -> web.Response:
    console, selection = request.app[CONSOLE], await read_body(request, Selection)
    with change(request, "resend" if selection.resend else "replay", ", ".join(selection.keys)):
        async with console.require_queues().dead_queue_lock:
            replayed, stuck = await replay_dead(console.settings, selection.keys, resend=selection.resend)
    return answer({"replayed": replayed, "stuck": stuck})


@routes.post("/api/dead/purge")
async def purge(request: web.Request) -> web.Response:
    console, selection = request.app[CONSOLE], await read_body(request, Selection)
    with change(request, "purge", ", ".join(selection.keys)):
        async with console.require_queues().dead_queue_lock:
            return answer({"removed": await purge_dead(console.settings, selection.keys)})
