"""A TCP relay on loopback that can cut, mute or stall what passes through it."""

import asyncio
from contextlib import asynccontextmanager, suppress

from yarl import URL


class Relay:
    def __init__(self, url):
        self._target = URL(url)
        self._connections = {}
        """The two writers of each, and the first bytes that its client sent."""
        self._muted = set()
        self.stall_on = None
        """Bytes. A connection goes mute before the chunk that holds them reaches the server."""
        self.stalled = asyncio.Event()
        self.on_chunk = lambda _chunk, _is_from_client: None

    def lead_to(self, url):
        """New connections go there, as after a change in DNS."""
        self._target = URL(url)

    def cut(self, name=b""):
        """Every connection, or those that gave this name in their handshake."""
        for writer in self._writers(name):
            writer.transport.abort()

    def mute(self, name=b""):
        """The connections stay open and carry nothing. New ones work."""
        self._muted.update(self._writers(name))

    def _writers(self, name):
        return [writer for writers, opening in self._connections.items() if name in opening for writer in writers]

    async def serve(self, from_client, to_client):
        try:
            from_server, to_server = await asyncio.open_connection(self._target.host, self._target.port)
        except OSError:
            to_client.close()
            return
        opening = self._connections[to_client, to_server] = bytearray()
        await asyncio.gather(self._pass(from_client, to_server, opening), self._pass(from_server, to_client))

    async def _pass(self, reader, writer, opening=None):
        with suppress(OSError):
            while data := await reader.read(2**16):
                self.on_chunk(data, opening is not None)
                if opening is not None:
                    opening += data[: 1024 - len(opening)]
                    if self.stall_on and self.stall_on in data:
                        self._muted.add(writer)
                        self.stalled.set()
                if writer not in self._muted and not writer.is_closing():
                    writer.write(data)
        if writer not in self._muted:
            writer.close()


@asynccontextmanager
async def open_relay(url):
    relay = Relay(url)
    server = await asyncio.start_server(relay.serve, "127.0.0.1", 0)
    relay.url = str(URL(url).with_port(server.sockets[0].getsockname()[1]))
    try:
        yield relay
    finally:
        server.close()
        relay.cut()
