"""The keywords of JSON Schema, and helpers that walk, resolve and validate a schema."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

if TYPE_CHECKING:  # Clients load this module, and have no use for a validator.
    import jsonschema_rs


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


def validator_for(schema: Schema) -> "jsonschema_rs.Draft202012Validator":
    """Never fetches a `$ref`, and never quotes a value in a message."""
    import jsonschema_rs

    return jsonschema_rs.Draft202012Validator(schema, offline=True, mask="it")


def map_subschemas(schema: Schema, change: Callable[[Any], Any]) -> Schema:
    """A copy, with `change` applied to each schema that stands directly in this one."""
    changed = dict(schema)
    if _HOLD_SCHEMAS.isdisjoint(schema):
        return changed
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
            if not _HOLD_SCHEMAS.isdisjoint(current):  # Most hold none, and need no copy.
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


def types_of(schema: Schema) -> list[str]:
    """The names under `type`, which may be one or a list."""
    stated = schema.get("type", [])
    return stated if isinstance(stated, list) else [stated]
