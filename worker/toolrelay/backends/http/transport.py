"""One HTTP exchange on aiohttp's serialiser and parser. The only module that reaches below its public interface.

`ClientSession` resends some requests by itself, and cannot say whether a request's first byte has left. Without it
there are also no cookies or redirects to switch off, and a call takes far less CPU.
"""

from aiohttp import ServerDisconnectedError, StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.connector import Connection
from aiohttp.http_writer import _serialize_headers

from toolrelay.backends.http.bodies import READ_SIZE, BodyReader
from toolrelay.backends.http.pools import Pool
from toolrelay.backends.http.render.request import Request
from toolrelay.core.batch import Batch
from toolrelay.core.outcomes import CallFailed
from toolrelay.core.send_state import SendState
from toolrelay.results.response import Response

_MAX_HEADER = 65536


class HttpTransport:
    """The sender of single requests, each of which it sends once."""

    def __init__(self) -> None:
        self._unsent = Batch(_write)

    async def exchange(self, pool: Pool, request: Request, send_state: SendState, body: BodyReader) -> Response:
        if send_state.requests_sent and send_state.status is None:  # Its last request got no answer.
            pool.abort_idle()
        connection = pool.take_idle() or await _dial(pool)
        while (protocol := _protocol_if_usable(connection)) is None:
            connection = pool.take_idle() or await _dial(pool)
        try:
            protocol.set_response_params(
                skip_payload=request.method == "HEAD",
                read_until_eof=True,
                auto_decompress=False,
                read_bufsize=READ_SIZE,
                max_line_size=_MAX_HEADER,
                max_field_size=_MAX_HEADER,
            )
            self._unsent.add((protocol, _serialise(pool, request), send_state))
            head, content = await protocol.read()
            while head.code < 200:
                head, content = await protocol.read()
            send_state.status = head.code
            response = Response(head.code, head.headers, b"", None, send_state)
            if content.is_eof() and not protocol._reading_paused and body.try_fit(content.total_bytes):
                response.body = _take_whole(content)
            else:
                await body.read(response, content)
        except BaseException:
            connection.close()
            if send_state.status is None:
                pool.abort_idle()
            raise
        _release(pool, connection, protocol)
        if response.body and (encodings := head.headers.getall("Content-Encoding", None)):
            await body.decompress(response, ",".join(encodings))
        if send_state.lease:
            send_state.lease.settle(len(response.body))
        return response


def _write(requests: list[tuple[ResponseHandler, bytes, SendState]]) -> None:
    for protocol, data, send_state in requests:
        if (transport := protocol.transport) and not transport.is_closing():  # Else its reader learns of it.
            try:
                send_state.before_first_byte()
                transport.write(data)
            except (CallFailed, OSError, MemoryError) as error:
                protocol.set_exception(error)


async def _dial(pool: Pool) -> Connection:
    """Once: a server that turns new connections away must not get another before the next attempt."""
    if _protocol_if_usable(connection := await pool.dial()) is None:
        raise ServerDisconnectedError
    return connection


def _protocol_if_usable(connection: Connection) -> ResponseHandler | None:
    """Else closes it. What a server said unasked, such as a parting 408, must not pass for the next response."""
    if (protocol := connection._protocol) is not None and not protocol._tail and protocol.is_connected():
        return protocol
    connection.close()
    return None


def _serialise(pool: Pool, request: Request) -> bytes:
    headers, body = pool.headers.copy(), request.body or b""
    headers.update(request.headers)
    if request.body is not None or request.method in ("POST", "PUT", "PATCH"):
        headers["Content-Length"] = str(len(body))
    target = request.url if pool.needs_whole_url else request.target
    return _serialize_headers(f"{request.method} {target} HTTP/1.1", headers) + body


def _take_whole(content: StreamReader) -> bytes:
    """The usual case: a small body came with its headers. Reading it would resume a parser that was never paused."""
    return b"".join(content._buffer) if content.total_bytes else b""


def _release(pool: Pool, connection: Connection, protocol: ResponseHandler) -> None:
    if protocol.transport and protocol.transport.get_write_buffer_size():
        protocol.abort()  # The API answered without reading the whole request.
    if protocol.transport and not protocol.should_close:
        protocol._parser = protocol._payload = None  # With no parser, whatever else arrives goes to its `_tail`.
        pool.put_back(connection)
    else:
        connection.close()
