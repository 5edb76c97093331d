"""Finds a document's operations, gives each a unique name, and filters them by tag."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from toolrelay.core.errors import ToolrelayError
from toolrelay.core.text import comma_separated, shorten, suggestion, unique_name
from toolrelay.importers.builder import FunctionSkipped
from toolrelay.importers.names import function_name, route_name
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text
from toolrelay.importers.openapi import swagger
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.prose import plain_text

_METHODS = ("get", "post", "put", "patch", "delete", "head", "options", "trace", "connect", "query")
_GENERIC_SEGMENT = re.compile(r"(?i)api|rest|v?\d[\w.-]*|.*\{.*|")


@dataclass
class Operation:
    """One method on one path of a document. `error` says why it cannot be read, if so."""

    method: str
    path: str
    node: Node
    path_item: Node
    name: str = ""
    error: str = ""

    @property
    def label(self) -> str:
        return f"{self.method} {self.path}".strip()

    @property
    def tags(self) -> list[str]:
        """With none given, the first telling segment of the path."""
        segments = [each for each in re.split(r"[/?#]", self.path) if not _GENERIC_SEGMENT.fullmatch(each)]
        given = as_list(self.node.get("tags")) or [each.partition(".")[0] for each in segments[:1]]
        return list(dict.fromkeys(tag for each in given if (tag := plain_text(as_text(each).replace(",", " "), 64))))

    def parameters(self, document: Document) -> list[Node]:
        """Its own take the place of its path's. Raises `FunctionSkipped`."""
        found = {}
        for node in (*as_list(self.path_item.get("parameters")), *as_list(self.node.get("parameters"))):
            parameter = swagger.parameter(document.resolve(node))
            place, name = as_text(parameter.get("in")), as_text(parameter.get("name"))
            if name or place in ("body", "querystring"):
                found[place, name.lower() if place == "header" else name] = parameter | {"in": place, "name": name}
        return list(found.values())


def find_operations(document: Document) -> list[Operation]:
    operations = list(_in_paths(document))
    for operation in operations:
        given = function_name(as_text(operation.node.get("operationId")))
        operation.name = given or function_name(route_name(operation.method, operation.path))
    # Letter case is no difference, because some file systems see none.
    holders = Counter(operation.name.lower() for operation in operations)
    taken = {name for name, count in holders.items() if count == 1}
    # Every holder of a repeated name is renamed, so no name depends on the order in the document.
    for operation in sorted(operations, key=lambda each: each.label):
        if holders[operation.name.lower()] > 1:
            route = route_name(operation.method, operation.path)
            name = function_name(route if operation.name == route else f"{operation.name}_{route}")
            operation.name = name if name.lower() not in taken else unique_name(name.lower(), taken)
            taken.add(operation.name.lower())
    return operations


def _in_paths(document: Document) -> Iterator[Operation]:
    for path, item in _resolved(document, document.root.get("paths"))[0].items():
        if path.startswith("x-"):
            continue
        item, error = _resolved(document, item)
        if error:
            yield Operation("", path, {}, {}, error=error)
        nodes = {method: item[method] for method in item if method.lower() in _METHODS}
        for method, stated in (*nodes.items(), *as_dict(item.get("additionalOperations")).items()):
            node, error = _resolved(document, stated)
            yield Operation(method.upper(), path, node, item, error=error)


def _resolved(document: Document, node: object) -> tuple[Node, str]:
    try:
        return document.resolve(node), ""
    except FunctionSkipped as error:
        return {}, str(error)


def filter_by_tags(operations: list[Operation], wanted: list[str]) -> list[Operation]:
    """All of them, if no tag is wanted. Letter case does not matter."""
    if not operations:
        raise ToolrelayError("The document has no operations under 'paths', so there is nothing to import.")
    known = {tag.lower(): tag for operation in operations for tag in operation.tags}
    tags = {tag.lower() for each in wanted for tag in comma_separated(each)}
    for tag in sorted(tags - known.keys()):
        listing = f"The document's tags are: {shorten(', '.join(sorted(known.values())), 1000)}"
        raise ToolrelayError(f"No operation has the tag '{tag}'.{suggestion(tag, known.values(), listing)}")
    return [each for each in operations if not tags or not tags.isdisjoint(map(str.lower, each.tags))]
