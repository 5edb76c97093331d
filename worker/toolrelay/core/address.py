"""The address that an HTTP server of ours listens on."""

import ipaddress
import re
import socket
from dataclasses import dataclass, field

from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import shorten

_LOOPBACK = "127.0.0.1"
_HOST_AND_PORT = re.compile(r"(?:(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+)):)?([0-9]{1,5})")
_SENDABLE_TOKEN = re.compile(r"[!-~]*")


@dataclass(frozen=True)
class ListenAddress:
    """A host and port to listen on, with the bearer token that clients have to send there."""

    host: str
    port: int
    token: str = field(default="", repr=False)

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:  # A name may resolve to anything.
            return False

    @property
    def host_in_url(self) -> str:
        return f"[{self.host}]" if ":" in self.host else self.host


def parse_address(text: str, token: str, token_variable: str) -> ListenAddress:
    """From `[HOST:]PORT`. Looks nothing up, and opens nothing."""
    parts = _HOST_AND_PORT.fullmatch(text.strip().lower())
    token = token.strip()
    if not parts or int(parts[3]) > 65535:
        raise ToolrelayError(f"--http takes [HOST:]PORT, as in 8000 or [::1]:8000, and not '{shorten(text)}'.")
    if not _SENDABLE_TOKEN.fullmatch(token):
        raise ToolrelayError(f"{token_variable} travels in a header, so it should be printable ASCII with no spaces.")
    host = parts[1] or parts[2] or _LOOPBACK
    return ListenAddress(_LOOPBACK if host == "localhost" else host, int(parts[3]), token)


def listen(address: ListenAddress) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        return socket.create_server((address.host, address.port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        location = f"{address.host_in_url}:{address.port}"
        raise ToolrelayError(f"Cannot listen on {location}: {cause}. Give --http another address or port.") from None
