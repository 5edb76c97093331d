"""Fetches a document, within limits of size and time."""

import asyncio

import aiohttp
from yarl import URL

from toolrelay.catalog.files.errors import MAX_BYTES
from toolrelay.core.errors import ToolrelayError
from toolrelay.core.settings import Settings
from toolrelay.core.tls import verifying_context


def download(url: URL, settings: Settings, *, stay_at_origin: bool) -> tuple[URL, bytes]:
    """Where the redirects ended, and what was there."""
    try:
        return asyncio.run(_download(url, settings, stay_at_origin))
    except TimeoutError:
        raise ToolrelayError(f"It did not arrive within {settings.timeout:g} s. Raise --timeout.") from None
    except aiohttp.ClientSSLError:
        raise ToolrelayError("Its certificate is not trusted. For a private authority, give --ca-file.") from None
    except (aiohttp.ClientError, ValueError) as error:
        # The error's own text holds the URL, which may hold a key.
        raise ToolrelayError(f"It cannot be fetched ({type(error).__name__}). Check the URL.") from None


async def _download(url: URL, settings: Settings, stay_at_origin: bool) -> tuple[URL, bytes]:
    async def guard(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        if stay_at_origin and request.url.origin() != url.origin():
            raise ToolrelayError("It redirects to another origin.")
        return await send(request)

    connector = aiohttp.TCPConnector(ssl=verifying_context(settings.ca_file))
    async with (
        asyncio.timeout(settings.timeout),
        aiohttp.ClientSession(connector=connector, proxy=settings.proxy, middlewares=[guard]) as session,
        session.get(url) as response,
    ):
        if response.status != 200:
            raise ToolrelayError(f"The server answered {response.status}. Check the URL, or import a saved copy.")
        data = bytearray()
        async for chunk in response.content.iter_any():
            data += chunk
            if len(data) > MAX_BYTES:
                raise ToolrelayError(f"It is over the limit of {MAX_BYTES >> 20} MiB.")
        return response.url, bytes(data)
