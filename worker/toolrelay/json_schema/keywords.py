"""The JSON Schema of a function's arguments."""

from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import unquote

import jsonschema_rs

from toolrelay.functions.spec import Parameter

Schema = dict[str, Any]

DEFINITIONS = ("$defs", "definitions")
_NAMED_SCHEMAS = (*DEFINITIONS, "properties", "patternProperties", "dependentSchemas")
_LISTED_SCHEMAS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SINGLE_SCHEMAS = (
    *("items", "contains", "additionalProperties", "propertyNames", "unevaluatedItems", "unevaluatedProperties"),
    *("not", "if", "then", "else", "contentSchema"),
)
_HOLD_SCHEMAS = frozenset((*_NAMED_SCHEMAS, *_LISTED_SCHEMAS, *_SINGLE_SCHEMAS))
KEYWORDS = frozenset(
    (
        *_HOLD_SCHEMAS,
        *("$ref", "$schema", "$id", "$anchor", "$comment", "$dynamicRef", "$dynamicAnchor", "type", "enum", "const"),
        *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength"),
        *("pattern", "format", "contentEncoding", "contentMediaType", "minItems", "maxItems", "uniqueItems"),
        *("minContains", "maxContains", "required", "dependentRequired", "minProperties", "maxProperties"),
        *("title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"),
        # From OpenAPI and Gemini.
        *("nullable", "example", "discriminator", "xml", "externalDocs", "propertyOrdering"),
    )
)


def validator_for(schema: Schema) -> jsonschema_rs.Draft202012Validator:
    """Never fetches a `$ref`, and never quotes a value in a message."""
    return jsonschema_rs.Draft202012Validator(schema, offline=True, mask="it")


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


def map_subschemas(schema: Schema, change: Callable[[Any], Any]) -> Schema:
    """A copy, with `change` applied to each schema that stands directly in this one."""
    changed = dict(schema)
    for keyword in filter(_HOLD_SCHEMAS.__contains__, schema):
        value = schema[keyword]
        if keyword in _NAMED_SCHEMAS and isinstance(value, dict):
            changed[keyword] = {name: change(member) for name, member in value.items()}
        elif keyword in _LISTED_SCHEMAS and isinstance(value, list):
            changed[keyword] = [change(item) for item in value]
        elif keyword in _SINGLE_SCHEMAS:
            changed[keyword] = change(value)
    return changed


def walk(schema: Any) -> Iterator[Schema]:
    """The schema and every schema in it."""
    waiting = [schema]
    while waiting:
        if isinstance(current := waiting.pop(), dict):
            yield current
            map_subschemas(current, waiting.append)


def resolve(reference: str, root: Schema) -> Any:
    """What a `$ref` points to, or None if it is no plain path."""
    target: Any = root if reference == "#" or reference.startswith("#/") else None
    for step in unquote(reference).split("/")[1:]:
        target = target.get(step.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def or_null(schema: Schema) -> Schema:
    if schema.keys() & {"$ref", "const", "allOf", "anyOf", "oneOf", "not"}:
        outer = {key: schema[key] for key in ("description", "default", *DEFINITIONS) if key in schema}
        return outer | {"anyOf": [{key: schema[key] for key in schema if key not in outer}, {"type": "null"}]}
    widened = dict(schema)
    for keyword, null in (("type", "null"), ("enum", None)):
        if keyword in schema:
            values = schema[keyword] if isinstance(schema[keyword], list) else [schema[keyword]]
            widened[keyword] = values if null in values else [*values, null]
    return widened


def _parameter_schema(parameter: Parameter) -> Schema:
    stated = {
        "type": parameter.type and parameter.type.value,
        "description": parameter.description or None,
        "enum": parameter.enum,
        "minimum": _number(parameter.minimum),
        "maximum": _number(parameter.maximum),
        "nullable": parameter.nullable or None,
    }
    schema = (parameter.more_schema or {}) | {key: value for key, value in stated.items() if value is not None}
    return _plain(schema | {"default": parameter.default} if parameter.has_default else schema)


def _plain(schema: Schema) -> Schema:
    """Turns OpenAPI's `nullable` into JSON Schema, at any depth."""
    plain = map_subschemas(schema, lambda inner: _plain(inner) if isinstance(inner, dict) else inner)
    plain.pop("$schema", None)
    return or_null(plain) if plain.pop("nullable", False) is True else plain


def _number(limit: Decimal | None) -> int | Decimal | None:
    return int(limit) if limit is not None and limit.as_tuple().exponent == 0 else limit
