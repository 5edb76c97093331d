"""The HTTP endpoints `/healthz`, `/readyz` and `/metrics`."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from toolrelay.core.errors import ToolrelayError
from toolrelay.execution.executor import Executor
from toolrelay.worker.gauges import create_registry
from toolrelay.worker.worker import Worker


@asynccontextmanager
async def serve_monitoring(executor: Executor, worker: Worker) -> AsyncIterator[None]:
    registry = create_registry(executor, worker)

    async def health(_request: web.Request) -> web.Response:
        """Stays good without a broker: a restart would not bring that back, and would cut calls off."""
        return web.Response(text="alive\n")

    async def readiness(_request: web.Request) -> web.Response:
        return (
            web.Response(text="consuming\n")
            if worker.is_consuming
            else web.Response(status=503, text="not consuming\n")
        )

    async def scrape(_request: web.Request) -> web.Response:
        text = await asyncio.to_thread(generate_latest, registry)
        return web.Response(body=text, headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", health), web.get("/readyz", readiness), web.get("/metrics", scrape)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await _listen(runner, executor.settings.http_host, executor.settings.http_port)
        yield
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, host: str, port: int | None) -> None:
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "No such host"
        raise ToolrelayError(
            f"Cannot serve probes on {host}:{port}: {cause}. Change --http-port or --http-host."
        ) from None
