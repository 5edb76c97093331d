"""The connections to each origin. aiohttp dials them, and the idle ones are kept here.

Handing one back to aiohttp and asking for it again costs more than writing a request on it.
"""

import socket
import time
from collections import deque
from functools import lru_cache
from importlib.metadata import version
from ssl import SSLContext
from weakref import WeakValueDictionary

from aiohttp import AddrInfoType, ClientRequest, ClientTimeout, TCPConnector
from aiohttp.connector import Connection
from yarl import URL

from toolrelay.backends.http.compression import ACCEPTED_ENCODINGS
from toolrelay.backends.http.egress import is_public
from toolrelay.core.deadlines import Deadlines
from toolrelay.core.settings import Settings
from toolrelay.core.tls import verifying_context

# A write on a connection that the server is just closing cannot be told from one that it ran. No common server
# closes an idle connection within a second.
_WRITE_IDLE_SECONDS = 1.0
_IDLE_SECONDS = 15.0
_NO_TIMEOUT = ClientTimeout(total=None)
_HEADERS = {"User-Agent": f"toolrelay/{version('toolrelay')}", "Accept-Encoding": ACCEPTED_ENCODINGS}


class PrivateAddress(OSError):
    """A host that has to be public resolved to an address that is not."""


class Pool:
    """The connections to one origin. The one that was used last is used next, so that a surplus can expire."""

    def __init__(
        self, connector: TCPConnector, route: ClientRequest, max_idle_seconds: float, sweeps: Deadlines["Pool"]
    ) -> None:
        self.headers = route.headers
        """Those that every request there has."""
        self.needs_whole_url = route.proxy is not None and not route.is_ssl()
        self._connector, self._route = connector, route
        self._max_idle_seconds, self._sweeps = max_idle_seconds, sweeps
        self._idle: deque[tuple[Connection, float]] = deque()
        """Each with the time at which it expires, the earliest first."""

    async def dial(self) -> Connection:
        return await self._connector.connect(self._route, [], _NO_TIMEOUT)

    def take_idle(self) -> Connection | None:
        if self._idle and self._idle[-1][1] > time.monotonic():
            return self._idle.pop()[0]
        return None

    def put_back(self, connection: Connection) -> None:
        expires_at = time.monotonic() + self._max_idle_seconds
        self._idle.append((connection, expires_at))
        if self not in self._sweeps.pending:
            self._sweeps.set(self, expires_at)

    def close_expired(self) -> None:
        while self._idle and self._idle[0][1] <= time.monotonic():
            self._idle.popleft()[0].close()
        if self._idle:
            self._sweeps.set(self, self._idle[0][1])

    def abort_idle(self) -> None:
        """What silently dropped one connection, such as a NAT or a restarted proxy, has dropped its neighbours too."""
        while self._idle:
            connection, _ = self._idle.pop()
            if connection.transport:
                connection.transport.abort()
            connection.close()


class Pools:
    """The pools of all origins."""

    def __init__(self, settings: Settings) -> None:
        self._ssl = verifying_context(settings.ca_file)
        self._proxy = URL(settings.proxy) if settings.proxy else None
        self._connectors: dict[bool, TCPConnector] = {}
        self._sweeps = Deadlines(Pool.close_expired)
        self._in_use: WeakValueDictionary[tuple[object, ...], Pool] = WeakValueDictionary()
        self.get = lru_cache(maxsize=1024)(self._get)

    def _get(self, origin: URL, tls: SSLContext | bool, must_be_public: bool, for_writes: bool) -> Pool:
        """An address is only checked, and a certificate only shown, when it is dialled. So each has its own pool."""
        key = origin, tls, must_be_public, for_writes
        if (pool := self._in_use.get(key)) is None:
            route = ClientRequest("GET", origin, headers=_HEADERS, proxy=self._proxy, ssl=tls)
            max_idle_seconds = _WRITE_IDLE_SECONDS if for_writes else _IDLE_SECONDS
            pool = self._in_use[key] = Pool(self._connector(must_be_public), route, max_idle_seconds, self._sweeps)
        return pool

    def _connector(self, must_be_public: bool) -> TCPConnector:
        if must_be_public not in self._connectors:
            self._connectors[must_be_public] = TCPConnector(
                ssl=self._ssl,
                limit=0,  # The worker's concurrency is the limit. Waiting here would only eat the timeout.
                socket_factory=_socket_to_public_address if must_be_public else None,
            )
        return self._connectors[must_be_public]

    async def close(self) -> None:
        self._sweeps.close()
        for connector in self._connectors.values():
            await connector.close()
        for pool in self._sweeps.pending:
            pool.abort_idle()


def _socket_to_public_address(address: AddrInfoType) -> socket.socket:
    family, kind, protocol, _name, (host, *_port) = address
    if not is_public(str(host)):
        raise PrivateAddress(0, "not a public address")
    return socket.socket(family, kind, protocol)
