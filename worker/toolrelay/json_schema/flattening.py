"""Simplifies `$ref`, `allOf` and `oneOf`, where that leaves a schema's meaning as it is."""

from itertools import combinations
from typing import Any

from toolrelay.core import exactjson
from toolrelay.json_schema.keywords import KEYWORDS, Schema, resolve, types_of

_ANNOTATIONS = frozenset(
    (
        *("title", "description", "default", "examples", "example", "deprecated", "readOnly", "writeOnly"),
        *("$comment", "$defs", "definitions", "discriminator", "xml", "externalDocs", "propertyOrdering"),
        "contentSchema",
    )
)


class UnsupportedSchema(Exception):
    """An error for a schema that cannot be simplified or made strict. Its text is the reason."""


def resolve_or_raise(reference: str, root: Schema) -> Any:
    if (target := resolve(reference, root)) is None:
        raise UnsupportedSchema("has a $ref that is no plain path")
    return target


def constraints_of(schema: Schema) -> set[str]:
    return (schema.keys() & KEYWORDS) - _ANNOTATIONS


def flatten(schema: Any, root: Schema, seen: tuple[str, ...] = ()) -> Schema:
    """One schema that says what this one says with its `$ref` and its `allOf`."""
    if not isinstance(schema, dict):
        return {} if schema else {"not": {}}
    flat = {keyword: value for keyword, value in schema.items() if keyword not in ("$ref", "allOf")}
    if reference := schema.get("$ref"):
        if reference in seen:
            raise UnsupportedSchema("is defined by itself")
        flat = _merge(flat, flatten(resolve_or_raise(reference, root), root, (*seen, reference)))
    for part in schema.get("allOf", ()):
        flat = _merge(flat, flatten(part, root, seen))
    return flat


def sole_reference(schema: Any) -> str | None:
    """If the schema does no more than point to another."""
    rules = constraints_of(schema) if isinstance(schema, dict) else None
    if rules == {"allOf"} and len(schema["allOf"]) == 1:
        return sole_reference(schema["allOf"][0])
    return schema["$ref"] if rules == {"$ref"} else None


def choices_of(schema: Schema, root: Schema) -> list[Any]:
    """Those of its `anyOf` or `oneOf`, each with the rules that stand beside them."""
    if not (keyword := next((each for each in ("anyOf", "oneOf") if each in schema), None)):
        return []
    shared = {rule: schema[rule] for rule in sorted(constraints_of(schema) - {keyword})}
    choices = [{"allOf": [shared, choice]} if shared else choice for choice in schema[keyword]]
    # `anyOf` says the same as `oneOf` if no value fits two choices.
    for one, other in combinations([flatten(each, root) for each in choices] if keyword == "oneOf" else (), 2):
        if not (_are_disjoint(one, other) or _are_disjoint_by_tag(one, other, root)):
            raise UnsupportedSchema("uses oneOf with choices that overlap")
    return choices


def accepts_null(schema: Any, root: Schema) -> bool:
    flat = flatten(schema, root)
    choices = flat.get("anyOf") or flat.get("oneOf")
    kinds = _kinds(flat)
    return (not kinds or "null" in kinds) and (not choices or any(accepts_null(each, root) for each in choices))


def _merge(own: Schema, other: Schema) -> Schema:
    merged = other | own
    for keyword in constraints_of(own) & constraints_of(other):
        if keyword == "required":
            merged[keyword] = list(dict.fromkeys(other[keyword] + own[keyword]))
        elif keyword == "properties":
            shared = own[keyword].keys() & other[keyword].keys()
            both = {name: {"allOf": [own[keyword][name], other[keyword][name]]} for name in shared}
            merged[keyword] = other[keyword] | own[keyword] | both
        elif keyword == "type" and (common := [name for name in types_of(own) if name in types_of(other)]):
            merged[keyword] = common if len(common) > 1 else common[0]
        elif own[keyword] != other[keyword]:
            raise UnsupportedSchema(f"has two values for {keyword}")
    for part in (own, other):
        if part.get("additionalProperties") is False and "properties" in merged:
            allowed = part.get("properties", ())
            merged["properties"] = {name: each for name, each in merged["properties"].items() if name in allowed}
    return merged


def _are_disjoint(one: Schema, other: Schema) -> bool:
    values, other_values = _values(one), _values(other)
    if values is not None and other_values is not None:
        return not any(value in other_values for value in values)
    kinds, other_kinds = _kinds(one), _kinds(other)
    return bool(kinds and other_kinds) and kinds.isdisjoint(other_kinds)


def _are_disjoint_by_tag(one: Schema, other: Schema, root: Schema) -> bool:
    tags = set(one.get("required", ())) & set(other.get("required", ()))
    pairs = ([flatten(each.get("properties", {}).get(tag, True), root) for each in (one, other)] for tag in tags)
    return {"object"} in (_kinds(one), _kinds(other)) and any(_are_disjoint(*pair) for pair in pairs)


def _values(schema: Schema) -> list[Any] | None:
    return [schema["const"]] if "const" in schema else schema.get("enum")


def _kinds(schema: Schema) -> set[str]:
    names = types_of(schema) or map(exactjson.type_name, _values(schema) or ())
    return {"number" if name == "integer" else name for name in names}
