"""The fast path for messages, beside aio-pika's. The only module that reaches below its public interface.

aiormq spends several tasks, locks and queues on each message, and a system call on each frame. Here the frames that
carry messages go straight between the socket and pamqp, joined per turn of the event loop. All other frames, and so
the handshake, channels and declarations, stay with aio-pika.
"""

import asyncio
import ssl
import struct
import time
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import aiormq
from pamqp import commands, constants, decode, frame
from pamqp.base import Frame
from pamqp.header import ContentHeader
from pamqp.heartbeat import Heartbeat
from yarl import URL

Basic = commands.Basic

_FRAME_START = struct.Struct(">BHI")
_FRAME_OVERHEAD = _FRAME_START.size + 1
_HEARTBEAT = frame.marshal(Heartbeat(), 0)
_DELIVER = Basic.Deliver.index.to_bytes(4)
_IS_CONFIRM = (Basic.Ack, Basic.Nack)
_DIRECT_REPLY_TO = "amq.rabbitmq.reply-to."


class LenientProperties(Basic.Properties):
    """Message properties that write any bytes of a short string back as they were read."""

    headers_are_lost = False

    def encode_property(self, name: str, value: Any) -> bytes:
        return _short_string(value) if isinstance(value, str) else super().encode_property(name, value)


class ReceivedProperties(LenientProperties):
    """Properties that are about to be read. Those that a message lacks are the class's, and so cost nothing."""

    content_type = content_encoding = headers = delivery_mode = priority = correlation_id = reply_to = None
    expiration = message_id = timestamp = message_type = user_id = app_id = None
    cluster_id = ""
    __init__ = object.__init__

    def unmarshal(self, flags: int, data: bytes) -> None:
        """pamqp's own raises on what other clients send in good faith, which would close the connection."""
        self.__dict__ = values = {}
        for name, decoder in _property_decoders(flags):
            try:
                size, values[name] = decoder(data)
            except (ValueError, OverflowError, OSError, RecursionError):
                kind = self.amqp_type(name)
                size = {"shortstr": 1 + data[0], "timestamp": 8}.get(kind) or 4 + int.from_bytes(data[:4])
                values[name] = data[1:size].decode(errors="surrogateescape") if kind == "shortstr" else None
                self.headers_are_lost |= kind == "table"
            data = data[size:]


class _Deliver(Basic.Deliver):
    """A delivery without its exchange and routing key, which nobody reads and which may be any bytes."""

    def __init__(self, arguments: bytes) -> None:
        size, self.consumer_tag = decode.short_str(arguments)
        more, self.delivery_tag = decode.long_long_int(arguments[size:])
        self.redelivered = decode.bit(arguments[size + more :], 0)[1]


class ReplyProperties(LenientProperties):
    """The properties of a reply. All but its two ids are the same from one reply to the next, and are encoded once."""

    __slots__ = ["content_type", "headers", "delivery_mode", "correlation_id", "message_id"]  # noqa: RUF023 (AMQP's order)

    def marshal(self) -> bytes:
        if not (self.correlation_id and self.message_id and self.headers):
            return super().marshal()
        headers: dict[str, Any] = self.headers
        start = _before_the_ids(self.content_type, self.delivery_mode, *headers.items())
        return start + _short_string(self.correlation_id) + _short_string(self.message_id)


class AmqpProtocol(asyncio.StreamReaderProtocol):
    """The asyncio protocol under a connection. It handles one channel's messages, once `channel` is set."""

    channel: int | None = None
    frame_max = 131072
    writes = 0
    """Counts the flushes that reached the socket. One that does not is the last."""
    on_message: Callable[[Any, Basic.Properties, bytes], None]
    on_confirm: Callable[[Basic.Ack | Basic.Nack], None]
    on_method: Callable[[Frame | None], None]
    """Sees every other method before aio-pika does, and None when the connection is gone."""

    def __init__(self, reader: asyncio.StreamReader, max_silence: float) -> None:
        super().__init__(reader)
        self._max_silence = max_silence
        self._received_at = self._heartbeat_fed_at = time.monotonic()
        self._unread = b""
        self._unsent: list[bytes] = []
        self._method: Frame | None = None
        self._header, self._header_to_send = ContentHeader(), ContentHeader()
        self._body: list[bytes] = []
        self._body_missing = 0
        self.encode_publish = lru_cache(maxsize=1024)(self._encode_publish)

    @property
    def is_silent(self) -> bool:
        """For so long that the broker may have dropped this connection. A paused process finds that too."""
        return time.monotonic() - self._received_at > self._max_silence

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self.transport: asyncio.Transport = transport

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        if self.channel:
            self.on_method(None)

    def data_received(self, data: bytes) -> None:
        if self.is_silent:
            self.transport.abort()
            return
        self._received_at = time.monotonic()
        data, start = self._unread + data, 0
        last_start = len(data) - _FRAME_OVERHEAD
        while start <= last_start:
            kind, channel, size = _FRAME_START.unpack_from(data, start)
            if start + size > last_start:
                break
            end = start + size + _FRAME_OVERHEAD
            if self.channel is None or channel not in (0, self.channel) or kind == constants.FRAME_HEARTBEAT:
                super().data_received(data[start:end])
            elif kind == constants.FRAME_METHOD:
                self._handle_method(data[start:end])
            else:
                self._handle_content(kind, data[end - size - 1 : end - 1])
            start = end
        self._unread = data[start:]
        # aiormq closes a connection on which it sees no frames, and a busy broker sends no heartbeats.
        if self.channel and self._received_at - self._heartbeat_fed_at > 1:
            self._heartbeat_fed_at = self._received_at
            super().data_received(_HEARTBEAT)

    def _handle_method(self, raw: bytes) -> None:
        if raw.startswith(_DELIVER, _FRAME_START.size):
            self._method = _Deliver(raw[_FRAME_START.size + len(_DELIVER) : -1])
            return
        method: Any = frame.unmarshal(raw)[2]
        if isinstance(method, Basic.Return):
            self._method = method
        elif isinstance(method, _IS_CONFIRM):
            self.on_confirm(method)
        else:
            self.on_method(method)
            super().data_received(raw)

    def _handle_content(self, kind: int, payload: bytes) -> None:
        if kind == constants.FRAME_HEADER:
            self._header.properties = ReceivedProperties()
            self._header.unmarshal(payload)
            self._body_missing = self._header.body_size
        else:
            self._body.append(payload)
            self._body_missing -= len(payload)
        if not self._body_missing:
            body, self._body = b"".join(self._body), []
            self.on_message(self._method, self._header.properties, body)

    def encode(self, method: Frame) -> bytes:
        return frame.marshal(method, self.channel or 0)

    def _encode_publish(self, exchange: str, queue: str) -> bytes:
        # A fanout may have no listener. Up to 4.1, RabbitMQ returns a direct reply that it has delivered.
        mandatory = not exchange and not queue.startswith(_DIRECT_REPLY_TO)
        return self.encode(Basic.Publish(exchange=exchange, routing_key=queue, mandatory=mandatory))

    def encode_content(self, properties: Basic.Properties, body: bytes) -> list[bytes]:
        """Raises `ValueError` if the properties do not fit their frame: the broker would close the connection."""
        channel, room = self.channel or 0, self.frame_max - _FRAME_OVERHEAD
        self._header_to_send.body_size, self._header_to_send.properties = len(body), properties
        if len(header := self._header_to_send.marshal()) > room:
            raise ValueError("the properties are larger than a frame")
        frames = [frame._marshal(constants.FRAME_HEADER, channel, header)]
        for at in range(0, len(body), room):
            frames.append(frame._marshal(constants.FRAME_BODY, channel, body[at : at + room]))
        return frames

    def send(self, *frames: bytes) -> None:
        if not self._unsent:
            asyncio.get_running_loop().call_soon(self.flush)
        self._unsent += frames

    def flush(self) -> None:
        frames, self._unsent = self._unsent, []
        if frames and self.is_silent:  # Once written, nobody could tell whether they had arrived.
            self.transport.abort()
        try:
            if frames and not self.transport.is_closing():
                self.writes += 1
                self.transport.write(b"".join(frames))
        except MemoryError:
            self.transport.abort()  # With frames missing, the broker's next confirms would be taken for theirs.
            raise

    def set_reading(self, is_on: bool) -> None:
        if not self.transport.is_closing():
            (self.transport.resume_reading if is_on else self.transport.pause_reading)()


class ProtocolFactory(aiormq.TransportFactory):
    """An aiormq transport factory whose streams have an `AmqpProtocol` under them."""

    protocol: AmqpProtocol

    def __init__(self, max_silence: float, tls: ssl.SSLContext | None) -> None:
        self._max_silence = max_silence
        self._tls = tls

    async def create(self, url: URL, **_options: Any) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        self.protocol = AmqpProtocol(reader, self._max_silence)
        port = url.port or (5671 if self._tls else 5672)
        transport, _ = await loop.create_connection(lambda: self.protocol, url.host or "", port, ssl=self._tls)
        return reader, asyncio.StreamWriter(transport, self.protocol, reader, loop)


def _short_string(text: str) -> bytes:
    data = text.encode(errors="surrogateescape")
    return len(data).to_bytes() + data


@lru_cache(maxsize=256)
def _before_the_ids(content_type: str | None, delivery_mode: int | None, *headers: tuple[str, str]) -> bytes:
    sample = LenientProperties(content_type, None, dict(headers), delivery_mode, correlation_id="x", message_id="x")
    return sample.marshal().removesuffix(2 * _short_string("x"))


@lru_cache(maxsize=256)
def _property_decoders(flags: int) -> list[tuple[str, Callable[[bytes], tuple[int, Any]]]]:
    """pamqp's, for the properties that a message with these flags has."""
    present = (name for name in Basic.Properties.attributes() if flags & Basic.Properties.flags[name])
    return [(name, decode.METHODS[Basic.Properties.amqp_type(name)]) for name in present]
