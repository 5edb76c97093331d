"""The scripted model, made to stream, and to refuse what the hosted APIs refuse."""

import json
import os
import re
from dataclasses import dataclass

import pytest
from aiohttp import web

from tests.support.api import open_api, respond
from tests.support.model import Model, Say, anthropic_message, chat_completion, response
from toolrelay.json_schema.keywords import walk

PROVIDERS = ["openai:scripted", "anthropic:scripted"]
RESPONSES = "openai-responses:scripted"
every_model_api = pytest.mark.parametrize("provider", [*PROVIDERS, RESPONSES])
whole_and_streamed = pytest.mark.parametrize("on_text", [None, len], ids=["whole", "streamed"])


class Refused(Exception):
    pass


@dataclass
class Body:
    """An answer in the provider's own shape, for what `Say` cannot say."""

    value: dict


class StrictModel(Model):
    def _answer(self, request, write):
        asked = self.requests[-1]
        check, stream = _APIS[write]
        try:
            check(asked)
        except Refused as cause:
            return error(400, str(cause))(request)
        if not self._script or not isinstance(self._script[0], str | Say | Body):
            return super()._answer(request, write)
        answer = self._script.pop(0)
        said = Say(answer) if isinstance(answer, str) else answer
        body = said.value if isinstance(said, Body) else write(said, [(next(self._ids), *call) for call in said.calls])
        if asked.get("stream"):
            return events(*stream(body))(request)
        return web.json_response(body)


@pytest.fixture
async def model(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("OPENAI_", "ANTHROPIC_"))]:
        monkeypatch.delenv(name)
    # Each SDK client would read all of the system's certificates, and this model needs none.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(tmp_path))
    async with open_api() as server:
        scripted = StrictModel(server)
        for name, value in (scripted.variables | {"ANTHROPIC_CONFIG_DIR": str(tmp_path / "no-profiles")}).items():
            monkeypatch.setenv(name, value)
        yield scripted


def error(status, message):
    body = json.dumps({"type": "error", "error": {"type": "api_error", "message": message}})
    return respond(status, body, content_type="application/json", retry_after_ms="1")


def event(payload):
    return (f"event: {payload['type']}\n" if "type" in payload else "") + f"data: {json.dumps(payload)}\n\n"


def events(*payloads):
    return respond(body="".join(map(event, payloads)), content_type="text/event-stream")


def chunk(reason=None, **delta):
    return {"id": "chatcmpl_1", "choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def openai_chunks(body):
    message = body["choices"][0]["message"]
    for key in ("reasoning_content", "content", "refusal"):
        yield from (chunk(**{key: piece}) for piece in _pieces(message.get(key) or ""))
    for detail in message.get("reasoning_details", ()):
        unsigned = {key: value for key, value in detail.items() if key != "signature"}
        yield from (chunk(reasoning_details=[unsigned | {"text": piece}]) for piece in _pieces(detail.get("text", "")))
        yield chunk(reasoning_details=[{key: value for key, value in detail.items() if key != "text"}])
    for index, call in enumerate(message.get("tool_calls", ())):
        yield chunk(tool_calls=[call | {"index": index, "function": {"name": call["function"]["name"]}}])
        for piece in _pieces(call["function"]["arguments"]):
            yield chunk(tool_calls=[{"index": index, "function": {"arguments": piece}}])
    yield chunk(body["choices"][0]["finish_reason"])
    yield {"id": "chatcmpl_1", "choices": [], "usage": {"total_tokens": 2}}


def responses_events(body):
    yield {"type": "response.created", "response": body | {"status": "in_progress", "output": []}}
    for index, item in enumerate(body["output"]):
        for part in item.get("content", ()):
            yield from (
                {"type": "response.output_text.delta", "delta": piece} for piece in _pieces(part.get("text", ""))
            )
        yield {"type": "response.output_item.done", "output_index": index, "item": item}
    yield {"type": f"response.{body['status']}", "response": body}


def anthropic_events(body):
    yield {"type": "message_start", "message": anthropic_message(Say(), []) | {"stop_reason": None}}
    for index, block in enumerate(body["content"]):
        streamed = {key: block[key] for key in ("text", "thinking", "signature") if key in block}
        empty = block | dict.fromkeys(streamed, "")
        if "input" in block:
            arguments, empty["input"] = block["input"], {}
            streamed["partial_json"] = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield {"type": "content_block_start", "index": index, "content_block": empty}
        for key, text in streamed.items():
            kind = "input_json_delta" if key == "partial_json" else f"{key}_delta"
            for piece in _pieces(text):
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": body["stop_reason"]}, "usage": {"output_tokens": 1}}
    yield {"type": "message_stop"}


def _pieces(text):
    return [text[at : at + 7] for at in range(0, len(text), 7)]


def _require(condition, cause):
    if not condition:
        raise Refused(cause)


def _check_strict(schema):
    for part in walk(schema):
        _require(not part.keys() & {"oneOf", "allOf", "not", "if"}, "a strict schema is outside the subset")
        is_closed = part.get("additionalProperties") is False
        _require(is_closed or part.get("type") != "object", "a strict schema is outside the subset")


def _check_openai(asked):
    _require(asked.get("tools") != [], "tools is an empty list")
    mode = asked.get("response_format", {})
    if mode.get("type") == "json_object":
        _require("json" in json.dumps([each["content"] for each in asked["messages"]]).lower(), "no message says json")
    for holder in (mode.get("json_schema", {}), *(tool["function"] for tool in asked.get("tools", ()))):
        if holder.get("strict"):
            _check_strict(holder.get("schema") or holder["parameters"])
    waiting = []
    for message in asked["messages"]:
        if message["role"] == "tool":
            _require(message["tool_call_id"] in waiting, "a tool result has no call")
            waiting.remove(message["tool_call_id"])
            continue
        _require(not waiting, "a call has no result")
        for call in message.get("tool_calls", ()):
            _require(0 < len(call["id"]) <= 40 and call["id"] not in waiting, "a call's id is invalid")
            _require(re.fullmatch(r"[\w-]+", call["function"]["name"], re.ASCII), "a call's name is invalid")
            waiting.append(call["id"])
    _require(not waiting, "a call has no result")


def _check_responses(asked):
    items = asked["input"]
    _require(all("strict" in tool for tool in asked.get("tools", ())), "a tool is strict by default")
    if "text" in asked:
        _require("json" in json.dumps([each.get("content") for each in items]).lower(), "no message says json")
    seen, waiting = set(), set()
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "reasoning":
            _require(item.get("encrypted_content"), "an item was not stored")
            _require("id" in following, "reasoning lacks its following item")
        elif item.get("type") == "function_call":
            _require(0 < len(item["call_id"]) <= 64 and item["call_id"] not in seen, "a call's id is invalid")
            _require(re.fullmatch(r"[\w-]+", item["name"], re.ASCII), "a call's name is invalid")
            seen.add(item["call_id"])
            waiting.add(item["call_id"])
        elif item.get("type") == "function_call_output":
            _require(item["call_id"] in waiting, "a tool result has no call")
            waiting.remove(item["call_id"])
    _require(not waiting, "a call has no result")


def _check_anthropic(asked):
    messages = asked["messages"]
    _require("max_tokens" in asked and "response_format" not in asked, "the request has the wrong keys")
    _require([each["role"] for each in messages] == ["user", *["assistant", "user"] * (len(messages) // 2)], "roles")
    for tool in asked.get("tools", ()):
        _require(tool["input_schema"]["type"] == "object", "a tool's schema is no object")
        if tool.get("strict"):
            _check_strict(tool["input_schema"])
    seen, waiting = set(), []
    for message in messages:
        blocks = message["content"]
        _require(blocks and all(block["text"].strip() for block in blocks if "text" in block), "a text is empty")
        results = [block.get("tool_use_id") for block in blocks]
        _require(set(filter(None, results)) <= set(waiting), "a tool result has no call")
        _require(set(results[: len(waiting)]) == set(waiting), "a call has no result")
        uses = [block for block in blocks if block["type"] == "tool_use"]
        for use in uses:
            _require(re.fullmatch(r"[\w-]+", use["id"], re.ASCII) and use["id"] not in seen, "a call's id is invalid")
            _require(isinstance(use["input"], dict) and use["name"], "a call's input or name is invalid")
            seen.add(use["id"])
        waiting = [use["id"] for use in uses]


_APIS = {
    chat_completion: (_check_openai, openai_chunks),
    response: (_check_responses, responses_events),
    anthropic_message: (_check_anthropic, anthropic_events),
}


def messages_in(asked):
    return asked.get("messages") or asked["input"]


def results_in(asked):
    """The contents of a request's tool results, from any provider's shape."""
    if "input" in asked:
        return [item["output"] for item in asked["input"] if "output" in item]
    blocks = [block for each in asked["messages"] if isinstance(each["content"], list) for block in each["content"]]
    return [each["content"] for each in (*asked["messages"], *blocks) if each.keys() & {"tool_call_id", "tool_use_id"}]


def codes_in(asked):
    return [json.loads(result).get("error", {}).get("code", "ok") for result in results_in(asked)]
