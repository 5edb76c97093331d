"""The examples that a document gives of a request's parts."""

from contextlib import suppress
from typing import Any

from toolrelay.importers.builder import FunctionSkipped
from toolrelay.importers.nodes import Node, as_dict
from toolrelay.importers.openapi.document import Document

MAX_EXAMPLES = 20


def examples_of(document: Document, node: Node) -> list[Any]:
    """The example values of a parameter or a media type, and those of its schema."""
    found = []
    with suppress(FunctionSkipped):  # A broken reference to an example is no reason to skip the request.
        for holder in (node, document.resolve(node.get("schema"))):
            found.append(holder.get("example"))
            several = holder.get("examples")
            found += several if isinstance(several, list) else []
            for example in map(document.resolve, as_dict(several).values()):
                found.append(example.get("dataValue", example.get("value")))
    return [each for each in found if each is not None][:MAX_EXAMPLES]


def stated_fields(document: Document, media: Node) -> Node:
    """The schemas of a body's fields as the document has them, with their examples."""
    with suppress(FunctionSkipped):
        return as_dict(document.resolve(media.get("schema")).get("properties"))
    return {}
