"""The three APIs of a run. They share a store of documents, which honours idempotency keys.

Each takes writes as an HTTP API, as an MCP server and from a Python function.
"""

import asyncio
import json
import random
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from tests.support import function, parameter
from tests.support.api import open_api
from tests.support.chaos.history import HTTP_KINDS, Api, Kind, Request
from tests.support.mcp_functions import ScriptedServer, server, tool
from tests.support.scripted_mcp import text

_KEYS = {
    Kind.READ: {"method": "GET"},
    Kind.PLAIN: {"method": "POST"},
    Kind.KEYED: {"method": "POST", "idempotencyHeader": "Idempotency-Key"},
    Kind.PUT: {"method": "PUT"},
    Kind.DELETE: {"method": "DELETE"},
    Kind.IDEMPOTENT: {"method": "PUT", "idempotent": True},
}


class Apis:
    def __init__(self, history, seed):
        self._history, self._chance = history, random.Random(seed)
        self._answering = asyncio.Event()
        self.functions, self.mcp_servers = [], []
        self._scripted, self._python_writes = [], {}

    def add(self, api, http, rate_limit):
        parameters = parameter("id", required=True), parameter("document", required=True)
        url = http.on("/", partial(self._serve_http, api)) + "?id={{id}}&document={{document}}"
        limit = {"rateLimit": rate_limit | {"group": "limited"}} if api is Api.LIMITED else {}
        self.functions += [
            function(function_name(api, kind), url, *parameters, **_KEYS[kind], **limit) for kind in HTTP_KINDS
        ]
        self._scripted.append(mcp := ScriptedServer(http))
        mcp.on_any_call = partial(self._serve_tool, api)
        self.mcp_servers.append(server(mcp.url, tool(function_name(api, Kind.MCP), *parameters, **limit), api=api))
        self._python_writes[function_name(api, Kind.PYTHON)] = http.port, {"rate_limit": limit.get("rateLimit")}

    def python_settings(self):
        return {"MODULES": "tests.support.chaos.python_writes", "VAR_PYTHON_WRITES": json.dumps(self._python_writes)}

    def hang(self):
        """The MCP servers also forget their sessions."""
        for mcp in self._scripted:
            mcp.sessions.clear()
        self._answering.clear()

    def recover(self):
        self._answering.set()

    async def _serve_http(self, api, request):
        return await self._serve(api, request.method, request.query, request.headers.get("Idempotency-Key"))

    async def _serve_tool(self, api, request):
        message = await request.json()
        answer = await self._serve(api, "POST", message["params"]["arguments"])
        return {"jsonrpc": "2.0", "id": message["id"], "result": text(answer)}

    async def _serve(self, api, method, arguments, key=None):
        """A request takes effect as it arrives, however late the answer is."""
        documents = self._history.documents
        seen = self._history.requests.setdefault(call_id := arguments["id"], [])
        is_repeat = key is not None and any(earlier.key == key for earlier in seen)
        seen.append(noted := Request(f"{call_id}/{len(seen)}", key, time.monotonic()))
        if method == "DELETE":
            documents.pop(arguments["document"], None)
        elif method != "GET" and not is_repeat:
            documents[arguments["document"]] = call_id
        if api is Api.HUNG:
            await self._answering.wait()
        await asyncio.sleep(self._chance.uniform(0, 0.05))
        return {"receipt": noted.receipt}


def function_name(api, kind):
    return f"{api}_{kind}"


@asynccontextmanager
async def open_apis(history, seed, rate_limit):
    apis = Apis(history, seed)
    async with AsyncExitStack() as stack:
        for api in Api:
            apis.add(api, await stack.enter_async_context(open_api()), rate_limit)
        yield apis
