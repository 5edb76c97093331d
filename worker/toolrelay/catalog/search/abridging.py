"""Fits the definitions that a search found into a number of bytes."""

from typing import Any, NamedTuple

from toolrelay.core import exactjson
from toolrelay.core.text import shorten
from toolrelay.formats import define_tools
from toolrelay.functions.function import Function
from toolrelay.json_schema.keywords import Schema, map_subschemas, resolve

MAX_FOUND_BYTES = 16_000

_WRAPPER = b'{"tools":[%b]}'
_MAX_ENUM_VALUES = 20
_OUTLINED = ("type", "format", "properties", "required", "items", "anyOf", "oneOf", "allOf")


class _Detail(NamedTuple):
    """How much of a definition is kept."""

    description: int
    """Characters of the function's own."""
    depth: int
    """Levels of schemas under the root."""
    text: int
    """Characters of each description in the schema."""
    has_optionals: bool = True


# From the most to the least. Twenty of the last fit, however their texts have to be escaped.
_DETAILS = (
    _Detail(1000, 3, 200),
    _Detail(600, 2, 100),
    _Detail(300, 1, 60),
    _Detail(200, 1, 0),
    _Detail(200, 1, 0, has_optionals=False),
    _Detail(100, 0, 0),
)


def whole_definition(function: Function) -> bytes:
    return _WRAPPER % function.compiled(_Versions).at(0)


def fit_definitions(functions: list[Function]) -> bytes:
    """All get the most detail at which they fit together, and the room that is left goes to the best."""
    tools = [function.compiled(_Versions) for function in functions]
    for shared in range(len(_DETAILS) + 1):
        chosen = [tool.at(shared) for tool in tools]
        if (room := MAX_FOUND_BYTES - len(_WRAPPER % b",".join(chosen))) >= 0:
            break
    for position, tool in enumerate(tools):
        room += len(chosen[position])
        chosen[position] = next(text for text in map(tool.at, range(shared + 1)) if len(text) <= room)
        room -= len(chosen[position])
    return _WRAPPER % b",".join(chosen)


class _Versions:
    """One function's definition as JSON: whole, and then at each of `_DETAILS`, made when first needed."""

    def __init__(self, function: Function) -> None:
        self._texts = [define_tools([function], "plain").json[1:-1]]

    def at(self, level: int) -> bytes:
        if len(self._texts) <= level:
            tool = exactjson.loads(self._texts[0])
            for detail in _DETAILS[len(self._texts) - 1 : level]:
                self._texts.append(min(self._texts[-1], exactjson.dumps(_abridge(tool, detail)), key=len))
        return self._texts[level]


def _abridge(tool: dict[str, Any], detail: _Detail) -> dict[str, Any]:
    root = tool["parameters"]
    if not detail.has_optionals:
        root = root | {"properties": {name: root["properties"][name] for name in root["required"]}}
    parameters = _outline(root, tool["parameters"], detail.depth, detail.text) if detail.depth else {"type": "object"}
    description = shorten(tool["description"], detail.description)
    return {"name": tool["name"], "description": description, "parameters": parameters, "abridged": True}


def _outline(schema: Any, root: Schema, depth: int, text: int) -> Any:
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema and isinstance(target := resolve(schema["$ref"], root), dict):
        schema = target | schema
    kept = {keyword: schema[keyword] for keyword in (_OUTLINED if depth else ("type",)) if keyword in schema}
    if text and "description" in schema:
        kept["description"] = shorten(schema["description"], text)
    if text and 0 < len(schema.get("enum", ())) <= _MAX_ENUM_VALUES:
        kept["enum"] = schema["enum"]
    if text and "const" in schema:
        kept["const"] = schema["const"]
    return map_subschemas(kept, lambda inner: _outline(inner, root, depth - 1, text))
