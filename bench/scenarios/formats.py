"""toolrelay alone, with the same calls in each provider's format. None should cost a tenth more than `openai`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from bench.contenders import TOOLRELAY, Contender
from bench.harness import Harness
from bench.report import print_table
from bench.workload import Call, Workload

NAME = "createProduct"


@dataclass(frozen=True)
class MessageFormat:
    """One provider's way to write a call and its reply."""

    write_call: Callable[[Call], dict[str, Any]]
    read_reply: Callable[[Any], tuple[str, str]]
    """The call's id, and the content."""


FORMATS = {
    "openai": MessageFormat(Call.as_openai, lambda reply: (reply["tool_call_id"], reply["content"])),
    "plain": MessageFormat(
        lambda call: {"id": call.id, "name": NAME, "arguments": call.arguments},
        lambda reply: (reply["tool_call_id"], reply["content"]),
    ),
    "responses": MessageFormat(
        lambda call: {"type": "function_call", "call_id": call.id, **call.as_openai()["function"]},
        lambda reply: (reply["call_id"], reply["output"]),
    ),
    "anthropic": MessageFormat(
        lambda call: {"type": "tool_use", "id": call.id, "name": NAME, "input": call.arguments},
        lambda reply: (reply["tool_use_id"], reply["content"]),
    ),
    "gemini": MessageFormat(
        lambda call: {"functionCall": {"id": call.id, "name": NAME, "args": call.arguments}},
        lambda reply: (reply["functionResponse"]["id"], reply["functionResponse"]["response"]["output"]),
    ),
    "bedrock": MessageFormat(
        lambda call: {"toolUse": {"toolUseId": call.id, "name": NAME, "input": call.arguments}},
        lambda reply: (reply["toolResult"]["toolUseId"], reply["toolResult"]["content"][0]["text"]),
    ),
}


@dataclass(frozen=True)
class FormatWorkload(Workload):
    """The default workload, with replies in a provider's format."""

    format: MessageFormat = FORMATS["openai"]

    def as_tool_message(self, reply: dict[str, Any]) -> dict[str, Any]:
        call_id, content = self.format.read_reply(reply)
        return {"role": "tool", "tool_call_id": call_id, "content": content}


async def run(harness: Harness, calls: int, rounds: int) -> None:
    entries = {name: (_addressed_in(format), FormatWorkload(calls, format=format)) for name, format in FORMATS.items()}
    figures = await harness.drain_interleaved(entries, rounds)
    print_table(f"{calls:,} calls in each format, 256 in flight, medians of {rounds}", "format", figures)

    (_, openai), *others = figures.items()
    for name, row in others:
        print(f"{name}: {row.cpu_us_per_call / openai.cpu_us_per_call:.2f} times the CPU a call of openai")


def _addressed_in(format: MessageFormat) -> Contender:
    return replace(TOOLRELAY, message_body=lambda call, _reply_to: format.write_call(call))
