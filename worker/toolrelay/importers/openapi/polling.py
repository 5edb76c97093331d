"""Tells whether an operation answers before its work is done."""

from toolrelay.importers.nodes import as_dict, is_true
from toolrelay.importers.openapi.document import Document
from toolrelay.importers.openapi.operations import Operation

_STATUS_HEADERS = {"location", "operation-location", "azure-asyncoperation"}


def is_long_running(document: Document, operation: Operation) -> bool:
    if (stated := operation.node.get("x-ms-long-running-operation")) is not None:
        return is_true(stated)
    accepted = document.resolve_or_empty(as_dict(operation.node.get("responses")).get("202"))
    return not _STATUS_HEADERS.isdisjoint(map(str.lower, as_dict(accepted.get("headers"))))
