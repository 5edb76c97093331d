"""A small shop's API on loopback, and the functions that call it."""

import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

from aiohttp import web
from aiohttp.typedefs import Handler

from toolrelay.core import exactjson
from toolrelay.local.process import LOOPBACK

FUNCTIONS = Path(__file__).with_name("functions.yaml")


@asynccontextmanager
async def open_store(on_request: Callable[[str], None]) -> AsyncIterator[dict[str, str]]:
    """Yields the variables that a worker needs to reach it."""
    key = secrets.token_hex(16)
    products: dict[str, dict[str, Any]] = {"1": {"id": 1, "name": "Dune", "price": Decimal("9.90")}}

    @web.middleware
    async def authenticate(request: web.Request, handler: Handler) -> web.StreamResponse:
        is_authorized = request.headers.get("Authorization") == f"Bearer {key}"
        response = await handler(request) if is_authorized else _json(401, {"error": "unknown key"})
        on_request(f"{request.method} {request.path_qs} {await request.text()}".rstrip() + f"  -> {response.status}")
        return response

    async def get_product(request: web.Request) -> web.Response:
        product = products.get(request.match_info["id"])
        return _json(200, product) if product else _json(404, {"error": "no such product"})

    async def create_product(request: web.Request) -> web.Response:
        fields = exactjson.loads(await request.read())
        number = len(products) + 1
        products[str(number)] = {"id": number, **fields}
        return _json(201, products[str(number)])

    app = web.Application(middlewares=[authenticate])
    app.add_routes([web.get("/products/{id}", get_product), web.post("/products", create_product)])
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, 0).start()
        url = f"http://{LOOPBACK}:{runner.addresses[0][1]}"
        yield {"TOOLRELAY_VAR_STORE_URL": url, "TOOLRELAY_SECRET_STORE_KEY": key}
    finally:
        await runner.cleanup()


def _json(status: int, body: Any) -> web.Response:
    return web.Response(status=status, body=exactjson.dumps(body), content_type="application/json")
