"""The JSON Schema of a function's parameters."""

from collections.abc import Iterable
from typing import TypeVar

from toolrelay.functions.spec import Parameter
from toolrelay.json_schema.keywords import DEFINITIONS, Schema, map_subschemas, or_null

T = TypeVar("T")


def arguments_schema(parameters: Iterable[Parameter], required: Iterable[str], shared: Schema) -> Schema:
    """Raises `ValueError` if two parameters give one definition different meanings."""
    schema: Schema = _plain(shared) | {"type": "object", "properties": {}}
    for parameter in parameters:
        own = schema["properties"][parameter.name] = _parameter_schema(parameter)
        # A "#/$defs/…" reference starts at the root, so that is where definitions go.
        for keyword in DEFINITIONS:
            if isinstance(definitions := own.pop(keyword, None), dict):
                known = schema.get(keyword, {})
                if clash := [name for name in definitions if known.get(name, definitions[name]) != definitions[name]]:
                    raise ValueError(f"give '{clash[0]}' under {keyword} two meanings. Rename one")
                schema[keyword] = known | definitions
    return schema | {"required": list(required), "additionalProperties": False}


def _parameter_schema(parameter: Parameter) -> Schema:
    schema = dict(parameter.more_schema or ())
    if parameter.type:
        schema["type"] = str(parameter.type)
    if parameter.description:
        schema["description"] = parameter.description
    if parameter.enum:
        schema["enum"] = parameter.enum
    for keyword, limit in (("minimum", parameter.minimum), ("maximum", parameter.maximum)):
        if limit is not None:
            schema[keyword] = int(limit) if limit.as_tuple().exponent == 0 else limit
    if parameter.nullable:
        schema["nullable"] = True
    if parameter.has_default:
        schema["default"] = parameter.default
    return _plain(schema)


def _plain(schema: T) -> T | Schema:
    """Turns OpenAPI's `nullable` into JSON Schema, at any depth."""
    if not isinstance(schema, dict):
        return schema
    plain = map_subschemas(schema, _plain)
    plain.pop("$schema", None)
    return or_null(plain) if plain.pop("nullable", False) is True else plain
