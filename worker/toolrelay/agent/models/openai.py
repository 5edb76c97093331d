"""OpenAI's Chat Completions, and the servers that are compatible with it."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import openai

from toolrelay.agent.history import Step
from toolrelay.agent.models.base import Listener, Message, Model, Prompt, Said
from toolrelay.agent.models.carrying import fit_to_send
from toolrelay.agent.models.faults import bad_setup, no_key
from toolrelay.formats.openai import stop_of
from toolrelay.formats.stops import StopKind

_OWN_MODEL = re.compile(r"(?:ft:)?(?:gpt-\d|o\d)")
_REASONING_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class OpenAIModel(Model):
    """What the two APIs of OpenAI's SDK share."""

    sdk = openai

    def _connect(self) -> Any:
        try:
            client = openai.AsyncOpenAI()
        except openai.OpenAIError:
            raise no_key("openai") from None
        except Exception as fault:
            raise bad_setup("openai", fault) from None
        if not client.api_key:
            raise no_key("openai")
        return client


class ChatCompletionsModel(OpenAIModel):
    format = "openai"

    def _endpoint(self) -> Any:
        return self.client.chat.completions

    def _write(self, prompt: Prompt) -> Message:
        messages = [message for step in fit_to_send(prompt.steps, r".{1,40}") for message in _messages(step)]
        # OpenAI's newer models refuse the old name, and many compatible servers ignore the new one.
        is_own = _OWN_MODEL.match(self.name) or self.client.base_url.host.endswith(".azure.com")
        optional = {
            "tools": prompt.tools or None,
            "temperature": self.tuning.temperature,
            "max_completion_tokens" if is_own else "max_tokens": self.tuning.max_tokens,
            "response_format": {"type": "json_object"} if prompt.wants_object else None,
        }
        return {"model": self.name, "messages": system_messages(prompt) + messages, **given(**optional)}

    async def _gather(self, events: AsyncIterator[Message], on_text: Listener) -> Message | None:
        message: Message = {"tool_calls": [], "reasoning_details": []}
        ending: Message = {}
        async for chunk in events:
            for choice in chunk.get("choices") or ():
                _add_delta(message, delta := choice.get("delta") or {})
                if delta.get("content"):
                    on_text(delta["content"])
                # A gateway's closing chunk may say "stop" after the one that told what went wrong.
                if stop_of({}, ending).kind is StopKind.FINISHED:
                    ending |= _picked(choice, "finish_reason", "error")
        return {"choices": [ending | {"message": message}]} if ending else None

    def _read(self, body: Message) -> Said:
        choice = body["choices"][0]
        message = choice["message"]
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        said = Said(text, message, stop_of(body, choice), message.get("refusal") or "")
        for call in message.get("tool_calls") or ():
            said.add_call(call.get("id"), call["function"].get("name"), call["function"].get("arguments") or "")
        return said


def system_messages(prompt: Prompt) -> list[Message]:
    return [{"role": "system", "content": prompt.system}] if prompt.system else []


def given(**keys: Any) -> Message:
    return {key: value for key, value in keys.items() if value is not None}


def _messages(step: Step) -> Iterator[Message]:
    if not step.exchanges:
        yield {"role": step.role.value, "content": step.text}
        return
    calls: list[Message] = [
        {"id": each.id, "type": "function", "function": {"name": each.name, "arguments": each.arguments}}
        for each in step.exchanges
    ]
    # Gemini, DeepSeek and OpenRouter refuse the next request of a turn unless their reasoning comes back.
    original = step.original or {}
    for call, as_sent in zip(calls, original.get("tool_calls", ()), strict=False):
        call.update(_picked(as_sent, "extra_content"))
    reasoning = _picked(original, "reasoning_content", "reasoning_details")
    yield {"role": "assistant", "content": step.text or None, "tool_calls": calls, **reasoning}
    for each in step.exchanges:
        yield {"role": "tool", "tool_call_id": each.id, "content": each.result}


def _picked(holder: Message, *keys: str) -> Message:
    return {key: holder[key] for key in keys if holder.get(key)}


def _add_delta(message: Message, delta: Message) -> None:
    for key in ("content", "refusal", "reasoning_content"):
        message[key] = message.get(key, "") + (delta.get(key) or "")
    for piece in delta.get("reasoning_details") or ():
        _add_reasoning(message["reasoning_details"], piece)
    for piece in delta.get("tool_calls") or ():
        call, function = _call_of(piece, message["tool_calls"]), piece.get("function") or {}
        call.update(_picked(piece, "extra_content"))
        call["function"].update(_picked(function, "name"))
        call["function"]["arguments"] += function.get("arguments") or ""


def _add_reasoning(details: list[Message], piece: Message) -> None:
    """A signature covers a whole text, so its pieces are joined, up to the signature. Encrypted details come whole."""
    last, key = details[-1] if details else {}, _REASONING_TEXTS.get(piece.get("type", ""))
    if key and not last.get("signature") and all(last.get(each) == piece.get(each) for each in ("type", "index")):
        last |= _picked(piece, *piece) | {key: (last.get(key) or "") + (piece.get(key) or "")}
    else:
        details.append(piece)


def _call_of(piece: Message, calls: list[Message]) -> Message:
    """Some servers number no call, or give them all one number. There, a new id starts a new call."""
    for call in reversed(calls):
        if piece.get("index") in (None, call["index"]) and piece.get("id") in (None, "", call["id"]):
            return call
    calls.append({"index": piece.get("index"), "id": piece.get("id"), "function": {"arguments": ""}})
    return calls[-1]
