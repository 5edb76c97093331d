"""Makes one function's schemas stand on their own, and keeps them small."""

from collections import Counter, deque
from typing import Any

from toolrelay.core import exactjson
from toolrelay.core.text import shorten, unique_name
from toolrelay.importers.names import parameter_name
from toolrelay.importers.openapi.composition import ANNOTATIONS, LABELS
from toolrelay.importers.openapi.schemas import UNNAMED, SchemaConverter
from toolrelay.importers.prose import plain_text, sentences
from toolrelay.json_schema.keywords import Schema, map_subschemas

MAX_NAMED_PARTS = 600
"""Subschemas that references may bring into a function. In some APIs, everything leads to everything."""

_MAX_SMALL_SIZE = 3
_MAX_INLINE_DEPTH = 12
_MAX_DESCRIPTION, _MAX_INNER_DESCRIPTION = 500, 200


class Inliner:
    """The resolver of the references in one function's schemas.

    A named schema is written where it is used. One that is used twice, or within itself, goes under `$defs`.
    """

    def __init__(self, schemas: SchemaConverter, roots: list[Schema]) -> None:
        self._schemas = schemas
        self._uses: Counter[str] = Counter()
        self._kept: set[str] = set()
        self._names: dict[str, str] = {}
        self._unwritten: deque[str] = deque()
        self._choose([schemas.dereference(root) for root in roots])

    @property
    def has_cut(self) -> bool:
        return len(self._kept) < len(self._uses)

    def finish(self, schema: Any, depth: int = 0) -> Any:
        if not isinstance(schema, dict):
            return schema
        if reference := schema.get("$ref"):
            schema = self._followed(schema, reference, depth)
        schema = self._schemas.writable(schema)
        finished = map_subschemas(schema, lambda inner: self.finish(inner, depth + 1))
        if "$ref" in finished:
            finished["$ref"] = f"#/$defs/{self._name(finished['$ref'])}"
        if finished.get("type") == "array" and "prefixItems" not in finished:
            finished.setdefault("items", {})  # Some providers refuse an array without it.
        for key in ANNOTATIONS.intersection(finished):
            del finished[key]
        first = {"type": finished["type"]} if finished.get("type") else {}
        if description := _description(schema, depth):
            first["description"] = description
        if schema.get("nullable"):
            finished["nullable"] = True
        return first | finished

    def definitions(self) -> Schema:
        """Of all that was finished so far."""
        definitions = {}
        while self._unwritten:
            reference = self._unwritten.popleft()
            definitions[self._names[reference]] = self.finish(self._schemas.named(reference), 1)
        return definitions

    def _choose(self, roots: list[Schema]) -> None:
        """Keeps the nearest named schemas, until the room is spent."""
        waiting = deque(reference for root in roots for reference in self._schemas.references_in(root))
        room = MAX_NAMED_PARTS
        while waiting:
            reference = waiting.popleft()
            self._uses[reference] += 1
            if self._uses[reference] == 1:
                size, references = self._schemas.extent(reference)
                if size <= room or size == 1:
                    room -= size
                    self._kept.add(reference)
                    waiting += references

    def _followed(self, schema: Schema, reference: str, depth: int) -> Schema:
        if depth and reference not in self._kept:
            resolved = self._schemas.dereference(schema)
            return {key: resolved[key] for key in resolved if key in ("type", "description", "nullable")}
        size, references = self._schemas.extent(reference)
        is_small = (
            size <= _MAX_SMALL_SIZE and not references and len(self._schemas.named(reference).get("enum", ())) <= 20
        )
        is_inlined = not depth or is_small or (self._uses[reference] == 1 and depth < _MAX_INLINE_DEPTH)
        return self._schemas.dereference(schema) if is_inlined else schema

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = parameter_name(reference.partition(UNNAMED)[0].rpartition("/")[2])
            self._names[reference] = unique_name(name, self._names.values())
            self._unwritten.append(reference)
        return self._names[reference]


def _description(schema: Schema, depth: int) -> str:
    """A default is only told. If it were sent, an update would reset all that the model left out."""
    text = plain_text(schema.get("description", ""), _MAX_INNER_DESCRIPTION if depth else _MAX_DESCRIPTION)
    if schema.keys().isdisjoint((LABELS, "default", "deprecated")):
        return text
    labels = schema.get(LABELS, {})
    values = map(exactjson.text, schema.get("enum", ()) if labels else ())
    legend = ", ".join(f"{value}: {labels[value]}" for value in values if value in labels)
    default = f"Default: {shorten(exactjson.text(schema['default']))}." if "default" in schema else ""
    deprecated = "Deprecated." if schema.get("deprecated") and "deprecated" not in text.lower() else ""
    return sentences(deprecated, text, plain_text(legend, _MAX_DESCRIPTION), default)
