"""The official SDKs' types, made to judge in earnest. Each raises if it finds an error."""

import copy
import json
import re
from collections.abc import Iterator
from functools import cache
from typing import get_args

from pydantic import TypeAdapter

from toolrelay.json_schema.keywords import map_subschemas, walk

adapter = cache(TypeAdapter)


def typed_dict(kind, value):
    """pydantic checks an `Iterable` only as it is read, and drops the keys that it does not know."""
    assert _read_through(adapter(kind).validate_python(value)) == value


def _read_through(value):
    if isinstance(value, dict):
        return {key: _read_through(member) for key, member in value.items()}
    return [_read_through(item) for item in value] if isinstance(value, list | Iterator) else value


def model(kind, value):
    parsed = kind.model_validate_json(json.dumps(value))
    # Dumped again, it has lost any key that the type does not know. Gemini's types write URL-safe base64.
    dumped = parsed.model_dump_json(by_alias=True, exclude_unset=True)
    url_safe = str.maketrans("+/", "-_")
    assert json.loads(dumped.translate(url_safe)) == json.loads(json.dumps(value).translate(url_safe))
    return parsed


def _interactions_model(kind, value):
    """These types keep the keys that they do not know."""
    parsed = model(kind, value)
    blocks = parsed.result if isinstance(value.get("result"), list) else []
    assert not any(each.model_extra for each in (parsed, *blocks))


@cache
def bedrock_model():
    import botocore.session

    return botocore.session.Session().get_service_model("bedrock-runtime")


def shape(name, value):
    from botocore.validate import validate_parameters

    validate_parameters(value, bedrock_model().shape_for(name))
    _check_texts(value, bedrock_model().shape_for(name))


def _check_texts(value, shape):
    """botocore leaves patterns, enums and maximum lengths to the service."""
    if shape.type_name == "structure" and not shape.is_document_type:
        for key, member in value.items():
            _check_texts(member, shape.members[key])
    elif shape.type_name == "list":
        for item in value:
            _check_texts(item, shape.member)
    elif shape.type_name == "string":
        assert re.fullmatch(shape.metadata.get("pattern", "(?s).*"), value)
        assert value in (shape.enum or [value])
        assert len(value) <= shape.metadata.get("max", len(value))


def judge_reply(format, reply, *, is_single):
    if format == "openai":
        from openai.types.chat import ChatCompletionToolMessageParam as Message

        typed_dict(Message if is_single else list[Message], reply)
    elif format == "responses":
        from openai.types.responses.response_input_param import FunctionCallOutput

        typed_dict(FunctionCallOutput if is_single else list[FunctionCallOutput], reply)
    elif format == "anthropic":
        from anthropic.types import MessageParam, ToolResultBlockParam

        typed_dict(ToolResultBlockParam if is_single else MessageParam, reply)
    elif format == "interactions":
        from google.genai.interactions import FunctionResultStep

        for step in [reply] if is_single else reply:
            _interactions_model(FunctionResultStep, step)
    elif format == "gemini":
        from google.genai import types

        model(types.Part if is_single else types.Content, reply)
    else:
        shape("ContentBlock" if is_single else "Message", reply)


def judge_tools(format, tools):
    if format == "openai":
        from openai.types.chat import ChatCompletionFunctionToolParam

        typed_dict(list[ChatCompletionFunctionToolParam], tools)
    elif format == "responses":
        from openai.types.responses import FunctionToolParam

        typed_dict(list[FunctionToolParam], tools)
    elif format == "anthropic":
        from anthropic.types import ToolParam

        typed_dict(list[ToolParam], tools)
    elif format == "interactions":
        from google.genai.interactions import Function

        for tool in tools:
            _interactions_model(Function, tool)
    elif format == "bedrock":
        shape("ToolConfiguration", {"tools": tools})
    elif format == "plain":
        assert all(tool.keys() == {"name", "description", "parameters"} for tool in tools)
    else:
        from google.genai import types
        from mcp.types import Tool

        for tool in tools:
            model(types.Tool if format == "gemini" else Tool, tool)


_EVERYWHERE = {"type", "description", "enum", "anyOf", "$ref", "$defs", "items", "minItems", "format"}
_EVERYWHERE |= {"properties", "required", "additionalProperties"}
_OPENAI = {"pattern", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "maxItems"}
_FURTHER_KEYWORDS = {
    "openai": _OPENAI,
    "responses": _OPENAI,
    "anthropic": {"pattern"},
    "bedrock": set(),
    "interactions": {"minimum", "maximum", "maxItems"},
    "gemini": {"minimum", "maximum", "maxItems"},
}


def judge_strict(format, schema):
    """Only the documented keywords, and nothing left to do for the SDK's own converter to strict."""
    assert schema["type"] == "object"
    for each in walk(schema):
        assert each.keys() <= _EVERYWHERE | _FURTHER_KEYWORDS[format]
        assert "$ref" not in each or len(each) == 1
    if format in ("openai", "responses"):
        from openai.lib._pydantic import _ensure_strict_json_schema

        converted = copy.deepcopy(schema)
        assert _ensure_strict_json_schema(converted, path=(), root=converted) == schema
        assert all(each.keys() & {"type", "anyOf", "$ref"} and each.get("format") != "uri" for each in walk(schema))
    elif format not in ("gemini", "interactions"):
        from anthropic import transform_schema

        bare = _as_anthropic_writes(schema)
        assert transform_schema(bare) == bare


def _as_anthropic_writes(schema):
    """Its converter leaves out two things that the API takes: a pattern, and the type of an enum."""
    if not isinstance(schema, dict):
        return schema
    left_out = ("pattern", "type") if "enum" in schema else ("pattern",)
    return {key: value for key, value in map_subschemas(schema, _as_anthropic_writes).items() if key not in left_out}


def literals(kind):
    return {kind} if isinstance(kind, str) else {word for each in get_args(kind) for word in literals(each)}
