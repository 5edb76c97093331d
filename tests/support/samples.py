"""Messages as providers send them, and definitions as tests look at them."""

import json

from tests.support import function
from tests.support.catalog import checked
from toolrelay.core import exactjson
from toolrelay.formats import define_tools, read_turn, write_reply

CALLS = {
    "plain": lambda id, name, arguments: {"id": id, "name": name, "arguments": arguments},
    "openai": lambda id, name, arguments: {
        "id": id,
        "type": "function",
        "function": {"name": name, "arguments": json.dumps(arguments)},
    },
    "responses": lambda id, name, arguments: {
        "type": "function_call",
        "id": "fc_1",
        "call_id": id,
        "name": name,
        "arguments": json.dumps(arguments),
    },
    "anthropic": lambda id, name, arguments: {"type": "tool_use", "id": id, "name": name, "input": arguments},
    "interactions": lambda id, name, arguments: {
        "type": "function_call",
        "id": id,
        "name": name,
        "arguments": arguments,
    },
    "gemini": lambda id, name, arguments: {"functionCall": {"id": id, "name": name, "args": arguments}},
    "bedrock": lambda id, name, arguments: {"toolUse": {"toolUseId": id, "name": name, "input": arguments}},
}
TURNS = {
    "plain": lambda calls: calls,
    "openai": lambda calls: {"role": "assistant", "content": "Let me see.", "tool_calls": calls},
    "responses": lambda calls: [{"type": "reasoning", "id": "rs_1", "summary": []}, *calls],
    "anthropic": lambda calls: {"role": "assistant", "content": [{"type": "text", "text": "Let me see."}, *calls]},
    "interactions": lambda calls: [{"type": "thought", "signature": "c2ln"}, *calls],
    "gemini": lambda calls: {"role": "model", "parts": [{"text": "Let me see."}, *calls]},
    "bedrock": lambda calls: {"role": "assistant", "content": [{"text": "Let me see."}, *calls]},
}
RESPONSES = {
    "openai": lambda turn, cut: {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": "m",
        "choices": [{"index": 0, "message": turn, "finish_reason": "length" if cut else "tool_calls"}],
    },
    "responses": lambda turn, cut: {
        "id": "r",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [{"type": "function", "name": "f", "parameters": {}, "strict": False}],
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": turn,
    },
    "anthropic": lambda turn, cut: {
        "id": "m",
        "type": "message",
        "model": "m",
        "usage": {"input_tokens": 1, "output_tokens": 1},
        "stop_reason": "max_tokens" if cut else "tool_use",
        **turn,
    },
    "interactions": lambda turn, cut: {"id": "i", "status": "incomplete" if cut else "requires_action", "steps": turn},
    "gemini": lambda turn, cut: {"candidates": [{"content": turn, "finishReason": "MAX_TOKENS" if cut else "STOP"}]},
    "bedrock": lambda turn, cut: {
        "usage": {"inputTokens": 1, "outputTokens": 1, "totalTokens": 2},
        "metrics": {"latencyMs": 1},
        "stopReason": "max_tokens" if cut else "tool_use",
        "output": {"message": turn},
    },
}
STRICT_FORMATS = ("openai", "responses", "anthropic", "interactions", "gemini", "bedrock")
TOOL_FORMATS = (*CALLS, "mcp")


def one_call(format, id="a", name="f", arguments=None):
    return CALLS[format](id, name, {"n": 1} if arguments is None else arguments)


def whole_turn(format, *ids):
    return TURNS[format]([one_call(format, id) for id in ids])


def read(message):
    return read_turn(exactjson.dumps(message))


def answer(message, *results):
    return json.loads(write_reply(read(message), list(results)))


def taking(properties, name="f", **keywords):
    """The keys of a function that sends all its parameters in its body."""
    keys = function(name, "https://api.example/", method="POST", description="Does it")
    body = {key: "{{" + key + "}}" for key in properties}
    return keys | {"body": body, "parameters": {"type": "object", "properties": properties, **keywords}}


def loaded(keys):
    entry = checked(keys)
    assert entry.errors == []
    return entry.function


def define(format, *functions, strict=True):
    """The tools as an SDK would hold them, and the notes."""
    definitions = define_tools(map(loaded, functions), format, strict=strict)
    return json.loads(definitions.json), definitions.notes


def schemas_and_flags(tools):
    for tool in tools[0].get("functionDeclarations", tools):
        inner = tool.get("function") or tool.get("toolSpec") or tool
        [key] = inner.keys() & {"parameters", "input_schema", "inputSchema", "parametersJsonSchema"}
        yield inner[key].get("json", inner[key]), inner.get("strict", False)


def exported(format, keys, strict=True):
    """One function's schema, whether it is marked strict, and the notes."""
    tools, notes = define(format, keys, strict=strict)
    [(schema, is_strict)] = schemas_and_flags(tools)
    return schema, is_strict, notes
