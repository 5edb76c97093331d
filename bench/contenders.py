"""The workers that are measured, and how each is started and addressed."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bench.workload import Call


def python_module(module: str) -> tuple[str, ...]:
    return sys.executable, "-m", module


def _openai_call(call: Call, reply_to: str) -> dict[str, Any]:
    return call.as_openai()


def _taskiq_envelope(call: Call, reply_to: str) -> dict[str, Any]:
    # Taskiq reads only its own format, and shows a task none of the AMQP properties.
    return {"task_id": call.id, "task_name": "answer", "labels": {}, "args": [call.as_openai(), reply_to], "kwargs": {}}


@dataclass(frozen=True)
class Contender:
    """A worker that is measured: the command that runs it, and the message that it takes."""

    name: str
    command: tuple[str, ...]
    takes_functions: bool = False
    message_body: Callable[[Call, str], dict[str, Any]] = _openai_call


TOOLRELAY = Contender("toolrelay", python_module("toolrelay"), takes_functions=True)
FASTSTREAM = Contender("FastStream", python_module("bench.peers.faststream_worker"))
TASKIQ = Contender("Taskiq", python_module("bench.peers.taskiq_worker"), message_body=_taskiq_envelope)
RETRYING_TASKIQ = Contender(
    "Taskiq", python_module("bench.peers.retrying_taskiq_worker"), takes_functions=True, message_body=_taskiq_envelope
)
RETRYING_TASKIQ_SETUP = (
    "Taskiq has one queue, the same concurrency and timeout, and its SmartRetryMiddleware with a delay queue:\n"
    "20 attempts, each after the API's Retry-After or 1 s, plus its jitter. It has no rate limit of its own, so its\n"
    "task waits on a moving window of the `limits` library. It has no fair shares: to keep APIs or tenants apart,\n"
    "it would need a queue declared for each."
)
BARE_LOOP = Contender("bare aio-pika", python_module("bench.peers.bare_worker"))
