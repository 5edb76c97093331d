"""Catalog entries for MCP servers, and a scripted server on the test API."""

import inspect
import json
import uuid

from aiohttp import web

from tests.support import parameter, scripted_mcp
from toolrelay.core.calls import Envelope
from toolrelay.core.settings import load_settings
from toolrelay.importers.mcp.address import ServerAddress
from toolrelay.importers.mcp.source import import_server
from toolrelay.importers.output_folder import OutputFolder

SCRIPTED = (parameter("action"), parameter("result", "object"), parameter("error", "object"))


def tool(name, *parameters, **keys):
    return {"name": name, "tool": name, "parameters": [*parameters], **keys}


def server(mcp, *tools, **keys):
    """An API. With no tools it has the scripted server's `read` and `write`."""
    tools = tools or (tool("read", *SCRIPTED, readOnly=True), tool("write", *SCRIPTED))
    mcp = {"url": mcp} if isinstance(mcp, str) else mcp
    return {"api": "server", "mcp": mcp, "isActive": True, "functions": list(tools), **keys}


async def import_into(path, *words, headers=(), overwrite=False):
    """`import mcp --activate`, in this process. Gives its summary."""
    folder, address = OutputFolder(path, activate=True, overwrite=overwrite), ServerAddress([*words], None)
    for header in headers:
        address.add_header(header)
    summary, _ = await import_server(address, folder, Envelope(), load_settings())
    summary.finish()
    return summary


class ScriptedServer:
    """Streamable HTTP, with sessions in the old protocol. `on_call` holds answers for the next calls, as the API's."""

    def __init__(self, api, version=scripted_mcp.OLD, path="/mcp"):
        self.api, self.version = api, version
        self.sessions, self.calls, self.on_call, self.pages = {}, [], [], [[]]
        self.on_lost_session = lambda: web.Response(status=404)
        self.on_any_call = None
        self.on_get = lambda _request: 405
        self.url = api.on(path, self._handle)

    def methods(self):
        return [seen.json.get("method") if seen.body else seen.method for seen in self.api.requests]

    async def _handle(self, request):
        message, id = json.loads(await request.read() or "{}"), request.headers.get("Mcp-Session-Id")
        if self.version != scripted_mcp.NEW and message.get("method") == "initialize":
            self.sessions[id := uuid.uuid4().hex] = request.headers
        elif self.version != scripted_mcp.NEW and id not in self.sessions:
            return self.on_lost_session() if id else 400
        if request.method == "GET":
            return await answer if inspect.isawaitable(answer := self.on_get(request)) else answer
        if request.method == "DELETE":
            del self.sessions[id]
        if not {"id", "method"} <= message.keys():
            return 202
        if message["method"] == "tools/call":
            self.calls.append(self.api.requests[-1])
            if (answer := self.on_call.pop(0) if self.on_call else self.on_any_call) is not None:
                answer = answer(request) if callable(answer) else answer
                return await answer if inspect.isawaitable(answer) else answer
        answer = scripted_mcp.answer_to(message, self.version, self.pages)
        return web.json_response(answer, headers={"Mcp-Session-Id": id} if id else {})
