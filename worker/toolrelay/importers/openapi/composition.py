"""Merges OpenAPI's `allOf`, `oneOf` and `anyOf` into their plainest form.

Unlike `json_schema.flattening`, it settles every conflict, since published documents are full of them.
"""

from typing import Any, TypeVar

from toolrelay.core import exactjson
from toolrelay.json_schema.keywords import Schema

T = TypeVar("T")

LABELS = "x-labels"
"""What an enum's values mean, by their JSON text."""
ANNOTATIONS = frozenset(("description", "default", "nullable", "readOnly", "deprecated", LABELS))


def all_of(first: Schema, second: Schema) -> Schema:
    """Where the two cannot be reconciled the second wins, as a subtype does over its base."""
    if "$ref" in second:
        return {keyword: first[keyword] for keyword in first if keyword in ANNOTATIONS} | second
    merged = first | second
    for keyword in first.keys() & second.keys():
        merged[keyword] = _merge_keyword(keyword, first[keyword], second[keyword])
    has_choices = "anyOf" in merged or "allOf" in merged
    if has_choices and len(all_choices := _distinct([*choices(first), *choices(second)])) > 1:
        merged = with_choices(merged, all_choices)
    if "$ref" in first and second.keys() & {"properties", "items", "anyOf"}:
        del merged["$ref"]
    return merged


def choices(schema: Schema) -> list[list[Schema]]:
    """The lists of branches of which a value must fit one each. The first is `anyOf`, and any others are in `allOf`."""
    return [part["anyOf"] for part in (schema, *schema.get("allOf", ())) if "anyOf" in part]


def with_choices(schema: Schema, branch_lists: list[list[Schema]]) -> Schema:
    """The schema with these choices in the place of its own."""
    first, *others = [{"anyOf": branches} for branches in branch_lists] or [{}]
    rest = {keyword: schema[keyword] for keyword in schema if keyword not in ("anyOf", "allOf")}
    return rest | first | ({"allOf": others} if others else {})


def any_of(branches: list[Schema]) -> Schema:
    """Also for `oneOf`: its branches so often overlap that "exactly one" would refuse what the API takes."""
    others = _distinct([each for each in branches if each.get("type") != "null"])
    if not others:
        return {"type": "null"} if branches else {}
    is_nullable = any(each.get("type") == "null" or each.get("nullable") for each in branches)
    nullable = {"nullable": True} if is_nullable else {}
    if len(others) == 1:
        return others[0] | nullable
    if all("enum" in each and each.get("type") == others[0].get("type") for each in others):
        values = {exactjson.text(value): value for each in others for value in each["enum"]}
        labels = {value: label for each in others for value, label in each.get(LABELS, {}).items()}
        shared = {"type": others[0]["type"]} if "type" in others[0] else {}
        return shared | {"enum": list(values.values()), LABELS: labels} | nullable
    return {"anyOf": [{key: each[key] for key in each if key != "nullable"} for each in others]} | nullable


def _distinct(values: list[T]) -> list[T]:
    return list({exactjson.text(each): each for each in values}.values())


def _merge_keyword(keyword: str, first: Any, second: Any) -> Any:
    if keyword == "properties":
        return first | {name: all_of(first.get(name, {}), schema) for name, schema in second.items()}
    if keyword == "items":
        return all_of(first, second)
    if keyword == "required":
        return list(dict.fromkeys([*first, *second]))
    if keyword == "enum":
        shared = set(map(exactjson.text, first))
        return [value for value in second if exactjson.text(value) in shared] or second
    if keyword.startswith("min") or keyword == "exclusiveMinimum":
        return max(first, second)
    if keyword.startswith("max") or keyword == "exclusiveMaximum":
        return min(first, second)
    return first if (keyword, first, second) == ("type", "integer", "number") else second
