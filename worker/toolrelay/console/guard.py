"""Who may ask the console anything, and what a browser may do with its answers."""

import hmac
import ipaddress
import socket
from collections.abc import Iterable

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from toolrelay.core.address import ListenAddress

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}
_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


class Guard:
    """The checks of `Host`, `Origin` and the token. There is no cookie: a browser sends one to every local port."""

    def __init__(self, address: ListenAddress, further_hosts: Iterable[str]) -> None:
        self._address = address
        own_names = () if address.is_loopback else (socket.gethostname(),)
        self._hosts = {name.lower() for name in (*_LOOPBACK_NAMES, address.host, *own_names, *further_hosts)}
        self.static_key = hmac.new(address.token.encode(), b"static", "sha256").hexdigest()[:32]
        """What stands for the token in the address bar and in a module's path. It opens the page's own files alone."""

    @web.middleware
    async def check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "").lower()
        if not self._is_own_host(host):
            raise web.HTTPForbidden(text="The console does not go by this name. Add it with --console-hosts.\n")
        if request.headers.get("Origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            raise web.HTTPForbidden(text="The console takes requests from its own page only.\n")
        if not self._has_token(request):
            text = "The token is missing or wrong. Open the URL that the console printed when it started.\n"
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})
        return await handler(request)

    def _is_own_host(self, host: str) -> bool:
        """Another site can point a name of its own at this machine, but it cannot be served from our address."""
        try:
            name = URL.build(scheme="http", authority=host).raw_host or ""
            return name in self._hosts or (not self._address.is_loopback and bool(ipaddress.ip_address(name)))
        except ValueError:
            return False

    def _has_token(self, request: web.Request) -> bool:
        if request.path.startswith("/static/") and _is_same(request.path.split("/")[2], self.static_key):
            return True
        if request.path == "/" and _is_same(request.query.get("key", ""), self.static_key):
            return True
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        given = (request.query.get("token", ""), bearer.strip() if scheme.lower() == "bearer" else "")
        return any(_is_same(token, self._address.token) for token in given)


async def add_safety_headers(_request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _is_same(given: str, expected: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, expected)
