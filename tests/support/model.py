"""A scripted model on loopback. It speaks OpenAI's chat and Responses APIs, Anthropic's messages, and Gemini's two."""

import itertools
import json
import uuid
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from tests.support.api import open_api, respond


@dataclass
class Say:
    """One answer of the model. A call is `(name, arguments)`, and arguments given as text are sent as they are."""

    text: str | None = None
    calls: list = field(default_factory=list)
    is_cut_off: bool = False


class Model:
    def __init__(self, api):
        self._api = api
        self._script = []
        self._ids = map("call_{}".format, itertools.count(1))
        for path, write in _WRITERS.items():
            api.on(path, lambda request, write=write: self._answer(request, write))

    def will(self, *answers):
        """Each is a `Say`, its text alone, an HTTP status, or a handler as in `Api.on`."""
        self._script += answers

    @property
    def requests(self):
        return [json.loads(seen.body) for seen in self._api.requests]

    @property
    def variables(self):
        """They point each SDK at this model, and keep it from reporting to anyone."""
        url = self._api.url
        return {
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "GOOGLE_GEMINI_BASE_URL": url,
            **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"), "scripted"),
            **dict.fromkeys(("LANGSMITH_TRACING", "LANGSMITH_TRACING_V2", "LANGCHAIN_TRACING_V2"), "false"),
            **dict.fromkeys(("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE"), "false"),
            **dict.fromkeys(("OPENAI_AGENTS_DISABLE_TRACING", "OTEL_SDK_DISABLED"), "true"),
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
            "OPENAI_API_BASE": f"{url}/v1",
            "PYDANTIC_AI_NO_BANNER": "1",
        }

    def _answer(self, request, write):
        asked = self.requests[-1]
        if write is chat_completion and asked["model"].startswith("gpt-6") and asked.get("tools"):
            return respond(400, b'{"error": {"message": "Tools need /v1/responses while reasoning is on."}}')(request)
        if not self._script:
            return respond(400, b'{"error": {"message": "The script has ended."}}')(request)
        answer = self._script.pop(0)
        if callable(answer):
            return answer(request)
        if isinstance(answer, int):
            return answer
        said = Say(answer) if isinstance(answer, str) else answer
        body = json.dumps(write(said, [(next(self._ids), name, arguments) for name, arguments in said.calls]))
        # Some frameworks share one pool across event loops, where a kept connection would break a later test.
        return respond(body=body, content_type="application/json", connection="close")(request)


@asynccontextmanager
async def open_model():
    async with open_api() as api:
        yield Model(api)


def _new_id(kind):
    return f"{kind}_{uuid.uuid4().hex}"


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def chat_completion(said, calls):
    message = {"role": "assistant", "content": said.text}
    if calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": _as_text(arguments)}}
            for id, name, arguments in calls
        ]
    reason = "length" if said.is_cut_off else "tool_calls" if calls else "stop"
    return {
        "id": _new_id("chatcmpl"),
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def response(said, calls):
    text = [{"type": "output_text", "text": said.text, "annotations": []}]
    output = [{"type": "message", "id": _new_id("msg"), "role": "assistant", "status": "completed", "content": text}]
    asked = [
        {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name, "arguments": _as_text(arguments)}
        for id, name, arguments in calls
    ]
    return {
        "id": _new_id("resp"),
        "object": "response",
        "created_at": 1,
        "model": "scripted",
        "status": "incomplete" if said.is_cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if said.is_cut_off else None,
        "output": (output if said.text else []) + asked,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
    }


def anthropic_message(said, calls):
    uses = [{"type": "tool_use", "id": id, "name": name, "input": arguments} for id, name, arguments in calls]
    return {
        "id": _new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": "scripted",
        "content": ([{"type": "text", "text": said.text}] if said.text else []) + uses,
        "stop_reason": "max_tokens" if said.is_cut_off else "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def gemini_response(said, calls):
    asked = [
        {"functionCall": {"id": id, "name": name, "args": arguments}, "thoughtSignature": "+/+/"}
        for id, name, arguments in calls
    ]
    content = {"role": "model", "parts": ([{"text": said.text}] if said.text else []) + asked}
    return {"candidates": [{"content": content, "finishReason": "MAX_TOKENS" if said.is_cut_off else "STOP"}]}


def interaction(said, calls):
    text = [{"type": "model_output", "content": [{"type": "text", "text": said.text}]}] if said.text else []
    asked = [{"type": "function_call", "id": id, "name": name, "arguments": arguments} for id, name, arguments in calls]
    status = "incomplete" if said.is_cut_off else "requires_action" if calls else "completed"
    return {"id": _new_id("interaction"), "status": status, "steps": text + asked}


_WRITERS = {
    "/v1/chat/completions": chat_completion,
    "/v1/responses": response,
    "/v1/messages": anthropic_message,
    "/v1/models/gemini-flash-latest:generateContent": gemini_response,
    "/v1/interactions": interaction,
}
