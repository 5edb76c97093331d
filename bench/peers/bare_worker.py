"""The job on aio-pika alone."""

import asyncio
import signal

import aio_pika
import uvloop
from aio_pika.abc import AbstractIncomingMessage

from bench.peers.job import AMQP_URL, IN_FLIGHT, QUEUE, StoreClient, ToolCall


async def main() -> None:
    stopping = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopping.set)
    store = StoreClient()
    await store.open()
    running: set[asyncio.Task[None]] = set()

    async def answer(message: AbstractIncomingMessage) -> None:
        task = asyncio.current_task()
        assert task and message.reply_to
        running.add(task)
        reply = aio_pika.Message(
            await store.answer(ToolCall.model_validate_json(message.body)),
            content_type="application/json",
            correlation_id=message.correlation_id,
            delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
        )
        await channel.default_exchange.publish(reply, message.reply_to)
        await message.ack()
        running.remove(task)

    async with await aio_pika.connect(AMQP_URL) as connection:
        channel = await connection.channel(publisher_confirms=True)
        await channel.set_qos(prefetch_count=IN_FLIGHT)
        queue = await channel.get_queue(QUEUE)
        consumer = await queue.consume(answer)
        await stopping.wait()
        await queue.cancel(consumer)
        await asyncio.gather(*running)
    await store.close()


if __name__ == "__main__":
    uvloop.run(main())
