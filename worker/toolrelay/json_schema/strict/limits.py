"""Measures a strict schema, and compares it with a subset's size limits."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from toolrelay.json_schema.keywords import Schema, walk
from toolrelay.json_schema.strict.subset import Measure

_SHORT_ENUM = 250


def measure(schema: Schema) -> Counter[Measure]:
    counts = Counter({Measure.TOOLS: 1, Measure.LEVELS: _levels(schema, schema.get("$defs", {}), {})})
    for each in walk(schema):
        properties, values = each.get("properties", {}), each.get("enum", ())
        in_values = sum(len(str(value)) for value in values)
        counts[Measure.PROPERTIES] += len(properties)
        counts[Measure.OPTIONALS] += len(properties.keys() - each.get("required", ()))
        counts[Measure.UNIONS] += "anyOf" in each
        counts[Measure.ENUM_VALUES] += len(values)
        counts[Measure.CHARACTERS] += in_values + sum(map(len, (*properties, *each.get("$defs", ()))))
        if len(values) > _SHORT_ENUM:
            counts[Measure.LONG_ENUM] = max(counts[Measure.LONG_ENUM], in_values)
    return counts


def exceeded_limit(counts: Mapping[Measure, int], limits: Mapping[Measure, int]) -> str | None:
    """The first limit that is passed, in words."""
    return next((f"{limit:,} {what}" for what, limit in limits.items() if counts[what] > limit), None)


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
