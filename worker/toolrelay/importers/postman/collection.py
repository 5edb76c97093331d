"""Reads a collection, v2.0 or v2.1, and finds its requests with what they inherit from their folders."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolrelay.catalog.files import parse_document, read_bytes
from toolrelay.core.errors import ToolrelayError
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text, is_true

_OTHER_KINDS = {
    "requests": "is a v1 collection. Export it again as v2.1",
    "values": "looks like a Postman environment. Give the collection, and this file with --environment",
    "openapi": "is an OpenAPI description. Use `toolrelay import openapi`",
    "swagger": "is a Swagger description. Use `toolrelay import openapi`",
}


@dataclass(frozen=True)
class Item:
    """A request of a collection, or a folder on the way to it."""

    path: tuple[str, ...] = ()
    """The names of its folders, and last its own."""
    request: Node = field(default_factory=dict)
    description: str = ""
    auth: Node = field(default_factory=dict)
    auth_owner: str = ""
    """The name of the folder or request that states the auth. Empty for the collection."""
    variables: dict[str, Node] = field(default_factory=dict)
    has_script: bool = False
    """A script runs before it is sent."""

    def within(self, environment: dict[str, Node]) -> "Item":
        """The environment's values win. A variable that either marks as secret stays so."""
        marked = {name for name, each in self.variables.items() if each.get("type") == "secret"}
        stated = {name: each | {"type": "secret"} if name in marked else each for name, each in environment.items()}
        return replace(self, variables=self.variables | stated)

    @property
    def method(self) -> str:
        return as_text(self.request.get("method")).strip().upper() or "GET"


def read_collection(path: Path) -> Node:
    root = _read(path, "collection")
    if "item" not in root:
        kind = next((_OTHER_KINDS[key] for key in _OTHER_KINDS if key in root), "has no 'item' key")
        raise ToolrelayError(f"{path}: This is no Postman collection of v2.0 or v2.1: it {kind}.")
    return root


def read_environment(path: Path) -> dict[str, Node]:
    """Its variables, by name."""
    if not isinstance(values := _read(path, "environment").get("values"), list):
        raise ToolrelayError(f"{path}: This is no Postman environment: it has no list of 'values'. Export one.")
    return _by_name(values)


def find_items(root: Node) -> list[Item]:
    """Requests with the same name in the same folder are numbered."""
    items, seen = [], Counter[tuple[str, ...]]()
    for item in _walk(root, Item()):
        seen[item.path] += 1
        is_repeated = seen[item.path] > 1 and item.path[-1]
        items.append(
            replace(item, path=(*item.path[:-1], f"{item.path[-1]} {seen[item.path]}")) if is_repeated else item
        )
    if not items:
        raise ToolrelayError("The collection has no requests, so there is nothing to import.")
    return items


def enabled(entries: Any) -> list[Node]:
    """Of a list of headers, fields, variables or events."""
    nodes = (each for each in as_list(entries) if isinstance(each, dict))
    return [each for each in nodes if not is_true(each.get("disabled")) and each.get("enabled") is not False]


def description_of(node: Node) -> str:
    stated = node.get("description")
    return as_text(stated.get("content") if isinstance(stated, dict) else stated)


def is_required(entry: Node) -> bool:
    """As a collection that was made from an OpenAPI document says it."""
    return description_of(entry).startswith("(Required)")


def _read(path: Path, kind: str) -> Node:
    try:
        root = as_dict(parse_document(read_bytes(path)))
    except ToolrelayError as error:
        raise ToolrelayError(f"{path}: {error}") from None
    return as_dict(root.get(kind)) or root  # Postman's own API wraps it.


def _by_name(variables: Any) -> dict[str, Node]:
    return {as_text(each.get("key") or each.get("id")): each for each in enabled(variables)}


def _walk(node: Node, outer: Item) -> Iterator[Item]:
    stated = node.get("request")
    request = {"url": stated} if isinstance(stated, str) else as_dict(stated)
    variables = _by_name(node.get("variable"))
    item = replace(outer, variables=outer.variables | variables, has_script=outer.has_script or _has_script(node))
    auth = as_dict(request.get("auth") or node.get("auth"))
    if auth.get("type") not in (None, "inherit"):
        item = replace(item, auth=auth, auth_owner="".join(item.path[-1:]))
    if "item" in node:
        for child in map(as_dict, as_list(node["item"])):
            yield from _walk(child, replace(item, path=(*item.path, as_text(child.get("name")))))
    elif request:
        yield replace(item, request=request, description=description_of(request) or description_of(node))


def _has_script(node: Node) -> bool:
    scripts = (as_dict(each.get("script")) for each in enabled(node.get("event")) if each.get("listen") == "prerequest")
    return any(as_text(line).strip() for script in scripts for line in as_list(script.get("exec")))
