"""Normalises one schema's own keywords, from any dialect and with the usual mistakes, to valid JSON Schema."""

import re
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache
from typing import Any

from toolrelay.core import exactjson
from toolrelay.functions.fields import as_type
from toolrelay.functions.spec import Type
from toolrelay.importers.nodes import Node, as_list, as_text, is_true
from toolrelay.json_schema.keywords import Schema, validator_for

_TYPES = {name.value: name.value for name in Type} | {
    **dict.fromkeys(("int", "long", "int32", "int64"), "integer"),
    **dict.fromkeys(("float", "double", "decimal"), "number"),
    **dict.fromkeys(("file", "date", "datetime", "date-time", "uuid", "text"), "string"),
    "bool": "boolean",
    "null": "null",
}
_COUNTS = {"string": ("minLength", "maxLength"), "array": ("minItems", "maxItems")}
_COUNTS["object"] = ("minProperties", "maxProperties")
_LIMITS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}.union(*_COUNTS.values())
_WIDTH = re.compile(r"u?int\d*|float|double")


def own_keywords(node: Node) -> Schema:
    """Null is never among the types or values of a schema that allows anything else: `nullable` says it."""
    types = _types(node)
    values = [node["const"]] if "const" in node else as_list(node.get("enum"))
    nullable = is_true(node.get("nullable") or node.get("x-nullable"))
    nullable |= None in values if values else "null" in types
    if types == ["null"] or (values == [None] and not types):
        return {"type": "null"}
    types = [name for name in types if name != "null"]
    schema = {
        "type": types[0] if len(types) == 1 else types,
        "description": as_text(node.get("description")),
        "enum": typed_values(values, types),
        "nullable": nullable,
        **{flag: is_true(node.get(flag)) for flag in ("readOnly", "deprecated", "uniqueItems")},
        "format": _format(node),
        "pattern": _pattern(as_text(node.get("pattern"))),
    }
    schema = {keyword: value for keyword, value in schema.items() if value}
    if node.get("default") not in (None, "", [], {}):
        schema["default"] = node["default"]
    return schema | _limits(node, types)


def typed_values(values: list[Any], types: list[str]) -> list[Any]:
    """YAML reads 1 and true as no strings, and people quote numbers. What fits no type is left out."""
    typed = {}
    for value in values:
        with suppress(ValueError):
            if value is not None and len(types) == 1:
                value = as_text(value) if types == ["string"] else as_type(value, types[0])
            typed[exactjson.text(value)] = value
    return [value for value in typed.values() if value is not None]


def _types(node: Node) -> list[str]:
    stated = ("null" if name is None else as_text(name).lower() for name in as_list(node.get("type")))
    if types := list(dict.fromkeys(_TYPES[name] for name in stated if name in _TYPES)):
        return types
    return ["object"] if node.keys() & {"properties", "additionalProperties"} else ["array"] if "items" in node else []


def _format(node: Node) -> str:
    """Each version has its own way to say that a string is bytes. Here that is always `binary`."""
    encoding, media_type = node.get("contentEncoding"), as_text(node.get("contentMediaType"))
    is_raw = media_type and not encoding and not re.search("json|xml|^text/", media_type)
    if is_raw or encoding == "binary" or "file" in (node.get("type"), node.get("format")):
        return "binary"
    name = as_text(node.get("format") or encoding)
    return "" if _WIDTH.fullmatch(name) else name


@lru_cache(maxsize=1024)
def _pattern(pattern: str) -> str:
    """Empty where the validator would not read it as it was meant."""
    if slashed := re.fullmatch(r"/(\^.*|.*\$)/([a-z]*)", pattern):
        pattern = "" if slashed[2] else slashed[1]
    try:
        validator_for({"pattern": pattern})
    except ValueError:
        return ""
    return pattern


def _limits(node: Node, types: list[str]) -> Schema:
    limits: Schema = {}
    if _LIMITS.isdisjoint(node):
        return limits
    if not types or {"number", "integer"} & set(types):
        limits = _in_order(node, "minimum", "maximum") | _in_order(node, "exclusiveMinimum", "exclusiveMaximum")
        for plain, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
            if node.get(exclusive) is True and plain in limits:
                limits[exclusive] = limits.pop(plain)
        if (step := _number(node.get("multipleOf"))) and step > 0:
            limits["multipleOf"] = step
    for name, (least, most) in _COUNTS.items():
        if not types or name in types:
            counts = _in_order(node, least, most)
            limits |= {keyword: int(count) for keyword, count in counts.items() if 0 < count < 2**31 - 1}
    return limits


def _in_order(node: Node, *keywords: str) -> Schema:
    """Crossed limits would refuse every value."""
    limits = {keyword: number for keyword in keywords if (number := _number(node.get(keyword))) is not None}
    return limits if list(limits.values()) == sorted(limits.values()) else {}


def _number(value: Any) -> int | Decimal | None:
    value = exactjson.value_or_text(value) if isinstance(value, str) else value
    return value if type(value) in (int, Decimal) and Decimal(value).adjusted() < 30 else None
