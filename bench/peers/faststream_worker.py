"""The job on FastStream. It publishes what a handler returns to `reply_to`, and then acks."""

import uvloop
from faststream import AckPolicy, FastStream
from faststream.rabbit import Channel, RabbitBroker, RabbitMessage, RabbitQueue, RabbitResponse

from bench.peers.job import AMQP_URL, IN_FLIGHT, QUEUE, StoreClient, ToolCall

store = StoreClient()
# With its logger, FastStream would write two more lines a call than the others.
# Without `apply_types` it skips its dependency injection, and `decode` validates the call in one pass.
channel = Channel(prefetch_count=IN_FLIGHT, publisher_confirms=True)
broker = RabbitBroker(AMQP_URL, default_channel=channel, logger=None, apply_types=False)
app = FastStream(broker, on_startup=[store.open], after_shutdown=[store.close])


async def decode(message: RabbitMessage) -> ToolCall:
    return ToolCall.model_validate_json(message.body)


@broker.subscriber(RabbitQueue(QUEUE, declare=False), ack_policy=AckPolicy.NACK_ON_ERROR, decoder=decode)
async def answer(call: ToolCall) -> RabbitResponse:
    return RabbitResponse(await store.answer(call), content_type="application/json", persist=True)


if __name__ == "__main__":
    uvloop.run(app.run())
