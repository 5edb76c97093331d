"""Undoes a response's `Content-Encoding`. aiohttp would, but it takes cut-off gzip and brotli as whole."""

import asyncio
import gzip
import io
import zlib

import brotli  # type: ignore[import-untyped]

ACCEPTED_ENCODINGS = "gzip, deflate, br"

_MAX_ON_THE_LOOP = 2**15
_MAX_OUTPUT_ON_THE_LOOP = 2**17
_PADDING = b"\0\r\n\t "
"""What a server may leave after a whole stream."""


class BrokenCompression(Exception):
    """The body is cut off, corrupt, or compressed in a way that was not asked for."""


async def decompress(body: bytes, content_encoding: str, max_bytes: int) -> bytes:
    """Stops soon after `max_bytes`, and then gives more than that many."""
    if len(body) <= _MAX_ON_THE_LOOP and max_bytes <= _MAX_OUTPUT_ON_THE_LOOP:
        return _decompress(body, content_encoding, max_bytes)
    return await asyncio.to_thread(_decompress, body, content_encoding, max_bytes)  # Both libraries release the GIL.


def decompress_start(body: bytes, content_encoding: str, max_bytes: int) -> bytes:
    """Of a stream that was broken off. Empty if it cannot be read."""
    try:
        match content_encoding.strip().lower():
            case "gzip" | "x-gzip" | "deflate":
                return zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, max_bytes)
            case "br":
                return bytes(brotli.Decompressor().process(body, output_buffer_limit=max_bytes))
    except (zlib.error, brotli.error):
        return b""
    return body


def _decompress(body: bytes, content_encoding: str, max_bytes: int) -> bytes:
    try:
        for name in reversed(content_encoding.lower().replace(",", " ").split()):
            if name in ("zstd", "compress"):
                raise BrokenCompression
            # Servers also write "identity", "none" or a charset here.
            if name in _DECOMPRESSORS and len(body) <= max_bytes:
                body = _DECOMPRESSORS[name](body, max_bytes + 1)
    except (EOFError, gzip.BadGzipFile, zlib.error, brotli.error):
        raise BrokenCompression from None
    return body


def _gzip(body: bytes, limit: int) -> bytes:
    data, rest = _inflate(body, limit, zlib.MAX_WBITS | 16)
    # Further members are rare, and `GzipFile` is too slow to open for every response.
    if rest := rest.lstrip(_PADDING):
        data += gzip.GzipFile(fileobj=io.BytesIO(rest)).read(limit - len(data))
    return data


def _deflate(body: bytes, limit: int) -> bytes:
    has_header = body[:1] and body[0] & 0x0F == zlib.DEFLATED  # Some servers leave zlib's header out.
    data, rest = _inflate(body, limit, zlib.MAX_WBITS if has_header else -zlib.MAX_WBITS)
    if rest.strip(_PADDING):
        raise BrokenCompression
    return data


def _inflate(body: bytes, limit: int, window_bits: int) -> tuple[bytes, bytes]:
    """One whole stream's data, and what follows the stream."""
    decompressor = zlib.decompressobj(window_bits)
    data = decompressor.decompress(body, limit)
    if len(data) < limit and not decompressor.eof:
        raise BrokenCompression
    return data, decompressor.unused_data


def _brotli(body: bytes, limit: int) -> bytes:
    decompressor = brotli.Decompressor()
    data: bytes = decompressor.process(body, output_buffer_limit=limit)
    if len(data) < limit and not decompressor.is_finished():
        raise BrokenCompression
    return data


_DECOMPRESSORS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli}
