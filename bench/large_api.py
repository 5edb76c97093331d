"""An API that sends one large list in each of the ways that a body can come, no faster than it is read."""

import gzip
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import web

from bench.workload import listing
from toolrelay.local.process import LOOPBACK, free_port

_PIECE = 2**16


def products_in(mebibytes: float) -> int:
    return int(mebibytes * 2**20 * 1000 / len(listing(1000)))


@asynccontextmanager
async def open_large_api(products: int) -> AsyncIterator[str]:
    """Gives its URL. The path is the way: `/chunked`, `/gzip`, `/error`, or any other for a plain body."""
    plain = b'{"products":%b}' % listing(products)
    compressed = gzip.compress(plain, 6)

    async def answer(request: web.Request) -> web.StreamResponse:
        way = request.match_info["way"]
        body = compressed if way == "gzip" else plain
        response = web.StreamResponse(status=400 if way == "error" else 200)
        response.content_type = "application/json"
        if way == "gzip":
            response.headers["Content-Encoding"] = "gzip"
        if way != "chunked":
            response.content_length = len(body)
        with suppress(ConnectionError):
            await response.prepare(request)
            for start in range(0, len(body), _PIECE):
                await response.write(body[start : start + _PIECE])
        return response

    app = web.Application()
    app.router.add_get("/{way}", answer)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port := free_port(), backlog=4096).start()
        yield f"http://{LOOPBACK}:{port}"
    finally:
        await runner.cleanup()
