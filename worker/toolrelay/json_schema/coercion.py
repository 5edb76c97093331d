"""Type coercion for a model's arguments, where the schema leaves no doubt about what was meant."""

from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from toolrelay.core import exactjson
from toolrelay.json_schema.keywords import Schema, resolve, types_of

_ANY = frozenset(exactjson.TYPE_NAMES)
_TYPES = {name: {python_type} for python_type, name in exactjson.TYPE_NAMES.items()} | {"number": {int, Decimal}}
_MAX_DIGITS = 4000


class NestsTooDeep(Exception):
    """An error for a value that, once coerced, nests deeper than the limit."""


class Coercer:
    """A coercer for one place in the arguments. It knows the types that any branch of the schema allows there."""

    def __init__(self, schemas: list[Any], root: Schema, known: dict[tuple[int, ...], "Coercer"]) -> None:
        self._root = root
        self._known = known
        self.types = frozenset().union(*(self._types_of(schema, ()) for schema in schemas))
        self._final = self.types - {dict, list}
        self._branches = [branch for schema in schemas for branch in self._branches_of(schema, ())]
        self._declared = {name for branch in self._branches for name in branch.get("properties", ())}
        self._required = set.intersection(
            *(set(each.get("required", ()) if isinstance(each, dict) else ()) for each in schemas)
        )
        self._children: dict[str | int | None, Coercer] = {}
        self._fixed_items = max((len(branch.get("prefixItems", ())) for branch in self._branches), default=0)

    @classmethod
    def of(cls, schema: Schema) -> "Coercer":
        return cls([schema], schema, {})

    def coerce(self, value: Any, depth: int = 0) -> Any:
        """The value in the type that was meant. Whatever it cannot coerce stays, for the validator to name.

        Raises `NestsTooDeep`.
        """
        if type(value) not in self.types:
            value = self._convert(value)
        if depth >= exactjson.MAX_DEPTH or not self._branches:
            if exactjson.nests_too_deep(value, exactjson.MAX_DEPTH - depth):
                raise NestsTooDeep
            return value
        if type(value) is dict:
            return self._coerce_members(value, depth + 1)
        return self._coerce_items(value, depth + 1) if type(value) is list else value

    def _convert(self, value: Any) -> Any:
        if type(value) is int and str in self.types:
            return str(value)
        meant = exactjson.value_or_text(value) if type(value) is str else value
        if type(meant) is Decimal and Decimal not in self.types and _is_whole(meant):
            meant = int(meant)
        return meant if meant is not None and type(meant) in self.types else value

    def _coerce_members(self, members: dict[str, Any], depth: int) -> dict[str, Any]:
        coerced = members.copy()
        for name, value in members.items():
            coercer = self._children.get(name) or self._child(name if name in self._declared else None)
            if type(value) in coercer._final:
                continue
            if value is not None or name in self._required or name not in self._declared:
                coerced[name] = coercer.coerce(value, depth)
            else:
                del coerced[name]
        return coerced

    def _coerce_items(self, items: list[Any], depth: int) -> list[Any]:
        coercer = self._child(self._fixed_items)
        if not self._fixed_items and coercer._final.issuperset(map(type, items)):
            return items.copy()
        fixed = [self._child(index).coerce(item, depth) for index, item in enumerate(items[: self._fixed_items])]
        return fixed + [
            item if type(item) in coercer._final else coercer.coerce(item, depth) for item in items[len(fixed) :]
        ]

    def _child(self, step: str | int | None) -> "Coercer":
        """Built when first needed, since a schema may contain itself. `None` is any undeclared name."""
        if step not in self._children:
            schemas = [schema for branch in self._branches if (schema := _step_into(branch, step)) is not None]
            key = tuple(map(id, schemas))
            if key not in self._known:
                self._known[key] = Coercer(schemas or [True], self._root, self._known)
            self._children[step] = self._known[key]
        return self._children[step]

    def _types_of(self, schema: Any, seen: tuple[str, ...]) -> frozenset[type]:
        if not isinstance(schema, dict):
            return _ANY
        types = _ANY
        if stated := types_of(schema):
            types &= {each for name in stated for each in _TYPES[name]}
        elif "enum" in schema or "const" in schema:
            types &= set(map(type, schema.get("enum") or [schema.get("const")]))
        for part in schema.get("allOf", ()):
            types &= self._types_of(part, seen)
        for choices in filter(None, (schema.get("anyOf"), schema.get("oneOf"))):
            types &= frozenset().union(*(self._types_of(choice, seen) for choice in choices))
        if (reference := schema.get("$ref")) and reference not in seen:
            types &= self._types_of(resolve(reference, self._root), (*seen, reference))
        return types

    def _branches_of(self, schema: Any, seen: tuple[str, ...]) -> Iterator[Schema]:
        if isinstance(schema, dict):
            if schema.keys() & {"properties", "additionalProperties", "items", "prefixItems"}:
                yield schema
            for keyword in ("allOf", "anyOf", "oneOf"):
                for branch in schema.get(keyword, ()):
                    yield from self._branches_of(branch, seen)
            if (reference := schema.get("$ref")) and reference not in seen:
                yield from self._branches_of(resolve(reference, self._root), (*seen, reference))


def _step_into(schema: Schema, step: str | int | None) -> Any:
    if isinstance(step, int):
        fixed = schema.get("prefixItems", ())
        return fixed[step] if step < len(fixed) else schema.get("items")
    if step is None:
        return None if "patternProperties" in schema else schema.get("additionalProperties") or None
    return schema.get("properties", {}).get(step)


def _is_whole(number: Decimal) -> bool:
    return number.adjusted() < _MAX_DIGITS and number == number.to_integral_value()
