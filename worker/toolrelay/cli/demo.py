"""The demo, from end to end: a model's turn, two workers, an API, and the results."""

import asyncio
import os
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import aio_pika
import typer

from toolrelay.cli.terminal import run_async
from toolrelay.core import exactjson
from toolrelay.core.errors import ToolrelayError
from toolrelay.local import store
from toolrelay.local.rabbitmq import RabbitMQ

_CALLS = {
    "call_1": ("getProduct", '{"id": 1}'),
    "call_2": ("createProduct", '{"name": "The \\"Odyssey\\"", "price": 12.50, "tags": ["classic"]}'),
    "call_3": ("createProduct", '{"name": "Emma", "price": -3}'),
}
_DEMO_TIMEOUT = 60


def run_demo() -> None:
    _heading("Starting a private RabbitMQ, a sample API and two workers")
    with RabbitMQ() as broker:
        try:
            run_async(asyncio.wait_for(_show_turn(broker.url), _DEMO_TIMEOUT))
        except TimeoutError:
            raise ToolrelayError(f"The demo got no reply in {_DEMO_TIMEOUT} s. Is the machine overloaded?") from None
    print("\nThe bad price never reached the API, and the model is told how to fix it.")
    print("Next: write a function of your own, and serve it with `toolrelay dev PATH`.")


async def _show_turn(amqp_url: str) -> None:
    async with store.open_store(lambda request: print(f"  {request}")) as variables:
        variables["TOOLRELAY_AMQP_URL"] = amqp_url
        async with _worker(variables), _worker(variables):
            _heading("The model's turn, published to the queue tool_calls")
            for call_id, (name, arguments) in _CALLS.items():
                print(f"  {call_id}  {name} {arguments}")
            _heading("The requests that the API gets")
            reply = await _publish_and_wait(amqp_url, _turn())
    _heading("The reply, from the queue tool_calls.results")
    for result, outcome in zip(exactjson.loads(reply.body), str(reply.headers["outcome"]).split(","), strict=True):
        colour = "green" if outcome == "ok" else "yellow"
        typer.echo(f"  tool_call_id={result['tool_call_id']}  {typer.style(outcome, fg=colour)}  {result['content']}")


def _turn() -> dict[str, Any]:
    tool_calls = [
        {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
        for call_id, (name, arguments) in _CALLS.items()
    ]
    return {"role": "assistant", "content": None, "tool_calls": tool_calls}


async def _publish_and_wait(amqp_url: str, turn: dict[str, Any]) -> aio_pika.abc.AbstractIncomingMessage:
    async with await aio_pika.connect(amqp_url) as connection:
        channel = await connection.channel()
        await channel.default_exchange.publish(aio_pika.Message(exactjson.dumps(turn)), routing_key="tool_calls")
        async with (await channel.get_queue("tool_calls.results")).iterator(no_ack=True) as replies:
            return await anext(replies)


@asynccontextmanager
async def _worker(variables: dict[str, str]) -> AsyncIterator[None]:
    # The user's own settings would point the demo at their queue, proxy or ledger.
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("TOOLRELAY_")}
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "toolrelay", "run", str(store.FUNCTIONS)),
        env=environment | variables,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        assert process.stdout is not None
        while b'"worker.ready"' not in (line := await process.stdout.readline()):
            if not line:
                raise ToolrelayError("A worker of the demo ended before it was ready. Its message is above.")
        print(f"  worker {process.pid} is ready")
        yield
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()


def _heading(text: str) -> None:
    typer.secho(f"\n{text}", bold=True)
