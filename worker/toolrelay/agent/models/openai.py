"""OpenAI's Chat Completions, and the servers that are compatible with it."""

import re
from collections.abc import AsyncIterator, Iterator
from typing import Any

import openai

from toolrelay.agent.history import Step
from toolrelay.agent.models.base import Message, Model, ModelResponse, Prompt, TextListener
from toolrelay.agent.models.errors import missing_key_error, setup_error
from toolrelay.agent.models.history_conversion import convert_history
from toolrelay.formats.openai import stop_of
from toolrelay.formats.stop_reasons import StopKind

_OWN_MODEL = re.compile(r"(?:ft:)?(?:gpt-\d|o\d)")
_REASONING_TEXTS = {"reasoning.text": "text", "reasoning.summary": "summary"}


class OpenAIModel(Model):
    """The base class for both APIs of OpenAI's SDK."""

    sdk = openai

    def _connect(self) -> Any:
        try:
            client = openai.AsyncOpenAI()
        except openai.OpenAIError:
            raise missing_key_error("openai") from None
        except Exception as error:
            raise setup_error("openai", error) from None
        if not client.api_key:
            raise missing_key_error("openai")
        return client


class ChatCompletionsModel(OpenAIModel):
    """A model behind Chat Completions, at OpenAI or at a compatible server."""

    format = "openai"

    def _endpoint(self) -> Any:
        return self.client.chat.completions

    def _build_request(self, prompt: Prompt) -> Message:
        messages = [message for step in convert_history(prompt.steps, r".{1,40}") for message in _messages(step)]
        # OpenAI's newer models refuse the old name, and many compatible servers ignore the new one.
        is_own = _OWN_MODEL.match(self.name) or self.client.base_url.host.endswith(".azure.com")
        optional = {
            "tools": prompt.tools or None,
            "temperature": self.settings.temperature,
            "max_completion_tokens" if is_own else "max_tokens": self.settings.max_tokens,
            "response_format": {"type": "json_object"} if prompt.wants_object else None,
        }
        return {"model": self.name, "messages": system_messages(prompt) + messages, **without_none(**optional)}

    async def _collect_stream(self, events: AsyncIterator[Message], on_text: TextListener) -> Message | None:
        message: Message = {"tool_calls": [], "reasoning_details": []}
        ending: Message = {}
        async for chunk in events:
            for choice in chunk.get("choices") or ():
                _add_delta(message, delta := choice.get("delta") or {})
                if delta.get("content"):
                    on_text(delta["content"])
                # A gateway's closing chunk may say "stop" after the one that told what went wrong.
                if stop_of({}, ending).kind is StopKind.FINISHED:
                    ending |= _pick(choice, "finish_reason", "native_finish_reason", "error")
        return {"choices": [ending | {"message": message}]} if ending else None

    def _read(self, body: Message) -> ModelResponse:
        choice = body["choices"][0]
        message = choice["message"]
        content = message.get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
        answer = ModelResponse(text, message, stop_of(body, choice), message.get("refusal") or "")
        for call in message.get("tool_calls") or ():
            answer.add_call(call.get("id"), call["function"].get("name"), call["function"].get("arguments") or "")
        return answer


def system_messages(prompt: Prompt) -> list[Message]:
    return [{"role": "system", "content": prompt.system}] if prompt.system else []


def without_none(**keys: Any) -> Message:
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
        call.update(_pick(as_sent, "extra_content"))
    reasoning = _pick(original, "reasoning_content", "reasoning_details")
    yield {"role": "assistant", "content": step.text or None, "tool_calls": calls, **reasoning}
    for each in step.exchanges:
        yield {"role": "tool", "tool_call_id": each.id, "content": each.result}


def _pick(holder: Message, *keys: str) -> Message:
    return {key: holder[key] for key in keys if holder.get(key)}


def _add_delta(message: Message, delta: Message) -> None:
    for key in ("content", "refusal", "reasoning_content"):
        message[key] = message.get(key, "") + (delta.get(key) or "")
    for piece in delta.get("reasoning_details") or ():
        _add_reasoning(message["reasoning_details"], piece)
    for piece in delta.get("tool_calls") or ():
        call, function = _call_of(piece, message["tool_calls"]), piece.get("function") or {}
        call.update(_pick(piece, "extra_content"))
        call["function"].update(_pick(function, "name"))
        call["function"]["arguments"] += function.get("arguments") or ""


def _add_reasoning(details: list[Message], piece: Message) -> None:
    """A signature covers a whole text, so its pieces are joined, up to the signature. Encrypted details come whole."""
    last, key = details[-1] if details else {}, _REASONING_TEXTS.get(piece.get("type", ""))
    if key and not last.get("signature") and all(last.get(each) == piece.get(each) for each in ("type", "index")):
        last |= _pick(piece, *piece) | {key: (last.get(key) or "") + (piece.get(key) or "")}
    else:
        details.append(piece)


def _call_of(piece: Message, calls: list[Message]) -> Message:
    """Some servers number no call, or give them all one number. There, a new id starts a new call."""
    for call in reversed(calls):
        if piece.get("index") in (None, call["index"]) and piece.get("id") in (None, "", call["id"]):
            return call
    calls.append({"index": piece.get("index"), "id": piece.get("id"), "function": {"arguments": ""}})
    return calls[-1]
