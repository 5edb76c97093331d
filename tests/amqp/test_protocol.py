"""What `amqp/protocol.py` relies on below the public API of aiormq and pamqp. If one fails, read the new release."""

import asyncio
import inspect

import aiormq
import pytest
from pamqp import commands, frame
from pamqp.exceptions import UnmarshalingException
from pamqp.header import ContentHeader

from toolrelay.amqp import topology
from toolrelay.amqp.connection import ConnectionLost, broker_request, open_connection
from toolrelay.amqp.consumer import Consumer
from toolrelay.amqp.protocol import AmqpProtocol, LenientProperties, ReceivedProperties
from toolrelay.amqp.publisher import Publisher
from toolrelay.amqp.replies import Reply

Basic = commands.Basic


def test_a_delivery_that_cannot_be_decoded_comes_with_its_tag_and_flag():
    raw = frame.marshal(Basic.Deliver("consumer", 7, True, "", "??"), 1).replace(b"??", b"\xff\xff")
    with pytest.raises(UnmarshalingException) as caught:
        frame.unmarshal(raw)
    assert (caught.value.args[0].delivery_tag, caught.value.args[0].redelivered) == (7, True)


def test_a_header_is_read_and_written_by_the_properties_that_it_is_given():
    assert {LenientProperties.amqp_type(name) for name in LenientProperties.attributes()} == {
        *("shortstr", "octet", "timestamp", "table")
    }
    written = LenientProperties(message_id="\udcff", priority=3, headers={"a": 1}, app_id="last")
    header = ContentHeader(properties=ReceivedProperties())
    header.unmarshal(payload := ContentHeader(0, 5, written).marshal())
    assert dict(header.properties) == dict(written)
    with pytest.raises(ValueError, match="utf-8"):
        ContentHeader().unmarshal(payload)


def test_aiormq_bears_a_silence_longer_than_the_protocol_leaves_it_in():
    assert aiormq.Connection.HEARTBEAT_GRACE_MULTIPLIER >= 2
    assert list(inspect.signature(aiormq.TransportFactory.create).parameters)[:2] == ["self", "url"]


async def test_messages_take_the_short_path_on_a_channel_that_confirms(broker, queue):
    async with (
        open_connection(broker.url, None, "test") as connection,
        open_connection(broker.url, None, "test") as reading,
    ):
        await topology.declare(connection, topology.Queues(queue))
        assert connection.protocol.frame_max == connection.channel.connection.connection_tune.frame_max
        arrived, body = asyncio.Queue(), bytes(range(256)) * 2000
        await Consumer(reading, queue, arrived.put_nowait).start(prefetch=2)
        publisher = Publisher(connection)
        published = [(queue, body), ("nowhere", b"x"), (queue, b"")]
        confirms = [publisher.publish(name, data, LenientProperties()) for name, data in published]
        assert await asyncio.gather(*confirms) == [True, False, True]
        assert [(await arrived.get()).body for _ in range(2)] == [body, b""]
        assert connection.channel.delivery_tag == 0


async def test_frames_may_arrive_in_any_pieces():
    protocol, messages = AmqpProtocol(asyncio.StreamReader(), max_silence=60), []
    protocol.channel, protocol.frame_max, protocol.on_message = 1, 64, lambda *message: messages.append(message)
    method = protocol.encode(Basic.Deliver("consumer", 1, False, "", "key"))
    for byte in b"".join([method, *protocol.encode_content(LenientProperties(message_id="id"), b"x" * 200)]) * 2:
        protocol.data_received(bytes([byte]))
    assert [(properties.message_id, body) for _, properties, body in messages] == [("id", b"x" * 200)] * 2


async def test_a_hang_up_that_aiormq_reads_as_the_end_of_an_iteration_is_a_lost_connection():
    """It does so when the other side has closed before the first read."""
    hung_up = asyncio.StreamReader()
    hung_up.feed_eof()
    with pytest.raises(ConnectionLost):
        async with broker_request():
            await aiormq.connection.FrameReceiver(hung_up).get_frame()


async def test_a_close_that_aiormq_gives_no_reason_for_is_a_lost_connection():
    waiting = aiormq.base.FutureStore(asyncio.get_running_loop())
    answer = waiting.create_future()
    await waiting.reject_all(None)
    with pytest.raises(ConnectionLost):
        async with broker_request():
            await answer


@pytest.mark.parametrize("correlation_id", ["call_1", "x", "é" * 127, "", None])
def test_a_reply_has_the_bytes_that_pamqp_would_write(correlation_id):
    headers = {"outcome": "ok,timeout", "extended": "30"}
    reply = Reply("queue", correlation_id, headers, b"")
    plain = Basic.Properties(
        "application/json", headers=headers, delivery_mode=2, correlation_id=correlation_id, message_id=reply.message_id
    )
    assert reply.marshal() == plain.marshal()


async def test_closing_on_a_mute_broker_leaves_no_close_running_that_would_keep_a_process_alive(relay, monkeypatch):
    monkeypatch.setattr("toolrelay.amqp.connection._CLOSE_TIMEOUT", 0.05)
    async with open_connection(relay.url, None, "test"):
        relay.mute()
    assert "Connection.close" not in [task.get_coro().__qualname__ for task in asyncio.all_tasks()]
