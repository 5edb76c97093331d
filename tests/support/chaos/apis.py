"""The three APIs of a run. They share a store of documents, which honours idempotency keys."""

import asyncio
import random
import time
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from tests.support import function, parameter
from tests.support.api import open_api
from tests.support.chaos.history import Api, Kind, Request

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
        self.functions = []

    def hang(self):
        self._answering.clear()

    def recover(self):
        self._answering.set()

    async def serve(self, api, request):
        """A request takes effect as it arrives, however late the answer is."""
        documents = self._history.documents
        seen = self._history.requests.setdefault(call_id := request.query["id"], [])
        key = request.headers.get("Idempotency-Key")
        is_repeat = key is not None and any(earlier.key == key for earlier in seen)
        seen.append(noted := Request(f"{call_id}/{len(seen)}", key, time.monotonic()))
        if request.method == "DELETE":
            documents.pop(request.query["document"], None)
        elif request.method != "GET" and not is_repeat:
            documents[request.query["document"]] = call_id
        if api is Api.HUNG:
            await self._answering.wait()
        await asyncio.sleep(self._chance.uniform(0, 0.05))
        return {"receipt": noted.receipt}


def function_name(api, kind):
    return f"{api}_{kind}"


@asynccontextmanager
async def open_apis(history, seed, rate_limit):
    apis = Apis(history, seed)
    parameters = parameter("id", required=True), parameter("document", required=True)
    async with AsyncExitStack() as stack:
        for api in Api:
            server = await stack.enter_async_context(open_api())
            url = server.on("/", partial(apis.serve, api)) + "?id={{id}}&document={{document}}"
            limit = {"rateLimit": rate_limit | {"group": "limited"}} if api is Api.LIMITED else {}
            apis.functions += [
                function(function_name(api, kind), url, *parameters, **_KEYS[kind], **limit) for kind in Kind
            ]
        yield apis
