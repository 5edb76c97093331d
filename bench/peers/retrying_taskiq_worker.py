"""Reads on Taskiq, set up for pressure as `RETRYING_TASKIQ_SETUP` says. It takes toolrelay's function files."""

import asyncio
import logging
import sys
import time
from pathlib import Path
from typing import Annotated, Any

import aio_pika
import aiohttp
import orjson
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import MovingWindowRateLimiter
from taskiq import Context, SmartRetryMiddleware, TaskiqDepends, TaskiqEvents, TaskiqState
from taskiq.serializers import ORJSONSerializer
from taskiq_aio_pika import AioPikaBroker, Queue

from bench.peers.job import AMQP_URL, IN_FLIGHT, QUEUE, log, open_session
from bench.peers.taskiq_worker import listen
from bench.queues import TASKIQ_DELAYS

ATTEMPTS = 20
RETRY_DELAY = 1
FUNCTIONS = {file.stem: orjson.loads(file.read_bytes()) for file in Path(sys.argv[-1]).glob("*.json")}

limiter = MovingWindowRateLimiter(MemoryStorage())
# Taskiq binds only the queues that it declares, so expired delays return through the default exchange.
delays = Queue(name=TASKIQ_DELAYS, arguments={"x-dead-letter-exchange": ""})
broker = (
    AioPikaBroker(AMQP_URL, qos=IN_FLIGHT, task_queues=[Queue(name=QUEUE, declare=False)], delay_queue=delays)
    .with_serializer(ORJSONSerializer())
    .with_middlewares(SmartRetryMiddleware(default_retry_count=ATTEMPTS, default_retry_label=True, use_jitter=True))
)


@broker.on_event(TaskiqEvents.WORKER_STARTUP)
async def start(state: TaskiqState) -> None:
    state.session = open_session()


@broker.on_event(TaskiqEvents.WORKER_SHUTDOWN)
async def stop(state: TaskiqState) -> None:
    await state.session.close()


@broker.task("answer")
async def answer(call: dict[str, Any], reply_to: str, context: Annotated[Context, TaskiqDepends()]) -> None:
    labels = context.message.labels
    try:
        outcome, content = "ok", await read(context.state.session, **call["function"])
    except (aiohttp.ClientError, TimeoutError) as error:
        if int(labels.get("_retries", 0)) + 1 < ATTEMPTS:
            labels["delay"] = (getattr(error, "headers", None) or {}).get("Retry-After", RETRY_DELAY)
            raise
        outcome, content = "http_error", '{"error": {"code": "http_error"}}'
    log.info("call.finished", tool_call_id=call["id"], outcome=outcome)
    reply = aio_pika.Message(
        orjson.dumps({"role": "tool", "tool_call_id": call["id"], "content": content}),
        headers={"outcome": outcome},
        correlation_id=call["id"],
        delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
    )
    assert broker.write_channel
    await broker.write_channel.default_exchange.publish(reply, reply_to)


async def read(session: aiohttp.ClientSession, name: str, arguments: str) -> str:
    function = FUNCTIONS[name]
    if "rateLimit" in function:
        limit = RateLimitItemPerSecond(function["rateLimit"]["requests"])
        while not limiter.hit(limit, name):
            await asyncio.sleep(limiter.get_window_stats(limit, name).reset_time - time.time())
    url = function["endpoint"].replace("{{", "{").replace("}}", "}").format_map(orjson.loads(arguments))
    async with session.get(url, raise_for_status=True) as response:
        return await response.text()


if __name__ == "__main__":
    logging.disable(logging.ERROR)  # Or each failed attempt would cost it a traceback.
    listen(f"{__name__}:broker")
