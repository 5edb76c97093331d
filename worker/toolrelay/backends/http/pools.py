"""The connection pools."""

import socket
from pathlib import Path

from aiohttp import AddrInfoType, TCPConnector

from toolrelay.backends.http.egress import is_public
from toolrelay.core.tls import verifying_context

# A write on a connection that the server is just closing cannot be told from one that it ran. No common server
# closes an idle connection within a second.
_WRITE_IDLE_SECONDS = 1.0
_IDLE_SECONDS = 15.0


class PrivateAddress(OSError):
    """A host that has to be public resolved to an address that is not."""


class Pools:
    """The connection pools. An address is only checked when it is dialled, so checked ones have their own."""

    def __init__(self, ca_file: Path | None) -> None:
        self._ssl = verifying_context(ca_file)
        self._pools: dict[tuple[bool, bool], TCPConnector] = {}

    def get(self, *, must_be_public: bool, for_writes: bool) -> TCPConnector:
        if (pool := self._pools.get((must_be_public, for_writes))) is None:
            pool = self._pools[must_be_public, for_writes] = TCPConnector(
                ssl=self._ssl,
                limit=0,  # The worker's concurrency is the limit. Waiting here would only eat the timeout.
                keepalive_timeout=_WRITE_IDLE_SECONDS if for_writes else _IDLE_SECONDS,
                socket_factory=_socket_to_public_address if must_be_public else None,
            )
        return pool

    async def close(self) -> None:
        for pool in self._pools.values():
            await pool.close()


def _socket_to_public_address(address: AddrInfoType) -> socket.socket:
    family, kind, protocol, _name, (host, *_port) = address
    if not is_public(str(host)):
        raise PrivateAddress(0, "not a public address")
    return socket.socket(family, kind, protocol)
