"""The job on Taskiq. It has no result backend for RabbitMQ, so the task publishes its own reply."""

import aio_pika
from taskiq import TaskiqEvents, TaskiqState
from taskiq.acks import AcknowledgeType
from taskiq.cli.worker.args import WorkerArgs
from taskiq.cli.worker.run import start_listen
from taskiq.serializers import ORJSONSerializer
from taskiq_aio_pika import AioPikaBroker, Queue

from bench.peers.job import AMQP_URL, IN_FLIGHT, QUEUE, StoreClient, ToolCall

store = StoreClient()
broker = AioPikaBroker(AMQP_URL, qos=IN_FLIGHT, task_queues=[Queue(name=QUEUE, declare=False)])
broker = broker.with_serializer(ORJSONSerializer())  # Its docs offer this one as the faster.


@broker.on_event(TaskiqEvents.WORKER_STARTUP)
async def open_store(state: TaskiqState) -> None:
    await store.open()


@broker.on_event(TaskiqEvents.WORKER_SHUTDOWN)
async def close_store(state: TaskiqState) -> None:
    await store.close()


@broker.task("answer")
async def answer(call: ToolCall, reply_to: str) -> None:
    await publish_reply(await store.answer(call), call, reply_to)


async def publish_reply(body: bytes, call: ToolCall, reply_to: str) -> None:
    reply = aio_pika.Message(
        body,
        content_type="application/json",
        correlation_id=call.id,
        delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
    )
    assert broker.write_channel  # It has publisher confirms, as aio-pika's channels do by default.
    await broker.write_channel.default_exchange.publish(reply, reply_to)


def listen(broker_path: str) -> None:
    """What each process of `taskiq worker` runs, on uvloop. Their supervisor would only add to the memory."""
    start_listen(
        WorkerArgs(
            broker=broker_path,
            modules=[],
            max_async_tasks=IN_FLIGHT,
            ack_type=AcknowledgeType.WHEN_EXECUTED,
            configure_logging=False,
        )
    )


if __name__ == "__main__":
    listen(f"{__name__}:broker")
