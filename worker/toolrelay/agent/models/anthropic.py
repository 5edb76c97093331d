"""Anthropic's Messages API."""

import json
from collections.abc import AsyncIterator, Iterator
from decimal import Decimal
from typing import Any

import anthropic

from toolrelay.agent.history import Role, Step
from toolrelay.agent.history.steps import ToolExchange
from toolrelay.agent.models.base import Message, Model, ModelResponse, Prompt, TextListener
from toolrelay.agent.models.errors import missing_key_error, setup_error
from toolrelay.agent.models.history_conversion import convert_history, is_failure
from toolrelay.formats.anthropic import STOP_REASONS, read_call
from toolrelay.formats.parsing import last_of_type
from toolrelay.formats.stop_reasons import StopKind

_DEFAULT_MAX_TOKENS = 16_000
_OPENING = Step(Role.USER, "(The conversation starts here.)")
_STREAMED = ("text", "thinking", "signature", "partial_json")


class AnthropicModel(Model):
    """A model behind Anthropic's Messages API."""

    format = "anthropic"
    sdk = anthropic

    def _connect(self) -> Any:
        try:
            # With its default timeout, the SDK refuses a large `max_tokens` unless it streams.
            client = anthropic.AsyncAnthropic(timeout=anthropic.Timeout(3600, connect=5))
        except anthropic.AnthropicError:
            raise missing_key_error(self.format) from None
        except Exception as error:
            raise setup_error(self.format, error) from None
        if not (client.api_key or client.auth_token or client.credentials):
            raise missing_key_error(self.format)
        return client

    def _endpoint(self) -> Any:
        return self.client.messages

    def _build_request(self, prompt: Prompt) -> Message:
        steps = convert_history(prompt.steps, r"[A-Za-z0-9_-]{1,64}")
        messages: list[Message] = []
        for step in steps if steps[0].role is Role.USER else [_OPENING, *steps]:
            for role, blocks in _parts(step):
                if not messages or messages[-1]["role"] != role:
                    messages.append({"role": role, "content": []})
                messages[-1]["content"] += blocks
        temperature = self.settings.temperature
        optional = {
            "system": prompt.system,
            "tools": prompt.tools,
            "extra_body": temperature is not None and {"temperature": temperature},  # The SDK has no such argument.
        }
        request = {
            "model": self.name,
            "max_tokens": self.settings.max_tokens or _DEFAULT_MAX_TOKENS,
            "messages": messages,
        }
        return request | {key: value for key, value in optional.items() if value}

    async def _collect_stream(self, events: AsyncIterator[Message], on_text: TextListener) -> Message | None:
        blocks: dict[int, Message] = {}
        ending = None
        async for event in events:
            match event:
                case {"type": "content_block_start", "index": index, "content_block": block}:
                    blocks[index] = block
                case {"type": "content_block_delta", "index": index, "delta": delta}:
                    for key in delta.keys() & _STREAMED:
                        blocks[index][key] = blocks[index].get(key, "") + delta[key]
                    if delta.get("text"):
                        on_text(delta["text"])
                case {"type": "message_delta", "delta": {"stop_reason": str()} as delta}:
                    ending = delta
        return {"content": list(blocks.values()), **ending} if ending else None

    def _read(self, body: Message) -> ModelResponse:
        blocks, stop = _without_declined(body["content"]), STOP_REASONS.classify(body.get("stop_reason"))
        answer = ModelResponse("".join(block["text"] for block in blocks if block["type"] == "text"), blocks, stop)
        if stop.kind is StopKind.REFUSED:
            answer.refusal = (body.get("stop_details") or {}).get("explanation") or answer.text
        for block in blocks:
            if call := read_call(block):
                answer.add_call(call.id, call.name, block.get("partial_json") or call.arguments)
        return answer


def _without_declined(blocks: list[Message]) -> list[Message]:
    """Of a model that declined and gave way to another, the calls and the thinking must not come back."""
    start = last_of_type(blocks, "fallback")
    return [block for block in blocks[:start] if block["type"] in ("text", "fallback")] + blocks[start:]


def _parts(step: Step) -> Iterator[tuple[str, list[Message]]]:
    uses = map(_use, step.exchanges)
    # The original has the thinking blocks, which have to come back unchanged and in their places.
    blocks = step.original or [{"type": "text", "text": step.text}]
    kept = [next(uses) if block["type"] == "tool_use" else block for block in blocks]
    yield step.role.value, [block for block in (*kept, *uses) if block.get("text", "-").strip()]
    if step.exchanges:
        yield "user", list(map(_result, step.exchanges))


def _use(exchange: ToolExchange) -> Message:
    arguments = json.loads(exchange.arguments, parse_float=_sendable_number)
    return {"type": "tool_use", "id": exchange.id, "name": exchange.name, "input": arguments}


def _sendable_number(digits: str) -> float | str:
    """The SDK sends no `Decimal`, and a model should not read that it asked for a number that it did not."""
    return number if Decimal(repr(number := float(digits))) == Decimal(digits) else digits


def _result(exchange: ToolExchange) -> Message:
    flag = {"is_error": True} if is_failure(exchange.result or "") else {}
    return {"type": "tool_result", "tool_use_id": exchange.id, "content": exchange.result, **flag}
