"""Measures a strict schema the way that providers' limits do."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from toolrelay.formats.subsets import Count
from toolrelay.json_schema.keywords import Schema, walk

_SHORT_ENUM = 250


def count(schema: Schema) -> Counter[Count]:
    counts = Counter({Count.TOOLS: 1, Count.LEVELS: _levels(schema, schema.get("$defs", {}), {})})
    for each in walk(schema):
        properties, values = each.get("properties", {}), each.get("enum", ())
        in_values = sum(len(str(value)) for value in values)
        counts[Count.PROPERTIES] += len(properties)
        counts[Count.OPTIONALS] += len(properties.keys() - each.get("required", ()))
        counts[Count.UNIONS] += "anyOf" in each
        counts[Count.ENUM_VALUES] += len(values)
        counts[Count.CHARACTERS] += in_values + sum(map(len, (*properties, *each.get("$defs", ()))))
        if len(values) > _SHORT_ENUM:
            counts[Count.LONG_ENUM] = max(counts[Count.LONG_ENUM], in_values)
    return counts


def excess(counts: Mapping[Count, int], limits: Mapping[Count, int]) -> str | None:
    """The first limit that is passed, in words."""
    return next((f"{most:,} {what}" for what, most in limits.items() if counts[what] > most), None)


def _levels(schema: Any, definitions: dict[str, Schema], known: dict[str, int]) -> int:
    if not isinstance(schema, dict):
        return 0
    if name := schema.get("$ref", "").rpartition("/")[2]:
        if name not in known:
            known[name] = 0  # while it is being measured, for one that contains itself
            known[name] = _levels(definitions[name], definitions, known)
        return known[name]
    inner = [*schema.get("properties", {}).values(), *schema.get("anyOf", ()), schema.get("items")]
    return ("properties" in schema or "items" in schema) + max(_levels(each, definitions, known) for each in inner)
