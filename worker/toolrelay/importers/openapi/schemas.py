"""A document's schemas, as what a request may hold. Each named one is converted once, and still referred to."""

from collections import deque
from collections.abc import Iterator
from functools import reduce
from typing import Any

from toolrelay.core import exactjson
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text, is_true
from toolrelay.importers.openapi.composition import ANNOTATIONS, LABELS, all_of, any_of, choices, with_choices
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.keywords import own_keywords, typed_values
from toolrelay.importers.openapi.subtypes import SubtypeIndex, discriminator_property
from toolrelay.json_schema.keywords import Schema, map_subschemas, walk

UNNAMED = "\0"
"""In a reference to a schema that extends a named one, this follows that name."""


class SchemaConverter:
    """The converter of a document's schemas into JSON Schema. It caches the named ones."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._subtypes = SubtypeIndex(document)
        self._named: dict[str, Schema] = {}
        self._extents: dict[str, tuple[int, list[str]]] = {}
        self._unmerged: dict[str, list[Schema]] = {}
        self._marked: set[str | None] = set()
        self._in_progress: list[str] = []

    def convert(self, node: Any, reference: str = "") -> Schema:
        """`reference` is the node's own, if it has one: that is what its subtypes refer to."""
        node = as_dict(node)
        schema = own_keywords(node) | self._members(node) | self._items(node)
        if schema.get("type") == "array" and "enum" not in schema and (values := as_list(node.get("enum"))):
            # A common slip: the items' values, listed on the array.
            items = schema["items"] = self.dereference(schema.get("items", {}))
            schema["items"] = items | own_keywords({"type": items.get("type"), "enum": values})
        if len(schema.get("enum", ())) == 1 and (label := as_text(node.get("title"))):
            schema[LABELS] = {exactjson.text(schema["enum"][0]): label}
        parts = [self.convert(part) for part in as_list(node.get("allOf"))]
        if isinstance(node.get("$ref"), str):
            parts.append({"$ref": node["$ref"]})
        unions = [branches for keyword in ("oneOf", "anyOf") if (branches := as_list(node.get(keyword)))]
        parts += [self._union(branches, node, schema) for branches in unions]
        if discriminator_property(node) and not unions and (subtypes := self._subtype_branches(node, reference)):
            parts.append({"anyOf": subtypes})
            schema.pop("additionalProperties", None)  # It would refuse what the subtypes add.
        return self._combined(parts, schema)

    def named(self, reference: str) -> Schema:
        if reference in self._in_progress:
            return {}  # It is built on itself, which adds nothing.
        if reference not in self._named:
            self._in_progress.append(reference)
            try:
                parts = self._unmerged.get(reference) or [self.convert(self._document.target(reference), reference)]
                self._named[reference] = reduce(all_of, map(self._as_base, parts))
            finally:
                self._in_progress.pop()
        return self._named[reference]

    def extent(self, reference: str) -> tuple[int, list[str]]:
        """How many schemas a named one holds, and what they refer to."""
        if reference not in self._extents:
            named = self.named(reference)
            self._extents[reference] = sum(1 for _ in walk(named)), list(self.references_in(named))
        return self._extents[reference]

    def references_in(self, schema: Schema) -> Iterator[str]:
        """The nearest first."""
        waiting = deque([schema])
        while waiting:
            if isinstance(current := waiting.popleft(), dict):
                if "$ref" in current:
                    yield current["$ref"]
                map_subschemas(self.writable(current), waiting.append)

    def dereference(self, schema: Schema) -> Schema:
        """With what it refers to in the place of its `$ref`."""
        if "$ref" not in schema:
            return schema
        return all_of(self.named(schema["$ref"]), {key: schema[key] for key in schema if key != "$ref"})

    def writable(self, schema: Schema) -> Schema:
        """Without the properties that only responses hold."""
        if not (properties := schema.get("properties")):
            return schema
        if not (read_only := {name for name, member in properties.items() if self._is_read_only(member)}):
            return schema
        kept = {
            "properties": {name: member for name, member in properties.items() if name not in read_only},
            "required": [name for name in schema.get("required", ()) if name not in read_only],
        }
        return {key: kept.get(key, value) for key, value in schema.items() if kept.get(key, True)}

    def _is_read_only(self, schema: Schema) -> bool:
        named = self.named(schema["$ref"]) if "$ref" in schema else {}
        return bool(schema.get("readOnly", named.get("readOnly")))

    def _combined(self, parts: list[Schema], own: Schema) -> Schema:
        if not (references := [part["$ref"] for part in parts if "$ref" in part]):
            return reduce(all_of, [*parts, own])
        parts.append({key: own[key] for key in own if key != "type"})
        if sum(not part.keys() <= ANNOTATIONS for part in parts) == 1:
            return reduce(all_of, parts)
        # Merging now would follow references round in circles. Under a name of its own, it waits until it is needed.
        reference = f"{references[0].partition(UNNAMED)[0]}{UNNAMED}{len(self._unmerged)}"
        self._unmerged[reference] = [*parts[:-1], own]
        return {"$ref": reference}

    def _as_base(self, part: Schema) -> Schema:
        """A base often lists its subtypes, and a subtype must not inherit that choice."""
        base = self.dereference(part)
        if "$ref" not in part or "anyOf" not in base:
            return base
        return with_choices(base, [choice for choice in choices(base) if not any(map(self._is_in_progress, choice))])

    def _is_in_progress(self, branch: Schema) -> bool:
        reference = branch.get("$ref", "")
        parts = self._unmerged.get(reference, ()) if reference in self._marked else ()
        return any(each in self._in_progress for each in (reference, *(part.get("$ref") for part in parts)))

    def _subtype_branches(self, base: Node, reference: str) -> list[Schema]:
        subtypes, own_values = self._subtypes.of(base, reference)
        branches = [self._marked_as({"$ref": each}, base, values) for each, values in subtypes.items()]
        return [*branches, self._marked_as({}, base, own_values)] if branches and own_values else branches

    def _marked_as(self, branch: Schema, base: Node, values: list[str]) -> Schema:
        """The branch, with the values that its discriminator has there."""
        if not values:
            return branch
        name = discriminator_property(base)
        marked = self._combined([branch], {"properties": {name: {"enum": values}}, "required": [name]})
        self._marked.add(marked.get("$ref"))
        return marked

    def _union(self, nodes: list[Any], holder: Node, outer: Schema) -> Schema:
        mapped = self._subtypes.mapped(holder) if discriminator_property(holder) else {}
        values = (mapped.get(as_text(as_dict(node).get("$ref")), []) for node in nodes)
        union = any_of(
            [self._marked_as(self.convert(node), holder, own) for node, own in zip(nodes, values, strict=True)]
        )
        if "enum" in union and "type" in outer:
            union = union | {"enum": typed_values(union["enum"], as_list(outer["type"])) or union["enum"]}
        return union

    def _members(self, node: Node) -> Schema:
        members: Schema = {}
        properties = as_dict(node.get("properties"))
        required = [as_text(name) for name in node["required"]] if isinstance(node.get("required"), list) else []
        required += [name for name, member in properties.items() if is_true(as_dict(member).get("required"))]
        if properties:
            members["properties"] = {name: self.convert(member) for name, member in properties.items()}
        if required:
            members["required"] = list(dict.fromkeys(required))
        if patterned := list(as_dict(node.get("patternProperties")).values()):
            members["additionalProperties"] = any_of([self.convert(each) for each in patterned])
        elif (others := node.get("additionalProperties")) is False:
            members["additionalProperties"] = False
        elif converted := others and self.convert(others):
            members["additionalProperties"] = converted
        return members

    def _items(self, node: Node) -> Schema:
        items = node.get("items")
        if fixed := as_list(node.get("prefixItems")) or (items if isinstance(items, list) else []):
            converted = [self.convert(item) for item in fixed]
            # A list of one under `items` is nearly always meant for every item.
            return {"items": converted[0]} if fixed is items and len(fixed) == 1 else {"prefixItems": converted}
        return {"items": self.convert(items)} if isinstance(items, dict) else {}
