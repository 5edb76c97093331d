"""Rewrites a schema into a provider's strict subset.

Whatever fits the result also fits the original, once the worker has dropped the nulls that stand for absence. The
exception is a bound that the subset cannot state: it moves into the description.
"""

import re
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.text import shorten
from toolrelay.json_schema.flattening import (
    UnsupportedSchema,
    accepts_null,
    choices_of,
    constraints_of,
    flatten,
    resolve_or_raise,
    sole_reference,
)
from toolrelay.json_schema.keywords import Schema, types_of, validator_for
from toolrelay.json_schema.strict.bounds import BOUNDS, with_bounds, with_description
from toolrelay.json_schema.strict.subset import StrictSubset

_VALUE_KEYWORDS = {"type", "enum", "const"}.union(*BOUNDS.values())
_SUPPORTED_KEYWORDS = {*_VALUE_KEYWORDS, "items", "properties", "required", "additionalProperties"}
_IMPLIED_TYPES = {"properties": "object", "items": "array"}
_NULL = {"type": "null"}
_MAX_STEPS = 20_000


def strict_schema(schema: Schema, subset: StrictSubset) -> Schema:
    """Raises `UnsupportedSchema`."""
    rewriter = _Rewriter(schema, subset)
    try:
        strict = rewriter.rewrite(schema)
        if "properties" not in strict:
            raise UnsupportedSchema("has a choice at its root")
        if rewriter.mixes_objects and (unclear := rewriter.absent_by_null & rewriter.nullable):
            raise UnsupportedSchema(f"has choices where a null '{shorten(min(unclear))}' is a value or stands for none")
    except UnsupportedSchema as reason:
        place = f"'{shorten('.'.join(rewriter.path))}'" if rewriter.path else "its schema"
        raise UnsupportedSchema(f"{place} {reason}") from None
    except RecursionError:
        raise UnsupportedSchema("its schema nests too deep") from None
    return strict | {"$defs": rewriter.definitions} if rewriter.definitions else strict


class _Rewriter:
    def __init__(self, root: Schema, subset: StrictSubset) -> None:
        self._root = root
        self._subset = subset
        self._names: dict[str, str] = {}
        self._steps = 0
        self.definitions: dict[str, Schema] = {}
        self.path: list[str] = []
        """The properties down to where the rewriting is, or stopped."""
        # The worker reads a null by its place alone, whichever of several choices the model took.
        self.mixes_objects = False
        self.absent_by_null: set[str] = set()
        self.nullable: set[str] = set()

    def rewrite(self, schema: Any) -> Schema:
        self._steps += 1
        if self._steps > _MAX_STEPS:
            raise UnsupportedSchema("makes the schema too large")
        if reference := sole_reference(schema):
            # Nothing may stand beside a `$ref`.
            pointer, description = self._define(reference), with_description({}, schema)
            return {"anyOf": [pointer], **description} if description else pointer
        schema = flatten(schema, self._root)
        if choices := choices_of(schema, self._root):
            forms = [self.rewrite(each) for each in choices]
            self.mixes_objects |= sum(form.get("type", "object") in ("object", "array") for form in forms) > 1
        elif beyond := sorted(constraints_of(schema) - _SUPPORTED_KEYWORDS):
            raise UnsupportedSchema(f"uses {beyond[0]}")
        else:
            forms = _enums(schema) if schema.keys() & {"enum", "const"} else self._typed(schema)
        return with_description(forms[0] if len(forms) == 1 and not choices else {"anyOf": forms}, schema)

    def _define(self, reference: str) -> Schema:
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_]", "", reference.rpartition("/")[2]) or "Arguments"
            self._names[reference] = name = f"{name}_{len(self._names)}"
            self.definitions[name] = self.rewrite(resolve_or_raise(reference, self._root))
        elif self._names[reference] not in self.definitions and not self._subset.allows_recursion:
            raise UnsupportedSchema("contains itself")
        return {"$ref": f"#/$defs/{self._names[reference]}"}

    def _typed(self, schema: Schema) -> list[Schema]:
        """One form for each type."""
        types = types_of(schema) or [name for keyword, name in _IMPLIED_TYPES.items() if keyword in schema]
        if not types and (constraints_of(schema) or not self._subset.allows_free_form):
            raise UnsupportedSchema("takes a value of any type")
        forms = [with_bounds({"type": name}, schema, self._subset) for name in types]
        for form in forms:
            if form["type"] == "array":
                form["items"] = self.rewrite(schema.get("items", {}))
            elif form["type"] == "object":
                form |= self._object(schema)
        return forms or [{}]

    def _object(self, schema: Schema) -> Schema:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        is_complete = properties.keys() >= set(required)
        others = schema.get("additionalProperties", not (properties and is_complete))
        if (others is not False or not is_complete) and not self._subset.allows_free_form:
            raise UnsupportedSchema("is a free-form object")
        if self._subset.required_first:
            properties = {name: properties[name] for name in required if name in properties} | properties
        strict = {}
        for name, member in properties.items():
            self.path.append(name)
            strict[name] = self.rewrite(member)
            if self._subset.requires_all:
                strict[name] = self._always_sent(strict[name], member, is_optional=name not in required)
            self.path.pop()
        return {
            "properties": strict,
            "required": list(strict) if self._subset.requires_all else required,
            "additionalProperties": self.rewrite(others) if isinstance(others, dict) else others,
        }

    def _always_sent(self, strict: Schema, original: Any, *, is_optional: bool) -> Schema:
        name = self.path[-1]
        if accepts_null(original, self._root):
            self.nullable.add(name)
            # The worker fills in a parameter's default, so where that is null, absence says the same.
            is_default = len(self.path) == 1 and self._root["properties"].get(name, {}).get("default", False) is None
            if is_optional and not is_default:
                raise UnsupportedSchema(
                    "is optional and nullable, so a model that only meant to leave it out would clear it"
                )
            return strict
        if not is_optional:
            return strict
        self.absent_by_null.add(name)
        description = {"description": strict.pop("description")} if "description" in strict else {}
        return {"anyOf": [*strict.get("anyOf", [strict]), _NULL], **description}


def _enums(schema: Schema) -> list[Schema]:
    """One form for each type, since Anthropic refuses an enum beside a list of types."""
    validator = validator_for({keyword: schema[keyword] for keyword in schema.keys() & _VALUE_KEYWORDS})
    by_type: dict[str, list[Any]] = {}
    for value in filter(validator.is_valid, schema.get("enum", [schema.get("const")])):
        name = exactjson.type_name(value)
        by_type.setdefault("number" if name == "integer" and "number" in types_of(schema) else name, []).append(value)
    if not by_type:
        raise UnsupportedSchema("has an enum with no value that fits its type")
    if by_type.keys() & {"array", "object"}:
        raise UnsupportedSchema("has an enum of lists or objects")
    return [_NULL if name == "null" else {"type": name, "enum": values} for name, values in by_type.items()]
