"""The Python function as a Taskiq task: validate the arguments, run it, log a line and publish the reply."""

import time

import orjson
from pydantic import validate_call

from bench.peers.job import ToolCall, log
from bench.peers.product_tool import create_product
from bench.peers.taskiq_worker import broker, listen, publish_reply

validated = validate_call(create_product)


@broker.task("answer")
async def answer(call: ToolCall, reply_to: str) -> None:
    started = time.perf_counter()
    content = orjson.dumps(await validated(**orjson.loads(call.function.arguments))).decode()
    duration = round((time.perf_counter() - started) * 1000, 1)
    log.info("call.finished", tool_call_id=call.id, function=call.function.name, outcome="ok", duration_ms=duration)
    await publish_reply(orjson.dumps({"role": "tool", "tool_call_id": call.id, "content": content}), call, reply_to)


if __name__ == "__main__":
    listen(f"{__name__}:broker")
