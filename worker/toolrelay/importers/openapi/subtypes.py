"""Discriminators: which schemas may stand for a base, and the value that marks each."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from toolrelay.importers.builder import FunctionSkipped
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text
from toolrelay.importers.openapi.document import Document


def discriminator_property(node: Node) -> str:
    """Swagger 2.0 gives the name alone."""
    return as_text(node.get("discriminator")) or as_text(as_dict(node.get("discriminator")).get("propertyName"))


class SubtypeIndex:
    """An index from a document's base schemas to their subtypes."""

    def __init__(self, document: Document) -> None:
        self._document = document
        root = document.root
        self._named = as_dict(root.get("definitions") or as_dict(root.get("components")).get("schemas"))
        self._prefix = "#/definitions/" if root.get("definitions") else "#/components/schemas/"

    def mapped(self, node: Node) -> dict[str, list[str]]:
        """The values that its `mapping` gives each schema, by reference."""
        values = defaultdict(list)
        for value, target in as_dict(as_dict(node.get("discriminator")).get("mapping")).items():
            values[self._prefix + target if as_text(target) in self._named else as_text(target)].append(value)
        return dict(values)

    def of(self, base: Node, reference: str) -> tuple[dict[str, list[str]], list[str]]:
        """Each subtype with its values, and the values for which the base itself is sent.

        A subtype that `mapping` does not name is marked by its own name, unless it lists its values itself.
        """
        name, mapped = discriminator_property(base), self.mapped(base)
        allowed = self._stated_values(base, name)
        subtypes = {each: values for each, values in mapped.items() if each != reference and self._exists(each)}
        for each in self._descendants(reference):
            if each not in subtypes:
                subtypes[each] = self._stated_values({"$ref": each}, name) or self._by_name(each, allowed)
        taken = {value for values in subtypes.values() for value in values}
        own = [*allowed, *(value for values in mapped.values() for value in values)] or self._by_name(reference, [])
        return subtypes, [value for value in dict.fromkeys(own) if value not in taken]

    def _by_name(self, reference: str, allowed: list[str]) -> list[str]:
        node = self._document.resolve({"$ref": reference})
        stated = as_text(node.get("x-ms-discriminator-value") or node.get("x-discriminator-value"))
        name = stated or reference.rpartition("/")[2]
        return [value for value in allowed if value.lower() == name.lower()] if allowed else [name]

    def _stated_values(self, node: Node, name: str) -> list[str]:
        """Those that the schema itself lists for the property, whatever its bases say."""
        node = self._document.resolve(node)
        for part in (node, *map(as_dict, as_list(node.get("allOf")))):
            member = self._document.resolve(as_dict(part.get("properties")).get(name))
            if values := as_list(member.get("const", member.get("enum"))):
                return [as_text(value) for value in values]
        return []

    def _descendants(self, reference: str) -> Iterator[str]:
        found = [reference]
        for each in found:
            found += [child for child in self._children.get(each, ()) if child not in found]
        yield from found[1:]

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children = defaultdict(list)
        for name, node in self._named.items():
            for part in as_list(as_dict(node).get("allOf")):
                if base := as_text(as_dict(part).get("$ref")):
                    children[base].append(self._prefix + name)
        return children

    def _exists(self, reference: str) -> bool:
        try:
            return bool(self._document.target(reference))
        except FunctionSkipped:
            return False
