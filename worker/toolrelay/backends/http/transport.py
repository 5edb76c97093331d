"""One HTTP exchange on aiohttp's pool, serialiser and parser. The only module that reaches below its public interface.

`ClientSession` resends some requests by itself, and cannot say whether a request's first byte has left. Without it
there are also no cookies or redirects to switch off, and a call takes far less CPU.
"""

from functools import cached_property, lru_cache
from importlib.metadata import version
from ssl import SSLContext

from aiohttp import ClientRequest, ClientTimeout, StreamReader, TCPConnector
from aiohttp.client_proto import ResponseHandler
from aiohttp.client_reqrep import ConnectionKey
from aiohttp.connector import Connection
from aiohttp.http_writer import _serialize_headers
from yarl import URL

from toolrelay.backends.http.bodies import READ_SIZE, BodyReader
from toolrelay.backends.http.compression import ACCEPTED_ENCODINGS
from toolrelay.backends.http.render.request import Request
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.send_state import SendState
from toolrelay.results.response import Response

_MAX_HEADER = 65536
_NO_TIMEOUT = ClientTimeout(total=None)
_HEADERS = {"User-Agent": f"toolrelay/{version('toolrelay')}", "Accept-Encoding": ACCEPTED_ENCODINGS}


class _Route(ClientRequest):
    """What the pool needs to reach an origin, and the headers that every request there has."""

    @cached_property
    def connection_key(self) -> ConnectionKey:
        return super().connection_key


class HttpTransport:
    """The sender of single requests, each of which it sends once."""

    def __init__(self, proxy: str | None) -> None:
        self._proxy = URL(proxy) if proxy else None
        self._route_to = lru_cache(maxsize=1024)(self._route)
        self._unsent: list[tuple[ResponseHandler, bytes, SendState]] = []

    async def exchange(
        self, pool: TCPConnector, request: Request, send_state: SendState, body: BodyReader, tls: SSLContext | bool
    ) -> Response:
        route = self._route_to(request.origin, tls)
        if send_state.requests_sent and send_state.status is None:  # Its last request got no answer.
            _close_idle_connections(pool, route)
        connection = await pool.connect(route, [], _NO_TIMEOUT)
        # What a server said on an idle connection, such as a parting 408, must not pass for this request's response.
        while (protocol := connection.protocol) is None or protocol.should_close:
            connection.close()
            connection = await pool.connect(route, [], _NO_TIMEOUT)
        try:
            protocol.set_response_params(  # A new parser: the last one may have read stray bytes since.
                skip_payload=request.method == "HEAD",
                read_until_eof=True,
                auto_decompress=False,
                read_bufsize=READ_SIZE,
                max_line_size=_MAX_HEADER,
                max_field_size=_MAX_HEADER,
            )
            if not self._unsent:
                route.loop.call_soon(self._flush)
            self._unsent.append((protocol, self._serialise(route, request), send_state))
            head, content = await protocol.read()
            while head.code < 200:
                head, content = await protocol.read()
            send_state.status = head.code
            response = Response(head.code, head.headers, b"", send_state=send_state)
            if content.is_eof() and not protocol._reading_paused and body.try_fit(content.total_bytes):
                response.body = _take_whole(content)
            else:
                await body.read(response, content)
        except BaseException:
            connection.close()
            if send_state.status is None:
                _close_idle_connections(pool, route)
            raise
        _release(connection, protocol)
        if response.body and (encodings := head.headers.getall("Content-Encoding", None)):
            await body.decompress(response, ",".join(encodings))
        if send_state.lease:
            send_state.lease.settle(len(response.body))
        return response

    def _route(self, origin: URL, tls: SSLContext | bool) -> _Route:
        """The TLS context is part of a connection's key, so one certificate's connections serve no other's calls."""
        return _Route("GET", origin, headers=_HEADERS, proxy=self._proxy, ssl=tls)

    def _serialise(self, route: _Route, request: Request) -> bytes:
        headers, body = route.headers.copy(), request.body or b""
        headers.update(request.headers)
        if request.body is not None or request.method in ("POST", "PUT", "PATCH"):
            headers["Content-Length"] = str(len(body))
        target = request.url if self._proxy and not route.is_ssl() else request.target
        return _serialize_headers(f"{request.method} {target} HTTP/1.1", headers) + body

    def _flush(self) -> None:
        """Writes the requests of one turn of the event loop. System calls cost less in a row than among other work."""
        unsent, self._unsent = self._unsent, []
        for protocol, data, send_state in unsent:
            if protocol.transport and protocol.is_connected():  # Else its reader learns of it, with nothing sent.
                try:
                    send_state.before_first_byte()
                    protocol.transport.write(data)
                except (CallFailed, OSError, MemoryError) as error:
                    protocol.set_exception(error)


def _take_whole(content: StreamReader) -> bytes:
    """The usual case: a small body came with its headers. Reading it would resume a parser that was never paused."""
    if not content.total_bytes:
        return b""
    body = b"".join(content._buffer)
    content._buffer.clear()
    return body


def _release(connection: Connection, protocol: ResponseHandler) -> None:
    if protocol.transport and protocol.transport.get_write_buffer_size():
        protocol.abort()  # The API answered without reading the whole request.
        protocol.force_close()
    connection.release()


def _close_idle_connections(pool: TCPConnector, route: _Route) -> None:
    """What silently dropped one connection, such as a NAT or a restarted proxy, has dropped its neighbours too."""
    for protocol, _idle_since in pool._conns.pop(route.connection_key, ()):
        protocol.abort()
