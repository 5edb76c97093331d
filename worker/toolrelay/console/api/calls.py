"""The latest calls."""

from aiohttp import web

from toolrelay.console.api.requests import answer
from toolrelay.console.state import CONSOLE

routes = web.RouteTableDef()

_PAGE_SIZE = 100
_FILTERS = ("function", "outcome", "tenant", "id")


@routes.get("/api/calls")
async def list_calls(request: web.Request) -> web.Response:
    filters = {key: text for key in _FILTERS if (text := request.query.get(key, "").strip())}
    before = request.query.get("before", "")
    calls = request.app[CONSOLE].activity.calls(
        filters, int(before[:18]) if before.isdecimal() else None, _PAGE_SIZE + 1
    )
    return answer({"calls": [call.as_json() for call in calls[:_PAGE_SIZE]], "hasOlder": len(calls) > _PAGE_SIZE})


@routes.get(r"/api/calls/{number:[0-9]{1,18}}")
async def show_call(request: web.Request) -> web.Response:
    number = int(request.match_info["number"])
    for call in request.app[CONSOLE].activity.calls({}, number + 1, 1):
        if call.number == number:
            return answer(call.as_json())
    raise web.HTTPNotFound(text="This call is no longer among the latest. Look for its id in the worker's log.\n")
