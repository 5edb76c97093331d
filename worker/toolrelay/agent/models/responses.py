"""OpenAI's Responses API. Its current models take tools nowhere else while they reason."""

from collections.abc import AsyncIterator, Iterator
from typing import Any

from toolrelay.agent.history import Step
from toolrelay.agent.models.base import Message, ModelResponse, Prompt, TextListener
from toolrelay.agent.models.errors import IncompleteStream
from toolrelay.agent.models.history_conversion import convert_history
from toolrelay.agent.models.openai import OpenAIModel, system_messages, without_none
from toolrelay.formats.responses import read_call, stop_of
from toolrelay.formats.stop_reasons import Stop, StopKind


class ResponsesModel(OpenAIModel):
    """A model behind OpenAI's Responses API."""

    format = "responses"

    def _endpoint(self) -> Any:
        return self.client.responses

    def _build_request(self, prompt: Prompt) -> Message:
        items = [item for step in convert_history(prompt.steps, r".{1,64}") for item in _items(step)]
        optional = without_none(
            tools=prompt.tools or None,
            temperature=self.settings.temperature,
            max_output_tokens=self.settings.max_tokens,
            text={"format": {"type": "json_object"}} if prompt.wants_object else None,
        )
        # JSON mode looks for its word in `input`, not in `instructions`. Unless told not to, OpenAI keeps the response.
        return {"model": self.name, "input": system_messages(prompt) + items, "store": False, **optional}

    async def _collect_stream(self, events: AsyncIterator[Message], on_text: TextListener) -> Message | None:
        items: list[Message] = []
        body = None
        async for event in events:
            match event:
                case {"type": "response.output_text.delta", "delta": delta}:
                    on_text(delta)
                case {"type": "response.output_item.done", "item": item}:
                    items.append(item)
                case {"type": "response.completed" | "response.incomplete" | "response.failed", "response": response}:
                    body = response | {"output": response.get("output") or items}
                case {"type": "error"}:
                    return {"error": event}
        return body

    def _read(self, body: Message) -> ModelResponse:
        items = body["output"]
        calls = [call for item in items if (call := read_call(item))]
        messages = [item for item in items if item["type"] == "message"]
        final = [] if calls else [message for message in messages if message.get("phase") == "final_answer"]
        answer = ModelResponse(_joined(final or messages, "text"), items, stop_of(body), _joined(messages, "refusal"))
        for call in calls:
            answer.add_call(call.id, call.name, call.arguments)
        if any(call.is_cut_off for call in calls[:-1]):
            raise IncompleteStream
        if calls and calls[-1].is_cut_off and answer.stop.kind is StopKind.FINISHED:
            answer.stop = Stop(StopKind.CUT_OFF)
        return answer


def _joined(messages: list[Message], key: str) -> str:
    texts = ("".join(part.get(key) or "" for part in message["content"]) for message in messages)
    return "\n\n".join(filter(None, texts))


def _items(step: Step) -> Iterator[Message]:
    calls: list[Message] = [
        {"type": "function_call", "call_id": each.id, "name": each.name, "arguments": each.arguments}
        for each in step.exchanges
    ]
    if step.original and all(map(_can_be_resent, step.original)):
        # Reasoning has to come back unchanged, and before the very items that followed it.
        fitted = iter(calls)
        items = [_merge_call(item, next(fitted)) if item["type"] == "function_call" else item for item in step.original]
        items += fitted
    else:
        items = [{"role": step.role.value, "content": step.text}, *calls] if step.text else calls
    yield from items
    for call, each in zip([item for item in items if item.get("type") == "function_call"], step.exchanges, strict=True):
        yield without_none(type="function_call_output", call_id=each.id, output=each.result, caller=call.get("caller"))


def _merge_call(original: Message, fitted: Message) -> Message:
    return original | fitted | ({"name": original["name"]} if original.get("namespace") else {})


def _can_be_resent(item: Message) -> bool:
    """The server has kept nothing, so it would look in vain for reasoning that is only named by its id."""
    return item["type"] != "reasoning" or bool(item.get("encrypted_content"))
