"""A console in the test's own event loop, and requests to it as its page makes them."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

import aiohttp
from yarl import URL

from tests.support import until
from toolrelay import Client
from toolrelay.console.process import open_site
from toolrelay.console.server import serve_console
from toolrelay.core.settings import load_settings


class OpenConsole:
    def __init__(self, url, session):
        self.url, self.session = url, session
        self.origin, self.token = URL(url).origin(), URL(url).query["token"]

    async def request(self, method, path, **options):
        """The status, and the JSON or else the text."""
        headers = {"Authorization": f"Bearer {self.token}"} | options.pop("headers", {})
        async with self.session.request(method, f"{self.origin}/{path}", headers=headers, **options) as response:
            return response.status, await (response.json() if "json" in response.content_type else response.text())

    async def get(self, path, **query):
        status, body = await self.request("GET", f"api/{path}", params=query)
        assert status == 200, body
        return body

    async def post(self, path, **body):
        return await self.request("POST", f"api/{path}", json=body)

    async def overview_when(self, condition):
        async def is_true():
            await asyncio.sleep(0.1)
            return condition(overview := await self.get("overview")) and overview

        return await until(is_true)


@asynccontextmanager
async def open_console(*, edit=False, **given):
    """It has a broker with `amqp_url`, and functions of its own with `functions`."""
    settings = load_settings(**given)
    site = open_site(settings, "0")
    async with AsyncExitStack() as stack:
        functions = None
        if "functions" in given:
            client = await stack.enter_async_context(Client.embedded(**given))
            functions = client.executor, client
        served = serve_console(settings, site, may_edit=edit, has_broker="amqp_url" in given, functions=functions)
        await stack.enter_async_context(served)
        yield OpenConsole(site.url, await stack.enter_async_context(aiohttp.ClientSession()))
