"""From a server's tool to a function's keys."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from toolrelay.core import exactjson
from toolrelay.core.text import unique_name
from toolrelay.functions.spec import Type
from toolrelay.importers.builder import MAX_PARAMETERS, FunctionSkipped, RawSpec
from toolrelay.importers.names import function_name
from toolrelay.json_schema.keywords import DEFINITIONS, Schema, map_subschemas, resolve, walk

if TYPE_CHECKING:
    from mcp_types import Tool

_COMBINATIONS = ("anyOf", "oneOf", "allOf")


def name_tools(tools: "list[Tool]") -> "dict[str, Tool]":
    """By a name that every provider accepts. A tool whose own name is one keeps it."""
    named = {tool.name: tool for tool in tools if function_name(tool.name) == tool.name}
    for tool in sorted((each for each in tools if each.name not in named), key=lambda each: each.name):
        named[unique_name(function_name(tool.name) or "tool", named)] = tool
    return named


def convert(name: str, tool: "Tool") -> RawSpec:
    """Raises `FunctionSkipped`."""
    if tool.execution and tool.execution.task_support == "required":
        raise FunctionSkipped("it only runs as a task, which toolrelay does not start.")
    if exactjson.nests_too_deep(tool.input_schema):
        raise FunctionSkipped(f"it nests deeper than the limit of {exactjson.MAX_DEPTH} levels.")
    description = (tool.description or tool.title or "").strip()
    return {"name": name, **({"description": description} if description else {})} | {
        "tool": tool.name,
        "readOnly": says_read_only(tool),
        "parameters": _parameters(tool.input_schema),
    }


def says_read_only(tool: "Tool") -> bool:
    return bool(tool.annotations and tool.annotations.read_only_hint)


def notes(tool: "Tool") -> Iterator[str]:
    schema = _arguments(tool.input_schema)
    if any(key in schema for key in _COMBINATIONS):
        yield "its schema has alternatives, of which only the shared arguments are kept. Add any other by hand."
    elif schema.get("additionalProperties") and not schema.get("properties"):
        yield "it takes arguments of any name, and a function only declared ones. Add those that you need."


def _arguments(root: Schema) -> Schema:
    target = resolve(root["$ref"], root) if isinstance(root.get("$ref"), str) else None
    return target | root if isinstance(target, dict) else root


def _parameters(root: Schema) -> list[RawSpec]:
    schema = _arguments(root)
    properties, required = schema.get("properties") or {}, schema.get("required") or []
    if len(properties) > MAX_PARAMETERS:
        raise FunctionSkipped(f"it is over the limit of {MAX_PARAMETERS:,} parameters.")
    members = dict.fromkeys(required, True) | properties
    ordered = [*properties, *(name for name in members if name not in properties)]
    parameters = [
        _parameter(name, _current(members[name]), name in required) for name in ordered if members[name] is not False
    ]
    # A function's definitions are gathered from its parameters.
    if holder := next((each for each in parameters if any("$ref" in part for part in walk(each.get("schema")))), None):
        holder["schema"] |= _current({key: root[key] for key in DEFINITIONS if key in root})
    return parameters


def _parameter(name: str, schema: Any, is_required: bool) -> RawSpec:
    """All else stays under `schema`: as a parameter's own key, a server's `secret` would be sent one.

    So does `default`, which the server then applies itself.
    """
    rest = {key: value for key, value in schema.items() if key != "title"} if isinstance(schema, dict) else {}
    keys: RawSpec = {"name": name}
    if rest.get("type") in tuple(Type):
        keys["type"] = rest.pop("type")
    if isinstance(rest.get("description"), str):
        keys["description"] = rest.pop("description")
    keys |= {"required": True} if is_required else {}
    return keys | {"schema": rest} if rest or "type" not in keys else keys


def _current(schema: Any) -> Any:
    """In today's JSON Schema. TypeScript's servers write a tuple as draft 7 did."""
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("items"), list):
        renamed = {"items": "prefixItems", "additionalItems": "items"}
        schema = {renamed.get(key, key): value for key, value in schema.items()}
    return map_subschemas(schema, _current)
