"""The job as a FastMCP tool: `python -m bench.peers.fastmcp_server [--http PORT]`.

It is FastMCP at its fastest: a handwritten tool on aiohttp and uvloop, with no structured copy of the result,
no access log, and plain JSON responses unless `BENCH_ELICITS` says that it must be able to ask the user.
"""

import os
import sys
import time
from typing import Annotated, Literal

import structlog
import uvloop
from fastmcp import FastMCP
from pydantic import Field

from bench.peers.job import Product, StoreClient, log

server, store = FastMCP("store"), StoreClient()


@server.tool(name="createProduct", output_schema=None)
async def create_product(
    shelf: Literal["books", "toys"],
    productName: str,
    price: Annotated[float, Field(ge=0.01)],
    notify: bool | None = None,
    tags: list[str] | None = None,
) -> str:
    """Add a product to the catalog"""
    product = Product.model_construct(shelf=shelf, name=productName, price=price, notify=notify, tags=tags)
    started = time.perf_counter()
    async with store._session.post(product.url(), data=product.body()) as response:
        content = (await response.read()).decode()
    log.info(
        "call.finished",
        function="createProduct",
        outcome="ok" if response.ok else "http_error",
        http_status=response.status,
        duration_ms=round((time.perf_counter() - started) * 1000, 1),
    )
    return content


async def serve(port: int | None) -> None:
    await store.open()
    try:
        if port is None:
            await server.run_stdio_async(show_banner=False, log_level="warning")
        else:
            await server.run_http_async(
                show_banner=False,
                host="127.0.0.1",
                port=port,
                log_level="warning",
                json_response=not os.environ.get("BENCH_ELICITS"),
                uvicorn_config={"access_log": False},
            )
    finally:
        await store.close()


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer))
    uvloop.run(serve(int(sys.argv[2]) if sys.argv[1:] else None))
