"""The API that every worker calls: `python -m bench.api PORT KEY [DELAY [CERTIFICATE]]`.

It shares the cores with the worker, so it knows only as much HTTP as aiohttp's requests need.
A POST is answered with its own target and body, and a GET with its target and as many products as its `limit` asks for,
which lets the replies be checked.
`GET /served/N` is answered once N requests have been, which lets the harness wait without polling.
"""

import asyncio
import re
import ssl
import sys
from typing import cast

import uvloop

from bench.workload import listing

CONTENT_LENGTH = re.compile(rb"\r\ncontent-length: *(\d+)", re.IGNORECASE)
RESPONSE = b"HTTP/1.1 %b\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%b"


class StoreApi:
    """The API's logic: it checks the key, answers requests after its delay, and counts them."""

    def __init__(self, key: str, delay: float) -> None:
        self.authorization = f": Bearer {key}".encode()  # A connection's token goes on after the key.
        self.delay = delay
        self.served = 0
        self.watchers: dict[int, HttpConnection] = {}

    def handle(self, connection: "HttpConnection", head: bytes, body: bytes) -> None:
        method, target, _ = head.split(b" ", 2)
        if target.startswith(b"/served/"):
            self.watch(connection, int(target.removeprefix(b"/served/")))
        elif self.authorization not in head:
            connection.respond(b"401 Unauthorized")
        elif self.delay:
            asyncio.get_running_loop().call_later(self.delay, self.serve, connection, method, target, body)
        else:
            self.serve(connection, method, target, body)

    def serve(self, connection: "HttpConnection", method: bytes, target: bytes, body: bytes) -> None:
        if method == b"GET":
            products = listing(int(target.rpartition(b"limit=")[2]))
            connection.respond(b"200 OK", b'{"target":"%b","products":%b}' % (target, products))
        else:
            connection.respond(b"201 Created", b'{"target":"%b","product":%b}' % (target, body))
        self.served += 1
        if watcher := self.watchers.pop(self.served, None):
            watcher.respond(b"200 OK")

    def watch(self, connection: "HttpConnection", count: int) -> None:
        if self.served >= count:
            connection.respond(b"200 OK")
        else:
            self.watchers[count] = connection


class HttpConnection(asyncio.Protocol):
    """One client's connection, from which requests are parsed."""

    def __init__(self, store: StoreApi) -> None:
        self.store = store
        self.received = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self.received += data
        while (blank_line := self.received.find(b"\r\n\r\n")) >= 0:
            start = blank_line + 4
            head = self.received[:start]
            length = CONTENT_LENGTH.search(head)
            end = start + (int(length[1]) if length else 0)
            if len(self.received) < end:
                return
            body, self.received = self.received[start:end], self.received[end:]
            self.store.handle(self, head, body)

    def respond(self, status: bytes, body: bytes = b"{}") -> None:
        if not self.transport.is_closing():
            self.transport.write(RESPONSE % (status, len(body), body))


async def serve(port: str, key: str, delay: str = "0", certificate: str | None = None) -> None:
    store, tls = StoreApi(key, float(delay)), None
    if certificate:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(certificate)
    loop = asyncio.get_running_loop()
    server = await loop.create_server(lambda: HttpConnection(store), "127.0.0.1", int(port), backlog=4096, ssl=tls)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
