"""An operation's Accept header, which is never the model's to choose."""

import re

from toolrelay.importers.builder import JSON
from toolrelay.importers.nodes import Node, as_dict, as_list, as_text, base_media_type
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.operations import Operation

_BEST_FIRST = (JSON, r".*[/+]json", r".*")


def accepted_types(document: Document, operation: Operation, parameters: list[Node]) -> str:
    """What an Accept parameter asks for, else the types of the successful responses. Empty if any type will do."""
    stated = next((each for each in parameters if (each["in"], each["name"].lower()) == ("header", "accept")), {})
    schema = document.resolve_or_empty(stated.get("schema"))
    for values in (schema.get("default"), schema.get("const"), schema.get("enum"), stated.get("example")):
        if chosen := _best([as_text(each) for each in as_list(values)]):
            return ", ".join(chosen)
    if "swagger" in document.root:
        offers = [[as_text(each) for each in as_list(operation.node.get("produces") or document.root.get("produces"))]]
    else:
        responses = as_dict(operation.node.get("responses"))
        statuses = [status for status in responses if status.startswith("2")] or ["default"]
        offers = [list(as_dict(document.resolve_or_empty(responses.get(status)).get("content"))) for status in statuses]
    types = dict.fromkeys(each for offered in offers for each in _best(offered))
    if types.keys() - {"*/*"}:
        return ", ".join(types)
    return "*/*" if stated.get("required") else ""


def _best(offered: list[str]) -> list[str]:
    """JSON where there is a choice, since a model reads it best and `select` needs it."""
    usable = [each.strip() for each in offered if re.fullmatch(r"[ -~]+/[ -~]+", each)]
    ranked = ([each for each in usable if re.fullmatch(pattern, base_media_type(each))] for pattern in _BEST_FIRST)
    return next(filter(None, ranked), [])
