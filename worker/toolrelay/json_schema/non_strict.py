"""The few changes that a tool's schema needs even when it is not strict."""

from typing import Any

from toolrelay.core import exactjson
from toolrelay.json_schema.keywords import Schema, map_subschemas, types_of

_REFUSED_AT_THE_ROOT = ("anyOf", "oneOf", "allOf", "not", "enum", "const")


def non_strict_schema(schema: Schema) -> Schema:
    result: Schema = _with_items(move_to_description(schema, [key for key in _REFUSED_AT_THE_ROOT if key in schema]))
    return result


def move_to_description(schema: Schema, keywords: list[str]) -> Schema:
    """Moves these keywords into the description, where a model still reads them. The worker goes on checking them."""
    if not keywords:
        return schema
    listed = ", ".join(f"{keyword}: {exactjson.text(schema[keyword])}" for keyword in keywords)
    rest = {keyword: value for keyword, value in schema.items() if keyword not in keywords}
    return rest | {"description": f"{schema.get('description', '')} ({listed})".lstrip()}


def _with_items(schema: Any) -> Any:
    """An array with no `items` makes OpenAI and Gemini refuse the whole request."""
    if not isinstance(schema, dict):
        return schema
    schema = map_subschemas(schema, _with_items)
    return schema | {"items": {}} if "array" in types_of(schema) and "items" not in schema else schema
